//! What a keeper holds for as long as its box runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use color_eyre::eyre::Result;
use tokio::sync::watch;

use super::approvals::Asker;
use super::caller::{Caller, Serve};
use super::furnish::Furnishing;
use super::link::Link;
use super::{Keeper, connections, guard, installs, ports, registries, tabs};
use crate::agent::Agent;
use crate::backend::Running;
use crate::base::lock;
use crate::base::text::{command_line, printable};
use crate::git;
use crate::keeper::calls::{KillProcess, ListProcesses};
use crate::project::journal::ActionId;
use crate::relay::protocol::{Origin, Process, RequestId, Task};

const LONGEST_SHOWN_COMMAND: usize = 200;

pub struct LiveBox {
    pub link: Link,
    pub output_delay: Duration,
    pub furnishing: Furnishing,
    pub running: Mutex<Box<dyn Running>>,
    /// `None` after the last sync.
    pub git: Mutex<Option<git::Shared>>,
    pub jobs: watch::Sender<HashMap<RequestId, Job>>,
    pub backend_command: OnceLock<Option<String>>,
    pub ports: ports::Ports,
    pub tabs: tabs::Tabs,
    pub passes: installs::Passes,
    pub registries: registries::Registries,
    pub connections: connections::Connections,
    pub guard: guard::LiveGuard,
    /// Why the box must stop at once.
    pub doom: watch::Sender<Option<String>>,
}

/// A running program that the user started, and on whose behalf its descendants ask.
#[derive(Clone)]
pub struct Job {
    /// Such as `the shell tab`.
    pub name: String,
    pub asker: Asker,
    /// Whoever waits for it outside a tab, and is told what is refused.
    pub caller: Option<Caller>,
    pub yes: bool,
    pub action: Option<ActionId>,
    pub agent: Option<Arc<Agent>>,
    /// Known once it has started.
    pub pid: Option<u32>,
}

impl LiveBox {
    pub fn job_of(&self, origin: &Origin) -> Job {
        let job = origin.job.and_then(|id| self.jobs.borrow().get(&id).cloned());
        job.unwrap_or_else(|| Job {
            name: "a background process".into(),
            asker: Asker::Dashboard(None),
            caller: None,
            yes: false,
            action: None,
            agent: None,
            pid: None,
        })
    }
}

/// A command from the box, short enough that it cannot push a warning off the screen.
pub fn shown_command(argv: &[impl AsRef<std::ffi::OsStr>]) -> String {
    let line = command_line(argv);
    match line.char_indices().nth(LONGEST_SHOWN_COMMAND) {
        Some((cut, _)) => format!("{}… (cut short)", &line[..cut]),
        None => line,
    }
}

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
    /// Whoever waits for the program that a process belongs to, or else the dashboards.
    pub(super) fn tell_starter(&self, live: &LiveBox, origin: &Origin, news: &str) {
        match live.job_of(origin).caller {
            Some(caller) => caller.tell_once(&printable(news)),
            None => self.notify(news),
        }
    }

    /// The dashboards, and whoever waits for a program outside them.
    pub(super) fn tell_everyone(&self, live: &LiveBox, news: &str) {
        self.notify(news);
        let jobs = live.jobs.borrow();
        jobs.values()
            .filter_map(|job| job.caller.as_ref())
            .for_each(|caller| caller.tell_once(news));
    }

    /// Runs one step on the git folders, and tells the user what came of it.
    pub(super) async fn with_git(
        &self,
        live: &Arc<LiveBox>,
        caller: Option<&Caller>,
        step: fn(&mut git::Shared) -> Result<Vec<git::Notice>>,
    ) {
        let live = live.clone();
        let outcome =
            super::blocking(move || lock(&live.git).as_mut().map_or(Ok(Vec::new()), step));
        let lines = match outcome.await {
            Ok(notices) => self.note_git(&notices),
            Err(error) => vec![printable(format!("git: {error:#}"))],
        };
        for line in lines {
            self.notify(&line);
            caller.inspect(|caller| caller.tell(crate::keeper::protocol::Event::Notice(line)));
        }
    }
}
