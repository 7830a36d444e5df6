//! One scan of the files, which can be compared with snapshots and then become one.

use color_eyre::eyre::{Result, WrapErr};

use super::diff::{self, Change};
use super::errors::advised;
use super::model::{Reason, Snapshot, SnapshotId};
use super::scan::Scanned;
use super::store::{Loaded, Store, Turn};
use super::work::Progress;

/// Holds the store's turn, so that nothing prunes what it has stored.
pub struct Look<'a> {
    store: &'a Store,
    loaded: Loaded,
    scanned: Scanned,
    _turn: Turn,
}

impl Store {
    pub fn look(&mut self, progress: &Progress) -> Result<Look<'_>> {
        let turn = self.turn_to_write()?;
        let mut loaded = self.load().wrap_err(FAILED)?;
        let scanned = self.scan(&mut loaded, None, progress).map_err(advised).wrap_err(FAILED)?;
        Ok(Look { store: self, loaded, scanned, _turn: turn })
    }

    /// Returns once the snapshot is on disk.
    pub fn take(&mut self, reason: Reason, label: &str, progress: &Progress) -> Result<Snapshot> {
        self.look(progress)?.into_snapshot(reason, label)
    }
}

const FAILED: &str = "cannot take a snapshot";

impl Look<'_> {
    /// Oldest first.
    pub fn snapshots(&self) -> impl DoubleEndedIterator<Item = &Snapshot> {
        self.loaded.catalog.records.iter().map(|record| &record.snapshot)
    }

    pub fn changes_since(&self, id: SnapshotId) -> Result<Vec<Change>> {
        let tops = [self.loaded.catalog.find(id)?.top, self.scanned.top];
        diff::between(&self.loaded.objects, tops)
            .wrap_err_with(|| format!("cannot compare with snapshot {id}"))
    }

    /// If this is the baseline, makes it the snapshot before `command`, which stays like any other.
    /// That lasts only if the look becomes a snapshot.
    pub fn keep(&mut self, id: SnapshotId, command: &str) {
        let mut all = self.loaded.catalog.records.iter_mut().map(|record| &mut record.snapshot);
        if let Some(baseline) = all.find(|it| it.id == id && it.reason == Reason::Baseline) {
            (baseline.reason, baseline.label) = (Reason::BeforeCommand, command.to_owned());
        }
    }

    pub fn into_snapshot(mut self, reason: Reason, label: &str) -> Result<Snapshot> {
        let snapshot = self.loaded.catalog.add(reason, label, self.scanned);
        self.loaded.catalog.write(&self.store.dir).wrap_err(FAILED).map(|()| snapshot)
    }
}
