//! What the tests of the real program share. `SAFEDEV_BACKEND` chooses the backend for all of them.

// Each test program uses a part of this.
#![allow(dead_code, unused_imports)]

pub mod http;
mod isolation;
pub mod model;
mod programs;
pub mod registry;
mod terminal;
pub mod tls;
mod tools;
mod world;

use std::io::Write;
use std::time::{Duration, Instant};

pub use isolation::{HOSTS, scenario, scenario_with};
pub use programs::{lacks, need};
pub use terminal::Terminal;
pub use tools::{CLAUDE, CODEX, Tool};
pub use world::{Outcome, World};

pub fn backend() -> String {
    std::env::var("SAFEDEV_BACKEND").unwrap_or_else(|_| "native".into())
}

pub fn is_native() -> bool {
    backend() == "native"
}

/// How long anything may take before a test gives up on it.
pub fn patience() -> Duration {
    Duration::from_secs(if backend() == "lima" { 900 } else { 90 })
}

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    within(patience(), look).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

fn within<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = look();
        if found.is_some() || start.elapsed() > limit {
            return found;
        }
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
}

/// Says past the test harness that a test did not run, and fails it in CI.
pub fn cannot_run(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "this test cannot run: {reason}");
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let _ = writeln!(std::io::stderr(), "\n*** NOT RUN: {test}: {reason}");
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} is in:\n{text}");
}
