//! Knowing a file again after it has been moved, renamed or linked.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::base::dir::{Dir, kind};
use crate::base::walk::{Folder, LONGEST_PATH, gather};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    inode: u64,
    /// Tells it from a later file with the same inode, unless the disk does not say.
    birth: Option<(i64, u32)>,
    links: u64,
}

impl Identity {
    /// `None` unless it is a regular file.
    pub fn of(dir: &Dir, path: impl AsRef<Path>) -> Option<Self> {
        let about = |dir: &Dir, name: &OsStr| {
            let stat = dir.stat(name)?;
            #[allow(clippy::useless_conversion, reason = "the type differs between systems")]
            let links = stat.st_nlink.into();
            let identity = || Self { inode: stat.st_ino, birth: birth(dir, name), links };
            Ok((kind(&stat) == FileType::RegularFile).then(identity))
        };
        dir.in_parent(path, about).ok().flatten()
    }

    pub fn has_other_names(self) -> bool {
        self.links > 1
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

/// Each name that one of these files has now, with its place in `sought`. They are given with the
/// paths that they had.
pub fn find(root: &Dir, sought: &[(PathBuf, Identity)]) -> Result<Vec<(usize, PathBuf, Identity)>> {
    let mut by_inode: HashMap<u64, Vec<usize>> = HashMap::new();
    for (place, (_, identity)) in sought.iter().enumerate() {
        by_inode.entry(identity.inode).or_default().push(place);
    }
    // `None` is a folder that the walk cannot go below.
    let search = |folder: &Folder, found: &mut Vec<Option<_>>| {
        found.extend((folder.path.as_os_str().len() >= LONGEST_PATH).then_some(None));
        for (name, _) in folder.entries.iter().filter(|(_, kind)| kind.is_file()) {
            let places = folder.dir.stat(name).ok().and_then(|stat| by_inode.get(&stat.st_ino));
            for &place in places.into_iter().flatten() {
                let (path, old) = &sought[place];
                let is_same = |now: &Identity| match old.birth {
                    Some(_) => now.birth == old.birth,
                    None => path.file_name() == Some(name),
                };
                let now = Identity::of(&folder.dir, name).filter(is_same);
                found.extend(now.map(|now| Some((place, folder.path.join(name), now))));
            }
        }
        true
    };
    let found: Option<_> = gather(root, "".as_ref(), search)?.into_iter().collect();
    found.ok_or_eyre("a hidden file has moved, and this is too deep to search; remove it")
}
