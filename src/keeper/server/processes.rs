//! Listing and ending a box's processes: on request, and those that undone actions left running.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use color_eyre::eyre::{Result, bail};
use jiff::{SignedDuration, Timestamp};

use super::Keeper;
use super::caller::{Caller, Serve};
use super::live::LiveBox;
use crate::base::text::printable;
use crate::keeper::calls::{KillProcess, ListProcesses};
use crate::project::journal::Action;
use crate::relay::protocol::{Process, Task};

/// A process may fork while its parent is being ended.
const ROUNDS: usize = 20;
/// How exactly a box tells the age of a process.
const AGE_ERROR: SignedDuration = SignedDuration::from_millis(20);

impl Serve for ListProcesses {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<Vec<Process>> {
        let mut processes = keeper.running()?.link.processes().await?;
        processes
            .iter_mut()
            .flat_map(|process| &mut process.argv)
            .for_each(|word| *word = printable(&*word));
        Ok(processes)
    }
}

impl Serve for KillProcess {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        keeper.running()?.link.request(Task::Kill { pid: self.0 }).await.map(drop)
    }
}

impl Keeper {
    /// The undone actions' processes, and those that they set loose.
    pub(super) async fn leftovers(
        &self,
        live: &LiveBox,
        undone: &[Action],
    ) -> Result<Vec<Process>> {
        let (processes, now) = (live.link.processes().await?, Timestamp::now());
        let is_undone = |id| undone.iter().any(|action| action.id == id);
        let jobs = live.jobs.borrow().clone();
        let of_jobs =
            jobs.values().filter(|job| job.action.is_some_and(is_undone)).map(|job| job.pid);
        let open = self.actions.open().into_iter().filter(|open| is_undone(open.action.id));
        let mut doomed: HashSet<u32> =
            of_jobs.chain(open.map(|open| open.process)).flatten().collect();

        let pids: HashSet<_> = processes.iter().map(|process| process.pid).collect();
        let is_job = |process: &Process| jobs.values().any(|job| job.pid == Some(process.pid));
        let adopters: HashSet<_> = processes
            .iter()
            .filter(|process| !pids.contains(&process.parent))
            .map(|process| process.pid)
            .collect();
        for orphan in processes
            .iter()
            .filter(|process| adopters.contains(&process.parent) && !is_job(process))
        {
            let born = now - SignedDuration::from_millis(orphan.age_ms.min(u32::MAX.into()) as i64);
            let set_loose = |action: &Action| {
                action.started - AGE_ERROR <= born && born - AGE_ERROR <= action.ended()
            };
            if undone.iter().any(set_loose) {
                doomed.insert(orphan.pid);
            }
        }
        let mut children = HashMap::<u32, Vec<u32>>::new();
        processes.iter().for_each(|it| children.entry(it.parent).or_default().push(it.pid));
        let mut pending = Vec::from_iter(doomed.iter().copied());
        while let Some(parent) = pending.pop() {
            pending.extend(
                children.remove(&parent).into_iter().flatten().filter(|it| doomed.insert(*it)),
            );
        }
        Ok(processes.into_iter().filter(|process| doomed.contains(&process.pid)).collect())
    }

    pub(super) async fn end_leftovers(self: &Arc<Self>, undone: &[Action]) -> Result<()> {
        let Some(live) = self.live() else { return Ok(()) };
        for _ in 0..ROUNDS {
            let leftovers = self.leftovers(&live, undone).await?;
            if leftovers.is_empty() {
                self.review().await;
                return Ok(());
            }
            for process in &leftovers {
                // It may have ended with its parent.
                let _ = live.link.request(Task::Kill { pid: process.pid }).await;
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        bail!("the box keeps starting processes; run `safedev stop`, then roll back")
    }
}
