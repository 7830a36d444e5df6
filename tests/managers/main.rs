//! Every package manager but npm, for real and in each mode, against mock registries.
//!
//! They are lent from the host, so these run on the native backend only.
#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
mod javascript;
mod python;
mod rust;

use common::registry::MARKER;
use common::{Outcome, Tool, World, assert_has};

fn with_tool<F: FnOnce(&World)>(tool: &'static str, test: F) {
    match common::is_native() {
        true => common::scenario_with(&[Tool(tool)], test),
        false => eprintln!("only the native backend lends {tool}"),
    }
}

fn set_mode(world: &World, mode: &str) {
    world.safedev(&["up", "--mode", mode, "--backend", "native"]).ok();
}

/// Starts from nothing installed and nothing cached.
fn afresh(world: &World, yes: &[&str], script: &str) -> Outcome {
    let installed = "node_modules .venv .yarn lib target";
    let script = format!("rm -rf {installed} {MARKER} ~/.cache ~/.cargo/registry; {script}");
    world.safedev(&[&["run"], yes, &["bash", "-c", &script]].concat())
}

fn approved(world: &World, script: &str) -> Outcome {
    afresh(world, &["--yes"], script)
}

#[track_caller]
fn assert_asks(world: &World, script: &str) {
    assert_has(&afresh(world, &[], script).failed(), "was not run: there is no terminal");
}

/// The same command, past its shim.
fn by_full_path(script: &str) -> String {
    let (program, rest) = script.split_once(' ').unwrap();
    format!("$(type -ap {program} | sed -n 2p) {rest}")
}
