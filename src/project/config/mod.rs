//! config.toml. A mistake in it is an error that names the line, never a silent default.

mod dashboard;
mod edit;
mod lima;
mod project;
mod resources;
mod secrets;
pub mod tools;

use color_eyre::eyre::{Result, eyre};
use serde::Deserialize;
use toml::Spanned;

pub use dashboard::DashboardConfig;
pub use edit::set_list;
pub use lima::LimaConfig;
pub use project::{ProjectConfig, typed_path, with_home};
pub use resources::Resources;
pub use secrets::SecretsConfig;

use super::{BackendKind, Home, Mode};
use crate::base::source::Source;
use crate::base::text::printable;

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

const VERSION: u32 = 1;

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let file = home.config_file();
        let text = Source::read(&file)?.unwrap_or_default().text;
        Self::parse(printable(file), text)
    }

    pub fn parse(path: String, text: String) -> Result<Self> {
        let source = Source { path, text };
        let parsed: Self = source.toml()?;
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
        self.source.error(value.span().start, problem)
    }

    /// For a table that a higher layer reads. The line is that of the key which `problem` quotes,
    /// if the table has one.
    pub fn error_in<T>(&self, table: &Spanned<T>, problem: &str) -> color_eyre::Report {
        let start = table.span().start;
        let is_key = |(at, key): &(usize, &str)| {
            self.source.text[start + at + key.len()..].trim_start().starts_with(['=', '.'])
        };
        let quoted = problem.split('`').nth(1);
        let key = quoted.and_then(|key| self.source.text[start..].match_indices(key).find(is_key));
        self.source.error(start + key.map_or(0, |(at, _)| at), problem)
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
    fn a_tilde_is_the_home_folder() {
        let lima = parse("[lima]\nlimactl = '~/bin/limactl'\nimage = '~/a.qcow2'").unwrap().lima;
        let home = crate::project::user_home().unwrap();
        assert_eq!(lima.limactl, Some(home.join("bin/limactl")));
        assert_eq!(lima.image.as_deref(), home.join("a.qcow2").to_str());
        let lima = parse("[lima]\nimage = 'https://a.test/~b'").unwrap().lima;
        assert_eq!((lima.limactl, lima.image.as_deref()), (None, Some("https://a.test/~b")));
    }

    #[test]
    fn a_length_of_time_is_read_as_people_type_it() {
        for (typed, minutes) in [("30m", 30), (" 2H ", 120), ("1 Hour", 60), ("1d", 1440)] {
            let config = parse(&format!("secrets.lend_for = '{typed}'")).unwrap();
            assert_eq!(config.secrets.grant_life().as_mins(), minutes, "{typed}");
        }
    }

    #[test]
    fn every_mistake_names_its_line() {
        for (text, cause) in [
            ("\nmdoe = 'locked'", "unknown field `mdoe`"),
            ("\nmode = 'lax'", "use locked, normal, trusted"),
            ("\nmode = locked", "quoted"),
            ("\nversion = 2", "upgrade SafeDev"),
            ("[box]\nmemroy = '4G'", "unknown field `memroy`"),
            ("[project.'/a']\nhdie = ['.env']", "unknown field `hdie`"),
            ("[secrets]\nlend_for = '-2h'", "not a length of time"),
            ("[secrets]\nlend_for = '30'", "not a length of time"),
            ("\n[project.'~ann/shop']", "by its whole path"),
            ("[project.'/code/shop']\n[project.'/code/shop/']", "has a table already"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with("config.toml, line 2: "), "{message}");
            assert!(message.contains(cause), "{message}");
        }
    }
}
