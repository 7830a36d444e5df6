//! Visiting the folders of a tree that a box can write, shallow ones first.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use rayon::prelude::*;
use rustix::fs::FileType;

use crate::base::dir::{Dir, if_usable, kind};
use crate::base::text::printable;

/// No program can use a longer path.
pub const LONGEST_PATH: usize = 4096;
/// Fewer take less time to read than threads take to start.
const FOLDERS_AT_ONCE: usize = 128;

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

    fn below(&self) -> impl Iterator<Item = PathBuf> {
        let is_usable = self.path.as_os_str().len() < LONGEST_PATH;
        let folders = self.entries.iter().filter(move |(_, kind)| is_usable && kind.is_dir());
        folders.map(|(name, _)| self.path.join(name))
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

/// [`walk`] without a limit, for a `visit` that only takes notes, on all cores where there is
/// enough to do. The notes come in the order of that walk.
pub fn gather<T: Send>(
    root: &Dir,
    start: &Path,
    visit: impl Fn(&Folder, &mut Vec<T>) -> bool + Sync,
) -> Result<Vec<T>> {
    let visit_all = |paths: &[PathBuf]| {
        let (mut notes, mut below) = (Vec::new(), Vec::new());
        for path in paths {
            let folder =
                Folder::open(root, path.clone(), usize::MAX).wrap_err_with(|| not_seen(path))?;
            below.extend(folder.iter().filter(|it| visit(it, &mut notes)).flat_map(Folder::below));
        }
        Ok((notes, below))
    };
    let (mut notes, mut level) = (Vec::new(), vec![start.to_owned()]);
    while !level.is_empty() {
        let parts: Result<Vec<_>> = match level.len() <= FOLDERS_AT_ONCE {
            true => visit_all(&level).map(|part| vec![part]),
            false => level.par_chunks(FOLDERS_AT_ONCE / 4).map(visit_all).collect(),
        };
        level.clear();
        for (more, below) in parts? {
            notes.extend(more);
            level.extend(below);
        }
    }
    Ok(notes)
}

fn not_seen(path: &Path) -> String {
    format!("cannot look into {}", printable(path))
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
        let context = || not_seen(&path);
        let Some(folder) = Folder::open(root, path.clone(), most).wrap_err_with(context)? else {
            continue;
        };
        most = most.saturating_sub(OPENING + folder.entries.len());
        if visit(&folder).wrap_err_with(context)? {
            pending.extend(folder.below());
        }
    }
    Ok(())
}
