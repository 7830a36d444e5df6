//! The snapshot store, on real files.
#![allow(clippy::unwrap_used)]

mod coverage;
mod exact;
#[cfg(target_os = "linux")]
mod faults;
mod fixture;
mod hostile;
mod pruning;
mod random;
mod rollback;
