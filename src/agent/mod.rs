//! The coding agents that can be launched in a box: the rows of `assets/agents.toml`, as config.toml
//! changes them and adds to them.

mod carry;
pub mod guardrails;
mod login;
mod settings;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use color_eyre::eyre::{Result, eyre};
use serde::Deserialize;
use toml::{Table, Value};

pub use carry::Carried;
pub use login::{HostLogin, Login, Refresh};

use crate::base::text::printable;
use crate::project::config::typed_path;
use crate::project::{Auth, Config, State, user_home};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    #[serde(skip)]
    pub name: String,
    pub title: String,
    pub program: String,
    /// Before the user's own.
    pub arguments: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Its package on npm.
    pub package: Option<String>,
    /// For one without a package: a command that installs it in the box.
    pub install: Option<String>,
    /// Programs from conda-forge that it runs on.
    pub needs: Vec<String>,
    /// Hosts that it can reach on any network but `none`.
    pub provider: Vec<String>,
    /// Holds its set-up and its login, below the home folder.
    folder: PathBuf,
    /// Names another such folder on the host.
    folder_variable: Option<String>,
    /// The user's choice of folder for the set-up alone.
    config_folder: Option<String>,
    carry: Vec<String>,
    /// The keys that come along, by their file in the folder.
    carry_settings: BTreeMap<String, Vec<String>>,
    pub login: Login,
    /// The user's choice for all projects.
    pub auth: Option<Auth>,
    /// Added where the box's own file, below its home, does not set them.
    settings: BTreeMap<String, Table>,
}

/// The built-in agents, and then the user's.
pub fn all(config: &Config) -> Result<Vec<Arc<Agent>>> {
    let mut rows: Table = include_str!("../../assets/agents.toml").parse()?;
    let mut names: Vec<_> = ["codex", "claude", "omp", "cursor"].map(String::from).into();
    for (name, changes) in &config.agent {
        let (text, row) = (name.get_ref().to_lowercase(), Table::new());
        let row = rows.entry(&text).or_insert(row.into());
        merge(row, changes.clone().into());
        let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        match row.clone().try_into::<Agent>() {
            Err(error) => return Err(config.error_in(name, error.message())),
            Ok(_) if !is_word => return Err(config.error_at(name, "an agent's name is one word")),
            Ok(_) => names.extend((!names.contains(&text)).then_some(text)),
        }
    }
    let agent = |name: String| {
        let row: Agent = rows.remove(&name).unwrap_or_else(|| Table::new().into()).try_into()?;
        let or_name = |text: String| if text.is_empty() { name.clone() } else { text };
        let (title, program) = (printable(or_name(row.title)), or_name(row.program));
        Ok(Arc::new(Agent { name, title, program, ..row }))
    };
    names.into_iter().map(agent).collect()
}

fn merge(base: &mut Value, changes: Value) {
    match (base, changes) {
        (Value::Table(base), Value::Table(changes)) => {
            for (key, value) in changes {
                merge(base.entry(key).or_insert(Value::Boolean(false)), value);
            }
        }
        (base, value) => *base = value,
    }
}

pub fn named(config: &Config, name: &str) -> Result<Arc<Agent>> {
    let all = all(config)?;
    all.iter().find(|agent| agent.name.eq_ignore_ascii_case(name)).cloned().ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|agent| agent.name.as_str()).collect();
        eyre!("there is no agent called {}; use {}", printable(name), names.join(", "))
    })
}

impl Agent {
    /// The project's choice of how it logs in, or else the config's.
    pub fn auth_in(&self, state: &State) -> Option<Auth> {
        state.logins.get(&self.name).and_then(|login| login.auth).or(self.auth)
    }

    /// Where the agent itself looks on the host.
    fn host_folder(&self) -> Option<PathBuf> {
        let moved = self.folder_variable.as_ref().and_then(std::env::var_os);
        let usual = || Some(user_home()?.join(self.folder.file_name().and(Some(&self.folder))?));
        moved.filter(|folder| !folder.is_empty()).map(PathBuf::from).or_else(usual)
    }

    fn setup_folder(&self) -> Option<PathBuf> {
        let chosen = self.config_folder.as_ref().zip(user_home());
        chosen.map(|(typed, home)| typed_path(&home, typed)).or_else(|| self.host_folder())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_config_changes_a_row_and_adds_one() {
        let text = "[agent.codex]\nauth = 'Copy'\nlogin.variables = ['MINE']\n[agent.Aider]\nprovider = ['a.test']";
        let config = Config::parse("config.toml".into(), text.into()).unwrap();
        let (codex, own) = (named(&config, "CODEX").unwrap(), named(&config, "aider").unwrap());
        assert_eq!(
            (codex.auth, &codex.login.variables[..]),
            (Some(Auth::Copy), &["MINE".to_owned()][..])
        );
        assert_eq!((&*codex.title, codex.login.urls.is_empty()), ("Codex", false));
        assert_eq!((&*own.program, own.host_folder()), ("aider", None));

        let config =
            Config::parse("config.toml".into(), "\n[agent.codex]\nprogam = 'x'".into()).unwrap();
        let error = all(&config).unwrap_err().to_string();
        assert!(error.starts_with("config.toml, line 3: unknown field `progam`"), "{error}");
    }
}
