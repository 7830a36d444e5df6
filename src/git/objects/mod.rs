//! Git objects: reading them from either side, and bringing the box's to the host.

mod ferry;
mod lfs;
mod store;
mod writer;

pub use ferry::{Broken, Ferry};
pub use store::borrowed_folders;
