//! The description of a box that a backend builds: data first, system calls second.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::base::dir::if_exists;
use crate::project::config::Resources;
use crate::project::{Config, Project};
use crate::relay::protocol::GUEST_PROVIDED;

/// They live in memory.
pub(super) const SCRATCH: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    ReadWrite,
}

/// A host file or folder that appears in the box. Later mounts cover earlier ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub host: PathBuf,
    pub guest: PathBuf,
    pub access: Access,
}

impl Mount {
    pub fn read_only(host: impl Into<PathBuf>, guest: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), guest: guest.into(), access: Access::ReadOnly }
    }

    pub fn read_write(host: impl Into<PathBuf>, guest: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), guest: guest.into(), access: Access::ReadWrite }
    }
}

/// Everything that a backend needs to build one box.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub hostname: String,
    /// A host folder of the backend's own, which lasts until the box is destroyed.
    pub dir: PathBuf,
    pub mounts: Vec<Mount>,
    /// Host paths that stay out of the box even where they lie inside a system folder.
    pub withheld: Vec<PathBuf>,
    pub resources: Resources,
}

impl Plan {
    pub fn without_mounts(project: &Project, config: &Config) -> io::Result<Self> {
        fs::create_dir_all(project.backend_dir())?;
        Ok(Self {
            name: project.name.clone(),
            hostname: project.repo_name().replace(['.', '_'], "-"),
            dir: project.backend_dir(),
            mounts: Vec::new(),
            withheld: [project.home.private_paths(), vec![project.root().to_owned()]].concat(),
            resources: config.resources.clone(),
        })
    }

    /// The host's trusted certificates, as the keeper has gathered them for the box.
    pub fn certificates(&self) -> io::Result<String> {
        let provided = self.mounts.iter().find(|mount| mount.guest == Path::new(GUEST_PROVIDED));
        let read =
            provided.map(|mount| fs::read_to_string(mount.host.join("host-certificates.pem")));
        Ok(read.map(if_exists).transpose()?.flatten().unwrap_or_default())
    }
}

/// For what all users and SafeDev homes share, since each may have a box of this name.
pub(super) fn unique_name(name: &str, dir: &Path) -> String {
    format!("{name}-{}", &blake3::hash(dir.as_os_str().as_encoded_bytes()).to_hex()[..8])
}

/// Read-only mounts that show `path` where the host has it, but for what is withheld below it.
///
/// Siblings are lent one by one instead of masking the withheld entry, because a mask falls off
/// when the host replaces what it covers, and cannot cover what is made later.
pub fn lend(path: &Path, withheld: &[PathBuf]) -> Vec<Mount> {
    let Ok(metadata) = path.symlink_metadata() else { return Vec::new() };
    if withheld.iter().any(|secret| secret == path) {
        Vec::new()
    } else if metadata.is_dir() && withheld.iter().any(|secret| secret.starts_with(path)) {
        let entries = path.read_dir().into_iter().flatten().flatten();
        entries.flat_map(|entry| lend(&entry.path(), withheld)).collect()
    } else if metadata.is_dir() || metadata.is_file() || metadata.is_symlink() {
        vec![Mount::read_only(path, path)]
    } else {
        Vec::new()
    }
}
