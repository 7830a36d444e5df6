//! Dependency folders that the box keeps to itself, so that its binaries never replace the host's.

use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;
use serde::{Deserialize, Serialize};

use super::{Config, Project};
use crate::base::dir::{Dir, if_exists};
use crate::base::stored::Stored;

/// Each folder's name, and the manifests beside which it is made.
const KINDS: &[(&str, &[&str])] = &[
    ("node_modules", &["package.json"]),
    (".venv", &["pyproject.toml", "requirements.txt", "setup.py"]),
];
const DEEPEST_PACKAGE: usize = 5;
const MOST_FOLDERS: usize = 500;

/// As of the box's last start.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct PrivateFolders {
    paths: Vec<PathBuf>,
}

impl Stored for PrivateFolders {
    const VERSION: u32 = 1;
}

impl Project {
    /// Each path in the workspace, and the host folder that the box sees there.
    pub fn private_folders(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let stored = PrivateFolders::load(&self.dir().join("private.json"))?.unwrap_or_default();
        Ok(stored
            .paths
            .into_iter()
            .map(|path| (path.clone(), self.private_folder(&path)))
            .collect())
    }

    /// Call it while the box is stopped.
    pub fn choose_private_folders(&self, config: &Config) -> Result<()> {
        let is_on = config.private_dependencies.unwrap_or(cfg!(target_os = "macos"));
        let chosen =
            PrivateFolders { paths: if is_on { wanted(self.root())? } else { Vec::new() } };
        for path in &chosen.paths {
            std::fs::create_dir_all(self.private_folder(path))?;
        }
        let file = self.dir().join("private.json");
        if PrivateFolders::load(&file)?.unwrap_or_default() != chosen {
            chosen.save(&file)?;
        }
        Ok(())
    }

    /// Removes the empty folders that the private ones were mounted on.
    pub fn tidy_private_folders(&self) -> Result<()> {
        let workspace = Dir::open(self.root())?;
        for (path, _) in self.private_folders()? {
            let remove = |parent: &Dir, name: &_| {
                Ok(rustix::fs::unlinkat(parent, name, rustix::fs::AtFlags::REMOVEDIR)?)
            };
            // It fails where the host has dependencies of its own.
            let _ = workspace.in_parent(path, remove);
        }
        Ok(())
    }

    /// Side by side, so that no box can put a link on the way to one.
    fn private_folder(&self, path: &Path) -> PathBuf {
        let digest = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
        self.dir().join("private").join(&digest[..16])
    }
}

/// The top gets every kind, since its manifest may be written later.
fn wanted(root: &Path) -> Result<Vec<PathBuf>> {
    let workspace = Dir::open(root)?;
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop().filter(|_| found.len() < MOST_FOLDERS) {
        let Ok(names) = workspace.dir(&folder).and_then(|dir| dir.names()) else { continue };
        let depth = folder.components().count();
        for (kind, manifests) in KINDS {
            let is_package = depth == 0
                || manifests.iter().any(|manifest| names.iter().any(|name| name == manifest));
            if is_package && if_exists(workspace.dir(folder.join(kind))).is_ok() {
                found.push(folder.join(kind));
            }
        }
        let holds_packages = |name: &&str| {
            !name.starts_with('.') && !["node_modules", "target", "vendor", "venv"].contains(name)
        };
        let below = names.iter().filter_map(|name| name.to_str()).filter(holds_packages);
        pending.extend(below.filter(|_| depth < DEEPEST_PACKAGE).map(|name| folder.join(name)));
    }
    found.sort();
    Ok(found)
}
