//! The keeper's use of the snapshot store: one piece of work at a time, with its progress shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use color_eyre::eyre::Result;
use tokio::sync::{Mutex, MutexGuard};

use super::caller::{Caller, Hold, Serve};
use super::{Keeper, blocking, notes};
use crate::base::lock;
use crate::base::text::{counted, size};
use crate::keeper::calls::{ListSnapshots, TakeSnapshot};
use crate::keeper::protocol::Event;
use crate::project::Project;
use crate::project::journal::{ActionKind, Journal};
use crate::snapshot::{
    Limits, Look, Progress, Reason, Recovery, Roots, Snapshot, SnapshotId, Store,
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// Pruning reads every snapshot's trees, so it gets one part in this many of the time at most.
const PRUNING_SHARE: u32 = 20;
/// An agent may make any number of snapshots, which must not push out the one from before it.
const AGENTS_KEPT: usize = 3;
const MOST_SEARCHED_FOR_AGENTS: usize = 1000;

#[derive(Default)]
pub struct Snapshots {
    turn: Arc<Mutex<()>>,
    has_any: AtomicBool,
    next_pruning: std::sync::Mutex<Option<Instant>>,
}

impl Snapshots {
    pub async fn exclude(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }
}

fn roots(project: &Project) -> Result<Roots> {
    let private = project.private_folders()?;
    Ok(Roots { workspace: project.root().to_owned(), home: project.box_home(), private })
}

pub fn record(look: Look, project: &Project, reason: Reason, label: &str) -> Result<Snapshot> {
    let snapshot = look.into_snapshot(reason, label)?;
    notes::save_head(project, snapshot.id).map(|()| snapshot)
}

impl Keeper {
    /// A caller is shown the progress, and cancels the work by leaving.
    pub(super) async fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        doing: &str,
        caller: Option<&Caller>,
        work: impl FnOnce(&mut Store, &Progress) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let progress = Arc::new(Progress::default());
        let (keeper, watched) = (self.clone(), progress.clone());
        let working = async move {
            let (turn, hold) =
                (keeper.snapshots.turn.clone().lock_owned().await, Hold::on(&keeper));
            blocking(move || {
                let _kept_until_done = (turn, hold);
                let project = keeper.intact_project()?;
                let mut store = Store::open(&project.snapshots_dir(), roots(&project)?)?;
                match store.take_recovery() {
                    Some(Recovery::Finished(_)) => {
                        keeper.notify("an interrupted rollback has been finished")
                    }
                    Some(Recovery::Reversed { cause }) => {
                        keeper
                            .notify(format!("an interrupted rollback has been reversed: {cause}"));
                    }
                    None => {}
                }
                work(&mut store, &watched)
            })
            .await
        };
        let mut shown = Shown { keeper: self, caller, visible: false };
        tokio::pin!(working);
        loop {
            if let Ok(outcome) = tokio::time::timeout(PROGRESS_INTERVAL, &mut working).await {
                return outcome;
            }
            progress.cancel.store(caller.is_some_and(Caller::is_gone), Ordering::Relaxed);
            let counts = [&progress.restored, &progress.files, &progress.bytes];
            shown.set(Some(match counts.map(|count| count.load(Ordering::Relaxed)) {
                [0, 0, 0] => doing.to_owned(),
                [0, files, 0] => format!("{doing}: {}", counted(files, "file")),
                [0, files, read] => {
                    format!("{doing}: {}, {} read", counted(files, "file"), size(read))
                }
                [restored, ..] => format!("{doing}: {} restored", counted(restored, "file")),
            }));
        }
    }

    pub(super) async fn take_snapshot(
        self: &Arc<Self>,
        reason: Reason,
        label: &str,
        caller: Option<&Caller>,
    ) -> Result<Snapshot> {
        let (label, project) = (label.to_owned(), self.project());
        let take = move |store: &mut Store, progress: &Progress| {
            record(store.look(progress)?, &project, reason, &label)
        };
        let snapshot = self.with_store("Taking a snapshot", caller, take).await?;
        self.records_changed();
        Ok(snapshot)
    }

    /// The old baseline may be all that is left of what a program destroys, so it stays unless the
    /// box is idle from before the scan until after it.
    pub(super) async fn renew_baseline(self: &Arc<Self>) -> Result<()> {
        let _no_review = self.actions.reviewing.lock().await;
        let (is_still_idle, project) = (self.idleness(), self.project());
        if !is_still_idle() {
            return Ok(());
        }
        let renew = move |store: &mut Store, progress: &Progress| {
            let look = store.look(progress)?;
            is_still_idle().then(|| record(look, &project, Reason::Baseline, "")).transpose()
        };
        self.with_store("Taking a snapshot", None, renew).await?;
        self.records_changed();
        self.prune_snapshots().await;
        Ok(())
    }

    /// Also finishes an interrupted rollback, so that no program sees half of one.
    pub(super) async fn ensure_first_snapshot(self: &Arc<Self>, caller: &Caller) -> Result<()> {
        if self.snapshots.has_any.load(Ordering::Relaxed) {
            return Ok(());
        }
        let project = self.project();
        let first = move |store: &mut Store, progress: &Progress| match store.list()?.is_empty() {
            true => record(store.look(progress)?, &project, Reason::Baseline, "").map(Some),
            false => Ok(None),
        };
        if let Some(first) =
            self.with_store("Taking the first snapshot", Some(caller), first).await?
        {
            self.records_changed();
            if let Some(left_out) = first.left_out.first() {
                let text = format!("snapshots leave out {} ({})", left_out.path, left_out.why);
                self.notify(&text);
                caller.tell(Event::Notice(text));
            }
        }
        self.snapshots.has_any.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(super) async fn list_snapshots(self: &Arc<Self>, caller: &Caller) -> Result<Vec<Snapshot>> {
        self.with_store("Waiting for a snapshot", Some(caller), |store, _| store.list()).await
    }

    pub(super) async fn prune_snapshots(self: &Arc<Self>) {
        if lock(&self.snapshots.next_pruning).is_some_and(|due| Instant::now() < due) {
            return;
        }
        let (mut needed, keeper) = (self.snapshots_in_use(), self.clone());
        let prune = move |store: &mut Store, _: &Progress| {
            let (project, start) = (keeper.project(), Instant::now());
            let recent = Journal::of(&project).recent(MOST_SEARCHED_FOR_AGENTS)?.into_iter();
            let agents = recent.filter(|action| action.kind == ActionKind::Agent).take(AGENTS_KEPT);
            let sides = agents.flat_map(|agent| [agent.snapshot_before, agent.snapshot_after]);
            needed.extend(sides.flatten().map(SnapshotId));
            store.prune(Limits::default(), &needed)?;
            *lock(&keeper.snapshots.next_pruning) = Some(start + start.elapsed() * PRUNING_SHARE);
            notes::keep_only(&project, &store.list()?)
        };
        self.report(self.with_store("Pruning snapshots", None, prune).await);
    }
}

struct Shown<'a> {
    keeper: &'a Keeper,
    caller: Option<&'a Caller>,
    visible: bool,
}

impl Shown<'_> {
    fn set(&mut self, text: Option<String>) {
        if std::mem::replace(&mut self.visible, text.is_some()) || self.visible {
            self.caller
                .inspect(|caller| caller.tell(Event::Progress(text.clone().unwrap_or_default())));
            self.keeper.state.send_modify(|state| state.busy = text);
        }
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        self.set(None);
    }
}

impl Serve for TakeSnapshot {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<Snapshot> {
        keeper.review().await;
        let snapshot = keeper.take_snapshot(Reason::Requested, "", Some(caller)).await?;
        let (keeper, hold) = (keeper.clone(), Hold::on(keeper));
        tokio::spawn(async move {
            keeper.prune_snapshots().await;
            drop(hold);
        });
        Ok(snapshot)
    }
}

impl Serve for ListSnapshots {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<Vec<Snapshot>> {
        keeper.review().await;
        keeper.list_snapshots(caller).await
    }
}
