//! The list of snapshots. A snapshot exists from the moment that this file names it.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, eyre};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::model::{Reason, Snapshot, SnapshotId};
use super::objects::Hash;
use super::scan::Scanned;
use crate::base::stored::Stored;

/// Its version stands for the whole store: packs and trees too.
#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    last_id: u32,
    /// Oldest first.
    pub records: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub snapshot: Snapshot,
    pub top: Hash,
    /// Marks the backup of a restore that failed, which leaves nothing to undo.
    pub taken_back: bool,
}

impl Stored for Catalog {
    const VERSION: u32 = 1;
}

fn file(store: &Path) -> PathBuf {
    store.join("catalog.json")
}

impl Catalog {
    pub fn read(store: &Path) -> Result<Self> {
        Ok(Self::load(&file(store))?.unwrap_or_default())
    }

    pub fn write(&self, store: &Path) -> Result<()> {
        self.save(&file(store))
    }

    pub fn find(&self, id: SnapshotId) -> Result<&Record> {
        self.records.iter().find(|record| record.snapshot.id == id).ok_or_else(|| {
            let fate = if (1..=self.last_id).contains(&id.0) {
                "is no longer kept"
            } else {
                "does not exist"
            };
            eyre!("snapshot {id} {fate}; see `safedev snapshot list`")
        })
    }

    pub fn newest(&self, reasons: &[Reason]) -> Option<&Snapshot> {
        let snapshots = self.records.iter().rev().filter(|record| !record.taken_back);
        snapshots.map(|record| &record.snapshot).find(|snapshot| reasons.contains(&snapshot.reason))
    }

    pub fn default_target(&self) -> Option<&Snapshot> {
        self.newest(&[Reason::BeforeAction, Reason::Requested])
    }

    pub fn add(&mut self, reason: Reason, label: &str, scanned: Scanned) -> Snapshot {
        if reason == Reason::Baseline {
            self.records.retain(|record| record.snapshot.reason != Reason::Baseline);
        }
        self.last_id += 1;
        let Scanned { top, files, bytes, left_out } = scanned;
        let (id, time, label) = (SnapshotId(self.last_id), Timestamp::now(), label.to_owned());
        let snapshot = Snapshot { id, time, reason, label, files, bytes, left_out };
        self.records.push(Record { snapshot: snapshot.clone(), top, taken_back: false });
        snapshot
    }
}
