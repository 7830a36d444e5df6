//! A folder handle that never follows a link: the only way host code touches what a box can write.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawMode, Stat};
use rustix::io::Errno;

const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

#[derive(Debug)]
pub struct Dir(OwnedFd);

impl Dir {
    /// Opens a path that no box controls. Only here are links followed.
    pub fn open(trusted: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(trusted, FOLDER, Mode::empty())?))
    }

    /// Opens a folder below this one.
    pub fn dir(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        self.descend(path.as_ref(), false)
    }

    /// Opens a folder below this one, making whatever is missing.
    pub fn make_dir(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        self.descend(path.as_ref(), true)
    }

    fn descend(&self, path: &Path, create: bool) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if path.components().all(|component| matches!(component, Component::Normal(_))) {
            // One call for the whole way. The steps below make folders, and name what is wrong.
            match fs::openat2(self, path, FOLDER, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
                Ok(opened) => return Ok(Self(opened)),
                Err(Errno::NOENT) if !create && path != Path::new("") => {
                    return Err(Errno::NOENT.into());
                }
                Err(_) => {}
            }
        }
        let mut current: Option<Self> = None;
        for component in path.components() {
            let name = match component {
                Component::Normal(name) => name,
                Component::CurDir => continue,
                _ => return Err(escapes(path)),
            };
            let parent = current.as_ref().unwrap_or(self);
            let open = || fs::openat(parent, name, FOLDER | OFlags::NOFOLLOW, Mode::empty());
            let opened = match open() {
                Err(Errno::NOENT) if create => match fs::mkdirat(parent, name, mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => open(),
                    Err(error) => Err(error),
                },
                other => other,
            };
            current = Some(Self(opened?));
        }
        current.map_or_else(|| self.0.try_clone().map(Self), Ok)
    }

    /// Calls `work` with the folder that holds `path` and the last name in it.
    pub fn in_parent<T>(
        &self,
        path: impl AsRef<Path>,
        work: impl FnOnce(&Self, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let path = path.as_ref();
        let name = path.file_name().ok_or_else(|| escapes(path))?;
        match path.parent().filter(|parent| !parent.as_os_str().is_empty()) {
            Some(parent) => work(&self.dir(parent)?, name),
            None => work(self, name),
        }
    }

    /// Describes the entry itself, also when it is a link.
    pub fn stat(&self, path: impl AsRef<Path>) -> io::Result<Stat> {
        self.in_parent(path, |dir, name| Ok(fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    /// Opens a regular file for reading. A pipe or device in its place is refused, without blocking.
    pub fn file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let opened =
            self.in_parent(path, |dir, name| Ok(fs::openat(dir, name, flags, Mode::empty())?))?;
        if kind(&fs::fstat(&opened)?) != FileType::RegularFile {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        Ok(opened.into())
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
        let bytes = self.read_start(path, limit.saturating_add(1))?;
        if bytes.len() as u64 > limit {
            let message = format!("larger than the limit of {limit} bytes");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(bytes)
    }

    /// The first `limit` bytes of a regular file.
    pub fn read_start(&self, path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
        let file = self.file(path)?;
        // Room for all of it spares a read at each doubling of the buffer.
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit).min(1 << 20) as usize);
        file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    }

    pub fn read_link(&self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        self.in_parent(path, |dir, name| Ok(fs::readlinkat(dir, name, Vec::new())?.into_bytes()))
    }

    /// Creates a file that does not exist yet, in a folder that does.
    pub fn create_new(&self, path: impl AsRef<Path>, permissions: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        self.in_parent(
            path,
            |dir, name| Ok(fs::openat(dir, name, flags, mode(permissions))?.into()),
        )
    }

    /// Like [`Self::write`], but leaves a file that already holds these bytes as it is.
    pub fn update(&self, path: impl AsRef<Path>, bytes: &[u8], permissions: u32) -> io::Result<()> {
        match self.read(&path, bytes.len() as u64) {
            Ok(present) if present == bytes => Ok(()),
            _ => self.write(path, bytes, permissions),
        }
    }

    /// Replaces a file in one step, making the folders above it. A link in its place is replaced.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8], permissions: u32) -> io::Result<()> {
        self.replace(path.as_ref(), bytes, permissions, false)
    }

    /// Like [`Self::write`], and on disk when it returns.
    pub fn write_durably(
        &self,
        path: impl AsRef<Path>,
        bytes: &[u8],
        permissions: u32,
    ) -> io::Result<()> {
        self.replace(path.as_ref(), bytes, permissions, true)
    }

    fn replace(&self, path: &Path, bytes: &[u8], permissions: u32, sync: bool) -> io::Result<()> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let name = path.file_name().ok_or_else(|| escapes(path))?;
        let dir = self.make_dir(path.parent().unwrap_or(Path::new("")))?;
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let temporary = format!(".safedev-{}-{serial}.tmp", std::process::id());
        dir.remove(&temporary)?;
        let written = dir.create_new(&temporary, permissions).and_then(|mut file| {
            file.write_all(bytes)?;
            if sync {
                file.sync_all()?;
            }
            fs::renameat(&dir, &temporary, &dir, name)?;
            if sync {
                fs::fsync(&dir)?;
            }
            Ok(())
        });
        if written.is_err() {
            let _ = dir.remove(&temporary);
        }
        written
    }

    /// Returns when all that was written to this folder's disk is on it.
    pub fn sync_disk(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        fs::syncfs(self)?;
        #[cfg(not(target_os = "linux"))]
        fs::sync();
        Ok(fs::fsync(self)?)
    }

    /// The names in this folder, in no order.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(self)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if name != b"." && name != b".." {
                names.push(OsStr::from_bytes(name).to_owned());
            }
        }
        Ok(names)
    }

    /// Removes a file or link. One that is already gone is no error.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let unlinked =
            self.in_parent(path, |dir, name| Ok(fs::unlinkat(dir, name, AtFlags::empty())?));
        if_exists(unlinked).map(drop)
    }

    /// Removes an entry and all below it, also folders that were made read-only.
    pub fn remove_tree(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let removed = self.in_parent(path, |parent, name| {
            if kind(&parent.stat(name)?) != FileType::Directory {
                return parent.remove(name);
            }
            parent.unlocked_dir(name)?.empty()?;
            Ok(fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
        });
        if_exists(removed).map(drop)
    }

    /// Holds two handles and no stack frames per level, since a box chooses how deep a tree goes.
    fn empty(&self) -> io::Result<()> {
        let mut hoisted = 0u64;
        let mut pending = self.names()?;
        while let Some(name) = pending.pop() {
            if kind(&self.stat(&name)?) != FileType::Directory {
                self.remove(&name)?;
                continue;
            }
            let child = self.unlocked_dir(&name)?;
            for entry in child.names()? {
                if kind(&child.stat(&entry)?) != FileType::Directory {
                    child.remove(&entry)?;
                    continue;
                }
                // Moving a folder rewrites its `..`, which needs write permission on it.
                child.unlocked_dir(&entry)?;
                let free_name = loop {
                    hoisted += 1;
                    let candidate = OsString::from(format!(".removing-{hoisted}"));
                    if if_exists(self.stat(&candidate))?.is_none() {
                        break candidate;
                    }
                };
                fs::renameat(&child, &entry, self, &free_name)?;
                pending.push(free_name);
            }
            fs::unlinkat(self, &name, AtFlags::REMOVEDIR)?;
        }
        Ok(())
    }

    fn unlocked_dir(&self, name: &OsStr) -> io::Result<Self> {
        let dir = match self.dir(name) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.set_permissions(name, 0o700)?;
                self.dir(name)?
            }
            other => other?,
        };
        fs::fchmod(&dir, mode(0o700))?;
        Ok(dir)
    }

    /// Changes an entry's permissions, also one that cannot be opened. A link is refused.
    #[allow(unsafe_code)]
    pub fn set_permissions(&self, path: impl AsRef<Path>, permissions: u32) -> io::Result<()> {
        use std::os::fd::AsRawFd;
        self.in_parent(path, |dir, name| {
            let name = std::ffi::CString::new(name.as_bytes())?;
            let (fd, bits) = (dir.0.as_raw_fd(), permissions as libc::mode_t);
            // SAFETY: the descriptor and the string outlive the call. rustix refuses this flag,
            // which the C library provides on every kernel.
            match unsafe { libc::fchmodat(fd, name.as_ptr(), bits, libc::AT_SYMLINK_NOFOLLOW) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        })
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Replaces one of the user's own files, which may be a link into their dotfiles, in one step.
pub fn replace_users(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let (folder, name) = file.parent().zip(file.file_name()).ok_or_else(|| escapes(&file))?;
    std::fs::create_dir_all(folder)?;
    let permissions = file.metadata().map_or(0o600, |old| old.mode() & 0o777);
    Dir::open(folder)?.write_durably(name, bytes, permissions)
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub fn mode(permissions: u32) -> Mode {
    Mode::from_raw_mode(permissions as RawMode)
}

/// Turns "no such file" into `None`.
pub fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Turns "missing, or not the kind of file that git would put here" into `None`.
pub fn if_usable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{InvalidInput, NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidInput) => Ok(None),
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::LOOP | Errno::NXIO)) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn escapes(path: &Path) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, format!("{path:?} leads out of its folder"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn follows_no_link_at_any_depth() {
        let (outside, inside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let secret = outside.path().join("secret");
        std::fs::write(&secret, "kept").unwrap();
        symlink(outside.path(), inside.path().join("folder")).unwrap();
        symlink(&secret, inside.path().join("file")).unwrap();
        let dir = Dir::open(inside.path()).unwrap();

        assert!(dir.read("file", 99).is_err());
        assert!(dir.read("folder/secret", 99).is_err());
        assert!(dir.read("../anything", 99).is_err());
        assert!(dir.read(&secret, 99).is_err());
        assert!(dir.write("folder/secret", b"lost", 0o600).is_err());
        assert!(dir.set_permissions("file", 0).is_err());
        dir.write("file", b"lost", 0o600).unwrap();
        dir.remove_tree("folder").unwrap();
        assert_eq!(std::fs::read_to_string(secret).unwrap(), "kept");
    }

    #[test]
    fn removes_a_deep_locked_tree() {
        let root = tempfile::tempdir().unwrap();
        let dir = Dir::open(root.path()).unwrap();
        let mut deepest = dir.make_dir("tree").unwrap();
        for _ in 0..3000 {
            deepest = deepest.make_dir("d").unwrap();
        }
        deepest.write("locked/file", b"x", 0o400).unwrap();
        deepest.set_permissions("locked", 0).unwrap();
        dir.remove_tree("tree").unwrap();
        assert!(dir.names().unwrap().is_empty());
    }
}
