//! Plumbing that every layer shares.

pub mod dir;
mod lock;
pub mod log;
pub mod process;
pub mod stored;
pub mod text;

pub use lock::lock;
