//! One background process for each running box, and the client through which front ends reach it.

pub mod calls;
mod client;
mod image;
mod launch;
pub mod protocol;
pub mod server;
pub mod state;

pub use client::{Client, Exchange, InputSender, Step};
pub use image::rebuild;
pub use launch::KEEPER_ROLE;
