//! Refs, `HEAD` and the stash: comparing both sides with their last agreement.

mod depth;
mod keep;
mod merge;
mod stash;
mod store;
mod transaction;

pub use keep::rescue;
pub use merge::{Agreed, reset, sync};
pub use store::{Listing, Target, resolve};
pub use transaction::{Transaction, Update};
