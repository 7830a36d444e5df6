//! The private git folder, with the real git on both sides. Except in `real_box`, bubblewrap
//! applies the box's mounts, so that a test decides when the two sides meet.
#![cfg(all(test, target_os = "linux"))]
#![allow(clippy::unwrap_used)]

/// These tests make their box with bubblewrap.
macro_rules! needs_a_box {
    () => {
        if crate::common::lacks("bwrap") {
            return;
        }
    };
}

mod boundary;
#[path = "../common/mod.rs"]
mod common;
mod everyday;
mod layouts;
mod random;
mod real_box;
mod safety;
mod tricks;
mod world;
