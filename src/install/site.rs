//! The folder that a package manager was started in, read from the host's side.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::Stat;
use serde::de::DeserializeOwned;

use crate::base::dir::Dir;

/// Above the lockfile of any real monorepo.
const LARGEST_MANIFEST: u64 = 64 << 20;

pub struct Site {
    pub workspace: Dir,
    /// Paths in the workspace, and the host folder that the box sees at each instead.
    pub private: Vec<(PathBuf, PathBuf)>,
    pub home: Dir,
    /// Below the workspace. `None` elsewhere in the box, where the host cannot look.
    pub folder: Option<PathBuf>,
}

impl Site {
    /// The closest of the folder and those above it that holds `name`.
    pub fn nearest(&self, name: impl AsRef<Path>) -> Option<&Path> {
        let holds = |folder: &&Path| self.stat(&folder.join(&name)).is_some();
        self.folder.as_ref()?.ancestors().find(holds)
    }

    pub fn text(&self, file: &Path) -> Option<String> {
        self.reach(file, text)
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
        let texts = [self.nearest_text(file), text(&self.home, file.as_ref())];
        let values = texts.iter().flatten().flat_map(|text| text.lines()).filter_map(|line| {
            let value = line.trim().strip_prefix(key)?.trim_start().strip_prefix(['=', ':'])?;
            Some(value.split(['#', ';']).next()?.trim().trim_matches(['"', '\'']).to_owned())
        });
        values.collect()
    }
}

fn text(folder: &Dir, file: &Path) -> Option<String> {
    let text = String::from_utf8(folder.read(file, LARGEST_MANIFEST).ok()?).ok()?;
    Some(text.trim_start_matches('\u{feff}').to_owned())
}
