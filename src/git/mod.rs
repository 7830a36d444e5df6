//! The box's private git folder, and keeping it in step with the host's.
//!
//! No program is run here. `docs/git.md` says what crosses, and what does not.

mod config;
mod guard;
mod head;
mod index;
mod locate;
mod modules;
mod notice;
mod objects;
mod pair;
mod pass;
mod pending;
mod refs;
mod roster;
mod shared;
mod side;
mod walk;
mod watch;

pub use config::{Identity, box_gitconfig, identity};
pub use head::head;
pub use notice::{Notice, NoticeKind};
pub use shared::Shared;

/// Where a box finds what it borrows from the host's git.
const GUEST_GIT: &str = "/mnt/safedev-git";
