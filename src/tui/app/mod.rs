//! The dashboard's state. Messages change it, and drawing only reads it.

mod jobs;
mod keys;
pub mod layout;
mod mouse;
mod news;
mod perform;
mod sync;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Report, Result};
use crossterm::event::{Event, KeyEventKind};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::layout::Rect;

pub use jobs::{Canceller, Jobs, Worker};
pub use news::News;

use super::approvals::{Approvals, Stage};
use super::dialog::Dialog;
use super::keymap::Keymap;
use super::mailbox::{Mailbox, Message};
use super::outer::Request;
use super::pane::Panes;
use super::projects::{ProjectView, Projects};
use super::tab::{Serial, Tab, Tabs};
use super::text::Clock;
use super::theme::Theme;
use super::watcher::Watcher;
use super::widget::canvas::Hits;
use crate::project::{Config, Home};
use crate::terminal::Size;

const SLOW_TICK: Duration = Duration::from_secs(1);
pub const FAST_TICK: Duration = Duration::from_millis(100);

pub enum Ending {
    Status(i32),
    Failed(Report),
    /// That of the tab that the dashboard was started for.
    ProgramEnded(Box<Tab>),
}

/// What the next key means, when no dialog or question has it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Keyboard {
    #[default]
    Usual,
    AfterPrefix,
    Filtering,
}

pub struct App {
    pub home: Home,
    pub mailbox: Mailbox,
    pub watcher: Option<Watcher>,
    pub keymap: Keymap,
    pub theme: Theme,
    pub clock: Clock,
    pub now: Instant,

    pub projects: Projects,
    pub tabs: Tabs,
    pub panes: Panes,
    pub dialogs: Vec<Box<dyn Dialog>>,
    pub approvals: Approvals,
    pub jobs: Jobs,
    pub news: News,
    pub keyboard: Keyboard,
    /// The current folder, if it could become a project.
    pub offered_folder: Option<PathBuf>,
    pub main_tab: Option<Serial>,

    pub screen: Rect,
    pub hits: Hits,
    /// The screen must be drawn again.
    pub changed: bool,
    /// The change is a tab's first since a key went to it, which waits for no frame's turn.
    pub has_echo: bool,
    pub requests: Vec<Request>,
    pub ending: Option<Ending>,
    /// Only figures have changed, which can wait for the next tick.
    is_stale: bool,
    last_tick: Instant,
    has_focus: bool,
    /// The tab that was last told that it has the focus.
    told_of_focus: Option<Serial>,
    awaits_echo: Option<Serial>,
    press: Option<mouse::Press>,
}

impl App {
    pub fn new(home: Home, config: &Config, mailbox: Mailbox) -> Result<Self> {
        let (now, clock) =
            (Instant::now(), Clock { now: Timestamp::now(), zone: TimeZone::system() });
        Ok(Self {
            keymap: Keymap::configured(config)?,
            theme: Theme::configured(&home, config)?,
            news: News::new(config.dashboard.notify.unwrap_or(true), clock.now),
            home,
            mailbox,
            watcher: None,
            clock,
            now,
            projects: Projects::default(),
            tabs: Tabs::default(),
            panes: Panes::default(),
            dialogs: Vec::new(),
            approvals: Approvals::default(),
            jobs: Jobs::default(),
            keyboard: Keyboard::Usual,
            offered_folder: None,
            main_tab: None,
            screen: Rect::default(),
            hits: Hits::new(),
            changed: true,
            has_echo: false,
            requests: Vec::new(),
            ending: None,
            is_stale: false,
            last_tick: now,
            has_focus: true,
            told_of_focus: None,
            awaits_echo: None,
            press: None,
        })
    }

    pub fn receive(&mut self, message: Message, now: Instant) {
        self.now = now;
        match message {
            Message::Input(Event::Key(key)) if key.kind == KeyEventKind::Release => {}
            Message::Input(Event::Key(key)) => self.press_key(key),
            Message::Input(Event::Paste(text)) => self.paste(text),
            Message::Input(Event::Mouse(event)) => self.use_mouse(event),
            Message::Input(Event::FocusGained) => self.has_focus = true,
            Message::Input(Event::FocusLost) => self.has_focus = false,
            Message::Input(Event::Resize(width, height)) => {
                (self.screen, self.changed) = (Rect::new(0, 0, width, height), true);
            }
            Message::State(name, state) => self.take_state(&name, *state),
            Message::Tab(link, event) => self.take_tab_event(link, event),
            Message::Apply(change) => {
                change(self);
                self.changed = true;
            }
        }
    }

    /// Does what follows from the state as it now is. It runs after each batch of messages.
    pub fn settle(&mut self, now: Instant) {
        (self.now, self.clock.now) = (now, Timestamp::now());
        if now >= self.next_tick() {
            self.last_tick = now;
            self.changed |= std::mem::take(&mut self.is_stale) || self.is_animated();
            self.changed |= self.news.expire(now) || self.approvals.open().is_some();
        }
        self.changed |= self.approvals.relax(now);
        if self.tabs.focus.is_none()
            && !self.is_held()
            && let Some(sheet) = self.news.outcomes.pop()
        {
            self.show(sheet);
            self.changed = true;
        }
        self.offer_question();
        self.attach_visible();
        self.report_focus();
        let shown = self.projects.selected().filter(|_| self.tabs.focus.is_none());
        self.changed |= self.panes.refresh(shown, &self.clock, now, &self.mailbox);
    }

    pub fn next_tick(&self) -> Instant {
        self.last_tick + if self.is_animated() { FAST_TICK } else { SLOW_TICK }
    }

    fn is_animated(&self) -> bool {
        let is_guarded = |stage| matches!(stage, Stage::Guarded(_));
        !self.jobs.is_empty() || self.approvals.open().is_some_and(|open| is_guarded(open.stage))
    }

    /// The project that a command is about: the focused tab's, or else the selected one.
    pub fn target(&self) -> Option<&ProjectView> {
        match self.tabs.focused() {
            Some(tab) => self.projects.named(tab.project()),
            None => self.projects.selected(),
        }
    }

    /// Such as `shop:shell`.
    pub fn name_of(&self, tab: &Tab) -> String {
        format!("{}:{}", self.projects.label(&tab.client), tab.name())
    }

    pub fn show(&mut self, dialog: impl Dialog + 'static) {
        self.approvals.put_off();
        self.dialogs.push(Box::new(dialog));
    }

    /// Goes to a tab, or to the overview.
    pub fn go_to(&mut self, serial: Option<Serial>) {
        self.approvals.put_off();
        (self.tabs.focus, self.keyboard) = (serial, Keyboard::Usual);
        match self.tabs.focused() {
            Some(tab) => {
                self.projects.select(tab.project());
                self.panes.leave_setup();
            }
            None => self.tabs.is_zoomed = false,
        }
    }

    pub fn go_to_place(&mut self, place: usize) {
        match place.checked_sub(1).map(|index| self.tabs.all().get(index)) {
            None => self.go_to(None),
            Some(Some(tab)) => self.go_to(Some(tab.serial)),
            Some(None) => self.warn(format!("There is no tab {}", place + 1)),
        }
    }

    /// The size that a tab has, or would have if it were shown.
    pub fn size_of(&self, serial: Serial) -> Size {
        let cells = layout::cells_of(self, serial);
        Size { rows: cells.height, cols: cells.width }.clamped()
    }

    fn attach_visible(&mut self) {
        // A window that is shrunk to nothing for a moment must not squeeze the programs.
        let visible = if layout::fits(self.screen) { self.tabs.visible() } else { Vec::new() };
        let sizes: Vec<_> = visible.iter().map(|serial| (*serial, self.size_of(*serial))).collect();
        for tab in self.tabs.iter_mut() {
            match sizes.iter().find(|(serial, _)| *serial == tab.serial) {
                Some((_, size)) => tab.show(*size, self.now, &self.theme, &self.mailbox),
                None => tab.hide(self.now),
            }
        }
    }
}
