//! Where an entry lives: an area, and a relative path that need not be UTF-8.

use std::ffi::OsStr;
use std::fmt;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize, Serializer};

use crate::base::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    Workspace,
    Home,
}

/// Displays as `src/main.rs` or `~/.bashrc`, safe for a terminal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryPath {
    pub area: Area,
    #[serde(serialize_with = "text_or_bytes", deserialize_with = "serde_bytes::deserialize")]
    relative: Vec<u8>,
}

/// JSON gets a string wherever one is exact. Postcard writes both forms alike.
fn text_or_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    match str::from_utf8(bytes) {
        Ok(text) => serializer.serialize_str(text),
        Err(_) => serializer.serialize_bytes(bytes),
    }
}

impl EntryPath {
    pub fn new(area: Area, relative: impl AsRef<Path>) -> Self {
        let parts = relative.as_ref().components().filter(|part| *part != Component::CurDir);
        let top = Self { area, relative: Vec::new() };
        parts.fold(top, |path, part| path.join(part.as_os_str().as_bytes()))
    }

    pub fn workspace(relative: impl AsRef<Path>) -> Self {
        Self::new(Area::Workspace, relative)
    }

    pub fn home(relative: impl AsRef<Path>) -> Self {
        Self::new(Area::Home, relative)
    }

    /// The path below the top of its area; empty for the top itself.
    pub fn relative(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.relative))
    }

    /// Whether this is `folder` or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        let rest = self.relative.strip_prefix(folder.relative.as_slice());
        self.area == folder.area
            && (folder.relative.is_empty() || matches!(rest, Some([] | [b'/', ..])))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.relative
    }

    pub(super) fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.relative.split(|byte| *byte == b'/').filter(|_| !self.relative.is_empty())
    }

    pub(super) fn join(&self, name: &[u8]) -> Self {
        let separator: &[u8] = if self.relative.is_empty() { b"" } else { b"/" };
        Self { area: self.area, relative: [&self.relative, separator, name].concat() }
    }

    /// The name of a root in a snapshot's top tree.
    pub(super) fn key(&self) -> Vec<u8> {
        [&[self.area as u8], self.bytes()].concat()
    }

    pub(super) fn from_key(key: &[u8]) -> Self {
        let area =
            if key.first() == Some(&(Area::Home as u8)) { Area::Home } else { Area::Workspace };
        Self { area, relative: key.get(1..).unwrap_or_default().to_vec() }
    }

    /// Names this path in an error and keeps the error's kind.
    pub(super) fn blame(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{self}: {error}"))
    }
}

impl fmt::Display for EntryPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let prefix = match (self.area, self.relative.first()) {
            (Area::Home, _) => "~/",
            // A workspace folder named `~` must not pass for the home.
            (Area::Workspace, None | Some(b'~')) => "./",
            (Area::Workspace, _) => "",
        };
        formatter.pad(&format!("{prefix}{}", printable(self.relative())))
    }
}

impl fmt::Debug for EntryPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}:{:?}", self.area, self.relative())
    }
}
