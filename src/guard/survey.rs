//! One walk over a project, which goes by names alone.

use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;
use rustix::fs::FileType;

use super::autorun::runs_on_host;
use super::secret::{is_env_template, may_be_secret};
use crate::base::dir::Dir;
use crate::base::walk::{Folder, walk};

/// They hold other people's files, and most of a project's.
const PASSED_OVER: &[&str] = &[
    ".git",
    "node_modules",
    ".venv",
    "venv",
    "site-packages",
    "__pycache__",
    ".tox",
    "target",
    "vendor",
];

#[derive(Clone, Debug)]
pub enum Scope {
    Whole,
    /// Only these folders, and those below them that the host runs. It is quick in any project.
    Glance(Vec<PathBuf>),
}

#[derive(Debug, Default)]
pub struct Findings {
    /// Files whose names a secret might have.
    pub candidates: Vec<PathBuf>,
    /// Such as `.env.example`.
    pub templates: Vec<PathBuf>,
    pub run_by_host: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub git_folders: Vec<PathBuf>,
}

/// `hooks` is the folder that the host's git takes its hooks from, if that is in the project.
pub fn survey(root: &Dir, scope: &Scope, hooks: Option<&Path>) -> Result<Findings> {
    let mut found = Findings::default();
    let is_run = |path: &Path| runs_on_host(path) || hooks.is_some_and(|it| path.starts_with(it));
    let mut pending = match scope {
        Scope::Whole => vec![PathBuf::new()],
        Scope::Glance(folders) => folders.clone(),
    };
    let is_whole = matches!(scope, Scope::Whole);
    while let Some(start) = pending.pop() {
        walk(root, &start, usize::MAX, |folder| {
            let is_run_here = is_run(&folder.path.join("x"));
            found.git_folders.extend(folder.path.ends_with(".git").then(|| folder.path.clone()));
            if (!is_run_here || !is_whole) && PASSED_OVER.iter().any(|it| folder.path.ends_with(it))
            {
                return Ok(false);
            }
            found.add(folder, is_run);
            if !is_whole && !is_run_here {
                let below = folder.entries.iter().filter(|(_, kind)| kind.is_dir());
                let below = below.map(|(name, _)| folder.path.join(name));
                pending.extend(below.filter(|path| is_run(&path.join("x"))));
            }
            Ok(is_whole || is_run_here)
        })?;
    }
    Ok(found)
}

impl Findings {
    fn add(&mut self, folder: &Folder, is_run: impl Fn(&Path) -> bool) {
        for (name, kind) in folder.entries.iter().filter(|(_, kind)| !kind.is_dir()) {
            let path = folder.path.join(name);
            let list = match kind {
                FileType::Socket => Some(&mut self.sockets),
                FileType::RegularFile if may_be_secret(&path) => Some(&mut self.candidates),
                _ if is_env_template(&name.to_string_lossy()) => Some(&mut self.templates),
                _ => None,
            };
            list.into_iter().for_each(|list| list.push(path.clone()));
            self.run_by_host.extend(is_run(&path).then_some(path));
        }
    }
}
