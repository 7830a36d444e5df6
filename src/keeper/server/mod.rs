//! The keeper's process. Each call is served in the file of its subject.
//!
//! It runs on one thread, and hands all but the reading and writing of small files to
//! [`blocking`]. It stays while its box runs or a call is under way.

mod actions;
mod agents;
mod approvals;
mod arrivals;
mod attribution;
mod caller;
mod channel;
mod checks;
mod connections;
mod credentials;
mod destroy;
mod diff;
mod editor;
mod furnish;
mod git_sync;
mod guard;
mod installs;
mod link;
mod live;
mod logins;
mod notes;
mod ports;
mod processes;
mod programs;
mod registries;
mod review;
mod rollback;
mod rules;
mod shutdown;
mod sightings;
mod snapshots;
mod stages;
mod startup;
mod tab_terminal;
mod tabs;
mod upkeep;

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{Result, bail, eyre};
use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use self::live::LiveBox;
use super::launch::{Claim, empty_log_if_full};
use super::state::{BoxState, Notice, Status};
use crate::base::lock;
use crate::base::process::shed_inheritance;
use crate::base::text::printable;
use crate::net::Policy;
use crate::net::log::NetworkLog;
use crate::net::upstream::Upstreams;
use crate::project::{Config, Home, Project, State};
use crate::relay::files::raise_open_files;

/// For the client that started this keeper.
const TIME_TO_CALL: Duration = Duration::from_secs(5);
const MOST_NOTICES: usize = 20;

struct Keeper {
    project: Mutex<Project>,
    state: watch::Sender<BoxState>,
    policy: watch::Sender<Policy>,
    /// Held while the box starts, stops or is destroyed.
    lifecycle: tokio::sync::Mutex<()>,
    live: Mutex<Option<Arc<LiveBox>>>,
    demand: caller::Demand,
    approvals: approvals::Approvals,
    actions: actions::Actions,
    snapshots: snapshots::Snapshots,
    network_log: Mutex<NetworkLog>,
    upstreams: Upstreams,
    guard: guard::Guard,
    credentials: credentials::Credentials,
}

pub fn main(config_dir: &Path, data_dir: &Path, name: &str) -> Result<()> {
    shed_inheritance();
    empty_log_if_full();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    raise_open_files();

    let prepare = || -> Result<_> {
        let home = Home::new(config_dir, data_dir)?;
        let load =
            || Project::load(&home, name)?.ok_or_else(|| eyre!("the box has been destroyed"));
        let Some(claim) = Claim::take(&load()?)? else { return Ok(None) };
        // The last keeper may have changed the project before it left.
        Ok(Some((Keeper::new(load()?)?, claim)))
    };
    let prepared = prepare().inspect_err(|error| println!("{error:#}"))?;
    rustix::stdio::dup2_stdout(File::create("/dev/null")?)?;
    let Some((keeper, (_claim, listener))) = prepared else { return Ok(()) };

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(serve(keeper, listener));
    runtime.shutdown_background();
    served
}

async fn serve(keeper: Arc<Keeper>, listener: std::os::unix::net::UnixListener) -> Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::spawn(review::in_background(keeper.clone()));
    let outcome = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => caller::accept(&keeper, socket),
                Err(error) => {
                    tracing::warn!("cannot accept a client: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            _ = terminate.recv() => break keeper.stop().await,
            () = keeper.until_needless() => break Ok(()),
        }
    };
    keeper.demand.dismiss_watchers().await;
    outcome
}

impl Keeper {
    fn new(project: Project) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            state: watch::Sender::default(),
            // A broken config must not keep a box from being stopped or rolled back.
            policy: watch::Sender::new(Policy::new(&project.state, &Config::default())?),
            lifecycle: tokio::sync::Mutex::default(),
            live: Mutex::default(),
            demand: caller::Demand::default(),
            approvals: approvals::Approvals::default(),
            actions: actions::Actions::of(&project)?,
            snapshots: snapshots::Snapshots::default(),
            network_log: Mutex::new(NetworkLog::of(&project)),
            upstreams: Upstreams::of_host(),
            guard: guard::Guard::of(&project),
            credentials: Default::default(),
            project: Mutex::new(project),
        }))
    }

    async fn until_needless(&self) {
        let _ = tokio::time::timeout(TIME_TO_CALL, self.demand.first_call()).await;
        loop {
            self.demand.no_calls().await;
            if self.state.borrow().status == Status::Stopped {
                return;
            }
            self.demand.stirred().await;
        }
    }

    fn project(&self) -> Project {
        lock(&self.project).clone()
    }

    /// The project, unless its box was destroyed or its folder is no longer the one that was added.
    fn intact_project(&self) -> Result<Project> {
        let project = self.project();
        if !project.state_file().exists() {
            bail!("the box of {} has been destroyed", project.title());
        }
        project.ensure_present().map(|()| project)
    }

    fn change_project(&self, change: impl FnOnce(&mut State)) -> Result<()> {
        let mut project = lock(&self.project);
        let mut changed = project.clone();
        change(&mut changed.state);
        if changed.state != project.state {
            changed.save()?;
            *project = changed;
            // Others take this lock while they hold the state's.
            drop(project);
            self.records_changed();
        }
        Ok(())
    }

    fn live(&self) -> Option<Arc<LiveBox>> {
        lock(&self.live).clone()
    }

    fn is_current(&self, live: &Arc<LiveBox>) -> bool {
        self.live().is_some_and(|current| Arc::ptr_eq(&current, live))
    }

    fn running(&self) -> Result<Arc<LiveBox>> {
        self.live().ok_or_else(|| eyre!("the box is not running"))
    }

    fn records_changed(&self) {
        self.state.send_modify(|state| state.records_revision += 1);
    }

    /// Tells the dashboards, unless they have just been told the same.
    fn notify(&self, text: impl ToString) {
        let text = printable(text.to_string());
        self.state.send_if_modified(|state| {
            if state.notices.iter().rev().take(3).any(|notice| notice.text == text) {
                return false;
            }
            empty_log_if_full();
            tracing::info!("{text}");
            state.notices.push_back(Notice { time: Timestamp::now(), text });
            state.notices.drain(..state.notices.len().saturating_sub(MOST_NOTICES));
            true
        });
    }

    /// For background work, which has no caller to fail.
    fn report<T>(&self, outcome: Result<T>) -> Option<T> {
        outcome.inspect_err(|error| self.notify(format!("{error:#}"))).ok()
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
