//! The files that the host runs on its own: as the user last saw them, and as they are now.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::base::dir::{Dir, if_usable, kind};
use crate::base::mark::{Mark, Moment, changed_at};
use crate::base::stored::Stored;
use crate::base::text::{counted, printable};
use crate::project::Project;

const MOST_FILES: usize = 20_000;
/// A larger file is judged by its start, its length and its change time, and no copy is kept.
const LARGEST_KEPT: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    hash: String,
    /// `None` for a link.
    permissions: Option<u32>,
}

/// `None` is no file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Entry {
    seen: Option<Version>,
    now: Option<Version>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct List {
    files: Vec<(OsString, Entry)>,
}

impl Stored for List {
    const VERSION: u32 = 1;
}

/// A file that changed while the box could write it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unreviewed {
    pub path: OsString,
    pub seen: Option<Version>,
    pub now: Option<Version>,
}

impl Unreviewed {
    pub fn what_happened(&self) -> &'static str {
        match (&self.seen, &self.now) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }
}

pub struct Review {
    file: PathBuf,
    /// The text of each version that the user has seen, by its hash.
    copies: Dir,
    /// `None` before the first look, when everything is the user's.
    saved: Option<List>,
    entries: BTreeMap<PathBuf, Entry>,
    marks: BTreeMap<PathBuf, Mark>,
    /// One of the files that there was no room for.
    left_out: Option<PathBuf>,
}

impl Review {
    pub fn of(project: &Project) -> Result<Self> {
        let file = project.dir().join("review.json");
        let (saved, copies) = (List::load(&file)?, Dir::open(&project.dir())?.make_dir("review")?);
        let files = saved.iter().flat_map(|list| &list.files);
        let entries = files.map(|(path, entry)| (path.into(), entry.clone())).collect();
        Ok(Self { file, copies, saved, entries, marks: BTreeMap::new(), left_out: None })
    }

    /// What changed before `box_active_since`, or without it, is the user's own work. Gives the
    /// files that the box may have changed since the last look.
    pub fn update(
        &mut self,
        workspace: &Dir,
        found: &[PathBuf],
        box_active_since: Option<Moment>,
    ) -> Result<Vec<PathBuf>> {
        let box_active_since = box_active_since.filter(|_| self.saved.is_some());
        self.left_out
            .take_if(|path| self.entries.len() < MOST_FILES || workspace.stat(path).is_err());
        for path in found {
            if self.entries.len() < MOST_FILES {
                self.entries.entry(path.clone()).or_default();
            } else if !self.entries.contains_key(path) {
                self.left_out.get_or_insert_with(|| path.clone());
            }
        }
        let mut changed = Vec::new();
        for (path, entry) in &mut self.entries {
            // A moved folder brings old files along, so each folder's time counts too.
            let above = || path.ancestors().filter(|path| path.file_name().is_some());
            let mark = Mark::of(above().map(|path| (workspace, path)));
            if self.marks.get(path).is_some_and(|old| old.matches(mark)) {
                continue;
            }
            let (now, bytes) = read(workspace, path)?.unzip();
            let is_older = |since| {
                above().all(|path| workspace.stat(path).is_ok_and(|it| changed_at(&it) < since))
            };
            if now != entry.now {
                if entry.seen == entry.now && box_active_since.is_none_or(is_older) {
                    keep_copy(&self.copies, now.as_ref(), bytes)?;
                    entry.seen.clone_from(&now);
                }
                changed.extend((now != entry.seen).then(|| path.clone()));
                entry.now = now;
            }
            self.marks.insert(path.clone(), mark);
        }
        self.save().map(|()| changed)
    }

    /// What to tell the user for as long as some files go unwatched.
    pub fn overflow(&self) -> Option<String> {
        Some(format!(
            "the project has over {} that your machine runs by itself, so some, such as {:.80}, are \
             not reviewed; remove those that you do not know",
            counted(MOST_FILES as u64, "file"),
            printable(self.left_out.as_ref()?)
        ))
    }

    pub fn unreviewed(&self) -> impl Iterator<Item = Unreviewed> {
        let differing = self.entries.iter().filter(|(_, entry)| entry.seen != entry.now);
        differing.map(|(path, Entry { seen, now })| Unreviewed {
            path: path.into(),
            seen: seen.clone(),
            now: now.clone(),
        })
    }

    /// As the user last saw it, and as it is.
    pub fn texts(&self, workspace: &Dir, file: &Unreviewed) -> Result<[Vec<u8>; 2]> {
        let shown = |version: &Option<Version>, bytes: Option<Vec<u8>>| match (version, bytes) {
            (None, _) => Vec::new(),
            (Some(_), None) => b"(too large to show)\n".into(),
            (Some(Version { permissions: None, .. }), Some(to)) => {
                [b"a link to ", &*to, b"\n"].concat()
            }
            (_, Some(bytes)) => bytes,
        };
        let seen = file.seen.as_ref().and_then(|it| self.copies.read(&it.hash, LARGEST_KEPT).ok());
        Ok([shown(&file.seen, seen), shown(&file.now, as_shown(workspace, file)?)])
    }

    pub fn accept(&mut self, workspace: &Dir, file: &Unreviewed) -> Result<()> {
        keep_copy(&self.copies, file.now.as_ref(), Some(as_shown(workspace, file)?))?;
        let (seen, now) = (file.now.clone(), file.now.clone());
        self.entries.insert(file.path.clone().into(), Entry { seen, now });
        self.save()
    }

    pub fn revert(&mut self, workspace: &Dir, file: &Unreviewed) -> Result<()> {
        let path = Path::new(&file.path);
        let Some(entry) = self.entries.get_mut(path) else { return Ok(()) };
        let put_back = || -> Result<()> {
            let Some(Version { hash, permissions }) = &entry.seen else {
                return Ok(if_usable(workspace.remove(path)).map(drop)?);
            };
            let bytes = self.copies.read(hash, LARGEST_KEPT);
            let bytes =
                bytes.map_err(|_| eyre!("it was too large to copy; use `safedev rollback`"))?;
            let Some(permissions) = *permissions else {
                workspace.remove(path)?;
                let link = |dir: &Dir, name: &OsStr| {
                    Ok(rustix::fs::symlinkat(OsStr::from_bytes(&bytes), dir, name)?)
                };
                return Ok(workspace.in_parent(path, link)?);
            };
            workspace.write(path, &bytes, permissions)?;
            Ok(workspace.set_permissions(path, permissions)?)
        };
        put_back().wrap_err_with(|| format!("cannot revert {}", printable(path)))?;
        entry.now.clone_from(&entry.seen);
        self.marks.remove(path);
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        self.entries.retain(|_, entry| *entry != Entry::default());
        self.marks.retain(|path, _| self.entries.contains_key(path));
        let files = self.entries.iter().map(|(path, entry)| (path.into(), entry.clone())).collect();
        let list = Some(List { files });
        if list == self.saved {
            return Ok(());
        }
        list.iter().try_for_each(|list| list.save(&self.file))?;
        self.saved = list;
        let seen = self.entries.values().filter_map(|entry| Some(&*entry.seen.as_ref()?.hash));
        let needed: std::collections::HashSet<_> = seen.map(OsStr::new).collect();
        let mut unneeded = self.copies.names()?.into_iter().filter(|it| !needed.contains(&**it));
        Ok(unneeded.try_for_each(|name| self.copies.remove(name))?)
    }
}

/// A decision holds only for the version that the user was shown.
fn as_shown(workspace: &Dir, file: &Unreviewed) -> Result<Option<Vec<u8>>> {
    let (now, bytes) = read(workspace, file.path.as_ref())?.unzip();
    if now != file.now {
        bail!("{} has just changed again; look at it once more", printable(&file.path));
    }
    Ok(bytes.flatten())
}

fn keep_copy(copies: &Dir, of: Option<&Version>, bytes: Option<Option<Vec<u8>>>) -> io::Result<()> {
    of.zip(bytes.flatten())
        .map_or(Ok(()), |(version, bytes)| copies.update(&version.hash, &bytes, 0o600))
}

fn read(workspace: &Dir, path: &Path) -> Result<Option<(Version, Option<Vec<u8>>)>> {
    let Some(stat) = workspace.stat(path).ok().filter(|stat| !kind(stat).is_dir()) else {
        return Ok(None);
    };
    let read = match kind(&stat) {
        FileType::Symlink => workspace.read_link(path),
        _ => workspace.read_start(path, LARGEST_KEPT + 1),
    };
    let is_whole = read.as_ref().is_ok_and(|bytes| bytes.len() as u64 <= LARGEST_KEPT);
    let mut bytes = read.unwrap_or_default();
    if !is_whole {
        bytes.extend(format!("{} {:?}", stat.st_size, changed_at(&stat)).into_bytes());
    }
    #[allow(clippy::unnecessary_cast, reason = "its width differs between systems")]
    let permissions = (!kind(&stat).is_symlink()).then_some(stat.st_mode as u32 & 0o777);
    let version = Version { hash: blake3::hash(&bytes).to_hex().to_string(), permissions };
    Ok(Some((version, is_whole.then_some(bytes))))
}
