//! Plumbing that every layer shares.

pub mod clock;
pub mod dir;
mod lock;
pub mod log;
pub mod mark;
pub mod process;
pub mod stored;
pub mod text;
pub mod walk;

pub use lock::lock;
