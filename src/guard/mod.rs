//! What in the shared repo needs more care than a snapshot: secrets, which a box must not read, and
//! files that the host runs on its own, which the user must see when a box has changed them.

mod autorun;
mod identity;
pub mod mounts;
pub mod review;
mod secret;
pub mod secrets;
mod survey;

pub use autorun::runs_on_host;
pub use identity::FileId;
pub use secret::{looks_secret, without_tokens};
pub use survey::{Findings, Scope, survey};
