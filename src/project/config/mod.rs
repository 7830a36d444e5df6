//! config.toml. A mistake in it is an error that names the line, never a silent default.

mod dashboard;
mod edit;
mod lima;
mod project;
mod resources;
pub mod tools;

use color_eyre::eyre::{Result, WrapErr, eyre};
use serde::Deserialize;
use toml::Spanned;

pub use dashboard::DashboardConfig;
pub use edit::set_list;
pub use lima::LimaConfig;
pub use project::{ProjectConfig, typed_path};
pub use resources::Resources;

use super::{BackendKind, Home, Mode};
use crate::base::dir::if_exists;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// For projects that are added from now on.
    pub mode: Option<Mode>,
    /// For projects that are added from now on.
    pub backend: Option<BackendKind>,
    /// Keeps node_modules and .venv inside the box. Unset, it is on for a Mac alone.
    pub private_dependencies: Option<bool>,
    pub network: NetworkConfig,
    pub dashboard: DashboardConfig,
    pub container: ContainerConfig,
    #[serde(rename = "box")]
    pub resources: Resources,
    pub lima: LimaConfig,
    pub tools: tools::ToolsConfig,
    pub agents: AgentsConfig,
    /// Changes to a built-in agent, or a new one.
    pub agent: std::collections::BTreeMap<Spanned<String>, toml::Table>,
    pub secrets: SecretsConfig,
    #[serde(rename = "project")]
    projects: std::collections::BTreeMap<Spanned<String>, ProjectConfig>,
    version: Option<Spanned<u32>>,
    #[serde(skip)]
    source: Source,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    pub allow: Vec<Spanned<String>>,
    pub deny: Vec<Spanned<String>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContainerConfig {
    /// The base that Docker's and Podman's boxes are built on.
    pub image: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentsConfig {
    default: Option<String>,
    pub deny_commands: Vec<Spanned<String>>,
    pub protected_branches: Vec<String>,
}

impl AgentsConfig {
    pub fn default_name(&self) -> &str {
        self.default.as_deref().unwrap_or("codex")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecretsConfig {
    /// Such as `2h` or `30 minutes`.
    lend_for: Option<jiff::SignedDuration>,
}

impl SecretsConfig {
    pub fn grant_life(&self) -> jiff::SignedDuration {
        let hours = jiff::SignedDuration::from_hours;
        self.lend_for.unwrap_or(hours(2)).clamp(jiff::SignedDuration::from_secs(1), hours(24 * 365))
    }
}

#[derive(Clone, Debug, Default)]
struct Source {
    path: String,
    text: String,
}

const VERSION: u32 = 1;

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.config_file().display().to_string();
        let text = if_exists(std::fs::read_to_string(home.config_file()))
            .wrap_err_with(|| format!("cannot read {path}"))?;
        Self::parse(path, text.unwrap_or_default())
    }

    pub fn parse(path: String, text: String) -> Result<Self> {
        let source = Source { path, text };
        let parsed: Self = toml::from_str(&source.text).map_err(|error| {
            source.error(error.span().map_or(0, |span| span.start), error.message())
        })?;
        let config = Self { source, ..parsed };
        match &config.version {
            Some(version) if *version.get_ref() != VERSION => Err(config.error_at(
                version,
                format!("this SafeDev reads config format {VERSION}; upgrade SafeDev"),
            )),
            _ => config.check_projects().map(|()| config),
        }
    }

    /// An error about a value that only a higher layer can judge.
    pub fn error_at<T>(&self, value: &Spanned<T>, problem: impl ToString) -> color_eyre::Report {
        self.source.error(value.span().start, &problem.to_string())
    }

    /// The backend that the environment or the config names for new projects.
    pub fn named_backend(&self) -> Result<Option<BackendKind>> {
        match std::env::var("SAFEDEV_BACKEND") {
            Ok(name) if !name.is_empty() => {
                name.parse().map(Some).map_err(|e| eyre!("SAFEDEV_BACKEND: {e}"))
            }
            _ => Ok(self.backend),
        }
    }

    pub fn default_backend(&self) -> Result<BackendKind> {
        let usual = if cfg!(target_os = "linux") { BackendKind::Native } else { BackendKind::Lima };
        Ok(self.named_backend()?.unwrap_or(usual))
    }
}

impl Source {
    fn error(&self, offset: usize, problem: &str) -> color_eyre::Report {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        eyre!("{}, line {line}: {}", self.path, problem.trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse("config.toml".into(), text.into())
    }

    #[test]
    fn reads_a_file_as_windows_saves_it() {
        let config =
            parse("\u{feff}mode = \"Locked\"\r\n[network]\r\nallow = ['a.test']\r\n").unwrap();
        assert_eq!(config.mode, Some(Mode::Locked));
        assert_eq!(config.network.allow[0].get_ref(), "a.test");
    }

    #[test]
    fn every_mistake_names_its_line() {
        for (text, cause) in [
            ("\nmdoe = 'locked'", "unknown field `mdoe`"),
            ("\nmode = 'lax'", "use locked, normal, trusted"),
            ("\nmode = locked", "quoted"),
            ("\nversion = 2", "upgrade SafeDev"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with("config.toml, line 2: "), "{message}");
            assert!(message.contains(cause), "{message}");
        }
    }
}
