//! Plumbing that every layer shares.

pub mod clock;
pub mod dir;
mod lock;
pub mod log;
pub mod mark;
#[cfg(test)]
pub mod mutation;
pub mod process;
pub mod source;
pub mod stored;
pub mod text;
pub mod walk;

pub use lock::lock;
