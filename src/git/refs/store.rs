//! Reads and changes one side's refs, in git's `files` format.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::{fmt, str};

use color_eyre::eyre::{Result, ensure};
use gix_hash::ObjectId;
use rustix::fs::{AtFlags, FileType, OFlags};
use serde::{Deserialize, Serialize};

use crate::base::dir::{Dir, if_usable, kind, mode};
use crate::base::walk::walk;
use crate::git::side::{self, FILE_MODE, Lock, Side};

pub const HEAD: &str = "HEAD";
pub const STASH: &str = "refs/stash";
pub const LARGEST_LIST: u64 = 128 << 20;
const MOST_REFS: usize = 1_000_000;
/// Leaves room for the suffix of a kept ref within a file name's 255 bytes.
const LONGEST_NAME: usize = 230;
const PACKED: &str = "packed-refs";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Target {
    Id(ObjectId),
    Symbolic(String),
}

impl Target {
    fn parse(text: &[u8]) -> Option<Self> {
        match text.trim_ascii_end().strip_prefix(b"ref: ") {
            Some(name) => valid_name(name).map(|name| Self::Symbolic(name.to_owned())),
            None => ObjectId::from_hex(text.trim_ascii_end()).ok().map(Self::Id),
        }
    }

    pub fn id(&self) -> Option<ObjectId> {
        match self {
            Self::Id(id) => Some(*id),
            Self::Symbolic(_) => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(formatter),
            Self::Symbolic(name) => write!(formatter, "ref: {name}"),
        }
    }
}

impl TryFrom<String> for Target {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(text.as_bytes()).ok_or("not a ref")
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

fn valid_name(name: &[u8]) -> Option<&str> {
    let valid = name.starts_with(b"refs/") && gix_validate::reference::name(name.into()).is_ok();
    str::from_utf8(name).ok().filter(|_| valid)
}

pub type Refs = BTreeMap<String, Target>;

#[derive(Default, PartialEq)]
pub struct Listing {
    pub refs: Refs,
    /// These exist and say nothing, which is not the same as being deleted.
    pub unreadable: BTreeSet<String>,
    /// Named by refs whose names cannot be shared.
    pub strays: BTreeSet<ObjectId>,
    /// The folders of loose refs.
    pub folders: Vec<String>,
}

impl Listing {
    pub fn of(side: &Side) -> Result<Self> {
        let mut listing = Self::default();
        listing.add_loose(HEAD.to_owned(), read_loose(&side.own, HEAD)?);
        // Loose refs first: git packs a ref before it removes the loose one.
        let mut pending = vec!["refs".to_owned()];
        while let Some(path) = pending.pop() {
            let Some(folder) = if_usable(side.common.dir(&path))? else { continue };
            for entry in if_usable(folder.names())?.unwrap_or_default() {
                let count = listing.refs.len() + listing.unreadable.len() + listing.folders.len();
                ensure!(count + pending.len() < MOST_REFS, "it has over {MOST_REFS} refs");
                let name = [path.as_bytes(), b"/", entry.as_encoded_bytes()].concat();
                let Some(stat) = if_usable(folder.stat(&entry))? else { continue };
                match (kind(&stat), shareable(&name)) {
                    (FileType::Directory, Some(name)) => pending.push(name.to_owned()),
                    (_, Some(name)) => match read_loose(&folder, &entry)? {
                        None if folder.stat(&entry).is_err() => {}
                        target => listing.add_loose(name.to_owned(), target),
                    },
                    _ => listing.strays.extend(read_loose(&folder, &entry)?.and_then(|t| t.id())),
                }
            }
            listing.folders.push(path);
        }
        for (name, id) in packed_lines(&read_packed(&side.common)?) {
            ensure!(listing.refs.len() < MOST_REFS, "it has over {MOST_REFS} refs");
            match shareable(name) {
                Some(name) => _ = listing.refs.entry(name.to_owned()).or_insert(Target::Id(id)),
                None => _ = listing.strays.insert(id),
            }
        }
        listing.folders.sort();
        Ok(listing)
    }

    fn add_loose(&mut self, name: String, target: Option<Target>) {
        match target {
            Some(target) => _ = self.refs.insert(name, target),
            None => _ = self.unreadable.insert(name),
        }
    }
}

/// Only the last part may be long, as folder names are not suffixed; the whole stays short too.
fn shareable(name: &[u8]) -> Option<&str> {
    let name = valid_name(name)?;
    (name.len() < 4 * LONGEST_NAME && name.split('/').all(|part| part.len() <= LONGEST_NAME))
        .then_some(name)
}

/// The commit that a ref names, through one symbolic ref.
pub fn resolve(refs: &Refs, target: Option<&Target>) -> Option<ObjectId> {
    match target? {
        Target::Id(id) => Some(*id),
        Target::Symbolic(name) => refs.get(name)?.id(),
    }
}

pub fn read_loose(folder: &Dir, name: impl AsRef<std::path::Path>) -> io::Result<Option<Target>> {
    match side::read(folder, name, 4096) {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => Ok(None),
        other => Ok(other?.and_then(|text| Target::parse(&text))),
    }
}

fn read_packed(common: &Dir) -> io::Result<Vec<u8>> {
    Ok(side::read(common, PACKED, LARGEST_LIST)?.unwrap_or_default())
}

fn packed_line(line: &[u8]) -> Option<(&[u8], ObjectId)> {
    let space = line.iter().position(|&byte| byte == b' ')?;
    Some((line[space + 1..].trim_ascii_end(), ObjectId::from_hex(&line[..space]).ok()?))
}

fn packed_lines(text: &[u8]) -> impl Iterator<Item = (&[u8], ObjectId)> {
    text.split(|&byte| byte == b'\n').filter_map(packed_line)
}

/// Fills an empty side. Git packs neither `HEAD` nor symbolic refs.
pub fn write_all(side: &Side, refs: &Refs) -> io::Result<()> {
    let mut packed = b"# pack-refs with: sorted \n".to_vec();
    for (name, target) in refs {
        match target {
            Target::Id(id) if name != HEAD => writeln!(packed, "{id} {name}")?,
            _ => side.home_of(name).write(name, format!("{target}\n").as_bytes(), FILE_MODE)?,
        }
    }
    side.common.write(PACKED, &packed, FILE_MODE)
}

pub struct Update {
    pub name: String,
    pub old: Option<Target>,
    pub new: Option<Target>,
}

/// Holds the locks of some refs that still have their expected values.
pub struct Transaction<'a> {
    side: &'a Side,
    locked: Vec<(Update, Lock<'a>)>,
}

impl<'a> Transaction<'a> {
    /// Leaves out what a git holds or has just changed.
    pub fn prepare(side: &'a Side, updates: Vec<Update>) -> Result<Self> {
        let mut locked = Vec::new();
        for update in updates {
            let lock = if_usable(Lock::take(side.home_of(&update.name), &update.name))?.flatten();
            if let Some(lock) = lock {
                let loose = read_loose(side.home_of(&update.name), &update.name)?;
                locked.push((update, loose, lock));
            }
        }
        let packed = if locked.is_empty() { Vec::new() } else { read_packed(&side.common)? };
        let wanted: BTreeSet<_> = locked.iter().map(|(update, ..)| update.name.clone()).collect();
        let packed: BTreeMap<_, _> = packed_lines(&packed)
            .filter(|(name, _)| str::from_utf8(name).is_ok_and(|name| wanted.contains(name)))
            .collect();
        let unchanged = locked.into_iter().filter_map(|(update, loose, lock)| {
            let current = loose.or(packed.get(update.name.as_bytes()).copied().map(Target::Id));
            (current == update.old).then_some((update, lock))
        });
        Ok(Self { side, locked: unchanged.collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.locked.is_empty()
    }

    /// Returns the updates that were made.
    pub fn commit(mut self) -> Result<Vec<Update>> {
        let _packed_lock = self.unpack_deleted()?;
        let mut made = Vec::new();
        for (update, lock) in self.locked {
            let (home, name) = (self.side.home_of(&update.name), &update.name);
            match &update.new {
                Some(target) => {
                    remove_empty_tree(home, name);
                    match home.write(name, format!("{target}\n").as_bytes(), FILE_MODE) {
                        Err(error) if error.kind() == ErrorKind::IsADirectory => continue,
                        other => other?,
                    }
                }
                None => {
                    let _ = home.remove(format!("logs/{name}"));
                    // A packed ref may have a folder of its name.
                    if home.dir(name).is_err() {
                        home.remove(name)?;
                    }
                    drop(lock);
                    remove_empty_parents(home, name);
                }
            }
            made.push(update);
        }
        Ok(made)
    }

    /// Takes the refs to delete out of `packed-refs`, which stays locked until the loose ones go.
    fn unpack_deleted(&mut self) -> Result<Option<Lock<'a>>> {
        let deleted = self.locked.iter().filter(|(update, _)| update.new.is_none());
        let deleted: BTreeSet<_> = deleted.map(|(update, _)| update.name.as_bytes()).collect();
        if deleted.is_empty() {
            return Ok(None);
        }
        let Some(lock) = Lock::take(&self.side.common, PACKED)? else {
            self.locked.retain(|(update, _)| update.new.is_some());
            return Ok(None);
        };
        let (old, mut new, mut dropping) = (read_packed(&self.side.common)?, Vec::new(), false);
        for line in old.split_inclusive(|&byte| byte == b'\n') {
            // A line that starts with `^` belongs to the tag above it.
            if !line.starts_with(b"^") {
                dropping = packed_line(line).is_some_and(|(name, _)| deleted.contains(name));
            }
            if !dropping {
                new.extend(line);
            }
        }
        if new != old {
            self.side.common.write(PACKED, &new, FILE_MODE)?;
        }
        Ok(Some(lock))
    }
}

/// Git leaves a ref's folders behind, where a later ref may need the name.
fn remove_empty_tree(home: &Dir, name: &str) {
    let mut folders = vec![name.to_owned()];
    let _ = walk(home, name.as_ref(), MOST_REFS, |folder| {
        folders.extend(folder.path.to_str().map(str::to_owned));
        Ok(true)
    });
    folders.iter().rev().for_each(|folder| remove_empty_folders(home, folder));
}

fn remove_empty_folders(home: &Dir, name: &str) {
    for path in [name.to_owned(), format!("logs/{name}")] {
        let _ = home.in_parent(path, |parent, name| {
            Ok(rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
        });
    }
}

fn remove_empty_parents(home: &Dir, name: &str) {
    let parents = name.rmatch_indices('/').map(|(end, _)| &name[..end]);
    for parent in parents.filter(|parent| parent.matches('/').count() > 1) {
        remove_empty_folders(home, parent);
    }
}

/// Adds a line to a ref's log, so that `git reflog` and `@{1}` work across the two sides.
pub fn log(side: &Side, name: &str, old: Option<ObjectId>, new: ObjectId, why: &str) {
    let (old, now) = (old.unwrap_or(new.kind().null()), jiff::Timestamp::now().as_second());
    let line = format!("{old} {new} SafeDev <safedev@localhost> {now} +0000\t{why}\n");
    let append = || -> io::Result<()> {
        let path = format!("logs/{name}");
        let (folder, file) = path.rsplit_once('/').unwrap_or_default();
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NOFOLLOW;
        let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let folder = side.home_of(name).make_dir(folder)?;
        let log = std::fs::File::from(rustix::fs::openat(folder, file, flags, mode(FILE_MODE))?);
        if log.metadata()?.is_file() { (&log).write_all(line.as_bytes()) } else { Ok(()) }
    };
    if let Err(error) = append() {
        tracing::debug!(%error, "cannot extend a reflog");
    }
}
