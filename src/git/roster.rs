//! Decides, before a box starts, which of the workspace's repositories get a private git folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::NoticeKind;
use super::config::Config;
use super::guard::{Guard, Sightings};
use super::locate::{DOT_GIT, Located, key_of, pointer_to, read_pointer};
use super::pair::{Layout, Pair};
use super::side::FILE_MODE;
use super::side::HEAD;
use crate::backend::Mount;
use crate::base::dir::Dir;
use crate::base::stored::Stored;
use crate::base::text::printable;

/// The box's git folder, in a pair's folder.
pub const PRIVATE: &str = "git";
/// Each costs two mounts at every start. Submodules are not counted.
const MOST_COVERED: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// The work trees that have a private git folder, by the key of the host's.
    pub paired: BTreeMap<String, PathBuf>,
    /// Those among them whose `.git` is a folder.
    pub covered: BTreeMap<String, PathBuf>,
    /// As the last run had them, for judging what a killed box left.
    pub pointers: BTreeMap<PathBuf, PathBuf>,
    pub homes: Vec<PathBuf>,
    pub sightings: Sightings,
}

impl Stored for Roster {
    const VERSION: u32 = 1;
}

/// Pairs and mounts, built up one work tree at a time.
pub struct Enrolment<'a> {
    pub guard: &'a mut Guard,
    pub state: &'a Dir,
    pub state_path: &'a Path,
    pub pairs: Vec<Pair>,
    pub mounts: Vec<Mount>,
}

impl Enrolment<'_> {
    /// Takes the project's own repository, those taken before, and others that the user has made
    /// or worked in. A clone that a build made stays ordinary files, which the build can delete.
    pub fn take_all(&mut self, paired: &BTreeMap<String, PathBuf>) -> Result<()> {
        let earlier = std::mem::take(&mut self.guard.covered);
        let mut worktrees = BTreeSet::from([PathBuf::new()]);
        worktrees.extend(earlier.values().chain(paired.values()).cloned());
        worktrees.extend(self.guard.sightings.worktrees.iter().cloned());
        let mut pointers = Vec::new();
        for folder in worktrees {
            let Ok(dir) = self.guard.workspace.dir.dir(folder.join(DOT_GIT)) else {
                pointers.push(folder);
                continue;
            };
            let key = key_of(&dir)?;
            let is_due = folder.as_os_str().is_empty() || earlier.contains_key(&key) || {
                self.guard.note_user(&key, &rustix::fs::fstat(&dir)?);
                self.guard.sightings.users.contains(&key) && self.has_room(&folder)
            };
            if is_due {
                self.guard.sightings.users.remove(&key);
                ensure!(
                    folder.to_str().is_some(),
                    "rename {}: its path is not UTF-8",
                    printable(&folder)
                );
                self.guard.covered.insert(key, folder.clone());
                self.take(&folder)?;
            }
        }
        self.guard.homes.clear();
        self.guard.pointers.clear();
        for folder in pointers {
            let pointer = read_pointer(&self.guard.workspace.dir, folder.join(DOT_GIT));
            let pointer = pointer.unwrap_or_default();
            let in_home = self.guard.in_home(&folder, &pointer);
            // A submodule is paired through its parent, and needs only a pointer that leads there.
            if let Some(git_folder) = in_home.filter(|_| !self.is_worktree(&folder, &pointer)) {
                if git_folder != pointer {
                    self.cover_pointer(&folder, &git_folder)?;
                }
            } else if !self.is_module(&folder, &pointer) {
                self.take(&folder)?;
            }
        }
        Ok(())
    }

    fn is_worktree(&self, folder: &Path, pointer: &Path) -> bool {
        self.guard.workspace.host.join(folder).join(pointer).join("commondir").exists()
    }

    /// Gives a work tree another `.git` file in the box.
    fn cover_pointer(&mut self, folder: &Path, git_folder: &Path) -> Result<()> {
        let text = pointer_to(git_folder);
        let file = format!("pointers/{}", blake3::hash(&text));
        self.state.update(&file, &text, FILE_MODE)?;
        let guest = self.guard.workspace.guest.join(folder).join(DOT_GIT);
        self.mounts.push(Mount::read_only(self.state_path.join(file), guest));
        Ok(())
    }

    fn has_room(&mut self, folder: &Path) -> bool {
        let room = self.pairs.len() < MOST_COVERED;
        if !room {
            let text =
                format!("a box can change it, as the project has over {MOST_COVERED} repositories");
            self.guard.notices.about(folder).add(NoticeKind::Refused, text);
        }
        room
    }

    fn is_covered(&self, path: &Path) -> bool {
        self.guard.covered.values().any(|folder| path.starts_with(folder.join(DOT_GIT)))
    }

    /// Its pointer leads to the right git folder on both sides.
    fn is_module(&self, folder: &Path, pointer: &Path) -> bool {
        let target = self.guard.workspace.within(folder, pointer).filter(|_| pointer.is_relative());
        let mut holders = self.guard.covered.values().map(|parent| parent.join(".git/modules"));
        target.is_some_and(|target| holders.any(|holder| target.starts_with(holder)))
    }

    fn take(&mut self, folder: &Path) -> Result<()> {
        let (workspace, dot_git) = (&self.guard.workspace, folder.join(DOT_GIT));
        let (host, guest) = (workspace.host.join(&dot_git), workspace.guest.join(&dot_git));
        let located = workspace.locate(folder, |path| self.is_covered(path)).and_then(|located| {
            let Located { side, .. } = &located;
            ensure!(side.own.stat(HEAD).is_ok(), "its git folder has no HEAD");
            ensure!(
                side.common.dir("objects").is_ok(),
                "its objects are missing, or behind a link"
            );
            Config::read(&side.common, "config")?.format().map(|_| located)
        });
        let Located { side, own, common, by_pointer } = match located {
            Ok(located) => located,
            Err(error) => {
                if workspace.dir.dir(&dot_git).is_ok() {
                    self.state.make_dir("empty")?;
                    self.mounts.push(Mount::read_only(self.state_path.join("empty"), guest));
                } else if !folder.as_os_str().is_empty() || workspace.dir.stat(&dot_git).is_err() {
                    return Ok(());
                } else if workspace.dir.file(&dot_git).is_ok() {
                    self.mounts.push(Mount::read_only(host, guest));
                }
                let text = format!("this repository is not shared with the box: {error:#}");
                self.guard.notices.about(folder).add(NoticeKind::Refused, text);
                return Ok(());
            }
        };
        let key = key_of(&side.own)?;
        let private = Path::new(&key).join(PRIVATE);
        // A box can lock the folder that is mounted for it.
        self.state
            .make_dir(&private)
            .map(drop)
            .or_else(|_| self.state.set_permissions(&private, 0o755))?;
        if by_pointer {
            let named = read_pointer(&workspace.dir, &dot_git);
            self.guard.pointers.extend(named.map(|target| (folder.to_owned(), target)));
            self.guard.homes.push(own.clone());
            self.mounts.push(Mount::read_write(self.state_path.join(&private), &own));
            self.cover_pointer(folder, &own)?;
        } else {
            self.mounts.push(Mount::read_write(self.state_path.join(&private), guest));
            self.guard.sightings.worktrees.remove(folder);
        }
        let (folder, worktree) = (folder.to_owned(), None);
        let layout = Layout {
            key,
            folder,
            private,
            host_path: common,
            own_path: own,
            host: side,
            by_pointer,
            worktree,
        };
        self.pairs.push(Pair::new(self.state, layout, true, &self.guard.workspace.host)?);
        Ok(())
    }
}
