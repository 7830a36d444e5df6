//! Drops old snapshots, then the objects that only they used. A pack goes only when the catalog
//! on disk needs nothing from it, so a kill at any point costs room and nothing else.

use std::collections::{HashMap, HashSet};
use std::io;

use color_eyre::eyre::{Result, WrapErr};
use jiff::{SignedDuration, Timestamp};

use super::catalog::{Catalog, Record};
use super::errors::advised;
use super::model::{Reason, SnapshotId};
use super::objects::{Hash, Objects, if_intact};
use super::pack::{self, Place};
use super::store::Store;
use super::tree::{self, Node};

const BACKUP_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Every call opens every pack, so small ones are merged once there are this many.
const SMALL_PACKS: usize = 32;

/// Both limits apply to the history beyond the snapshots that always stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub count: usize,
    pub bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { count: 100, bytes: 5 << 30 }
    }
}

impl Store {
    /// Removes the oldest snapshots beyond `limits`. These always stay: those in `keep`, the
    /// newest, the baseline, the default target, and backups under 30 days old.
    pub fn prune(&mut self, limits: Limits, keep: &[SnapshotId]) -> Result<()> {
        let _turn = self.turn_to_write()?;
        let prune = || -> Result<_> {
            let (mut catalog, mut objects) = (self.catalog()?, self.objects()?);
            let (removed, live) = choose(&catalog, &objects, limits, keep)?;
            if !removed.is_empty() {
                catalog
                    .records
                    .retain(|record| removed.binary_search(&record.snapshot.id).is_err());
                catalog.write(&self.dir)?;
            }
            sweep(&mut objects, &live).map_err(advised)
        };
        prune().wrap_err("cannot prune old snapshots")
    }
}

/// The snapshots to remove, oldest first, and the objects that the others use.
fn choose(
    catalog: &Catalog,
    objects: &Objects,
    limits: Limits,
    keep: &[SnapshotId],
) -> io::Result<(Vec<SnapshotId>, HashSet<Hash>)> {
    let newest = catalog.records.last().map(|record| &record.snapshot);
    let needed = [newest, catalog.default_target(), catalog.newest(&[Reason::Baseline])];
    let now = Timestamp::now();
    let stays = |Record { snapshot, .. }: &&Record| {
        let is_recent_backup =
            snapshot.reason == Reason::Backup && now.duration_since(snapshot.time) <= BACKUP_LIFE;
        is_recent_backup || keep.contains(&snapshot.id) || needed.contains(&Some(snapshot))
    };
    let (staying, mut history): (Vec<_>, Vec<_>) = catalog.records.iter().partition(stays);
    let mut live = HashSet::new();
    for record in staying {
        mark(objects, record.top, &mut live)?;
    }
    let mut bytes = 0;
    for _ in 0..limits.count {
        let Some(record) = history.last() else { break };
        let added = mark(objects, record.top, &mut live)?;
        bytes += added
            .iter()
            .filter_map(|hash| objects.index.get(hash))
            .map(|place| u64::from(place.stored))
            .sum::<u64>();
        if bytes > limits.bytes {
            for hash in &added {
                live.remove(hash);
            }
            break;
        }
        history.pop();
    }
    Ok((history.iter().map(|record| record.snapshot.id).collect(), live))
}

/// Adds a snapshot's objects to `live`, and returns those that were not in it.
fn mark(objects: &Objects, top: Hash, live: &mut HashSet<Hash>) -> io::Result<Vec<Hash>> {
    let mut added = Vec::new();
    let mut is_new = |hash| live.insert(hash).then(|| added.push(hash)).is_some();
    let mut trees = vec![top];
    while let Some(tree) = trees.pop() {
        if !is_new(tree) {
            continue;
        }
        for (_, node) in if_intact(tree::load(objects, tree))?.unwrap_or_default() {
            match node {
                Node::Folder { tree, .. } => trees.push(tree),
                Node::File { content, .. } if is_new(content.hash) => {
                    for (_, chunk) in if_intact(content.chunks(objects))?.unwrap_or_default() {
                        is_new(chunk);
                    }
                }
                _ => {}
            }
        }
    }
    Ok(added)
}

/// Removes or rewrites the packs that are largely unused.
fn sweep(objects: &mut Objects, live: &HashSet<Hash>) -> io::Result<()> {
    let mut used: HashMap<u32, Vec<(Hash, Place)>> = HashMap::new();
    for (hash, place) in objects.index.iter().filter(|(hash, _)| live.contains(hash)) {
        used.entry(place.pack).or_default().push((*hash, *place));
    }
    let is_small = |size: u64| size < pack::FULL / 16;
    let merging = objects.packs.iter().filter(|(_, size)| is_small(*size)).count() >= SMALL_PACKS;
    let mut doomed = Vec::new();
    for &(number, size) in &objects.packs {
        let entries = used.remove(&number).unwrap_or_default();
        let needed: u64 = entries.iter().map(|(_, place)| u64::from(place.stored)).sum();
        // A pack that lists nothing has a damaged index, and its bytes may be all that is left.
        if size > 0 && (needed < size - size / 5 || merging && is_small(size)) {
            doomed.push((needed, number, entries));
        }
    }
    // The emptiest first, and a pack's worth at a time, so that this works on a nearly full disk.
    doomed.sort_by_key(|(needed, ..)| *needed);
    let (mut carried, mut emptied) = (0, Vec::new());
    let mut doomed = doomed.into_iter().peekable();
    while let Some((needed, number, mut entries)) = doomed.next() {
        entries.sort_unstable_by_key(|(_, place)| place.offset);
        entries.into_iter().try_for_each(|(hash, place)| objects.carry_over(hash, place))?;
        carried += needed;
        emptied.push(number);
        if carried == 0 || doomed.peek().is_none_or(|(next, ..)| carried + next > pack::FULL) {
            objects.commit()?;
            emptied.drain(..).try_for_each(|number| objects.dir.remove(pack::name(number)))?;
            carried = 0;
        }
    }
    Ok(())
}
