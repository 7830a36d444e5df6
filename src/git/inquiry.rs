//! What the rest of SafeDev asks about the host's repositories.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, ensure};

use super::config::Config;
use super::index;
use super::locate::{DOT_GIT, Located, Workspace};
use super::refs::{Listing, resolve};
use super::side::{HEAD, Side};
use crate::base::dir::Dir;

fn workspace(root: &Path) -> Result<Workspace> {
    Ok(Workspace { dir: Dir::open(root)?, host: root.into(), guest: root.into() })
}

pub(super) fn repository(root: &Path, folder: &Path) -> Result<Side> {
    let Located { side, own, common, .. } = workspace(root)?.locate(folder, |_| true)?;
    // A box can write such a folder, and so could make it name any repository of the user's.
    ensure!(
        !own.starts_with(root) || common.starts_with(root),
        "its git folder leads out of the project"
    );
    Ok(side)
}

/// The commit that is checked out. `None` without a repository or a commit.
pub fn head(root: &Path) -> Option<String> {
    let refs = Listing::of(&repository(root, "".as_ref()).ok()?).ok()?.refs;
    resolve(&refs, refs.get(HEAD)).map(|id| id.to_string())
}

/// The folder in the project that `core.hooksPath` names.
pub fn hooks_folder(root: &Path) -> Option<PathBuf> {
    let config = Config::read(&repository(root, "".as_ref()).ok()?.common, "config").ok()?;
    let folder =
        workspace(root).ok()?.within("".as_ref(), config.get("core.hookspath")?.as_ref())?;
    folder.file_name().is_some().then_some(folder)
}

/// Those of the files that the nearest repository's index does not name.
pub fn untracked(root: &Path, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let Ok(top) = Dir::open(root) else { return files };
    let mut indexes = BTreeMap::<PathBuf, HashSet<Vec<u8>>>::new();
    files.retain(|file| {
        let mut above = file.ancestors().skip(1);
        let Some(folder) = above.find(|it| top.stat(it.join(DOT_GIT)).is_ok()) else { return true };
        let tracked = indexes.entry(folder.to_owned()).or_insert_with(|| {
            repository(root, folder).and_then(|side| index::paths(&side)).unwrap_or_default()
        });
        !file
            .strip_prefix(folder)
            .is_ok_and(|it| tracked.contains(it.as_os_str().as_encoded_bytes()))
    });
    files
}
