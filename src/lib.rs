//! SafeDev gives every repo its own disposable dev box.
//!
//! A module imports only from the modules listed after it.

pub mod cli;

pub mod tui;

pub mod keeper;

pub mod net;

pub mod snapshot;

pub mod install;

pub mod guard;

pub mod git;

pub mod agent;

pub mod toolchain;

pub mod backend;

pub mod relay;

pub mod terminal;

pub mod project;

pub mod base;
