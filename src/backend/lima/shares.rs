//! A plan's mounts as Lima can give them: a few host folders that only the VM's root sees, and
//! binds that put their parts in place for the box.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, bail};

use super::limactl::is_plain;
use crate::backend::{Access, Mount};
use crate::base::dir::Dir;
use crate::base::text::printable;

/// Each is a device, and a VM's bus has few slots.
const MOST_SHARES: usize = 20;
const LARGEST_FILE: u64 = 16 << 20;

/// Mounted by Lima. The place in the VM is numbered, since Lima does not quote it.
pub type Share = Mount;

pub struct Shares {
    /// The first is `staging`.
    pub folders: Vec<Share>,
    /// Here `host` is a path in the VM.
    pub binds: Vec<Mount>,
}

impl Shares {
    /// `staging` is an empty folder with a plain path. It gets a copy of each single file, because
    /// Lima shares only folders, and an alias for each folder whose path Lima would misread.
    pub fn arrange(mounts: &[Mount], staging: &Path) -> Result<Self> {
        let files = Dir::open(staging)?.make_dir("files")?;
        let mut folders = vec![Share::read_only(staging.join("files"), place(0))];
        let mut binds = Vec::new();
        for (number, mount) in mounts.iter().enumerate() {
            let mut source = || -> Result<PathBuf> {
                if mount.host.symlink_metadata()?.is_dir() {
                    return Ok(share(&mut folders, mount));
                } else if mount.access == Access::ReadWrite {
                    bail!("a VM cannot write to a single file of the host's");
                }
                let parent = Dir::open(mount.host.parent().unwrap_or(&mount.host))?;
                let bytes =
                    parent.read(mount.host.file_name().unwrap_or_default(), LARGEST_FILE)?;
                files.write(number.to_string(), &bytes, 0o644)?;
                Ok(place(0).join(number.to_string()))
            };
            let host =
                source().wrap_err_with(|| format!("cannot share {}", printable(&mount.host)))?;
            binds.push(Mount { host, ..mount.clone() });
        }
        if folders.len() > MOST_SHARES {
            bail!(
                "a VM takes {MOST_SHARES} shared folders and this box needs {}, one for each of its \
                 git repositories among them; use another backend",
                folders.len()
            );
        }
        for (number, folder) in folders.iter_mut().enumerate() {
            if !is_plain(&folder.host) {
                let alias = staging.join(number.to_string());
                std::os::unix::fs::symlink(&folder.host, &alias)?;
                folder.host = alias;
            }
        }
        Ok(Self { folders, binds })
    }

    /// The folder of staged files, which the VM has as its first share.
    pub fn files(&self) -> &Path {
        &self.folders[0].host
    }

    /// As the guest's script takes them.
    pub fn bind_arguments(&self) -> impl Iterator<Item = &OsStr> {
        self.binds.iter().flat_map(|bind| {
            let access = if bind.access == Access::ReadWrite { "rw" } else { "ro" };
            [bind.host.as_os_str(), bind.guest.as_os_str(), access.as_ref()]
        })
    }
}

fn place(number: usize) -> PathBuf {
    format!("/mnt/safedev/{number}").into()
}

/// A folder inside one that is shared already is reached through that, which also keeps the host
/// from following a link that the box put on the way to it.
fn share(folders: &mut Vec<Share>, mount: &Mount) -> PathBuf {
    let serves =
        |folder: &&Share| folder.access == Access::ReadWrite || folder.access == mount.access;
    let within = folders.iter().filter(serves).find_map(|folder| {
        let rest = mount.host.strip_prefix(&folder.host).ok()?;
        Some(folder.guest.iter().chain(rest).collect())
    });
    within.unwrap_or_else(|| {
        let guest = place(folders.len());
        folders.push(Share { guest: guest.clone(), ..mount.clone() });
        guest
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_copied_inner_folders_reused_and_odd_paths_aliased() {
        let (host, staging) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let repo = host.path().join("a,{{.Home}}");
        std::fs::create_dir_all(repo.join(".git/objects")).unwrap();
        std::fs::write(host.path().join("ignore"), "*.log").unwrap();
        let mounts = [
            Mount::read_write(&repo, "/workspaces/a"),
            Mount::read_only(repo.join(".git/objects"), "/objects"),
            Mount::read_only(host.path().join("ignore"), "/ignore"),
        ];
        let shares = Shares::arrange(&mounts, staging.path()).unwrap();

        let shared: Vec<_> = shares.folders.iter().map(|folder| folder.host.clone()).collect();
        assert_eq!(shared, ["files", "1"].map(|name| staging.path().join(name)));
        assert_eq!(shared[1].read_link().unwrap(), repo);
        assert_eq!(std::fs::read(shared[0].join("2")).unwrap(), b"*.log");
        assert_eq!(
            shares.binds,
            [
                Mount::read_write("/mnt/safedev/1", "/workspaces/a"),
                Mount::read_only("/mnt/safedev/1/.git/objects", "/objects"),
                Mount::read_only("/mnt/safedev/0/2", "/ignore"),
            ]
        );
    }

    #[test]
    fn a_link_is_not_followed_to_what_it_names() {
        let host = tempfile::tempdir().unwrap();
        let link = host.path().join("link");
        std::os::unix::fs::symlink("/etc/passwd", &link).unwrap();
        assert!(Shares::arrange(&[Mount::read_only(link, "/link")], host.path()).is_err());
    }
}
