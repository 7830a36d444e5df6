//! The dashboard: a thin client of the keepers, drawn on the user's terminal.
//!
//! Threads that block post [`mailbox::Message`]s. One thread applies them to the [`app::App`] and
//! draws it. To add to the dashboard, add a row to [`command`]'s table and a function in [`flow`],
//! or a file in [`pane`].

mod app;
mod approvals;
mod clipboard;
mod command;
mod dialog;
mod flow;
mod keymap;
mod mailbox;
mod outer;
mod pane;
mod projects;
mod tab;
mod text;
mod theme;
mod view;
mod watcher;
mod widget;

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use color_eyre::eyre::Result;

use self::app::{App, Ending};
use self::mailbox::{Mailbox, Message};
use self::outer::Outer;
use crate::keeper::Client;
use crate::keeper::calls::Launch;
use crate::project::{Config, Found, Home, Project};

const TIME_BETWEEN_FRAMES: Duration = Duration::from_millis(16);

#[expect(clippy::large_enum_variant, reason = "only one is ever made")]
pub enum Start {
    Overview,
    Tab { project: Project, launch: Launch },
}

/// Whether the dashboard would start with these keys and this theme.
pub fn check_config(home: &Home, config: &Config) -> Result<()> {
    keymap::Keymap::configured(config).and(theme::Theme::configured(home, config)).map(drop)
}

/// Gives the exit status: that of the tab's program for [`Start::Tab`], else 0. A signal that ends
/// the dashboard gives 128 plus its number.
pub fn run(home: Home, start: Start) -> Result<i32> {
    let (mailbox, messages) = Mailbox::new();
    let mut app = App::new(home.clone(), &Config::load(&home)?, mailbox.clone())?;
    app.list_projects(watcher::Listing::read(&home)?);
    match Found::at(&home, ".".as_ref()) {
        Ok(Found::Known(project)) => app.projects.select(&project.name),
        Ok(Found::New(candidate)) => app.offered_folder = Some(candidate.root),
        Err(_) => {}
    }

    let mut outer = Outer::take(&mailbox)?;
    app.screen = outer.area()?;
    app.watcher = Some(watcher::Watcher::start(home, mailbox));
    if let Start::Tab { project, launch } = start {
        app.main_tab = Some(flow::tabs::open(&mut app, &Arc::new(Client::new(project)), launch));
    }
    let ending = serve(&mut app, &mut outer, &messages);
    drop(outer);
    match ending? {
        Ending::Status(status) => Ok(status),
        Ending::Failed(error) => Err(error),
        Ending::ProgramEnded(tab) => flow::tabs::conclude(&tab),
    }
}

/// Applies all that has arrived, then draws once if anything visible changed.
fn serve(app: &mut App, outer: &mut Outer, messages: &Receiver<Message>) -> Result<Ending> {
    let mut next_frame = Instant::now();
    loop {
        app.settle(Instant::now());
        outer.send(&std::mem::take(&mut app.requests))?;
        if let Some(ending) = app.ending.take() {
            return Ok(ending);
        }
        if app.changed && (std::mem::take(&mut app.has_echo) || Instant::now() >= next_frame) {
            app.changed = false;
            app.hits = outer.draw(|buffer| view::draw(app, buffer))?;
            next_frame = Instant::now() + TIME_BETWEEN_FRAMES;
        }
        let wake = if app.changed { next_frame } else { app.next_tick() };
        let first = messages.recv_timeout(wake.saturating_duration_since(Instant::now()));
        for message in first.into_iter().chain(messages.try_iter().take(mailbox::CAPACITY)) {
            app.receive(message, Instant::now());
        }
    }
}

#[cfg(test)]
mod tests;
