//! Refs, `HEAD` and the stash: comparing both sides with their last agreement.

mod keep;
mod merge;
mod recover;
mod stash;
mod store;

pub use keep::rescue;
pub use merge::{Agreed, reset, sync};
pub use recover::recover;
pub use store::{HEAD, Listing, resolve};
