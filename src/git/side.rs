//! One side's git folder, and git's own locking protocol.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::base::dir::{Dir, if_usable};
use crate::base::walk::walk;

/// The limit on small files: `HEAD`, a config, a commit message.
pub const SMALL: u64 = 4 << 20;
pub const HEAD: &str = "HEAD";
pub const FILE_MODE: u32 = 0o666;
/// Starts the text of a lock that SafeDev holds. Its process id follows.
const HOLDER: &str = "safedev ";

pub struct Side {
    /// Holds what belongs to one worktree: `HEAD`, the index, a merge in progress.
    pub own: Dir,
    /// Holds objects, refs and config. It differs from `own` only in a linked worktree.
    pub common: Dir,
}

impl Side {
    pub fn whole(folder: Dir) -> io::Result<Self> {
        Ok(Self { own: folder.dir("")?, common: folder })
    }

    /// The folder that holds a ref and its log.
    pub fn home_of(&self, reference: &str) -> &Dir {
        if reference.starts_with("refs/") { &self.common } else { &self.own }
    }
}

/// `<file>.lock`, which keeps git from changing the file.
pub struct Lock<'a> {
    folder: &'a Dir,
    path: PathBuf,
}

impl<'a> Lock<'a> {
    /// `None` when a git holds it.
    pub fn take(folder: &'a Dir, file: &str) -> io::Result<Option<Self>> {
        let path = PathBuf::from(format!("{file}.lock"));
        folder.make_dir(path.parent().unwrap_or(Path::new("")))?;
        match folder.create_new(&path, FILE_MODE) {
            Ok(mut file) => {
                let lock = Self { folder, path };
                file.write_all(format!("{HOLDER}{}", std::process::id()).as_bytes())?;
                Ok(Some(lock))
            }
            // Git also removes the folders of refs as they empty.
            Err(error)
                if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// `None` also when the file no longer holds `expected`.
    pub fn if_holding(
        folder: &'a Dir,
        file: &str,
        expected: Option<&[u8]>,
    ) -> io::Result<Option<Self>> {
        let Some(lock) = Self::take(folder, file)? else { return Ok(None) };
        match read(folder, file, expected.map_or(0, <[u8]>::len) as u64) {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => Ok(None),
            current => Ok((current?.as_deref() == expected).then_some(lock)),
        }
    }
}

/// Whether a lock was left by a SafeDev that has died.
pub fn is_abandoned(folder: &Dir, lock: &Path) -> bool {
    let text = String::from_utf8(folder.read(lock, 32).unwrap_or_default()).unwrap_or_default();
    let holder = text
        .strip_prefix(HOLDER)
        .and_then(|id| Pid::from_raw(id.parse::<u32>().ok()?.try_into().ok()?));
    holder.is_some_and(|holder| test_kill_process(holder) == Err(Errno::SRCH))
}

pub fn clear_locks(git_folder: &Dir, is_stale: fn(&Dir, &Path) -> bool) -> color_eyre::Result<()> {
    walk(git_folder, Path::new(""), usize::MAX, |folder| {
        for (name, kind) in &folder.entries {
            let is_lock = kind.is_file() && name.as_encoded_bytes().ends_with(b".lock");
            if is_lock && is_stale(&folder.dir, name.as_ref()) {
                folder.dir.remove(name)?;
            }
        }
        Ok(!["objects", "lfs", "modules"].iter().any(|large| folder.path == Path::new(large)))
    })
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let _ = self.folder.remove(&self.path);
    }
}

pub fn read(folder: &Dir, file: impl AsRef<Path>, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let file = file.as_ref();
    if_usable(folder.read(file, limit))
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", file.display())))
}

/// Writes or removes a file if it still holds `expected`. False means "try again later".
pub fn swap(
    folder: &Dir,
    file: &str,
    expected: Option<&[u8]>,
    new: Option<&[u8]>,
) -> io::Result<bool> {
    let Some(_lock) = Lock::if_holding(folder, file, expected)? else { return Ok(false) };
    match new {
        Some(bytes) => {
            // A config that holds a token may be readable by its owner alone.
            let kept = folder.stat(file).ok().filter(|_| expected.is_some());
            folder.write(file, bytes, kept.map_or(FILE_MODE, |old| permissions(&old)))?;
        }
        None => folder.remove(file)?,
    }
    Ok(true)
}

#[allow(clippy::useless_conversion, reason = "the mode is narrower on macOS")]
fn permissions(stat: &rustix::fs::Stat) -> u32 {
    u32::from(stat.st_mode) & FILE_MODE
}

/// The names in a folder that are text. A folder that is not there has none.
pub fn names(folder: &Dir, path: impl AsRef<Path>) -> io::Result<Vec<String>> {
    let Some(folder) = if_usable(folder.dir(path))? else { return Ok(Vec::new()) };
    let names = if_usable(folder.names())?.unwrap_or_default();
    Ok(names.into_iter().filter_map(|name| name.into_string().ok()).collect())
}
