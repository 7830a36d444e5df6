//! Working out what actions changed, after their commands have returned.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, WrapErr};

use super::actions::Tracked;
use super::attribution::Attributor;
use super::{Keeper, notes, sightings, snapshots};
use crate::project::Project;
use crate::project::journal::{Action, ChangeCounts};
use crate::snapshot::{Change, Folded, Look, Progress, Reason, SnapshotId, Store, Summary};

/// Commands that a script runs one after another share one look at the files.
const GATHERING_TIME: Duration = Duration::from_millis(50);
const MOST_NAMED: usize = 10;

pub(super) async fn in_background(keeper: Arc<Keeper>) {
    loop {
        keeper.actions.ended.notified().await;
        tokio::time::sleep(GATHERING_TIME).await;
        keeper.review().await;
    }
}

impl Keeper {
    /// Returns when every action that has ended has its changes in the journal.
    pub(super) async fn review(self: &Arc<Self>) {
        let keeper = self.clone();
        // A task of its own, so that no action is dropped if this wait is.
        let _ = tokio::spawn(async move {
            let _turn = keeper.actions.reviewing.lock().await;
            let mut ended = keeper.actions.take_unreviewed();
            if ended.is_empty() {
                return;
            }
            let shared = keeper.clone();
            let work = move |store: &mut Store, progress: &Progress| {
                let held_by = shared.live().and_then(|live| {
                    live.backend_command.get_or_init(sightings::backend_command).clone()
                });
                ended
                    .iter_mut()
                    .for_each(|tracked| tracked.action.backend_command.clone_from(&held_by));
                let (is_still_idle, project) = (shared.idleness(), shared.project());
                attribute(store.look(progress)?, &project, &mut ended, is_still_idle)
                    .map(|()| ended)
            };
            let reviewed = keeper.with_store("Looking for changes", None, work).await;
            let reviewed =
                keeper.report(reviewed.wrap_err("cannot tell what the last command changed"));
            reviewed.iter().flatten().for_each(|tracked| keeper.record(&tracked.action));
            if reviewed.iter().flatten().any(|tracked| tracked.action.snapshot_after.is_some()) {
                if let Some(live) = keeper.live() {
                    keeper.scan_for_repositories(&live).await;
                    keeper.report(keeper.guard(super::guard::Depth::Whole, None).await);
                }
                keeper.prune_snapshots().await;
            }
        })
        .await;
    }
}

/// Gives each action its changes, and the snapshots on either side if it has any.
fn attribute(
    mut look: Look,
    project: &Project,
    ended: &mut [Tracked],
    is_still_idle: impl Fn() -> bool,
) -> Result<()> {
    let mut attributor = Attributor::new(project, ended)?;
    let mut changes_since = BTreeMap::<SnapshotId, Vec<Change>>::new();
    for tracked in ended.iter_mut() {
        let start = starting_point(&look, &tracked.action)?;
        let changes = match changes_since.entry(start) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(look.changes_since(start)?),
        };
        if tracked.action.snapshot_before.is_some() {
            continue;
        } else if changes.iter().any(|it| it.is_restorable() && attributor.is_by(it, tracked)) {
            look.keep(start, &tracked.action.command);
            tracked.action.snapshot_before = Some(start.0);
        } else {
            tracked.action.changes = Some(ChangeCounts::default());
        }
    }
    let Some(last) = ended.iter().rfind(|tracked| tracked.action.snapshot_before.is_some()) else {
        if changes_since.values().flatten().any(Change::is_restorable) && is_still_idle() {
            snapshots::record(look, project, Reason::Baseline, "")?;
        }
        return Ok(());
    };
    let after = snapshots::record(look, project, Reason::AfterAction, &last.action.command)?.id;
    for tracked in ended {
        let Some(before) = tracked.action.snapshot_before.map(SnapshotId) else { continue };
        let changes = changes_since[&before].iter().cloned();
        let (own, bystanders): (Vec<_>, Vec<_>) =
            changes.partition(|change| attributor.is_by(change, tracked));
        let bystanders = bystanders.into_iter().map(|change| change.path).collect();
        notes::save_bystanders(project, tracked.action.id, after, bystanders)?;
        let action = &mut tracked.action;
        (action.snapshot_after, action.changes) = (Some(after.0), Some(Summary::of(&own).into()));
        let folded = Folded::of(&own);
        let run_by_host = folded.split().0.iter();
        action.run_by_host = run_by_host.take(MOST_NAMED).map(|it| it.path.to_string()).collect();
        action.outline = folded.outline();
    }
    Ok(())
}

/// A plain run has no snapshot of its own, and goes by the last one before it.
fn starting_point(look: &Look, action: &Action) -> Result<SnapshotId> {
    let earlier = look.snapshots().rfind(|snapshot| snapshot.time <= action.started);
    let last = earlier.or(look.snapshots().next()).map(|snapshot| snapshot.id);
    action.snapshot_before.map(SnapshotId).or(last).ok_or_eyre("no snapshot")
}
