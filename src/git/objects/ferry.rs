//! Brings objects from the box to the host. Each is hashed and parsed, and is stored only after
//! everything that it refers to, so an object on the host is always a whole one.

use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;

use color_eyre::eyre::{Result, bail, ensure, eyre};
use gix_hash::ObjectId;
use gix_object::{CommitRef, CommitRefIter, Kind, TagRef, TreeRefIter};

use super::store::Store;
use super::{lfs, writer::Writer};
use crate::base::dir::{Dir, if_usable};
use crate::base::text::size;
use crate::git::config::Format;
use crate::git::names::check_name;
use crate::git::shallow;

/// Limits on one pass.
const MOST_BYTES: u64 = 64 << 30;
const MOST_OBJECTS: usize = 8_000_000;
const LARGEST_PARSED: usize = 64 << 20;
/// After this many commits the search for an ancestor answers "no", which keeps both sides.
const LONGEST_SEARCH: usize = 50_000;

/// The box does not really hold what it names, so there is nothing to save.
#[derive(Debug)]
pub enum Broken {
    Missing(ObjectId),
    Damaged(ObjectId),
}

impl Broken {
    pub fn id(&self) -> ObjectId {
        let (Self::Missing(id) | Self::Damaged(id)) = self;
        *id
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(id) => write!(formatter, "object {id} is missing"),
            Self::Damaged(id) => write!(formatter, "object {id} is damaged"),
        }
    }
}

impl std::error::Error for Broken {}

enum Step {
    Enter(ObjectId, Option<Kind>),
    /// Reads the object again, since a deep history would not fit in memory.
    Store(ObjectId),
}

pub struct Ferry {
    from_folder: Dir,
    to_folder: Dir,
    from: Store,
    to: Store,
    writer: Writer,
    format: Format,
    /// Whole on the receiving side, at least once the writer is flushed.
    arrived: HashMap<ObjectId, Kind>,
    /// Where the sender's history is cut off.
    shallow: BTreeSet<ObjectId>,
    newly_shallow: BTreeSet<ObjectId>,
    bytes: u64,
    refreshed: bool,
}

impl Ferry {
    /// From the box's git folder to the host's, which also reads from `borrowed`.
    pub fn to_host(
        private: &Dir,
        host: &Dir,
        borrowed: &[PathBuf],
        scratch: &Dir,
        format: Format,
    ) -> Result<Self> {
        let mut host_folders = vec![host.dir("objects")?];
        host_folders.extend(borrowed.iter().filter_map(|folder| Dir::open(folder).ok()));
        let box_folders = Vec::from_iter(if_usable(private.dir("objects"))?);
        Ok(Self {
            from: Store::new(box_folders, format.hash, Some(scratch.dir("")?)),
            to: Store::new(host_folders, format.hash, None),
            writer: Writer::new(host.dir("objects")?, format.hash),
            shallow: shallow::commits(private)?,
            from_folder: private.dir("")?,
            to_folder: host.dir("")?,
            format,
            arrived: HashMap::new(),
            newly_shallow: BTreeSet::new(),
            bytes: 0,
            refreshed: false,
        })
    }

    /// The other way, for a private folder that cannot borrow the host's objects.
    pub fn reversed(self) -> Result<Self> {
        Ok(Self {
            writer: Writer::new(self.from_folder.dir("objects")?, self.format.hash),
            shallow: shallow::commits(&self.to_folder)?,
            from: self.to,
            to: self.from,
            from_folder: self.to_folder,
            to_folder: self.from_folder,
            ..self
        })
    }

    pub fn has_arrived(&mut self, id: ObjectId) -> Result<bool> {
        Ok(self.arrived_as(id)?.is_some())
    }

    fn arrived_as(&mut self, id: ObjectId) -> Result<Option<Kind>> {
        ensure!(id.kind() == self.format.hash, Broken::Damaged(id));
        if let Some(&kind) = self.arrived.get(&id) {
            return Ok(Some(kind));
        }
        Ok(self.to.kind(&id)?.inspect(|&kind| _ = self.arrived.insert(id, kind)))
    }

    /// Brings an object and all that it refers to. Call [`Self::flush`] before naming it anywhere.
    pub fn bring(&mut self, id: ObjectId, expected: Option<Kind>) -> Result<()> {
        let mut steps = vec![Step::Enter(id, expected)];
        while let Some(step) = steps.pop() {
            ensure!(
                steps.len().max(self.arrived.len()) < MOST_OBJECTS && self.bytes < MOST_BYTES,
                "it is over the limit of {MOST_OBJECTS} objects or {} at once",
                size(MOST_BYTES)
            );
            match step {
                Step::Enter(id, expected) => self.enter(id, expected, &mut steps)?,
                Step::Store(id) => {
                    let (kind, content) = self.verified(id)?.ok_or(Broken::Missing(id))?;
                    self.store(id, kind, &content)?;
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self, id: ObjectId, expected: Option<Kind>, steps: &mut Vec<Step>) -> Result<()> {
        let check = |kind| match expected {
            Some(expected) if expected != kind => Err(Broken::Damaged(id)),
            _ => Ok(()),
        };
        if let Some(kind) = self.arrived_as(id)? {
            return Ok(check(kind)?);
        }
        let Some((kind, content)) = self.verified(id)? else {
            if !std::mem::replace(&mut self.refreshed, true) {
                // A repack on either side may have moved it.
                self.from.refresh();
                self.to.refresh();
                steps.push(Step::Enter(id, expected));
                return Ok(());
            }
            let promised = self.format.partial && matches!(expected, Some(Kind::Blob | Kind::Tree));
            ensure!(promised, Broken::Missing(id));
            return self.writer.promise();
        };
        check(kind)?;
        if kind == Kind::Blob {
            return self.store(id, kind, &content);
        }
        ensure!(
            content.len() <= LARGEST_PARSED,
            "{kind} {id} is over {}",
            size(LARGEST_PARSED as u64)
        );
        steps.push(Step::Store(id));
        steps.extend(self.links(id, kind, &content)?);
        Ok(())
    }

    fn links(&self, id: ObjectId, kind: Kind, content: &[u8]) -> Result<Vec<Step>> {
        let (hash, damaged) = (self.format.hash, |_| eyre!("{kind} {id} is malformed"));
        let mut links = Vec::new();
        match kind {
            Kind::Blob => {}
            Kind::Tag => {
                let tag = TagRef::from_bytes(content, hash).map_err(damaged)?;
                links.push(Step::Enter(tag.target(), Some(tag.target_kind)));
            }
            Kind::Commit => {
                let commit = CommitRef::from_bytes(content, hash).map_err(damaged)?;
                links.push(Step::Enter(commit.tree(), Some(Kind::Tree)));
                if !self.shallow.contains(&id) {
                    links.extend(commit.parents().map(|id| Step::Enter(id, Some(Kind::Commit))));
                }
            }
            Kind::Tree => {
                let mut names = HashSet::new();
                for entry in TreeRefIter::from_bytes(content, hash) {
                    let entry = entry.map_err(damaged)?;
                    check_name(entry.filename, entry.mode.is_link())?;
                    if !names.insert(entry.filename) {
                        bail!("tree {id} names {:?} twice", entry.filename);
                    }
                    if !entry.mode.is_commit() {
                        let kind = if entry.mode.is_tree() { Kind::Tree } else { Kind::Blob };
                        links.push(Step::Enter(entry.oid.to_owned(), Some(kind)));
                    }
                }
            }
        }
        Ok(links)
    }

    fn verified(&mut self, id: ObjectId) -> Result<Option<(Kind, Vec<u8>)>> {
        // Git knows the empty tree without storing it.
        let empty_tree = || id.is_empty_tree().then(|| (Kind::Tree, Vec::new()));
        let Some((kind, content)) = self.from.read(&id)?.or_else(empty_tree) else {
            return Ok(None);
        };
        self.bytes += content.len() as u64;
        ensure!(gix_object::compute_hash(id.kind(), kind, &content)? == id, Broken::Damaged(id));
        Ok(Some((kind, content)))
    }

    fn store(&mut self, id: ObjectId, kind: Kind, content: &[u8]) -> Result<()> {
        if let Some((large, size)) = lfs::pointer(content) {
            self.bytes += lfs::copy(&self.from_folder, &self.to_folder, large, size)?;
        }
        if kind == Kind::Commit && self.shallow.contains(&id) {
            self.newly_shallow.insert(id);
        }
        self.writer.add(id, kind, content)?;
        self.arrived.insert(id, kind);
        Ok(())
    }

    /// Makes all that was brought usable.
    pub fn flush(&mut self) -> Result<()> {
        if !self.newly_shallow.is_empty() {
            let added = shallow::edit(&self.to_folder, |all| all.extend(&self.newly_shallow))?;
            ensure!(added, "another git holds shallow.lock");
            self.newly_shallow.clear();
        }
        if self.writer.flush()? {
            self.to.refresh();
        }
        Ok(())
    }

    /// The time and parents of a commit that has arrived.
    pub fn commit(&mut self, id: ObjectId) -> Result<Option<(i64, Vec<ObjectId>)>> {
        let Some((Kind::Commit, content)) = self.to.read(&id)? else { return Ok(None) };
        let fields = CommitRefIter::from_bytes(&content, self.format.hash);
        let time = fields.committer().map_or(0, |committer| committer.seconds());
        Ok(Some((time, fields.parent_ids().collect())))
    }

    /// Whether `ancestor` is in the history of one of `tips`. Skewed clocks can make it say no.
    pub fn reaches(&mut self, tips: &[ObjectId], ancestor: ObjectId) -> Result<bool> {
        const SKEW: i64 = 60 * 60;
        let Some((made, _)) = self.commit(ancestor)? else { return Ok(tips.contains(&ancestor)) };
        let mut seen = HashSet::new();
        let mut newest_first = BinaryHeap::from([(i64::MAX, tips.to_vec())]);
        while let Some((time, parents)) = newest_first.pop() {
            if parents.contains(&ancestor) {
                return Ok(true);
            }
            if time < made.saturating_sub(SKEW) || seen.len() > LONGEST_SEARCH {
                break;
            }
            for parent in parents.into_iter().filter(|&parent| seen.insert(parent)) {
                newest_first.extend(self.commit(parent)?);
            }
        }
        Ok(false)
    }
}
