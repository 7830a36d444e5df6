//! The folder that a package manager was started in, read from the host's side.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::Stat;
use serde::de::DeserializeOwned;

use crate::base::dir::Dir;
use crate::base::text::decoded;
use crate::base::walk::LONGEST_PATH;

/// Above the lockfile of any real monorepo.
pub const LARGEST_MANIFEST: u64 = 64 << 20;

pub struct Site {
    pub workspace: Dir,
    /// Paths in the workspace, and the host folder that the box sees at each instead.
    pub private: Vec<(PathBuf, PathBuf)>,
    pub home: Dir,
    /// Below the workspace. `None` elsewhere in the box, where the host cannot look.
    pub folder: Option<PathBuf>,
}

impl Site {
    /// The folder and those above it.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folder.iter().filter(|folder| can_exist(folder)).flat_map(|folder| folder.ancestors())
    }

    /// The closest of them that holds `name`.
    pub fn nearest(&self, name: impl AsRef<Path>) -> Option<&Path> {
        let name = Some(name.as_ref()).filter(|name| can_exist(name))?;
        self.folders().find(|folder| self.stat(&folder.join(name)).is_some())
    }

    pub fn bytes(&self, file: &Path) -> Option<Vec<u8>> {
        self.reach(file, bytes)
    }

    pub fn text(&self, file: &Path) -> Option<String> {
        self.bytes(file).as_deref().map(decoded)
    }

    pub fn stat(&self, path: &Path) -> Option<Stat> {
        self.reach(path, |top, path| top.stat(path).ok())
    }

    pub fn names(&self, folder: &Path) -> Option<Vec<OsString>> {
        self.reach(folder, |top, folder| top.dir(folder).ok()?.names().ok())
    }

    fn reach<T>(&self, path: &Path, look: impl Fn(&Dir, &Path) -> Option<T>) -> Option<T> {
        match self.private.iter().find_map(|(at, real)| Some((real, path.strip_prefix(at).ok()?))) {
            Some((real, rest)) => look(&Dir::open(real).ok()?, rest),
            None => look(&self.workspace, path),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, file: &Path) -> Option<T> {
        serde_json::from_str(&self.text(file)?).ok()
    }

    pub fn nearest_text(&self, name: &str) -> Option<String> {
        self.text(&self.nearest(name)?.join(name))
    }

    /// What `key = value` or `key: value` says in the project's file of this name, and in the home's.
    pub fn settings(&self, file: &str, key: &str) -> Vec<String> {
        let texts =
            [self.nearest_text(file), bytes(&self.home, file.as_ref()).as_deref().map(decoded)];
        let values = texts.iter().flatten().flat_map(|text| text.lines()).filter_map(|line| {
            let value = line.trim().strip_prefix(key)?.trim_start().strip_prefix(['=', ':'])?;
            Some(value.split(['#', ';']).next()?.trim().trim_matches(['"', '\'']).to_owned())
        });
        values.collect()
    }
}

fn bytes(folder: &Dir, file: &Path) -> Option<Vec<u8>> {
    folder.read(file, LARGEST_MANIFEST).ok()
}

/// A box can name a path of megabytes, and searching above that would take quadratic time.
fn can_exist(path: &Path) -> bool {
    path.as_os_str().len() <= LONGEST_PATH
}
