//! Visiting the folders of a tree that a box can write, shallow ones first.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use rustix::fs::FileType;

use crate::base::dir::{Dir, if_usable, kind};
use crate::base::text::printable;

/// No program can use a longer path.
pub const LONGEST_PATH: usize = 4096;

pub struct Folder {
    pub path: PathBuf,
    pub dir: Dir,
    pub entries: Vec<(OsString, FileType)>,
}

impl Folder {
    /// Some disks ignore case, so this does too.
    pub fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|(entry, _)| entry.eq_ignore_ascii_case(name))
    }

    fn open(root: &Dir, path: PathBuf, most: usize) -> io::Result<Option<Self>> {
        let Some(dir) = if_usable(open_own(root, &path))?.flatten() else { return Ok(None) };
        let mut entries = Vec::new();
        for entry in rustix::fs::Dir::read_from(&dir)?.take(most) {
            let Some(entry) = if_usable(entry.map_err(Into::into))? else { break };
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let file_type = match entry.file_type() {
                FileType::Unknown => dir.stat(name).map_or(FileType::Unknown, |stat| kind(&stat)),
                known => known,
            };
            if name != "." && name != ".." {
                entries.push((name.to_owned(), file_type));
            }
        }
        Ok(Some(Self { path, dir, entries }))
    }
}

/// A box cannot hide a folder by locking it. Another user's is one that it could not write either.
pub fn open_own(root: &Dir, path: &Path) -> io::Result<Option<Dir>> {
    let searchable =
        |dir: Dir| Ok(rustix::fs::statat(&dir, ".", rustix::fs::AtFlags::empty()).map(|_| dir)?);
    match root.dir(path).and_then(searchable) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let unlocked = root.set_permissions(path, 0o700);
            unlocked.is_ok().then(|| root.dir(path)).transpose()
        }
        other => other.map(Some),
    }
}

/// Visits the folders from `start` down, until it has read about `most` entries. `visit` says
/// whether to go below one.
pub fn walk(
    root: &Dir,
    start: &Path,
    mut most: usize,
    mut visit: impl FnMut(&Folder) -> Result<bool>,
) -> Result<()> {
    let mut pending = VecDeque::from([start.to_owned()]);
    while let Some(path) = pending.pop_front().filter(|_| most > 0) {
        // Opening a folder costs about as much as reading this many entries.
        const OPENING: usize = 10;
        let context = || format!("cannot look into {}", printable(&path));
        let Some(folder) = Folder::open(root, path.clone(), most).wrap_err_with(context)? else {
            continue;
        };
        most = most.saturating_sub(OPENING + folder.entries.len());
        if visit(&folder).wrap_err_with(context)? && path.as_os_str().len() < LONGEST_PATH {
            let below = folder.entries.iter().filter(|(_, kind)| *kind == FileType::Directory);
            pending.extend(below.map(|(name, _)| path.join(name)));
        }
    }
    Ok(())
}
