//! Saving a baseline from being replaced.

use color_eyre::eyre::Result;

use super::{Reason, SnapshotId, Store};

impl Store {
    /// If this is the baseline, makes it the snapshot before `command`, which stays like any other.
    pub fn keep(&mut self, id: SnapshotId, command: &str) -> Result<()> {
        let mut catalog = self.catalog()?;
        let mut snapshots = catalog.records.iter_mut().map(|record| &mut record.snapshot);
        let Some(baseline) = snapshots.find(|it| it.id == id && it.reason == Reason::Baseline)
        else {
            return Ok(());
        };
        (baseline.reason, baseline.label) = (Reason::BeforeCommand, command.to_owned());
        catalog.write(&self.dir)
    }
}
