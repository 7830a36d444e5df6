//! Walking a workspace for whatever git might take for a repository.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;

use crate::base::dir::Dir;
use crate::base::walk::{Folder, gather};
use crate::git::locate::DOT_GIT;
use crate::git::side::HEAD;

/// The shallow ones first.
pub struct Leads(pub(super) Vec<Lead>);

pub(super) enum Lead {
    /// What lies in it has not been looked at.
    GitFolder(PathBuf),
    /// A work tree, and the name of the file or link that stands for its git folder.
    Pointer(PathBuf, OsString),
}

impl Leads {
    pub fn in_workspace(workspace: &Dir) -> Result<Self> {
        let leads = gather(workspace, Path::new(""), |folder, leads| {
            if folder.path.file_name().is_some_and(is_dot_git) || is_bare(folder) {
                leads.push(Lead::GitFolder(folder.path.clone()));
                return false;
            }
            let pointers =
                folder.entries.iter().filter(|(it, kind)| !kind.is_dir() && is_dot_git(it));
            leads
                .extend(pointers.map(|(name, _)| Lead::Pointer(folder.path.clone(), name.clone())));
            true
        });
        leads.map(Self)
    }
}

/// Some disks ignore case.
pub(super) fn is_dot_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(DOT_GIT)
}

/// Git takes any folder with these in it for a repository, whatever its name.
pub(super) fn is_bare(folder: &Folder) -> bool {
    folder.has(HEAD)
        && (folder.has("commondir") || folder.has("objects") && folder.has("refs"))
        && folder.dir.stat(HEAD).is_ok()
}
