//! SafeDev gives every repo its own disposable dev box.
//!
//! A module imports only from the modules listed after it.

pub mod snapshot;

pub mod git;

pub mod backend;

pub mod terminal;

pub mod base;
