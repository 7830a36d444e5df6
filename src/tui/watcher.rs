//! Noticing projects and keepers as they come and go, and following each keeper's state.

use std::collections::HashSet;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use color_eyre::eyre::Result;

use super::mailbox::{Mailbox, Message};
use crate::base::lock;
use crate::keeper::Client;
use crate::keeper::calls::Watch;
use crate::keeper::protocol::Event;
use crate::project::{Home, Project};

/// How often two folders' times are looked at. A new project or keeper changes one of them.
const GLANCE: Duration = Duration::from_millis(400);
/// For what changes neither, such as a project's folder being moved.
const FULL_SCAN: Duration = Duration::from_secs(30);

pub struct Listing {
    /// Each with whether its folder is there.
    pub projects: Vec<(Project, bool)>,
    pub errors: Vec<String>,
}

impl Listing {
    pub fn read(home: &Home) -> Result<Self> {
        let (projects, errors) = Project::all(home)?;
        let present: Vec<bool> = projects.iter().map(Project::is_present).collect();
        let errors = errors.iter().map(|error| format!("{error:#}")).collect();
        Ok(Self { projects: projects.into_iter().zip(present).collect(), errors })
    }
}

#[derive(Clone)]
pub struct Watcher {
    mailbox: Mailbox,
    wake: SyncSender<()>,
    followed: Arc<Mutex<HashSet<String>>>,
}

impl Watcher {
    pub fn start(home: Home, mailbox: Mailbox) -> Self {
        let (wake, woken) = sync_channel(1);
        let watcher = Self { mailbox, wake, followed: Arc::default() };
        let scanner = watcher.clone();
        std::thread::spawn(move || {
            let (mut seen, mut is_settled, mut scanned) = (None, false, Instant::now());
            loop {
                let times = Some(folder_times(&home));
                // A folder changes just before what it announces is ready, so look once more.
                if times != seen || !is_settled || scanned.elapsed() > FULL_SCAN {
                    (is_settled, seen, scanned) = (times == seen, times, Instant::now());
                    scanner.scan(&home);
                }
                if woken.recv_timeout(GLANCE).is_ok() {
                    is_settled = false;
                }
            }
        });
        watcher
    }

    /// Looks for changes now.
    pub fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    fn scan(&self, home: &Home) {
        let listing = Listing::read(home).unwrap_or_else(|error| Listing {
            projects: Vec::new(),
            errors: vec![format!("{error:#}")],
        });
        let mut followed = lock(&self.followed);
        let projects = listing.projects.iter().map(|(project, _)| project);
        let (may_run, stopped): (Vec<_>, Vec<_>) =
            projects.cloned().partition(|it| Client::new(it.clone()).may_have_keeper());
        let new: Vec<_> =
            may_run.into_iter().filter(|it| followed.insert(it.name.clone())).collect();
        drop(followed);
        self.mailbox.apply(move |app| {
            app.list_projects(listing);
            stopped.iter().for_each(|project| app.note_trouble(&project.name, None));
        });
        for project in new {
            let watcher = self.clone();
            // A keeper that hangs must hold up no other.
            std::thread::spawn(move || watcher.follow(project));
        }
    }

    fn follow(&self, project: Project) {
        let name = project.name.clone();
        let begun = Client::new(project.clone()).try_begin(Watch);
        let trouble = begun.as_ref().err().map(|error| format!("{error:#}"));
        let (about, mut revision) = (name.clone(), None);
        self.mailbox.apply(move |app| app.note_trouble(&about, trouble));
        let Ok(Some(watch)) = begun else {
            lock(&self.followed).remove(&name);
            return;
        };
        let outcome = watch.finish(|event| {
            let Event::State(state) = event else { return };
            if revision.replace(state.records_revision) != Some(state.records_revision)
                && let Ok(Some(project)) = Project::load(&project.home, &name)
            {
                self.mailbox.apply(|app| app.reload_project(project));
            }
            self.mailbox.post(Message::State(name.clone(), state));
        });
        let about = name.clone();
        self.mailbox.apply(move |app| app.keeper_left(&about, outcome));
        lock(&self.followed).remove(&name);
        self.wake();
    }
}

fn folder_times(home: &Home) -> [Option<SystemTime>; 2] {
    [home.boxes_dir(), home.run_dir()].map(|folder| folder.metadata().ok()?.modified().ok())
}
