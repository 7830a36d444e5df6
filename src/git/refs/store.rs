//! Reads one side's refs, in git's `files` format.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::{fmt, str};

use color_eyre::eyre::{Result, ensure};
use gix_hash::ObjectId;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::base::dir::{Dir, if_usable, kind};
use crate::git::side::{self, FILE_MODE, HEAD, Side};

pub const STASH: &str = "refs/stash";
pub const LARGEST_LIST: u64 = 128 << 20;
pub const MOST_REFS: usize = 1_000_000;
/// Leaves room for the suffix of a kept ref within a file name's 255 bytes.
const LONGEST_NAME: usize = 230;
pub const PACKED: &str = "packed-refs";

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

/// The names whose values differ, found in one pass over both.
pub fn differing<'a>(one: &'a Refs, other: &'a Refs) -> impl Iterator<Item = &'a String> {
    let (mut one, mut other) = (one.iter().peekable(), other.iter().peekable());
    std::iter::from_fn(move || {
        while one.peek().is_some() && one.peek() == other.peek() {
            one.next().zip(other.next());
        }
        let name = one.peek().into_iter().chain(other.peek()).map(|(name, _)| *name).min()?;
        one.next_if(|(next, _)| *next == name);
        other.next_if(|(next, _)| *next == name);
        Some(name)
    })
}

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
        let mut packed = Vec::new();
        for (name, id) in packed_lines(&read_packed(&side.common)?) {
            ensure!(listing.refs.len() + packed.len() < MOST_REFS, "it has over {MOST_REFS} refs");
            match shareable(name) {
                Some(name) => packed.push((name.to_owned(), Target::Id(id))),
                None => _ = listing.strays.insert(id),
            }
        }
        // They are sorted already, which makes this far quicker than inserting each.
        let loose = std::mem::replace(&mut listing.refs, Refs::from_iter(packed));
        listing.refs.extend(loose);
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

/// Each part leaves room for a kept ref's suffix.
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

pub fn read_packed(common: &Dir) -> io::Result<Vec<u8>> {
    Ok(side::read(common, PACKED, LARGEST_LIST)?.unwrap_or_default())
}

pub fn packed_line(line: &[u8]) -> Option<(&[u8], ObjectId)> {
    let space = line.iter().position(|&byte| byte == b' ')?;
    Some((line[space + 1..].trim_ascii_end(), ObjectId::from_hex(&line[..space]).ok()?))
}

pub fn packed_lines(text: &[u8]) -> impl Iterator<Item = (&[u8], ObjectId)> {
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
