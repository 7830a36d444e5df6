//! A project's secret files, and which of them its box may see.
//!
//! A file stays on the list once it is there, so a box cannot free one by having git track it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result, ensure};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::{Findings, looks_secret};
use crate::base::dir::{Dir, kind};
use crate::base::mark::Mark;
use crate::base::stored::Stored;
use crate::base::text::printable;
use crate::base::walk::{Folder, LONGEST_PATH, gather};
use crate::git;
use crate::project::config::ProjectConfig;
use crate::project::{Mode, Project};

/// Each is a mount.
const MOST_SECRETS: usize = 1000;
const MOST_READ: u64 = 256 << 10;
const MOST_GLANCED: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Hidden,
    Shared,
}

impl std::fmt::Display for Visibility {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Entry {
    /// `None` while there is no such file.
    inode: Option<u64>,
    chosen: Option<Visibility>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct List {
    files: Vec<(OsString, Entry)>,
}

impl Stored for List {
    const VERSION: u32 = 1;
}

pub struct Secrets {
    file: PathBuf,
    saved: List,
    entries: BTreeMap<PathBuf, Entry>,
    /// Candidates that were harmless when they had this mark.
    harmless: HashMap<PathBuf, Mark>,
    likely_folders: Vec<PathBuf>,
}

impl Secrets {
    pub fn of(project: &Project) -> Result<Self> {
        let file = project.dir().join("hidden.json");
        let saved = List::load(&file)?.unwrap_or_default();
        let entries = saved.files.iter().map(|(path, entry)| (path.into(), *entry)).collect();
        Ok(Self { file, saved, entries, harmless: HashMap::new(), likely_folders: vec!["".into()] })
    }

    /// Where the next secret will probably appear.
    pub fn likely_folders(&self) -> Vec<PathBuf> {
        self.likely_folders.clone()
    }

    /// Gives those that are new. `named` count whatever they look like.
    pub fn update(
        &mut self,
        root: &Path,
        found: &Findings,
        named: impl Iterator<Item = PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let workspace = Dir::open(root)?;
        let all = found.candidates.iter().chain(&found.templates);
        for folder in all.filter_map(|path| path.parent()) {
            if self.likely_folders.len() < MOST_GLANCED
                && !self.likely_folders.iter().any(|it| it == folder)
            {
                self.likely_folders.push(folder.to_owned());
            }
        }
        let mut unjudged = found.candidates.clone();
        unjudged.retain(|path| {
            let mark = Mark::of([(&workspace, path)]);
            !self.entries.contains_key(path)
                && !self.harmless.insert(path.clone(), mark).is_some_and(|old| old.matches(mark))
        });
        let mut new = untracked_secrets(root, &unjudged, &found.templates)?;
        new.extend(named.filter(|path| !self.entries.contains_key(path)));
        self.harmless.retain(|path, _| !new.contains(path));
        if self.entries.len() + new.len() > MOST_SECRETS {
            self.entries.retain(|_, entry| entry.inode.is_some());
        }
        ensure!(
            self.entries.len() + new.len() <= MOST_SECRETS,
            "the project has over {MOST_SECRETS} files that look like secrets, such as {}; remove \
             some, or have git track them",
            printable(new.first().cloned().unwrap_or_default())
        );
        self.entries.extend(new.iter().map(|path| (path.clone(), Entry::default())));
        self.follow(&workspace)?;
        new.retain(|path| self.entries[path].inode.is_some());
        self.save().map(|()| new)
    }

    /// A box cannot rename a hidden file, but it can rename a folder above it.
    fn follow(&mut self, workspace: &Dir) -> Result<()> {
        let inode = |dir: &Dir, path: &Path| {
            dir.stat(path)
                .ok()
                .filter(|stat| kind(stat) == FileType::RegularFile)
                .map(|it| it.st_ino)
        };
        let mut now = self.entries.clone();
        let mut lost = HashMap::new();
        for (path, entry) in &mut now {
            let before = std::mem::replace(&mut entry.inode, inode(workspace, path));
            if let (Some(old), Some(name)) =
                (before.filter(|_| before != entry.inode), path.file_name())
            {
                lost.insert((name.to_owned(), old), entry.chosen);
            }
        }
        let names: HashSet<_> = lost.keys().map(|(name, _)| name.clone()).collect();
        // `None` is a folder that the walk cannot go below.
        let search = |folder: &Folder, moved: &mut Vec<Option<_>>| {
            moved.extend((folder.path.as_os_str().len() >= LONGEST_PATH).then_some(None));
            for (name, _) in folder.entries.iter().filter(|(name, _)| names.contains(name)) {
                let inode = inode(&folder.dir, name.as_ref());
                if let Some(&chosen) = inode.and_then(|inode| lost.get(&(name.clone(), inode))) {
                    moved.push(Some((folder.path.join(name), Entry { inode, chosen })));
                }
            }
            true
        };
        if !lost.is_empty() {
            let moved: Option<Vec<_>> =
                gather(workspace, "".as_ref(), search)?.into_iter().collect();
            now.extend(moved.ok_or_eyre(
                "a hidden file has moved, and this is too deep to search; remove it",
            )?);
        }
        self.entries = now;
        Ok(())
    }

    pub fn choose(&mut self, path: &Path, visibility: Visibility) -> Result<()> {
        self.entries.entry(path.to_owned()).or_default().chosen = Some(visibility);
        self.save()
    }

    pub fn has(&self, path: &Path) -> bool {
        self.entries.contains_key(path)
    }

    /// Each with whether it is there now.
    pub fn all<'a>(
        &'a self,
        mode: Mode,
        config: &'a ProjectConfig,
    ) -> impl Iterator<Item = (&'a Path, Visibility, bool)> {
        self.entries.iter().map(move |(path, entry)| {
            let visibility = match (mode, entry.chosen) {
                _ if config.hidden().any(|it| it == *path) => Visibility::Hidden,
                (Mode::Locked, _) => Visibility::Hidden,
                (_, Some(chosen)) => chosen,
                (Mode::Trusted, None) => Visibility::Shared,
                _ if config.shared().any(|it| it == *path) => Visibility::Shared,
                _ => Visibility::Hidden,
            };
            (path.as_path(), visibility, entry.inode.is_some())
        })
    }

    fn save(&mut self) -> Result<()> {
        let files = self.entries.iter().map(|(path, entry)| (path.into(), *entry)).collect();
        let list = List { files };
        if list != self.saved {
            list.save(&self.file)?;
            self.saved = list;
        }
        Ok(())
    }
}

/// A copy of a template holds nothing yet, and a stand-in for what git tracks would be committed.
pub(super) fn untracked_secrets(
    root: &Path,
    candidates: &[PathBuf],
    templates: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let workspace = Dir::open(root)?;
    let read = |path: &Path| workspace.read_start(path, MOST_READ);
    let is_secret = |path: &&PathBuf| match read(path) {
        Ok(bytes) => {
            let mut beside = templates.iter().filter(|other| other.parent() == path.parent());
            looks_secret(path, &bytes)
                && !beside.any(|other| read(other).is_ok_and(|it| it == bytes))
        }
        // A box could give itself the permission.
        Err(error) => error.kind() == std::io::ErrorKind::PermissionDenied,
    };
    Ok(git::untracked(root, candidates.iter().filter(is_secret).cloned().collect()))
}
