//! Recognising an install, and running it on the terms that the user chose.
//!
//! This guards tools that cooperate. The keeper's hold on registry connections catches the rest.

mod npm;
mod site;

use std::ffi::OsString;

pub use site::Site;

use crate::relay::protocol::Environment;

/// A package manager. The first word of each command here is one of its programs.
pub struct Manager {
    pub name: &'static str,
    /// Each gets a shim.
    pub programs: &'static [&'static str],
    /// A trivial fetch, which shows where its registry is.
    pub probe: &'static [&'static str],
    /// Set in the whole box, so that they also hold where no shim is in the way.
    pub defaults: &'static [(&'static str, &'static str)],
    pub classify: fn(&Call, &Site) -> Intent,
    /// How to run an install on these terms.
    pub on_terms: fn(&Call, Terms) -> Invocation,
}

pub const MANAGERS: &[Manager] = &[npm::NPM];

pub fn manager_of(program: &str) -> Option<&'static Manager> {
    MANAGERS.iter().find(|manager| manager.programs.contains(&program))
}

/// A command as it was typed.
#[derive(Clone, Debug)]
pub struct Call {
    pub program: String,
    pub args: Vec<OsString>,
}

#[derive(Debug, PartialEq)]
pub struct Invocation {
    pub args: Vec<OsString>,
    pub env: Environment,
}

#[derive(Debug, PartialEq)]
pub enum Intent {
    /// It needs no registry.
    Local(Invocation),
    /// It asks a registry something and installs nothing.
    Lookup(Invocation),
    Install(Install),
}

#[derive(Debug, PartialEq)]
pub struct Install {
    pub lockfile: Lockfile,
    /// What is known to run if scripts are allowed, safe to print.
    pub scripts: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Lockfile {
    Current(&'static str),
    OutOfDate(&'static str),
    Missing,
    /// The command fetches something that no lockfile names.
    Bypassed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    pub scripts: bool,
    /// Passes over versions under a day old, unless the lockfile names them.
    pub hold_new_versions: bool,
}

impl std::fmt::Display for Lockfile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Current(name) => write!(f, "{name} is up to date"),
            Self::OutOfDate(name) => write!(f, "{name} is out of date, so versions may change"),
            Self::Missing => f.write_str("there is none, so versions are not pinned"),
            Self::Bypassed => f.write_str("this fetches packages that it does not pin"),
        }
    }
}
