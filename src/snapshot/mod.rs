//! Incremental, content-addressed snapshots, and the way back to one.
//!
//! The library is synchronous and knows nothing of boxes. Calls on one store wait for each other,
//! also across handles and processes.

mod access;
mod apply;
mod catalog;
mod content;
mod coverage;
mod diff;
mod keep;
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
pub use model::{
    Contents, Kept, KeptBecause, LeftOut, LeftOutBecause, Preview, Reason, Recovery, Restored,
    Snapshot, SnapshotId, Target,
};
pub use outline::Folded;
pub use path::{Area, EntryPath};
pub use prune::{Limits, Pruned};
pub use store::Store;
pub use work::Progress;
