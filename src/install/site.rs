//! The folder that a package manager was started in, read from the host's side.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::base::dir::Dir;

/// Above the lockfile of any real monorepo.
const LARGEST_MANIFEST: u64 = 64 << 20;

pub struct Site {
    pub workspace: Dir,
    pub home: Dir,
    /// Below the workspace. `None` elsewhere in the box, where the host cannot look.
    pub folder: Option<PathBuf>,
}

impl Site {
    /// The closest of the folder and those above it that holds `name`.
    pub fn nearest(&self, name: impl AsRef<Path>) -> Option<&Path> {
        let holds = |folder: &&Path| self.workspace.stat(folder.join(&name)).is_ok();
        self.folder.as_ref()?.ancestors().find(holds)
    }

    pub fn json<T: DeserializeOwned>(&self, file: &Path) -> Option<T> {
        let bytes = self.workspace.read(file, LARGEST_MANIFEST).ok()?;
        serde_json::from_str(str::from_utf8(&bytes).ok()?.trim_start_matches('\u{feff}')).ok()
    }
}
