//! The actions that are under way, from their first line in the journal until they are reviewed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use color_eyre::eyre::{Result, WrapErr, eyre};
use jiff::Timestamp;
use tokio::sync::Notify;

use super::caller::{Caller, Serve};
use super::live::LiveBox;
use super::sightings::Sightings;
use super::{Keeper, blocking};
use crate::base::clock::FileClock;
use crate::base::lock;
use crate::base::text::printable;
use crate::keeper::calls::Inspect;
use crate::project::Project;
use crate::project::journal::{Action, ActionId, ActionKind, Journal};
use crate::snapshot::{Reason, SnapshotId};

const MOST_HOSTS: usize = 200;
const MOST_PASSED_OVER: usize = 50;

pub struct Actions {
    book: Mutex<Book>,
    clock: FileClock,
    pub begun: Notify,
    pub ended: Notify,
    /// Held during a review.
    pub reviewing: tokio::sync::Mutex<()>,
}

struct Book {
    journal: Journal,
    last_id: ActionId,
    open: BTreeMap<ActionId, Tracked>,
    unreviewed: Vec<Tracked>,
}

#[derive(Clone)]
pub struct Tracked {
    pub action: Action,
    /// The first and last change time that a file can have from this action.
    pub window: std::ops::RangeInclusive<Timestamp>,
    /// Its first process, where that is not a job's.
    pub process: Option<u32>,
    sightings: Sightings,
}

impl Actions {
    pub fn of(project: &Project) -> Result<Self> {
        let journal = Journal::of(project);
        let last_id = journal.recent(1)?.first().map_or(0, |action| action.id);
        let book = Book { journal, last_id, open: BTreeMap::new(), unreviewed: Vec::new() };
        Ok(Self {
            book: Mutex::new(book),
            clock: FileClock::at(&project.dir().join("clock"))?,
            begun: Notify::new(),
            ended: Notify::new(),
            reviewing: Default::default(),
        })
    }

    /// The earliest change time that a file can get from now on.
    pub fn file_time(&self) -> Timestamp {
        self.clock.now().next
    }

    pub fn take_unreviewed(&self) -> Vec<Tracked> {
        std::mem::take(&mut lock(&self.book).unreviewed)
    }

    pub fn any_open(&self) -> bool {
        !lock(&self.book).open.is_empty()
    }

    pub fn open(&self) -> Vec<Tracked> {
        lock(&self.book).open.values().cloned().collect()
    }

    /// Adds a host to every running action, and gives the newest of them.
    pub fn saw_host(&self, host: Option<String>) -> Option<ActionId> {
        let mut book = lock(&self.book);
        for hosts in book.open.values_mut().map(|tracked| &mut tracked.action.hosts) {
            hosts.extend(
                host.clone().filter(|host| hosts.len() < MOST_HOSTS && !hosts.contains(host)),
            );
        }
        book.open.keys().next_back().copied()
    }
}

impl Keeper {
    /// An install or agent gets its snapshot first, and does not begin if that fails.
    pub(super) async fn begin_action(
        self: &Arc<Self>,
        kind: ActionKind,
        command: &str,
        directory: &Path,
        caller: Option<&Caller>,
    ) -> Result<ActionId> {
        let before = match kind {
            ActionKind::Install | ActionKind::Agent => {
                Some(self.snapshot_before(command, caller).await?)
            }
            ActionKind::Run | ActionKind::Rollback | ActionKind::Git => None,
        };
        if kind != ActionKind::Rollback {
            self.note_activity();
        }
        self.open_action(kind, command, directory, before)
    }

    pub(super) fn open_action(
        &self,
        kind: ActionKind,
        command: &str,
        directory: &Path,
        before: Option<SnapshotId>,
    ) -> Result<ActionId> {
        let state = self.project().state;
        let mut book = lock(&self.actions.book);
        let window = self.actions.clock.now().next..=Timestamp::MAX;
        let action = Action {
            id: book.last_id + 1,
            kind,
            command: command.to_owned(),
            directory: printable(directory),
            started: Timestamp::now(),
            duration_ms: None,
            status: None,
            mode: state.mode,
            network: state.network(),
            backend: state.backend,
            backend_command: None,
            processes: Vec::new(),
            approval: None,
            snapshot_before: before.map(|id| id.0),
            snapshot_after: None,
            changes: None,
            outline: Vec::new(),
            hosts: Vec::new(),
            run_by_host: Vec::new(),
            lost_ref: None,
        };
        book.journal.begin(&action)?;
        let id = action.id;
        book.last_id = id;
        book.open
            .insert(id, Tracked { action, window, process: None, sightings: Sightings::default() });
        self.actions.begun.notify_one();
        self.records_changed();
        Ok(id)
    }

    pub(super) async fn snapshot_before(
        self: &Arc<Self>,
        command: &str,
        caller: Option<&Caller>,
    ) -> Result<SnapshotId> {
        self.review().await;
        let taken = self.take_snapshot(Reason::BeforeAction, command, caller).await;
        Ok(taken.wrap_err("it was not started")?.id)
    }

    pub(super) fn amend_action(&self, id: ActionId, amend: impl FnOnce(&mut Tracked)) {
        let mut book = lock(&self.actions.book);
        if let Some(tracked) = book.open.get_mut(&id) {
            amend(tracked);
            let action = tracked.action.clone();
            drop(book);
            self.record(&action);
        }
    }

    pub(super) fn end_action(&self, id: Option<ActionId>, status: Option<i32>) {
        let Some(mut tracked) = id.and_then(|id| lock(&self.actions.book).open.remove(&id)) else {
            return;
        };
        let now = Timestamp::now();
        tracked.window = *tracked.window.start()..=self.actions.clock.now().last;
        tracked.action.status = status;
        tracked.action.duration_ms =
            Some(now.duration_since(tracked.action.started).as_millis().max(0) as u64);
        self.record(&tracked.action);
        if tracked.action.changes.is_none() {
            lock(&self.actions.book).unreviewed.push(tracked);
            self.actions.ended.notify_one();
        }
    }

    /// Adds the box's present processes to the actions that they belong to.
    pub(super) async fn sample_processes(&self, live: &LiveBox) {
        let Ok(processes) = live.link.processes().await else { return };
        let jobs = live.jobs.borrow();
        for (id, tracked) in &mut lock(&self.actions.book).open {
            let job = jobs.values().find(|job| job.action == Some(*id));
            if let Some(root) = tracked.process.or(job.and_then(|job| job.pid)) {
                tracked.sightings.add(root, &processes);
                tracked.action.processes = tracked.sightings.tree();
            }
        }
    }

    /// For when the box has stopped under them.
    pub(super) fn actions_cut_off(&self) {
        let in_the_box =
            self.actions.open().into_iter().filter(|open| open.action.kind != ActionKind::Rollback);
        in_the_box.for_each(|open| self.end_action(Some(open.action.id), None));
    }

    pub(super) fn record(&self, action: &Action) {
        let recorded = lock(&self.actions.book).journal.record(action);
        self.report(recorded);
        self.records_changed();
    }

    /// Whether nothing that the user started is running or waiting for its review.
    pub(super) fn is_idle(&self) -> bool {
        let book = lock(&self.actions.book);
        let has_jobs = self.live().is_some_and(|live| !live.jobs.borrow().is_empty());
        book.open.is_empty() && book.unreviewed.is_empty() && !has_jobs
    }

    pub(super) fn snapshots_in_use(&self) -> Vec<SnapshotId> {
        let book = lock(&self.actions.book);
        let tracked = book.open.values().chain(&book.unreviewed);
        tracked.filter_map(|tracked| tracked.action.snapshot_before).map(SnapshotId).collect()
    }

    /// The last action without an id. Its changes are there if it has ended.
    pub(super) async fn action(self: &Arc<Self>, id: Option<ActionId>) -> Result<Action> {
        self.review().await;
        let (journal, last_id) = (Journal::of(&self.project()), lock(&self.actions.book).last_id);
        let last_that_ran = || {
            let mut recent = journal.recent(MOST_PASSED_OVER).unwrap_or_default().into_iter();
            recent.find(|action| action.kind != ActionKind::Git).map_or(last_id, |it| it.id)
        };
        let wanted = id.unwrap_or_else(last_that_ran);
        let running = lock(&self.actions.book).open.get(&wanted).map(|it| it.action.clone());
        let found = match running {
            None if (1..=last_id).contains(&wanted) => {
                blocking(move || journal.find(wanted)).await?
            }
            other => other,
        };
        found.ok_or_else(|| match id {
            Some(id) => eyre!("there is no action {id}; the last one is {last_id}"),
            None => eyre!("nothing has run in this box yet"),
        })
    }
}

impl Serve for Inspect {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<Action> {
        keeper.action(self.0).await
    }
}
