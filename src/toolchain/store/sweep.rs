//! Removing what nobody needs from the store.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use color_eyre::eyre::Result;

use super::Store;

#[derive(Default)]
pub struct Swept {
    pub bytes: u64,
    pub removed: u64,
    /// Tools that stayed only because a running box has them.
    pub in_use: u64,
}

impl Store {
    /// Removes the downloads, and every tool but those of these requests and of running boxes.
    pub fn sweep(&self, kept_keys: &BTreeSet<String>, progress: &dyn Fn(&str)) -> Result<Swept> {
        // What a crash left there goes as the turn begins. After a wait it was someone's work.
        let leftovers = Cell::new(disk_use(&self.0.join("staging")));
        let turn = self.turn(&|waiting| {
            leftovers.set(0);
            progress(waiting);
        })?;
        let records = self.records();
        let kept = records.iter().filter(|record| kept_keys.contains(&record.request.key()));
        let kept: Vec<_> = kept.filter_map(|it| Some(&*it.installed.as_ref()?.folder)).collect();

        let mut swept = Swept::default();
        fs::rename(self.downloads(), turn.staging().join("downloads"))?;
        for entry in self.tools().read_dir()? {
            let entry = entry?;
            if kept.iter().any(|folder| entry.file_name() == *folder) {
                continue;
            }
            let folder = File::open(entry.path())?;
            if folder.try_lock().is_ok() {
                fs::rename(entry.path(), turn.staging().join(entry.file_name()))?;
                swept.removed += 1;
            } else {
                swept.in_use += 1;
            }
        }
        for record in records {
            if !record.installed.is_some_and(|installed| turn.has(&installed.folder)) {
                fs::remove_file(self.record_file(&record.request))?;
            }
        }
        swept.bytes = leftovers.get() + disk_use(&turn.staging());
        turn.top.remove_tree("staging")?;
        Ok(swept)
    }
}

/// Of the files below a folder, each counted once however many names it has.
fn disk_use(folder: &Path) -> u64 {
    let (mut pending, mut seen, mut bytes) = (vec![folder.to_owned()], HashSet::new(), 0);
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => pending.push(entry.path()),
                Ok(metadata) if seen.insert(metadata.ino()) => bytes += metadata.blocks() * 512,
                _ => {}
            }
        }
    }
    bytes
}
