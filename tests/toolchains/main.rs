//! Toolchains that the host cannot lend, and dev containers, against mirrors of small packages.
#![cfg(test)]

mod agents;
#[path = "../common/mod.rs"]
mod common;
mod devcontainer;
mod mirrors;
mod store;

use std::process::Command;

use common::http::Server;
use common::{Outcome, World};

/// A mirror of conda-forge. Each package is `NAME VERSION PROGRAM [DEPENDENCY...]`.
fn channel(world: &World, packages: &[&str]) -> Server {
    packages.iter().for_each(|package| publish(world, package));
    mirrors::conda(world, world.root.join("channel"))
}

fn publish(world: &World, package: &str) {
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-c", include_str!("publish.py")]).arg(world.root.join("channel"));
    Outcome::of(python.args(package.split(' '))).ok();
}

/// What a fresh start shows.
fn restart(world: &World) -> String {
    world.safedev(&["stop", "--all"]).ok();
    world.safedev(&["up"]).ok()
}
