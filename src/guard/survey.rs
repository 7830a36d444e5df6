//! One walk over a project, which goes by names alone.

use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;
use rustix::fs::FileType;

use super::autorun::runs_on_host;
use super::secret::{is_env_template, may_be_secret};
use crate::base::dir::Dir;
use crate::base::walk::{Folder, gather};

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

enum Note {
    Candidate,
    Template,
    RunByHost,
    Socket,
    GitFolder,
    /// For a glance: a folder that the host runs, below one that it does not.
    Further,
}

/// `hooks` is the folder that the host's git takes its hooks from, if that is in the project.
pub fn survey(root: &Dir, scope: &Scope, hooks: Option<&Path>) -> Result<Findings> {
    let is_run = |path: &Path| runs_on_host(path) || hooks.is_some_and(|it| path.starts_with(it));
    let (mut pending, is_whole) = match scope {
        Scope::Whole => (vec![PathBuf::new()], true),
        Scope::Glance(folders) => (folders.clone(), false),
    };
    let visit = |folder: &Folder, notes: &mut Vec<_>| {
        let (name, is_run_here) = (folder.path.file_name(), is_run(&folder.path.join("x")));
        if name.is_some_and(|name| name == ".git") {
            notes.push((Note::GitFolder, folder.path.clone()));
        }
        let is_passed_over = name.is_some_and(|name| PASSED_OVER.iter().any(|it| name == *it));
        if is_passed_over && !(is_run_here && is_whole) {
            return false;
        }
        let goes_on = is_whole || is_run_here;
        for (name, kind) in folder.entries.iter().filter(|(_, kind)| !(goes_on && kind.is_dir())) {
            let path = folder.path.join(name);
            let note = match kind {
                FileType::Directory => is_run(&path.join("x")).then_some(Note::Further),
                FileType::Socket => Some(Note::Socket),
                FileType::RegularFile if may_be_secret(&path) => Some(Note::Candidate),
                _ => is_env_template(&name.to_string_lossy()).then_some(Note::Template),
            };
            let run = (!kind.is_dir() && is_run(&path)).then_some(Note::RunByHost);
            notes.extend(note.into_iter().chain(run).map(|note| (note, path.clone())));
        }
        goes_on
    };
    let mut found = Findings::default();
    while let Some(start) = pending.pop() {
        for (note, path) in gather(root, &start, visit)? {
            let list = match note {
                Note::Candidate => &mut found.candidates,
                Note::Template => &mut found.templates,
                Note::RunByHost => &mut found.run_by_host,
                Note::Socket => &mut found.sockets,
                Note::GitFolder => &mut found.git_folders,
                Note::Further => &mut pending,
            };
            list.push(path);
        }
    }
    Ok(found)
}
