//! What a box is made of.

mod plan;

pub use plan::{Access, Mount};
