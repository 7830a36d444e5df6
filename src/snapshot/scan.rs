//! Reads the roots into the store, in parallel. Anything in them may change at any moment.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use rayon::prelude::*;
use rustix::fs::{FileType, Stat, fstat};

use super::access::{open_file, permissions, relock, unlock};
use super::content::Content;
use super::coverage::{self, DEEPEST, Root, Zone};
use super::errors::is_shortage;
use super::model::{LeftOut, LeftOutBecause};
use super::objects::{Hash, Kind, Objects, Sink, if_intact};
use super::path::EntryPath;
use super::stat_cache::{StatCache, may_change_unseen, unchanged};
use super::tree::{self, Node, Tree};
use super::work::{Progress, in_parallel};
use crate::base::dir::{Dir, kind};
use crate::base::lock;

/// How often an entry is read that keeps changing under the scan.
const ATTEMPTS: usize = 3;
/// A larger file that is being written, such as a log, would only change again.
const LARGEST_READ_AGAIN: u64 = 16 << 20;
const NAMED_LEFT_OUT: usize = 100;

pub struct Scanned {
    pub top: Hash,
    pub files: u64,
    pub bytes: u64,
    pub left_out: Vec<LeftOut>,
}

pub struct Scan<'a> {
    pub roots: &'a [Root],
    pub objects: &'a Objects,
    pub cache: &'a StatCache,
    /// A folder that these snapshots cover stays covered, or planting a cache tag in it would hide
    /// every change to it.
    pub earlier: &'a [Hash],
    pub progress: &'a Progress,
}

#[derive(Default)]
struct Tally {
    files: AtomicU64,
    bytes: AtomicU64,
    left_out: Mutex<Vec<LeftOut>>,
}

/// A folder that is being read.
struct Visit<'a> {
    dir: Dir,
    path: EntryPath,
    zone: Zone,
    depth: usize,
    tally: &'a Tally,
}

/// A failure of one entry, which the scan can get past, or of the whole scan.
enum Failure {
    Entry(io::Error),
    Scan(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Entry(error)
    }
}

impl Scan<'_> {
    pub fn run(&self) -> io::Result<Scanned> {
        let tally = Tally::default();
        let root = |root: &Root| {
            let dir = root.open()?;
            let names = sorted_names(&dir).map_err(|error| root.at.blame(error))?;
            let visit =
                Visit { dir, path: root.at.clone(), zone: root.zone(), depth: 0, tally: &tally };
            let mode = permissions(&fstat(&visit.dir)?);
            Ok((root.at.key().into(), Node::Folder { mode, tree: self.folder(&visit, names)? }))
        };
        let top: Tree = in_parallel(|| self.roots.par_iter().map(root).collect())?;
        let mut left_out = std::mem::take(&mut *lock(&tally.left_out));
        left_out.sort();
        left_out.truncate(NAMED_LEFT_OUT);
        let (files, bytes) = (tally.files.into_inner(), tally.bytes.into_inner());
        Ok(Scanned { top: self.objects.put_value(Kind::Tree, &top)?, files, bytes, left_out })
    }

    fn folder(&self, visit: &Visit, names: Vec<OsString>) -> io::Result<Hash> {
        let entry = |name: OsString| {
            let node = self.entry(visit, &name).transpose()?;
            Some(node.map(|node| (name.into_vec().into(), node)))
        };
        let tree: Tree = names.into_par_iter().filter_map(entry).collect::<io::Result<_>>()?;
        self.count(visit, &tree);
        self.objects.put_value(Kind::Tree, &tree).map_err(|error| visit.path.blame(error))
    }

    fn count(&self, visit: &Visit, tree: &Tree) {
        let (mut files, mut bytes) = (0, 0u64);
        for (name, node) in tree {
            match *node {
                Node::File { content, .. } => {
                    (files, bytes) = (files + 1, bytes.saturating_add(content.size))
                }
                Node::Link { .. } => files += 1,
                Node::Folder { .. } | Node::LeftOut(LeftOutBecause::NeverCovered) => {}
                Node::LeftOut(why) => {
                    lock(&visit.tally.left_out).push(LeftOut { why, path: visit.path.join(name) })
                }
            }
        }
        visit.tally.files.fetch_add(files, Relaxed);
        visit.tally.bytes.fetch_add(bytes, Relaxed);
        self.progress.files.fetch_add(files, Relaxed);
    }

    /// `None` if the entry has vanished.
    fn entry(&self, visit: &Visit, name: &OsStr) -> io::Result<Option<Node>> {
        self.progress.check()?;
        if let Some(why) = coverage::by_name(self.roots, visit.zone, &visit.path, name.as_bytes()) {
            return Ok(Some(Node::LeftOut(why)));
        }
        for _ in 0..ATTEMPTS {
            match self.look(visit, name) {
                Ok(node) => return Ok(Some(node)),
                Err(Failure::Scan(error)) => return Err(error),
                Err(Failure::Entry(error)) if error.kind() == io::ErrorKind::NotFound => {
                    return Ok(None);
                }
                Err(Failure::Entry(error)) if is_shortage(&error) => {
                    return Err(visit.path.join(name.as_bytes()).blame(error));
                }
                // It is forbidden, or it turned into something else between two calls.
                Err(Failure::Entry(_)) => {}
            }
        }
        Ok(Some(Node::LeftOut(LeftOutBecause::Unreadable)))
    }

    fn look(&self, visit: &Visit, name: &OsStr) -> Result<Node, Failure> {
        let stat = visit.dir.stat(name)?;
        match kind(&stat) {
            FileType::RegularFile => self.file(visit, name, &stat),
            FileType::Directory => self.subfolder(visit, name, &stat),
            FileType::Symlink => Ok(link(&visit.dir, name)?),
            _ => Ok(Node::LeftOut(LeftOutBecause::Special)),
        }
    }

    fn subfolder(&self, parent: &Visit, name: &OsStr, stat: &Stat) -> Result<Node, Failure> {
        if parent.depth == DEEPEST {
            return Ok(Node::LeftOut(LeftOutBecause::TooDeep));
        }
        let unlocked = unlock(&parent.dir, name, stat, 0o500);
        let (dir, path) = (parent.dir.dir(name)?, parent.path.join(name.as_bytes()));
        let mut visit = Visit { dir, path, depth: parent.depth + 1, ..*parent };
        let node = self.enter(&mut visit, permissions(stat));
        if unlocked {
            relock(&visit.dir, stat)?;
        }
        node
    }

    fn enter(&self, visit: &mut Visit, mode: u32) -> Result<Node, Failure> {
        let names = sorted_names(&visit.dir)?;
        visit.zone = visit.zone.enter(&visit.path, &names);
        if let Some(why) = coverage::by_contents(visit.zone, &visit.path, &visit.dir, &names)
            && (why == LeftOutBecause::GitHistory
                || !self.was_covered(&visit.path).map_err(Failure::Scan)?)
        {
            return Ok(Node::LeftOut(why));
        }
        Ok(Node::Folder { mode, tree: self.folder(visit, names).map_err(Failure::Scan)? })
    }

    fn was_covered(&self, path: &EntryPath) -> io::Result<bool> {
        for top in self.earlier {
            let node = if_intact(tree::lookup(self.objects, *top, path))?.flatten();
            let held = if_intact(tree::children(self.objects, node.as_ref()))?;
            if held.is_some_and(|held| !held.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn file(&self, visit: &Visit, name: &OsStr, stat: &Stat) -> Result<Node, Failure> {
        let fatal = |error| Failure::Scan(visit.path.join(name.as_bytes()).blame(error));
        if let Some(content) = self.cache.get(stat)
            && content.is_stored(self.objects).map_err(fatal)?
        {
            return Ok(Node::File { mode: permissions(stat), content });
        }
        let file = open_file(&visit.dir, name, stat)?;
        let read = || {
            let mut before = *stat;
            let mut attempt = 1;
            loop {
                let read_at = Timestamp::now();
                let is_watched = !may_change_unseen(&file, &before, read_at);
                let content =
                    Content::of(&file, before.st_size as u64, self.objects, self.progress)?;
                let after = fstat(&file)?;
                if unchanged(&before, &after) {
                    if is_watched {
                        self.cache.learn(&after, content);
                    }
                } else if attempt < ATTEMPTS && after.st_size as u64 <= LARGEST_READ_AGAIN {
                    (before, attempt) = (after, attempt + 1);
                    continue;
                }
                return Ok(Node::File { mode: permissions(&after), content });
            }
        };
        read().map_err(fatal)
    }
}

fn sorted_names(dir: &Dir) -> io::Result<Vec<OsString>> {
    let mut names = dir.names()?;
    names.sort_unstable();
    // A folder that changes while it is listed can give a name twice.
    names.dedup();
    Ok(names)
}

pub fn link(dir: &Dir, name: &OsStr) -> io::Result<Node> {
    Ok(Node::Link { target: dir.read_link(name)?.into() })
}
