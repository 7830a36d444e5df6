//! Slow work. It runs on a thread of its own, shows its progress, and can be cancelled.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Report, Result};

use super::App;
use crate::base::lock;
use crate::keeper::calls::Call;
use crate::keeper::protocol::Event;
use crate::keeper::{Client, InputSender};
use crate::tui::mailbox::Mailbox;
use crate::tui::projects::Handle;
use crate::tui::watcher::Watcher;

/// Work that ends sooner is never shown, so that nothing flickers.
const TIME_UNSEEN: Duration = Duration::from_millis(150);

pub struct Job {
    pub label: String,
    pub started: Instant,
    /// Its outcome opens a dialog, so it holds the keyboard: keys meant for a tab must not reach
    /// that dialog.
    pub is_modal: bool,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    progress: String,
    call: Option<InputSender>,
    is_cancelled: bool,
}

impl Job {
    pub fn progress(&self) -> String {
        lock(&self.shared).progress.clone()
    }
}

#[derive(Default)]
pub struct Jobs(Vec<Job>);

impl Jobs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_modal(&self) -> bool {
        self.0.iter().any(|job| job.is_modal)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|job| job.label.as_str())
    }

    /// The one that is shown, and that a cancel ends.
    fn foremost(&self) -> Option<usize> {
        self.0.iter().rposition(|job| job.is_modal).or(self.0.len().checked_sub(1))
    }

    pub fn shown(&self, now: Instant) -> Option<&Job> {
        self.0.get(self.foremost()?).filter(|job| now >= job.started + TIME_UNSEEN)
    }
}

pub struct Canceller(Arc<Mutex<Shared>>);

impl Canceller {
    pub fn cancel(&self) {
        let mut shared = lock(&self.0);
        shared.is_cancelled = true;
        shared.call.as_ref().inspect(|call| call.hang_up());
    }
}

#[derive(Debug)]
pub struct Cancelled;

impl std::fmt::Display for Cancelled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("cancelled")
    }
}

impl std::error::Error for Cancelled {}

/// A job's way to make calls.
pub struct Worker {
    shared: Arc<Mutex<Shared>>,
    mailbox: Mailbox,
    watcher: Option<Watcher>,
}

impl Worker {
    pub fn show_progress(&self, text: &str) {
        text.clone_into(&mut lock(&self.shared).progress);
    }

    pub fn call<C: Call>(&self, client: &Client, call: C) -> Result<C::Output> {
        let exchange = client.begin(call)?;
        // The call may have started a keeper, whose stages should be seen from the first.
        self.watcher.as_ref().inspect(|watcher| watcher.wake());
        let mut shared = lock(&self.shared);
        if shared.is_cancelled {
            return Err(Report::new(Cancelled));
        }
        shared.call = Some(exchange.sender());
        drop(shared);
        exchange.finish(|event| match event {
            Event::Progress(text) => lock(&self.shared).progress = text,
            Event::Stage(stage) => lock(&self.shared).progress = stage.title,
            Event::Notice(text) => {
                let name = client.project().name.clone();
                self.mailbox.apply(move |app| app.pass_on(&name, &text));
            }
            _ => {}
        })
    }
}

impl App {
    /// Makes a call in the background. A failure is reported, and `then` is left out.
    pub fn call<C: Call + Send + 'static>(
        &mut self,
        label: impl Into<String>,
        client: &Handle,
        call: C,
        then: impl FnOnce(&mut Self, C::Output) + Send + 'static,
    ) {
        let client = client.clone();
        self.work(label, false, move |worker| worker.call(&client, call), then);
    }

    /// Like [`Self::call`], for a call whose outcome opens a dialog.
    pub fn wait_for<C: Call + Send + 'static>(
        &mut self,
        label: impl Into<String>,
        client: &Handle,
        call: C,
        then: impl FnOnce(&mut Self, C::Output) + Send + 'static,
    ) {
        let client = client.clone();
        self.work(label, true, move |worker| worker.call(&client, call), then);
    }

    pub fn work<T: Send + 'static>(
        &mut self,
        label: impl Into<String>,
        is_modal: bool,
        work: impl FnOnce(&Worker) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let label = label.into();
        self.attempt(label.clone(), is_modal, work, move |app, outcome| match outcome {
            Ok(output) => then(app, output),
            Err(error) => app.report(&label, &error),
        });
    }

    /// `then` runs however the work ends.
    pub fn attempt<T: Send + 'static>(
        &mut self,
        label: String,
        is_modal: bool,
        work: impl FnOnce(&Worker) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Self, Result<T>) + Send + 'static,
    ) -> Canceller {
        let shared = Arc::<Mutex<Shared>>::default();
        let (mailbox, watcher) = (self.mailbox.clone(), self.watcher.clone());
        let worker = Worker { shared: shared.clone(), mailbox, watcher };
        self.jobs.0.push(Job { label, started: self.now, is_modal, shared: shared.clone() });
        let canceller = Canceller(shared.clone());
        let finish = move |app: &mut Self, outcome| {
            app.jobs.0.retain(|job| !Arc::ptr_eq(&job.shared, &shared));
            if !is_modal {
                app.panes.invalidate();
            }
            let is_cancelled = lock(&shared).is_cancelled;
            then(app, if is_cancelled { Err(Report::new(Cancelled)) } else { outcome });
        };
        self.mailbox.compute(move || work(&worker), finish);
        canceller
    }

    pub fn cancel(&mut self) {
        let Some(job) = self.jobs.foremost().map(|index| self.jobs.0.remove(index)) else { return };
        Canceller(job.shared).cancel();
        if !job.is_modal {
            // Work that is past the point of no return, such as a restore, still finishes.
            self.warn(format!("{}: asked to stop", job.label));
        }
    }
}
