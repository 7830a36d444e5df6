//! A project's secret files, and which of them its box may see.
//!
//! A file stays on the list once it is there, so a box cannot free one by having git track it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::identity::{self, FileId, Found};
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
const MOST_STRAYS: usize = 10 * MOST_SECRETS;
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
    file: Option<Found>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    strays: Vec<(FileId, OsString)>,
}

impl Stored for List {
    const VERSION: u32 = 1;
}

pub struct Secrets {
    file: PathBuf,
    saved: List,
    entries: BTreeMap<PathBuf, Entry>,
    /// Hidden files that have left this path, or gained another, since the box last started.
    strays: BTreeMap<FileId, PathBuf>,
    /// Candidates that were harmless when they had this mark.
    harmless: HashMap<PathBuf, Mark>,
    likely_folders: Vec<PathBuf>,
}

impl Secrets {
    pub fn of(project: &Project) -> Result<Self> {
        let file = project.dir().join("hidden.json");
        let saved = List::load(&file)?.unwrap_or_default();
        let entries = saved.files.iter().map(|(path, entry)| (path.into(), *entry)).collect();
        let strays = saved.strays.iter().map(|(id, path)| (*id, path.into())).collect();
        let (harmless, likely_folders) = (HashMap::new(), vec!["".into()]);
        Ok(Self { file, saved, entries, strays, harmless, likely_folders })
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
    /// the file itself. Gives the paths that are new.
    fn follow(
        &mut self,
        workspace: &Dir,
        mode: Mode,
        config: &ProjectConfig,
    ) -> Result<Vec<PathBuf>> {
        let (mut sought, mut arrivals) = (BTreeMap::new(), Vec::new());
        for (path, entry) in &mut self.entries {
            let before = std::mem::replace(&mut entry.file, Found::at(workspace, path));
            if before == entry.file {
                continue;
            }
            arrivals.extend(entry.file.map(|file| (path.clone(), file)));
            if entry.visibility(path, mode, config) == Visibility::Hidden {
                let linked = entry.file.filter(|file| file.names > 1);
                sought.extend(before.into_iter().chain(linked).map(|file| (file.id, path.clone())));
            }
        }
        self.strays.extend(sought.clone());
        let mut new = self.hide_strays(arrivals);
        if !sought.is_empty() {
            new.extend(self.hide_strays(identity::search(workspace, &sought)?));
        }
        ensure!(
            self.strays.len() <= MOST_STRAYS,
            "over {MOST_STRAYS} hidden files were moved or replaced since the box started"
        );
        Ok(new)
    }

    /// Call it while no program runs in the box. One that does can keep a file from a search, by
    /// moving it about.
    pub fn gather_strays(&mut self, root: &Path) -> Result<()> {
        if !self.strays.is_empty() {
            self.hide_strays(identity::search(&Dir::open(root)?, &self.strays)?);
            self.strays.clear();
        }
        self.save()
    }

    /// Wherever one turns up, also in the place of a file that is shared. Gives the new paths.
    fn hide_strays(&mut self, files: Vec<(PathBuf, Found)>) -> Vec<PathBuf> {
        let mut new = Vec::new();
        for (path, file) in files {
            let is_at_home = |origin: &PathBuf| *origin == path && self.has(origin);
            if self.strays.get(&file.id).is_some_and(|origin| !is_at_home(origin)) {
                let entry = Entry { file: Some(file), chosen: Some(Visibility::Hidden) };
                new.extend(self.entries.insert(path.clone(), entry).is_none().then_some(path));
            }
        }
        new
    }

    pub fn choose(&mut self, path: &Path, visibility: Visibility) -> Result<()> {
        let entry = self.entries.entry(path.to_owned()).or_default();
        entry.chosen = Some(visibility);
        if let (Some(file), Visibility::Shared) = (entry.file, visibility) {
            self.strays.remove(&file.id);
        }
        self.save()
    }

    pub fn has(&self, path: &Path) -> bool {
        self.entries.contains_key(path)
    }

    /// Each with the file that is there now.
    pub fn all<'a>(
        &'a self,
        mode: Mode,
        config: &'a ProjectConfig,
    ) -> impl Iterator<Item = (&'a Path, Visibility, Option<FileId>)> {
        self.entries.iter().map(move |(path, entry)| {
            (path.as_path(), entry.visibility(path, mode, config), entry.file.map(|file| file.id))
        })
    }

    fn save(&mut self) -> Result<()> {
        let files = self.entries.iter().map(|(path, entry)| (path.into(), *entry)).collect();
        let strays = self.strays.iter().map(|(id, path)| (*id, path.into())).collect();
        let list = List { files, strays };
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
