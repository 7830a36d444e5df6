//! The box's file system: an allow-list of the host's system folders, and what the plan adds.

use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use rustix::fs::CWD;
use rustix::mount::{MountAttrFlags, MoveMountFlags, UnmountFlags, move_mount, unmount};
use rustix::process::{chdir, pivot_root};

use super::mount::{self, DEVICE, NewRoot, READ_ONLY, WRITABLE};
use super::{Blueprint, etc, limits};
use crate::backend::plan::SCRATCH;
use crate::backend::{Access, Mount, lend};
use crate::base::dir::Dir;
use crate::relay::protocol::GUEST_PROGRAM;

const SYSTEM: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys/devices/system/cpu"];

/// Settings, data and people's source trees, as opposed to programs.
const NOT_SYSTEM: &[&str] =
    &["/usr/etc", "/usr/home", "/usr/src", "/usr/local/etc", "/usr/local/src", "/usr/local/var"];

const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom", "tty"];

pub struct Root {
    root: NewRoot,
    base: OwnedFd,
    /// Where it is in the host's file system.
    staged: PathBuf,
}

impl Root {
    /// With what every box has.
    pub fn build(blueprint: &Blueprint, host_user_is_root: bool) -> Result<Self> {
        let plan = &blueprint.plan;
        let base = mount::create("tmpfs", &[("mode", "755")], WRITABLE)
            .and_then(|base| {
                move_mount(&base, "", CWD, &plan.dir, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
                Ok(base)
            })
            .wrap_err("cannot make the box's root folder")?;
        let root = NewRoot(Dir::open(&plan.dir)?);

        let mut withheld = plan.withheld.clone();
        withheld.extend(NOT_SYSTEM.iter().map(PathBuf::from));
        for lent in SYSTEM.iter().flat_map(|folder| lend(folder.as_ref(), &withheld)) {
            root.bind(&lent.host, &lent.guest, READ_ONLY)?;
        }
        etc::build(&root, &plan.hostname)?;
        devices(&root)?;
        let size = limits::scratch_bytes(&plan.resources).to_string();
        for folder in SCRATCH {
            root.mount("tmpfs", folder, &[("mode", "1777"), ("size", &size)], WRITABLE)?;
        }
        processes(&root, &plan.dir.join("proc"), host_user_is_root)?;
        root.bind(&blueprint.program, GUEST_PROGRAM.as_ref(), READ_ONLY)?;
        Ok(Self { root, base, staged: plan.dir.clone() })
    }

    pub fn complete_and_enter(self, mounts: &[Mount]) -> Result<()> {
        let Self { root, base, staged } = self;
        for planned in mounts {
            let flags = if planned.access == Access::ReadWrite { WRITABLE } else { READ_ONLY };
            root.bind(&planned.host, &planned.guest, flags)?;
        }

        mount::restrict(&base, READ_ONLY, false)
            .wrap_err("cannot make the box's root read-only")?;
        chdir(&staged)
            .and_then(|()| pivot_root(".", "."))
            .and_then(|()| unmount(".", UnmountFlags::DETACH))
            .and_then(|()| chdir("/"))
            .wrap_err("cannot leave the host's file system behind")
    }
}

fn devices(root: &NewRoot) -> Result<()> {
    for name in DEVICES {
        let node = Path::new("/dev").join(name);
        root.bind(&node, &node, DEVICE)?;
    }
    let options = [("ptmxmode", "666"), ("mode", "620"), ("max", "512")];
    root.mount("devpts", "/dev/pts", &options, MountAttrFlags::MOUNT_ATTR_NOSUID)?;
    root.link("/dev/ptmx", "pts/ptmx")?;
    root.link("/dev/fd", "/proc/self/fd")?;
    for (number, name) in ["stdin", "stdout", "stderr"].iter().enumerate() {
        root.link(&format!("/dev/{name}"), &format!("/proc/self/fd/{number}"))?;
    }
    Ok(())
}

fn processes(root: &NewRoot, staged: &Path, host_user_is_root: bool) -> Result<()> {
    root.mount("proc", "/proc", &[], WRITABLE | MountAttrFlags::MOUNT_ATTR_NOEXEC).wrap_err(
        "the box needs a /proc of its own, which a container that masks parts of /proc forbids",
    )?;
    let hide = |guest: &Path| root.bind("/dev/null".as_ref(), guest, DEVICE);
    if staged.join("keys").exists() {
        hide("/proc/keys".as_ref())?;
    }
    if !host_user_is_root {
        return root.bind(&staged.join("sys"), "/proc/sys".as_ref(), READ_ONLY);
    }
    // To the kernel `dev` is then root, who may read, write and chmod these without a capability.
    for entry in staged.read_dir()? {
        let entry = entry?;
        let (metadata, name) = (entry.metadata()?, entry.file_name());
        let guest = Path::new("/proc").join(&name);
        if metadata.is_symlink() || name == "1" {
            continue;
        } else if metadata.is_file() && metadata.permissions().mode() & 0o004 == 0 {
            hide(&guest)?;
        } else {
            root.bind(&entry.path(), &guest, READ_ONLY)?;
        }
    }
    Ok(())
}
