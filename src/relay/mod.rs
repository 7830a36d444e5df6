//! What runs inside a box, and its protocol. The keeper trusts none of it.

pub mod files;
pub mod mux;
pub mod program;
pub mod protocol;
pub mod wire;

#[cfg(target_os = "linux")]
pub mod guest;
