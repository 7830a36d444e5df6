//! The `[project."PATH"]` tables. They are kept here, since a repo's own files may widen nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use color_eyre::eyre::Result;
use serde::Deserialize;
use toml::Spanned;

use super::Config;
use crate::project::user_home;

/// A box's guards depend on them.
const RESERVED: &[&str] = &["PATH", "HOME"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    env: BTreeMap<Spanned<String>, String>,
    /// Taken from the environment of the command or the dashboard.
    pass_env: Vec<Spanned<String>>,
    pub mounts: Vec<Spanned<String>>,
    share: Vec<Spanned<String>>,
    hide: Vec<Spanned<String>>,
}

impl ProjectConfig {
    pub fn environment(&self) -> Vec<(String, String)> {
        let set = self.env.iter().map(|(name, value)| (name.get_ref().clone(), value.clone()));
        let passed = self.pass_env.iter().map(Spanned::get_ref);
        set.chain(passed.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))))
            .collect()
    }

    pub fn shared(&self) -> impl Iterator<Item = PathBuf> {
        self.share.iter().map(|file| typed_path("".as_ref(), file.get_ref()))
    }

    pub fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        self.hide.iter().map(|file| typed_path("".as_ref(), file.get_ref()))
    }
}

impl Config {
    pub fn project(&self, root: &Path) -> ProjectConfig {
        let is_it = |typed: &Spanned<String>| {
            let path = typed_path("/".as_ref(), typed.get_ref());
            // The project's own box could have made a link in it lead back to its top.
            let is_inside =
                |above: &Path| above.canonicalize().is_ok_and(|it| it.starts_with(root));
            path.canonicalize().is_ok_and(|real| real == root)
                && !path.ancestors().skip(1).any(is_inside)
        };
        let found = self.projects.iter().find(|(typed, _)| is_it(typed));
        found.map(|(_, table)| table.clone()).unwrap_or_default()
    }

    pub(super) fn check_projects(&self) -> Result<()> {
        let mut named = BTreeSet::new();
        for (folder, table) in &self.projects {
            let path = Path::new(folder.get_ref());
            if !path.is_absolute() && !path.starts_with("~") {
                let problem = "name a project by its whole path, as in [project.\"~/code/shop\"]";
                return Err(self.error_at(folder, problem));
            } else if !named.insert(typed_path("/".as_ref(), path)) {
                return Err(self.error_at(folder, "this project has a table already; join the two"));
            }
            for name in table.env.keys().chain(&table.pass_env) {
                let text = name.get_ref();
                if text.is_empty() || !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                    return Err(self.error_at(name, format!("{text:?} is not a variable's name")));
                } else if RESERVED.contains(&text.as_str()) {
                    return Err(self.error_at(name, format!("a box has its own {text}")));
                }
            }
            for file in table.share.iter().chain(&table.hide) {
                let text = file.get_ref();
                if text.starts_with(['/', '~'])
                    || text.split('/').any(|it| it == "..")
                    || text.contains('*')
                {
                    let problem = "name one file by its path in the project, as in \"api/.env\"";
                    return Err(self.error_at(file, problem));
                }
            }
        }
        Ok(())
    }
}

/// Works out `~` alone, so that a program's bare name or an address stays as it is.
pub fn with_home(typed: impl AsRef<Path>) -> PathBuf {
    let rest = typed.as_ref().strip_prefix("~").ok();
    rest.and_then(|rest| Some(user_home()?.join(rest))).unwrap_or_else(|| typed.as_ref().into())
}

/// A path as people type it, with `~`, `.` and `..` worked out from the words alone.
pub fn typed_path(from: &Path, typed: impl AsRef<Path>) -> PathBuf {
    let mut path = PathBuf::new();
    for part in from.join(with_home(typed)).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            part => path.push(part),
        }
    }
    path
}
