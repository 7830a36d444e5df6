//! The store's front door. Nothing stays in memory between calls: each loads what it needs.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};

use super::catalog::Catalog;
use super::coverage::{Root, Roots};
use super::diff::{self, Change};
use super::model::{Reason, Snapshot, SnapshotId};
use super::objects::{Hash, Objects};
use super::path::EntryPath;
use super::restore::Recovery;
use super::scan::{Scan, Scanned};
use super::stat_cache::StatCache;
use super::tree::{self, Node};
use super::work::Progress;

pub struct Store {
    pub(super) dir: PathBuf,
    pub(super) roots: Vec<Root>,
    pub(super) protected: Vec<EntryPath>,
    pub(super) recovery: Option<Recovery>,
}

/// A store, loaded for one call that scans.
pub(super) struct Loaded {
    pub catalog: Catalog,
    pub objects: Objects,
    pub cache: StatCache,
}

/// A store, loaded once for reading any number of files.
pub struct Reader {
    catalog: Catalog,
    objects: Objects,
    _turn: Turn,
}

/// A turn at the store, which ends when this is dropped or the process dies.
pub(super) struct Turn(File);

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing is not enough: a forked child may share the descriptor.
        let _ = self.0.unlock();
    }
}

impl Store {
    /// Makes the store if it is missing, and finishes or reverses a restore that was interrupted.
    pub fn open(store_dir: &Path, roots: Roots) -> Result<Self> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(store_dir);
        made.wrap_err_with(|| format!("cannot make {}", store_dir.display()))?;
        let mut store = Self {
            dir: store_dir.to_owned(),
            roots: roots.each(),
            protected: Vec::new(),
            recovery: None,
        };
        if store.intent_file().exists() {
            store.turn_to_write()?;
        }
        Ok(store)
    }

    /// Tells, once, what became of an interrupted restore.
    pub fn take_recovery(&mut self) -> Option<Recovery> {
        self.recovery.take()
    }

    /// Sets the paths, such as secrets, that a restore leaves alone unless
    /// [`Target::Files`](super::Target::Files) names them. Snapshots still cover them.
    pub fn protect(&mut self, paths: Vec<EntryPath>) {
        self.protected = paths;
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Snapshot>> {
        Ok(self.catalog()?.records.into_iter().map(|record| record.snapshot).collect())
    }

    pub fn get(&self, id: SnapshotId) -> Result<Snapshot> {
        Ok(self.catalog()?.find(id)?.snapshot.clone())
    }

    /// The newest snapshot that was taken before an action or on request.
    pub fn default_target(&self) -> Result<Option<Snapshot>> {
        Ok(self.catalog()?.default_target().cloned())
    }

    /// The state that the last restore replaced.
    pub fn last_backup(&self) -> Result<Option<Snapshot>> {
        Ok(self.catalog()?.newest(&[Reason::Backup]).cloned())
    }

    pub fn diff(&self, from: SnapshotId, to: SnapshotId) -> Result<Vec<Change>> {
        let Reader { catalog, objects, .. } = &self.reader()?;
        diff::between(objects, [catalog.find(from)?.top, catalog.find(to)?.top])
            .wrap_err_with(|| format!("cannot compare snapshots {from} and {to}"))
    }

    pub fn reader(&self) -> Result<Reader> {
        let turn = self.turn(File::lock_shared)?;
        Ok(Reader { catalog: self.catalog()?, objects: self.objects()?, _turn: turn })
    }

    fn turn(&self, wait: fn(&File) -> io::Result<()>) -> Result<Turn> {
        let locked = File::open(&self.dir).and_then(|dir| wait(&dir).map(|()| Turn(dir)));
        locked.wrap_err_with(|| format!("cannot lock {}", self.dir.display()))
    }

    /// Also settles an interrupted restore, so that no half-restored tree is built on.
    pub(super) fn turn_to_write(&mut self) -> Result<Turn> {
        let turn = self.turn(File::lock)?;
        self.recover()?;
        Ok(turn)
    }

    pub(super) fn catalog(&self) -> Result<Catalog> {
        Catalog::read(&self.dir)
    }

    pub(super) fn objects(&self) -> Result<Objects> {
        Objects::load(&self.dir).wrap_err_with(|| format!("cannot read {}", self.dir.display()))
    }

    pub(super) fn load(&self) -> Result<Loaded> {
        Ok(Loaded {
            catalog: self.catalog()?,
            objects: self.objects()?,
            cache: StatCache::load(&self.dir),
        })
    }

    /// Stores the present state durably, without naming it in the catalog.
    pub(super) fn scan(
        &self,
        loaded: &mut Loaded,
        target: Option<Hash>,
        progress: &Progress,
    ) -> io::Result<Scanned> {
        let Loaded { catalog, objects, cache } = loaded;
        let earlier: Vec<_> =
            catalog.records.last().map(|record| record.top).into_iter().chain(target).collect();
        let scanned =
            Scan { roots: &self.roots, objects, cache, earlier: &earlier, progress }.run()?;
        objects.commit()?;
        if let Err(error) = cache.save(&self.dir) {
            tracing::warn!("cannot save the stat cache, so the next snapshot is slower: {error}");
        }
        Ok(scanned)
    }
}

impl Reader {
    /// At most `limit` bytes of a file, or of a link's target. `None` if the snapshot has neither.
    pub fn read(&self, id: SnapshotId, path: &EntryPath, limit: u64) -> Result<Option<Vec<u8>>> {
        let (top, objects) = (self.catalog.find(id)?.top, &self.objects);
        let read = || -> io::Result<_> {
            Ok(match tree::lookup(objects, top, path)? {
                Some(Node::File { content, .. }) => Some(content.head(limit, objects)?),
                Some(Node::Link { target }) => {
                    Some(target.into_iter().take(limit as usize).collect())
                }
                _ => None,
            })
        };
        read().wrap_err_with(|| format!("cannot read {path} from snapshot {id}"))
    }
}
