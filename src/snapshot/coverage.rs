//! What a snapshot covers and what it leaves out.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::access::unlock_root;
use super::model::LeftOutBecause;
use super::path::{Area, EntryPath};
use crate::base::dir::Dir;

/// Each level of a descent holds a descriptor open. Real trees stay under fifty.
pub const DEEPEST: usize = 100;

/// Their contents come from a package manager. A cache tag inside one counts for nothing.
const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages"];
/// Like those, but people also keep checkouts of their own in them.
const VENDOR_FOLDERS: &[&str] = &[".venv", "venv", "vendor", "bower_components", "Pods"];
/// Hidden folders are where editors and agents look for things to run, so a tag only counts in one
/// that has "cache" in its name or is listed here.
const HIDDEN_BUILD_FOLDERS: &[&str] = &[".tox", ".nox", ".gradle", ".build", ".hypothesis"];
const CACHE_TAG: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Caches and history in the home, by folder. A `*` stands for any run of characters.
const HOME_LEFT_OUT: &[(&str, &[&str])] = &[
    ("", &[".cache", ".npm", ".pnpm-store", ".node-gyp", ".*_history", ".histfile", ".lesshst"]),
    ("", &[".viminfo", ".zcompdump*"]),
    (".bun/install", &["cache"]),
    (".cargo", &["registry", "git", ".global-cache*", ".package-cache*"]),
    (".gradle", &["caches", "daemon"]),
    (".m2", &["repository"]),
    (".rustup", &["downloads", "tmp"]),
    (".yarn/berry", &["cache", "metadata", "index"]),
    (".local/share/pnpm", &["store"]),
    (".local/share/fish", &["fish_history"]),
    ("go/pkg", &["mod", "sumdb"]),
    // Logins stay out too: a rotated token that was rolled back would sign the user out.
    (".codex", &["sessions", "archived_sessions", "history.jsonl", "session_index.jsonl", "log"]),
    (".codex", &["*.sqlite", "*.sqlite-shm", "*.sqlite-wal", "tmp", ".tmp", "shell_snapshots"]),
    (".codex", &["cache", "models_cache.json", "auth.json"]),
    (".claude", &["projects", "history.jsonl", "todos", "tasks", "plans", "file-history"]),
    (".claude", &["sessions", "session-env", "shell-snapshots", "debug", "statsig", "telemetry"]),
    (".claude", &["cache", "paste-cache", "backups", ".credentials.json"]),
    (".gemini", &["tmp", "history"]),
    (".local/share/opencode", &["storage", "snapshot", "log", "opencode.db*"]),
    (".vscode-server", &["bin", "cli", "code-*"]),
    (".vscode-server/data", &["logs", "Cached*"]),
    (".cursor-server", &["bin", "cli"]),
];

/// The host folders that one snapshot covers. A box may write in them but not replace them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roots {
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// A path relative to the workspace, and the host folder that the box sees there instead.
    pub private: Vec<(PathBuf, PathBuf)>,
}

pub struct Root {
    pub at: EntryPath,
    folder: PathBuf,
}

impl Roots {
    /// In the order of a snapshot's top tree.
    pub(super) fn each(&self) -> Vec<Root> {
        let root = |at, folder: &PathBuf| Root { at, folder: folder.clone() };
        let mut roots = vec![
            root(EntryPath::workspace(""), &self.workspace),
            root(EntryPath::home(""), &self.home),
        ];
        roots
            .extend(self.private.iter().map(|(at, folder)| root(EntryPath::workspace(at), folder)));
        roots.sort_by(|a, b| a.at.cmp(&b.at));
        roots.dedup_by(|a, b| a.at == b.at);
        roots
    }
}

impl Root {
    /// A missing workspace is an error. The other roots are SafeDev's own, and are made.
    pub fn open(&self) -> io::Result<Dir> {
        let open = || {
            if self.at != EntryPath::workspace("") {
                std::fs::create_dir_all(&self.folder)?;
            }
            unlock_root(&self.folder)?;
            Dir::open(&self.folder)
        };
        open().map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.folder.display()))
        })
    }

    pub fn zone(&self) -> Zone {
        match self.at.area {
            Area::Home => Zone::Untagged,
            Area::Workspace if self.at.bytes().is_empty() => Zone::Project,
            Area::Workspace => Zone::Untagged.enter(&self.at, &[]),
        }
    }
}

/// Which rules hold in a folder and below it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    Project,
    /// Cache tags are ignored: in the home, and among dependencies.
    Untagged,
    /// A `.git` here is part of a package too, not the user's history.
    Packages,
}

impl Zone {
    /// The zone inside the folder at `path`, which holds `names`.
    pub fn enter(self, path: &EntryPath, names: &[OsString]) -> Self {
        self.max(if is_named(path, PACKAGE_FOLDERS) {
            Self::Packages
        } else if is_named(path, VENDOR_FOLDERS) || has(names, "pyvenv.cfg") {
            Self::Untagged
        } else {
            Self::Project
        })
    }
}

fn last_name(path: &EntryPath) -> &[u8] {
    path.names().next_back().unwrap_or_default()
}

fn is_named(path: &EntryPath, names: &[&str]) -> bool {
    let last = last_name(path);
    names.iter().any(|name| name.as_bytes() == last)
}

fn has(sorted: &[OsString], name: &str) -> bool {
    sorted.binary_search_by(|other| other.as_os_str().cmp(name.as_ref())).is_ok()
}

/// Ignores case, as git's own check and a Mac's disk do.
pub fn is_git(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".git")
}

/// Why an entry is left out for its name alone, whatever it is.
pub fn by_name(
    roots: &[Root],
    zone: Zone,
    folder: &EntryPath,
    name: &[u8],
) -> Option<LeftOutBecause> {
    if is_git(name) && zone != Zone::Packages {
        let is_top = *folder == EntryPath::workspace("");
        return Some(if is_top {
            LeftOutBecause::NeverCovered
        } else {
            LeftOutBecause::GitHistory
        });
    }
    let never = match folder.area {
        Area::Workspace => {
            roots.iter().any(|root| last_name(&root.at) == name && root.at == folder.join(name))
        }
        Area::Home => {
            let rows = HOME_LEFT_OUT.iter().filter(|row| row.0.as_bytes() == folder.bytes());
            rows.flat_map(|row| row.1).any(|pattern| fits(pattern, name))
        }
    };
    never.then_some(LeftOutBecause::NeverCovered)
}

fn fits(pattern: &str, name: &[u8]) -> bool {
    str::from_utf8(name).is_ok_and(|name| crate::base::text::fits(pattern, name))
}

/// Why a folder asks to be left out for what it holds. A box can forge that.
pub fn by_contents(
    zone: Zone,
    path: &EntryPath,
    dir: &Dir,
    names: &[OsString],
) -> Option<LeftOutBecause> {
    let name = last_name(path);
    let is_bare_repo = (name.ends_with(b".git") || name == b".bare")
        && has(names, "HEAD")
        && has(names, "objects");
    if is_bare_repo && zone != Zone::Packages {
        return Some(LeftOutBecause::GitHistory);
    }
    let may_be_cache = || {
        !name.starts_with(b".")
            || name.windows(5).any(|part| part == b"cache")
            || is_named(path, HIDDEN_BUILD_FOLDERS)
    };
    let is_tagged = || {
        let mut start = [0; CACHE_TAG.len()];
        let read = dir.file("CACHEDIR.TAG").and_then(|mut tag| tag.read_exact(&mut start));
        read.is_ok() && start == *CACHE_TAG
    };
    // Cargo tags `target` only if it made that folder itself.
    let is_cargo = name == b"target" && has(names, ".rustc_info.json");
    (zone == Zone::Project
        && (is_cargo || has(names, "CACHEDIR.TAG") && may_be_cache() && is_tagged()))
    .then_some(LeftOutBecause::BuildCache)
}
