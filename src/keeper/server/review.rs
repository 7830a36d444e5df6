//! Working out what actions changed, after their commands have returned.

use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, WrapErr};

use super::actions::Tracked;
use super::attribution::Attributor;
use super::{Keeper, notes, sightings, snapshots};
use crate::project::Project;
use crate::project::journal::ChangeCounts;
use crate::snapshot::{
    Change, Folded, Progress, Reason, Snapshot, SnapshotId, Store, Summary, Target,
};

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
                Review { store, progress, project: shared.project() }
                    .run(ended, || shared.is_idle())
            };
            let reviewed = keeper.with_store("Looking for changes", None, work).await;
            let reviewed =
                keeper.report(reviewed.wrap_err("cannot tell what the last command changed"));
            reviewed.iter().flatten().for_each(|tracked| keeper.record(&tracked.action));
            if reviewed.iter().flatten().any(|tracked| tracked.action.snapshot_after.is_some()) {
                if let Some(live) = keeper.live() {
                    keeper.with_git(&live, None, crate::git::Shared::scan).await;
                    keeper.report(keeper.guard(super::guard::Depth::Whole, None).await);
                }
                keeper.prune_snapshots().await;
            }
        })
        .await;
    }
}

struct Review<'a> {
    store: &'a mut Store,
    progress: &'a Progress,
    project: Project,
}

impl Review<'_> {
    fn run(mut self, mut ended: Vec<Tracked>, is_idle: impl Fn() -> bool) -> Result<Vec<Tracked>> {
        let mut attributor = Attributor::new(&self.project, &ended)?;
        let baseline_is_stale = self.find_starting_points(&mut ended, &mut attributor)?;
        let Some(last) = ended.iter().rfind(|tracked| tracked.action.snapshot_before.is_some())
        else {
            if baseline_is_stale && is_idle() {
                self.take(Reason::Baseline, "")?;
            }
            return Ok(ended);
        };
        let after = self.take(Reason::AfterAction, &last.action.command)?.id;
        for tracked in &mut ended {
            let Some(before) = tracked.action.snapshot_before.map(SnapshotId) else { continue };
            let changes = self.store.diff(before, after)?.into_iter();
            let (own, bystanders): (Vec<_>, Vec<_>) =
                changes.partition(|change| attributor.is_by(change, tracked));
            let bystanders = bystanders.into_iter().map(|change| change.path).collect();
            notes::save_bystanders(&self.project, tracked.action.id, after, bystanders)?;
            let action = &mut tracked.action;
            (action.snapshot_after, action.changes) =
                (Some(after.0), Some(Summary::of(&own).into()));
            let folded = Folded::of(&own);
            let run_by_host = folded.split().0.iter();
            action.run_by_host =
                run_by_host.take(MOST_NAMED).map(|it| it.path.to_string()).collect();
            action.outline = folded.outline();
        }
        Ok(ended)
    }

    fn take(&mut self, reason: Reason, label: &str) -> Result<Snapshot> {
        snapshots::take(self.store, &self.project, reason, label, self.progress)
    }

    /// A plain run has no snapshot of its own. If it changed anything it gets the last one before
    /// it. Tells whether anything differs from that snapshot at all.
    fn find_starting_points(
        &mut self,
        ended: &mut [Tracked],
        attributor: &mut Attributor,
    ) -> Result<bool> {
        let snapshots = self.store.list()?;
        let mut compared: Option<(SnapshotId, Vec<Change>)> = None;
        for run in ended.iter_mut().filter(|tracked| tracked.action.snapshot_before.is_none()) {
            let earlier = |snapshot: &&Snapshot| snapshot.time <= run.action.started;
            let start =
                snapshots.iter().rfind(earlier).or(snapshots.first()).ok_or_eyre("no snapshot")?.id;
            let (_, changes) = match compared.take_if(|(id, _)| *id == start) {
                Some(known) => compared.insert(known),
                None => {
                    let way_back = self.store.preview(&Target::Snapshot(start), self.progress)?;
                    compared.insert((
                        start,
                        way_back.changes.into_iter().map(Change::reversed).collect(),
                    ))
                }
            };
            if changes.iter().any(|change| attributor.is_by(change, run)) {
                self.store.keep(start, &run.action.command)?;
                run.action.snapshot_before = Some(start.0);
            } else {
                run.action.changes = Some(ChangeCounts::default());
            }
        }
        Ok(compared.is_some_and(|(_, changes)| !changes.is_empty()))
    }
}
