//! The shared repo: its secrets, the files in it that the host runs, and what the config adds.
#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
mod config;
mod review;
mod secrets;
