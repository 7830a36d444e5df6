//! What a keeper holds for as long as its box runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::watch;

use super::approvals::Asker;
use super::caller::Caller;
use super::furnish::Furnishing;
use super::link::Link;
use super::{Keeper, connections, guard, installs, ports, registries, tabs};
use crate::agent::Agent;
use crate::backend::Running;
use crate::base::text::{command_line, printable};
use crate::git;
use crate::project::journal::ActionId;
use crate::relay::protocol::{Origin, RequestId};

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
    cut_short(&command_line(argv), LONGEST_SHOWN_COMMAND)
}

pub fn cut_short(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((cut, _)) => format!("{}… (cut short)", &text[..cut]),
        None => text.to_owned(),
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
}
