//! Gets at entries whose mode shuts their owner out, so that `chmod` hides nothing from a snapshot.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{FileType, Stat, fchmod};
use rustix::process::geteuid;

use crate::base::dir::{Dir, kind, mode};

// The mode is narrower on a Mac.
#[allow(clippy::useless_conversion)]
pub fn permissions(stat: &Stat) -> u32 {
    u32::from(stat.st_mode) & 0o7777
}

/// Gives the owner the `needed` permissions. False if the mode stayed as it was.
pub fn unlock(dir: &Dir, name: &OsStr, stat: &Stat, needed: u32) -> bool {
    let found = permissions(stat);
    found & needed != needed
        && !geteuid().is_root()
        // A file's other names may lie anywhere on the disk.
        && (kind(stat) == FileType::Directory || stat.st_nlink == 1)
        && dir.set_permissions(name, found | needed).is_ok()
}

/// For good, since nothing else works either in a project that its owner cannot enter.
pub fn unlock_root(trusted: &Path) -> io::Result<()> {
    let found = trusted.metadata()?;
    if found.is_dir() && found.mode() & 0o500 != 0o500 {
        fs::set_permissions(trusted, Permissions::from_mode(found.mode() | 0o500))?;
    }
    Ok(())
}

/// Takes back what [`unlock`] gave.
pub fn relock(entry: impl AsFd, stat: &Stat) -> io::Result<()> {
    Ok(fchmod(entry, mode(permissions(stat)))?)
}

/// Opens a file for reading, and leaves its mode as it was.
pub fn open_file(dir: &Dir, name: &OsStr, stat: &Stat) -> io::Result<File> {
    let unlocked = unlock(dir, name, stat, 0o400);
    let file = dir.file(name)?;
    if unlocked {
        relock(&file, stat)?;
    }
    Ok(file)
}
