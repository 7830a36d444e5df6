//! Knowing a file again after it has been moved, renamed or linked.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result};
use serde::{Deserialize, Serialize};

use crate::base::dir::{Dir, kind};
use crate::base::walk::{Folder, LONGEST_PATH, gather};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileId {
    inode: u64,
    /// Tells it from a later file with the same inode, unless the disk does not say.
    birth: Option<(i64, u32)>,
}

/// A regular file, as it was found at some path.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub id: FileId,
    pub names: u64,
}

impl Found {
    pub fn at(dir: &Dir, path: impl AsRef<Path>) -> Option<Self> {
        let about = |dir: &Dir, name: &OsStr| {
            let stat = dir.stat(name)?;
            #[allow(clippy::useless_conversion, reason = "the type differs between systems")]
            let names = stat.st_nlink.into();
            let id = FileId { inode: stat.st_ino, birth: birth(dir, name) };
            Ok(kind(&stat).is_file().then_some(Self { id, names }))
        };
        dir.in_parent(path, about).ok().flatten()
    }
}

#[cfg(target_os = "linux")]
fn birth(dir: &Dir, name: &OsStr) -> Option<(i64, u32)> {
    use rustix::fs::{AtFlags, StatxFlags, statx};
    let about = statx(dir, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME).ok()?;
    let is_known = StatxFlags::from_bits_retain(about.stx_mask).contains(StatxFlags::BTIME);
    is_known.then_some((about.stx_btime.tv_sec, about.stx_btime.tv_nsec))
}

/// APFS never uses an inode twice, and lets a box change a file's time of birth.
#[cfg(not(target_os = "linux"))]
fn birth(_: &Dir, _: &OsStr) -> Option<(i64, u32)> {
    Some((0, 0))
}

/// Every path of the files that are `sought`, which come with a path that they once had.
pub fn search(root: &Dir, sought: &BTreeMap<FileId, PathBuf>) -> Result<Vec<(PathBuf, Found)>> {
    let inodes: HashSet<_> = sought.keys().map(|id| id.inode).collect();
    // `None` is a folder that the walk cannot go below.
    let visit = |folder: &Folder, found: &mut Vec<Option<_>>| {
        found.extend((folder.path.as_os_str().len() >= LONGEST_PATH).then_some(None));
        for (name, _) in folder.entries.iter().filter(|(_, kind)| kind.is_file()) {
            let is_sought = |file: &Found| {
                let old_name = sought.get(&file.id).map(|path| path.file_name());
                old_name.is_some_and(|old| file.id.birth.is_some() || old == Some(name))
            };
            if folder.dir.stat(name).is_ok_and(|stat| inodes.contains(&stat.st_ino)) {
                let file = Found::at(&folder.dir, name).filter(is_sought);
                found.extend(file.map(|file| Some((folder.path.join(name), file))));
            }
        }
        true
    };
    let found: Option<_> = gather(root, "".as_ref(), visit)?.into_iter().collect();
    found.ok_or_eyre("a hidden file has moved, and this is too deep to search; remove it")
}
