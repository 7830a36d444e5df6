//! A project's secret files, and which of them its box may see.
//!
//! A file stays on the list once it is there, so a box cannot free one by having git track it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::identity::{self, Identity};
use super::{Findings, looks_secret};
use crate::base::dir::Dir;
use crate::base::mark::Mark;
use crate::base::stored::Stored;
use crate::base::text::printable;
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
    file: Option<Identity>,
    chosen: Option<Visibility>,
}

impl Entry {
    fn visibility(self, path: &Path, mode: Mode, config: &ProjectConfig) -> Visibility {
        match (mode, self.chosen) {
            _ if config.hidden().any(|it| it == path) => Visibility::Hidden,
            (Mode::Locked, _) => Visibility::Hidden,
            (_, Some(chosen)) => chosen,
            (Mode::Trusted, None) => Visibility::Shared,
            _ if config.shared().any(|it| it == path) => Visibility::Shared,
            _ => Visibility::Hidden,
        }
    }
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

    /// Gives those that are new. Those that the config hides count whatever they look like.
    pub fn update(
        &mut self,
        root: &Path,
        found: &Findings,
        mode: Mode,
        config: &ProjectConfig,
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
        new.extend(config.hidden().filter(|path| !self.entries.contains_key(path)));
        self.harmless.retain(|path, _| !new.contains(path));
        if self.entries.len() + new.len() > MOST_SECRETS {
            self.entries.retain(|_, entry| entry.file.is_some());
        }
        ensure!(
            self.entries.len() + new.len() <= MOST_SECRETS,
            "the project has over {MOST_SECRETS} files that look like secrets, such as {}; remove \
             some, or have git track them",
            printable(new.first().cloned().unwrap_or_default())
        );
        self.entries.extend(new.iter().map(|path| (path.clone(), Entry::default())));
        new.extend(self.follow(&workspace, mode, config)?);
        new.retain(|path| self.entries[path].file.is_some());
        self.save().map(|()| new)
    }

    /// A box can rename a folder above a hidden file and, while that is uncovered, rename or link
    /// the file itself. Gives the new names.
    fn follow(
        &mut self,
        workspace: &Dir,
        mode: Mode,
        config: &ProjectConfig,
    ) -> Result<Vec<PathBuf>> {
        let (mut now, mut sought, mut renamed) = (self.entries.clone(), Vec::new(), Vec::new());
        for (path, entry) in &mut now {
            let before = std::mem::replace(&mut entry.file, Identity::of(workspace, path));
            if before != entry.file {
                let linked = entry.file.filter(|file| file.has_other_names());
                sought.extend(before.into_iter().chain(linked).map(|file| (path.clone(), file)));
            }
        }
        if !sought.is_empty() {
            for (place, path, file) in identity::find(workspace, &sought)? {
                let (old_path, file) = (&sought[place].0, Some(file));
                let old = self.entries[old_path];
                if path.file_name() == old_path.file_name() {
                    now.insert(path, Entry { file, ..old });
                } else if old.visibility(old_path, mode, config) == Visibility::Hidden {
                    let entry = Entry { file, chosen: Some(Visibility::Hidden) };
                    renamed.extend(now.insert(path.clone(), entry).is_none().then_some(path));
                }
            }
        }
        self.entries = now;
        Ok(renamed)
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
            (path.as_path(), entry.visibility(path, mode, config), entry.file.is_some())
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
