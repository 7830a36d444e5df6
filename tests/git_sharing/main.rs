//! The private git folder, with the real git on both sides. Bubblewrap applies the box's mounts,
//! so that a test decides when the two sides meet.
#![allow(clippy::unwrap_used)]

mod boundary;
mod everyday;
mod layouts;
mod random;
mod safety;
mod world;
