//! Submodules. Their git folders sit under `modules` in their parent's, on both sides, so that the
//! one `.git` file in a submodule's work tree leads each side to its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, ensure};

use super::config::{Config, Settings};
use super::locate::Workspace;
use super::names::check_name;
use super::pair::{Layout, Pair};
use super::side::HEAD;
use super::side::{FILE_MODE, Side, swap};
use crate::base::dir::{Dir, if_usable};
use crate::base::walk::walk;

const MODULES: &str = "modules";
pub const MOST: usize = 2_000;

/// The submodules' git folders in a git folder.
pub fn list(git_folder: &Dir) -> Result<BTreeSet<PathBuf>> {
    let (mut found, mut visited) = (BTreeSet::new(), 0);
    walk(git_folder, MODULES.as_ref(), usize::MAX, |folder| {
        visited += 1;
        ensure!(visited <= 2 * MOST, "it has over {MOST} submodules");
        let is_module = folder.has(HEAD) && folder.path != Path::new(MODULES);
        found.extend(is_module.then(|| folder.path.clone()));
        Ok(!is_module)
    })?;
    Ok(found)
}

pub struct Module<'a> {
    pub parent: &'a Layout,
    /// Within the parent's git folder.
    pub path: &'a Path,
    pub state: &'a Dir,
    pub workspace: &'a Workspace,
}

impl Module<'_> {
    pub fn key(&self) -> String {
        let name = [self.parent.key.as_bytes(), self.path.as_os_str().as_encoded_bytes()].concat();
        blake3::hash(&name).to_hex()[..20].to_owned()
    }

    /// The git folder's path: within the workspace, or else the full one that it has on both sides.
    fn place(&self) -> PathBuf {
        let path = self.parent.own_path.join(self.path);
        let inside = path.strip_prefix(&self.workspace.host).ok();
        inside.filter(|_| !self.parent.by_pointer).unwrap_or(&path).to_owned()
    }

    /// The work tree that a side's config names. Git names it last, once a clone is complete.
    fn worktree(&self, git_folder: &Dir) -> Option<PathBuf> {
        let config = Config::read(git_folder, "config").ok()?;
        let folder = self.workspace.within(&self.place(), config.get("core.worktree")?.as_ref())?;
        let below = folder.strip_prefix(&self.parent.folder).ok()?.to_str()?;
        let plain = below.split('/').all(|name| check_name(name.into(), false).is_ok());
        (plain && self.workspace.is_direct(&folder)).then_some(folder)
    }

    /// The value of `core.worktree` for the side that has the workspace at `root`.
    fn path_to(&self, root: &Path, folder: &Path) -> String {
        let up = PathBuf::from_iter(self.place().iter().map(|_| ".."));
        if self.parent.by_pointer { root } else { &up }.join(folder).display().to_string()
    }

    /// Pairs the module, making the side that lacks it. One with no work tree has nothing to share
    /// until the `last` pass, when the host must get its commits.
    pub fn pair(&self, borrows: bool, last: bool) -> Result<Option<Pair>> {
        let (key, private_path) = (self.key(), self.parent.private.join(self.path));
        let is_repo = |folder: &Dir| folder.stat(HEAD).is_ok();
        let mut private = if_usable(self.state.dir(&private_path))?.filter(is_repo);
        let host = if_usable(self.parent.host.own.dir(self.path))?.filter(is_repo);
        let mut known = self.state.stat(&key).is_ok();
        if known && host.is_none() {
            // The user removed it.
            if Pair::gave_all(self.state, &key, &private_path)? {
                self.state.remove_tree(&private_path)?;
                private = None;
            }
            self.state.remove_tree(&key)?;
            known = false;
        }
        let on_host = host.as_ref().and_then(|host| self.worktree(host));
        let folder =
            on_host.clone().or_else(|| self.worktree(private.as_ref().filter(|_| !known)?));
        if folder.is_none() && !(private.is_some() && (last || known)) {
            return Ok(None);
        }
        ensure!(self.path.to_str().is_some(), "its name is not UTF-8");
        let path_from = |root| folder.as_ref().map(|folder| self.path_to(root, folder));
        let worktree = path_from(&self.workspace.guest);
        let host = match (host, &private) {
            (Some(host), _) => host,
            (None, Some(private)) => self.create_on_host(private)?,
            (None, None) => return Ok(None),
        };
        if let Some(worktree) = path_from(&self.workspace.host).filter(|_| on_host.is_none()) {
            let config = Config::read(&host, "config")?;
            let edited =
                config.edited(&Settings::from([("core.worktree".into(), vec![worktree])]))?;
            if !swap(&host, "config", Some(&config.text), Some(&edited))? {
                return Ok(None);
            }
        }
        let layout = Layout {
            key,
            folder: folder.unwrap_or_else(|| self.parent.folder.join(".git").join(self.path)),
            private: private_path,
            host_path: self.parent.own_path.join(self.path),
            own_path: self.parent.own_path.join(self.path),
            host: Side::whole(host)?,
            by_pointer: self.parent.by_pointer,
            worktree,
        };
        let mut pair = Pair::new(self.state, layout, borrows, &self.workspace.host)?;
        if !known && private.is_some() {
            pair.adopt()?;
        }
        Ok(Some(pair))
    }

    /// An empty repository, with nothing in it that the box chose but its name and hash.
    fn create_on_host(&self, private: &Dir) -> Result<Dir> {
        let parent = &self.parent.host.own;
        let mut above = self.path.ancestors().filter(|path| path.iter().count() > 1);
        let nested = above.any(|path| parent.stat(path.join(HEAD)).is_ok());
        ensure!(!nested, "it would lie in another submodule's git folder");
        let settings = Config::read(private, "config")?.format()?.settings();
        let folder = parent.make_dir(self.path)?;
        for name in ["objects/info", "objects/pack", "refs/heads", "refs/tags"] {
            folder.make_dir(name)?;
        }
        folder.write("config", &Config::text_of(&settings)?, FILE_MODE)?;
        folder.write(HEAD, b"ref: refs/heads/main\n", FILE_MODE)?;
        Ok(folder)
    }
}
