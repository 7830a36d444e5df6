//! A `.git` that is a file or a link, and so leads the host's git to another folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;

use super::Guard;
use crate::base::dir::{Dir, if_usable, kind};
use crate::git::locate::{DOT_GIT, follow, pointer_to, read_pointer};
use crate::git::side::FILE_MODE;

/// Where a git folder keeps those of its submodules and linked worktrees.
const HOLDERS: [&str; 2] = ["modules", "worktrees"];

impl Guard {
    /// The work tree whose `.git` folder holds the git folder that `pointer` names.
    pub fn owner(&self, worktree: &Path, pointer: &Path) -> Option<PathBuf> {
        let git_folder = self.workspace.within(worktree, pointer)?;
        let holds =
            |path: &&Path| HOLDERS.iter().any(|name| path.ends_with(Path::new(DOT_GIT).join(name)));
        Some(git_folder.ancestors().skip(1).filter(holds).last()?.parent()?.parent()?.to_owned())
    }

    /// The full path that `pointer` has for one side or the other, if that is within one of the
    /// git folders that have the same path on both.
    pub fn in_home(&self, worktree: &Path, pointer: &Path) -> Option<PathBuf> {
        let is_held = |path: &PathBuf| {
            self.homes
                .iter()
                .any(|home| HOLDERS.iter().any(|name| path.starts_with(home.join(name))))
        };
        let sides = [&self.workspace.host, &self.workspace.guest].into_iter();
        sides.filter_map(|root| follow(&root.join(worktree), pointer)).find(is_held)
    }

    pub(super) fn check_pointer(
        &mut self,
        folder: &Dir,
        worktree: &Path,
        name: &OsStr,
    ) -> Result<()> {
        let Some(stat) = if_usable(folder.stat(name))? else { return Ok(()) };
        let pointer = read_pointer(folder, name).unwrap_or_default();
        let harmless = if let Some(git_folder) = self.in_home(worktree, &pointer) {
            // A relative path to it is right for one side only.
            if pointer != git_folder && !self.is_old(&stat) {
                folder.write(name, &pointer_to(&git_folder), FILE_MODE)?;
            }
            true
        } else if let Some(owner) = self.owner(worktree, &pointer) {
            // Every git folder in the workspace is covered or disarmed. A link could lead out.
            self.workspace.is_direct(&owner.join(DOT_GIT))
        } else {
            // Package managers leave empty ones, to fence off their caches.
            let is_empty = kind(&stat).is_file() && stat.st_size == 0;
            is_empty || self.is_old(&stat) || self.pointers.get(worktree) == Some(&pointer)
        };
        if harmless || self.started.is_none() {
            self.sight(worktree);
            return Ok(());
        }
        self.set_aside(folder, worktree, name.as_ref(), "it points to another git folder")
    }
}
