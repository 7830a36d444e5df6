//! Finds the repositories in the workspace that no mount covers, and keeps them harmless.
//!
//! What changed while a box ran may be the box's work. All else is the user's, and is left alone.

mod disarm;
mod leads;
mod pointer;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

pub use self::leads::Leads;
use self::leads::{Lead, is_bare, is_dot_git};
use super::locate::{DOT_GIT, Workspace, key_of, read_pointer};
use super::notice::Notices;
use crate::base::dir::{if_usable, kind};
use crate::base::mark::{Mark, Moment, changed_at};
use crate::base::text::printable;
use crate::base::walk::{open_own, walk};

/// More uncovered repositories than this are left to the full scan.
const MOST_WATCHED: usize = 32;

/// What the scans have found, in this run and earlier ones.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sightings {
    /// Work trees that have a `.git` which no mount covers.
    pub worktrees: BTreeSet<PathBuf>,
    /// The git folders that were where they are while no box ran, by key and path.
    vetted: BTreeSet<String>,
    /// The keys of the git folders that the user made or worked in while no box ran.
    pub users: BTreeSet<String>,
}

pub struct Guard {
    pub workspace: Workspace,
    pub notices: Notices,
    pub sightings: Sightings,
    /// Work trees whose `.git` folder a mount covers, by that folder's key. A box can move them.
    pub covered: BTreeMap<String, PathBuf>,
    /// Work trees whose `.git` file was the user's, and what it names.
    pub pointers: BTreeMap<PathBuf, PathBuf>,
    /// The git folders that those name. In the box, each is a private one at the same path.
    pub homes: Vec<PathBuf>,
    /// When the box last stopped.
    pub stopped: Moment,
    /// When it started, unless all that it wrote since has been looked at.
    pub started: Option<Moment>,
    marks: HashMap<PathBuf, Mark>,
}

impl Guard {
    pub fn new(
        workspace: Workspace,
        sightings: Sightings,
        stopped: Moment,
        started: Option<Moment>,
    ) -> Self {
        let (notices, covered, pointers, homes, marks) = Default::default();
        Self { workspace, notices, sightings, covered, pointers, homes, stopped, started, marks }
    }

    fn is_old(&self, stat: &Stat) -> bool {
        self.started.is_none_or(|started| changed_at(stat) < started)
    }

    /// Looks at all that a walk of the workspace found. With the box stopped, what is left
    /// afterwards is vetted.
    pub fn scan(&mut self, leads: Leads, box_runs: bool) -> Result<()> {
        let earlier = std::mem::take(&mut self.sightings.worktrees);
        let (mut found, mut failure) = (Vec::new(), None);
        for lead in leads.0 {
            let followed = match lead {
                Lead::GitFolder(path) => self.search(&path, usize::MAX).map(|it| found.extend(it)),
                Lead::Pointer(worktree, name) => self.follow_pointer(&worktree, &name),
            };
            failure = followed.err().or(failure);
        }
        if let Some(error) = failure {
            self.sightings.worktrees.extend(earlier);
            return Err(error);
        }
        let keys: BTreeSet<_> = found.iter().map(|(key, _)| key).collect();
        self.sightings.users.retain(|key| keys.contains(key));
        if !box_runs {
            self.sightings.vetted = found.iter().map(|(key, path)| place(key, path)).collect();
        }
        Ok(())
    }

    fn follow_pointer(&mut self, worktree: &Path, name: &OsStr) -> Result<()> {
        let folder = if_usable(open_own(&self.workspace.dir, worktree))?.flatten();
        (folder.map_or(Ok(()), |folder| self.check_pointer(&folder, worktree, name)))
            .wrap_err_with(|| not_disarmed(worktree))
    }

    /// Looks at each of these work trees, and the uncovered ones, if its `.git` has changed.
    pub fn watch(&mut self, worktrees: impl Iterator<Item = PathBuf>) -> Result<()> {
        let uncovered = self.sightings.worktrees.iter().take(MOST_WATCHED).cloned();
        let (earlier, mut result) = (std::mem::take(&mut self.marks), Ok(()));
        for folder in worktrees.chain(uncovered).collect::<BTreeSet<_>>() {
            let paths = [DOT_GIT, ".git/config", ".git/hooks"].map(|name| folder.join(name));
            let mark = Mark::of(paths.iter().map(|path| (&self.workspace.dir, path)));
            let unchanged = earlier.get(&folder).is_some_and(|earlier| earlier.matches(mark));
            let inspected =
                if unchanged || self.started.is_none() { Ok(()) } else { self.inspect(&folder) };
            self.marks.insert(folder, mark.when(inspected.is_ok()));
            result = result.and(inspected);
        }
        result
    }

    /// Makes one work tree safe for the host's git to enter.
    pub fn inspect(&mut self, worktree: &Path) -> Result<()> {
        let Some(folder) = if_usable(self.workspace.dir.dir(worktree))? else { return Ok(()) };
        let Some(stat) = if_usable(folder.stat(DOT_GIT))? else { return Ok(()) };
        let start = if kind(&stat) == FileType::Directory {
            let key = folder.dir(DOT_GIT).and_then(|dir| key_of(&dir));
            // Its index may name repositories further down.
            (!key.is_ok_and(|key| self.covered.contains_key(&key))).then(|| worktree.to_owned())
        } else {
            self.check_pointer(&folder, worktree, DOT_GIT.as_ref())?;
            let owner = read_pointer(&folder, DOT_GIT).and_then(|to| self.owner(worktree, &to));
            owner.filter(|owner| !self.covered.values().any(|covered| covered == owner))
        };
        start.map_or(Ok(()), |start| self.search(&start, usize::MAX).map(drop))
    }

    /// Returns the key and path of each uncovered git folder that it met. One that cannot be
    /// disarmed does not shield the others.
    pub fn search(&mut self, start: &Path, most: usize) -> Result<Vec<(String, PathBuf)>> {
        let (mut found, mut failure) = (Vec::new(), None);
        // Every folder in a git folder, and whether it was there before the box started.
        let mut inside = HashMap::new();
        walk(&self.workspace.dir.dir("")?, start, most, |folder| {
            let (path, parent) = (&folder.path, folder.path.parent().unwrap_or(Path::new("")));
            let named = path.file_name().is_some_and(is_dot_git);
            let (above, mut result) = (inside.get(parent).copied(), Ok(()));
            // A folder that a box has moved has a new change time, though its files do not.
            let stat = || rustix::fs::fstat(&folder.dir);
            if named || is_bare(folder) {
                let key = key_of(&folder.dir)?;
                if let Some(worktree) = self.covered.get_mut(&key).filter(|_| named) {
                    parent.clone_into(worktree);
                    return Ok(false);
                }
                if named {
                    self.sight(parent);
                    self.note_user(&key, &stat()?);
                }
                if above != Some(false) && self.is_old(&stat()?) {
                    self.sightings.vetted.insert(place(&key, path));
                }
                let vetted = self.sightings.vetted.contains(&place(&key, path));
                found.push((key, path.clone()));
                inside.insert(path.clone(), vetted);
                result = self.disarm_folder(folder, vetted);
            } else if let Some(vetted) = above {
                inside.insert(path.clone(), vetted && self.is_old(&stat()?));
            }
            for (name, file_type) in &folder.entries {
                if !file_type.is_dir() && is_dot_git(name) {
                    result = result.and(self.check_pointer(&folder.dir, path, name));
                } else if file_type.is_symlink()
                    && let Some(&vetted) = inside.get(path)
                {
                    result = result.and(self.disarm_link(folder, name, vetted));
                }
            }
            if let Err(error) = result {
                failure = Some(error.wrap_err(not_disarmed(path)));
            }
            Ok(self.started.is_some() || !named)
        })?;
        failure.map_or(Ok(found), Err)
    }

    fn sight(&mut self, worktree: &Path) {
        if worktree.to_str().is_some() {
            self.sightings.worktrees.insert(worktree.to_owned());
        }
    }

    /// Remembers a git folder as the user's if it last changed while the box was stopped.
    pub fn note_user(&mut self, key: &str, folder: &Stat) {
        if self.is_old(folder) && changed_at(folder) >= self.stopped {
            self.sightings.users.insert(key.to_owned());
        }
    }
}

fn not_disarmed(path: &Path) -> String {
    format!("cannot disarm the repository at {}", printable(path))
}

fn place(key: &str, path: &Path) -> String {
    format!("{key} {}", path.as_os_str().as_encoded_bytes().escape_ascii())
}
