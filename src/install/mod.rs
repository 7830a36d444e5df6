//! Recognising an install, and running it on the terms that the user chose.
//!
//! This guards tools that cooperate. The keeper's hold on registry connections catches the rest.

mod bun;
mod cargo;
mod manifest;
mod npm;
mod pip;
mod pnpm;
mod poetry;
pub mod scripts;
mod site;
#[cfg(test)]
mod tests;
mod uv;
mod words;
mod yarn;

use std::ffi::OsString;

pub use site::Site;

use crate::relay::protocol::Environment;

pub struct Manager {
    /// Also its main program.
    pub name: &'static str,
    /// Each that the box has gets a shim.
    pub programs: &'static [&'static str],
    /// A trivial fetch, which shows where its registry is. A shell runs it in an empty folder.
    pub probe: &'static str,
    /// Set in the whole box, so that they also hold where no shim is in the way.
    pub defaults: &'static [(&'static str, &'static str)],
    pub scripts: Scripts,
    pub classify: fn(&Call, &Site) -> Intent,
    /// How to run an install on these terms.
    pub on_terms: fn(&Call, &Site, Terms) -> Invocation,
    /// Takes the terms back out of the project's files, if the manager records them there.
    pub tidy: fn(&Site) -> std::io::Result<()>,
}

/// What a manager's packages can run as they are installed.
#[derive(Clone, Copy, PartialEq)]
pub enum Scripts {
    Lifecycle,
    SourceBuilds,
    Unstoppable,
}

pub const MANAGERS: &[Manager] =
    &[npm::NPM, pnpm::PNPM, yarn::YARN, bun::BUN, pip::PIP, uv::UV, poetry::POETRY, cargo::CARGO];

pub fn manager_of(program: &str) -> Option<&'static Manager> {
    MANAGERS.iter().find(|manager| manager.programs.contains(&program))
}

/// A command as it was typed.
#[derive(Clone, Debug)]
pub struct Call {
    pub program: String,
    pub args: Vec<OsString>,
}

impl Call {
    fn as_typed(&self) -> Invocation {
        Invocation { args: self.args.clone(), env: Vec::new() }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub args: Vec<OsString>,
    pub env: Environment,
}

impl Invocation {
    fn of(args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { args: args.into_iter().map(Into::into).collect(), env: Vec::new() }
    }

    /// An empty value unsets it.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.to_owned(), value.to_string()));
        self
    }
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
    /// Has the manager itself confirm that the lockfile is current.
    pub lockfile_check: Option<Invocation>,
    /// What is known to run if scripts are allowed, safe to print.
    pub scripts: Vec<String>,
    /// Where the manager cannot honour a rule.
    pub caveats: Vec<&'static str>,
    pub detour: Option<Detour>,
}

/// For a command that installs only on its way to something else, as `cargo test` does.
#[derive(Debug, PartialEq)]
pub struct Detour {
    /// Succeeds if nothing is missing.
    pub needless_if: Invocation,
    /// The command itself. It runs afterwards, with no pass to a registry.
    pub sequel: Invocation,
}

impl Install {
    fn new(lockfile: Lockfile) -> Self {
        Self { lockfile, lockfile_check: None, scripts: vec![], caveats: vec![], detour: None }
    }

    fn unpinned(self) -> Self {
        Self { lockfile: Lockfile::Bypassed, lockfile_check: None, ..self }
    }

    fn caveat(mut self, text: &'static str) -> Self {
        self.caveats.push(text);
        self
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.lockfile, Lockfile::Current(_))
    }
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
    /// The manager is to fail rather than depart from the lockfile.
    pub frozen: bool,
}

const DAY_IN_SECONDS: f64 = 86_400.0;

/// The hold in a manager's own unit, or the user's own if that is longer.
fn hold(unit_in_seconds: f64, own: impl IntoIterator<Item = String>) -> f64 {
    // TOML groups digits with underscores.
    let own = own.into_iter().filter_map(|text| text.replace('_', "").parse().ok());
    own.filter(|age: &f64| age.is_finite()).fold(DAY_IN_SECONDS / unit_in_seconds, f64::max)
}

fn days_ago(days: f64) -> jiff::Timestamp {
    let now = jiff::Timestamp::now().as_second() as f64;
    jiff::Timestamp::from_second((now - days * DAY_IN_SECONDS) as i64).unwrap_or_default()
}

impl Lockfile {
    fn judged(name: &'static str, is_current: bool) -> Self {
        if is_current { Self::Current(name) } else { Self::OutOfDate(name) }
    }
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
