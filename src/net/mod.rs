//! The box's only way out: what a connection asks for, whether it may, and the record of it.

mod address;
pub mod dns;
pub mod log;
mod policy;
pub mod request;
mod rule;
pub mod secrets;
pub mod services;
mod target;
pub mod tunnel;
pub mod upstream;

pub use address::Class;
pub use policy::{Policy, Standing, Verdict};
pub use rule::Rule;
pub use target::{Host, Target};
