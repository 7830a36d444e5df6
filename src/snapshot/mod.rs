//! Incremental, content-addressed snapshots, and the way back to one.
//!
//! Calls block. Those on one store wait for each other, also across handles and processes.

mod access;
mod apply;
mod catalog;
mod content;
mod coverage;
mod diff;
mod errors;
mod look;
mod model;
mod objects;
mod outline;
mod pack;
mod path;
mod plan;
mod prune;
mod restore;
mod scan;
mod stat_cache;
mod store;
mod tree;
mod work;

pub use coverage::Roots;
pub use diff::{Change, ChangeKind, Entry, EntryKind, Summary};
pub use look::Look;
pub use model::{Kept, KeptBecause, LeftOut, LeftOutBecause, Reason, Snapshot, SnapshotId, Target};
pub use outline::Folded;
pub use path::{Area, EntryPath};
pub use prune::Limits;
pub use restore::{Preview, Recovery, Restored};
pub use store::{Reader, Store};
pub use work::Progress;
