//! Mounting by handle, so that no link which a box left behind can redirect a mount.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr};
use rustix::fs::{CWD, FileType, Mode, OFlags, fstat, openat, symlinkat};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

use crate::base::dir::{Dir, if_exists, kind};
use crate::base::text::printable;

pub const WRITABLE: MountAttrFlags =
    MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
pub const READ_ONLY: MountAttrFlags = WRITABLE.union(MountAttrFlags::MOUNT_ATTR_RDONLY);
/// A device can still be written, but its node on the host cannot be changed.
pub const DEVICE: MountAttrFlags = READ_ONLY.difference(MountAttrFlags::MOUNT_ATTR_NODEV);

/// The box's file system while it is being put together. Paths are the box's own.
pub struct NewRoot(pub Dir);

impl NewRoot {
    pub fn bind(&self, host: &Path, guest: &Path, flags: MountAttrFlags) -> Result<()> {
        let bind = || -> io::Result<()> {
            if host.is_symlink() {
                return self.place_link(&host.read_link()?, guest);
            }
            let how = OpenTreeFlags::OPEN_TREE_CLONE
                | OpenTreeFlags::OPEN_TREE_CLOEXEC
                | OpenTreeFlags::AT_RECURSIVE
                | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
            let tree = open_tree(CWD, host, how)?;
            restrict(&tree, flags, true)?;
            self.attach(&tree, guest)
        };
        bind().wrap_err_with(|| format!("cannot mount {} at {}", printable(host), printable(guest)))
    }

    pub fn mount(
        &self,
        file_system: &str,
        guest: &str,
        options: &[(&str, &str)],
        flags: MountAttrFlags,
    ) -> Result<()> {
        create(file_system, options, flags)
            .and_then(|tree| self.attach(&tree, guest.as_ref()))
            .wrap_err_with(|| format!("cannot mount a {file_system} at {guest}"))
    }

    pub fn link(&self, guest: &str, target: &str) -> Result<()> {
        self.place_link(target.as_ref(), guest.as_ref())
            .wrap_err_with(|| format!("cannot make the link {guest}"))
    }

    pub fn write(&self, guest: &str, text: &str) -> Result<()> {
        let write = self.0.write(relative(guest.as_ref()), text.as_bytes(), 0o644);
        write.wrap_err_with(|| format!("cannot write the box's {guest}"))
    }

    fn place_link(&self, target: &Path, guest: &Path) -> io::Result<()> {
        let (parent, name) = self.parent_of(guest)?;
        parent.remove(name)?;
        Ok(symlinkat(target, parent, name)?)
    }

    fn attach(&self, tree: &OwnedFd, guest: &Path) -> io::Result<()> {
        let (parent, name) = self.parent_of(guest)?;
        let by_handle =
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        if kind(&fstat(tree)?) == FileType::Directory {
            return Ok(move_mount(tree, "", parent.make_dir(name)?, "", by_handle)?);
        }
        if if_exists(parent.stat(name))?.is_none() {
            parent.create_new(name, 0o644)?;
        }
        let point = openat(
            &parent,
            name,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        if kind(&fstat(&point)?) == FileType::Symlink {
            return Err(io::Error::other("a link is in its place"));
        }
        Ok(move_mount(tree, "", point, "", by_handle)?)
    }

    fn parent_of<'a>(&self, guest: &'a Path) -> io::Result<(Dir, &'a Path)> {
        let (parent, name) =
            guest.parent().zip(guest.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok((self.0.make_dir(relative(parent))?, name.as_ref()))
    }
}

fn relative(guest: &Path) -> &Path {
    guest.strip_prefix("/").unwrap_or(guest)
}

/// A new file system that is not attached anywhere yet.
pub fn create(
    file_system: &str,
    options: &[(&str, &str)],
    flags: MountAttrFlags,
) -> io::Result<OwnedFd> {
    let context = fsopen(file_system, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in [("source", file_system)].iter().chain(options) {
        fsconfig_set_string(&context, *key, *value)?;
    }
    fsconfig_create(&context)?;
    Ok(fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

/// Adds flags to a mount and, if `recursive`, to all below it.
#[allow(unsafe_code)]
pub fn restrict(tree: &OwnedFd, flags: MountAttrFlags, recursive: bool) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: flags.bits().into(),
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let how = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (tree.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: the kernel reads the path and `size` bytes of the attributes, and keeps neither.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), how, &attributes, size) };
    match io::Error::last_os_error() {
        _ if result == 0 => Ok(()),
        error if error.raw_os_error() == Some(libc::ENOSYS) => {
            Err(io::Error::other("the native backend needs Linux 5.12 or later"))
        }
        error => Err(error),
    }
}
