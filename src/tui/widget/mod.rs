//! The parts that screens and dialogs are made of.

pub mod canvas;
pub mod field;
pub mod list;
