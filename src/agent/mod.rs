//! The coding agents that can be launched in a box, each a row of `assets/agents.toml`.

mod login;
mod settings;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use color_eyre::eyre::{Result, eyre};
use serde::Deserialize;

pub use login::{Login, LoginCopy};

use crate::base::text::printable;
use crate::project::Config;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub name: String,
    pub title: String,
    pub program: String,
    /// Its package on npm.
    pub package: Option<String>,
    /// The command that gets it.
    pub install: String,
    /// As `host:port`.
    pub provider: Vec<String>,
    pub login: Login,
    /// By the file that they go into.
    settings: BTreeMap<String, toml::Table>,
}

/// The built-in agents, and the user's.
pub fn all(_config: &Config) -> Result<Vec<&'static Agent>> {
    Ok(built_in().iter().collect())
}

pub fn built_in() -> &'static [Agent] {
    #[derive(Deserialize)]
    struct Table {
        agent: Vec<Agent>,
    }
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("../../assets/agents.toml")).expect("a test reads this table")
    });
    &TABLE.agent
}

pub fn named(name: &str) -> Result<&'static Agent> {
    built_in().iter().find(|agent| agent.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let names: Vec<_> = built_in().iter().map(|agent| agent.name.as_str()).collect();
        eyre!("there is no agent called {}; use {}", printable(name), names.join(", "))
    })
}
