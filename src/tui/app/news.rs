//! Telling the user: a line in the footer, an error's dialog, or a notification outside.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use color_eyre::eyre::Report;
use jiff::Timestamp;

use super::App;
use super::jobs::Cancelled;
use crate::tui::dialog::Sheet;
use crate::tui::outer::Request;
use crate::tui::text::Paragraph;
use crate::tui::theme::Role;

const TIME_SHOWN: Duration = Duration::from_secs(6);
const MOST_KEPT: usize = 200;
/// So that a program that rings without end cannot flood the desktop.
const TIME_BETWEEN_NOTIFICATIONS: Duration = Duration::from_secs(1);

pub struct Line {
    pub time: Timestamp,
    pub role: Role,
    pub text: String,
}

pub struct News {
    /// The newest first.
    pub lines: VecDeque<Line>,
    /// What a keeper said before this is no news.
    pub since: Timestamp,
    pub outcomes: Vec<Sheet>,
    shown_until: Option<Instant>,
    notifies: bool,
    notified: Option<Instant>,
}

impl News {
    pub fn new(notifies: bool, since: Timestamp) -> Self {
        Self {
            lines: VecDeque::new(),
            since,
            outcomes: Vec::new(),
            shown_until: None,
            notifies,
            notified: None,
        }
    }

    pub fn shown(&self) -> Option<&Line> {
        self.shown_until.and(self.lines.front())
    }

    /// Says whether a line left the footer.
    pub fn expire(&mut self, now: Instant) -> bool {
        self.shown_until.take_if(|until| *until <= now).is_some()
    }

    pub fn dismiss(&mut self) {
        self.shown_until = None;
    }
}

impl App {
    pub fn tell(&mut self, text: impl Into<String>) {
        self.add_line(Role::Good, text.into());
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.add_line(Role::Warning, text.into());
    }

    /// A keeper's notice.
    pub(super) fn pass_on(&mut self, project: &str, text: &str) {
        let label = self.projects.named(project).map_or("", |view| &view.label);
        self.add_line(Role::Info, format!("{label}: {text}"));
    }

    /// `doing` is such as `Starting shop`.
    pub fn report(&mut self, doing: &str, error: &Report) {
        if error.is::<Cancelled>() {
            return;
        }
        let (title, text) = (format!("{doing} failed"), format!("{error:#}"));
        self.add_line(Role::Danger, format!("{title}: {text}"));
        if self.is_typing() {
            return;
        }
        self.news.dismiss();
        let body = text.lines().map(Paragraph::plain).collect();
        self.show(Sheet::new(title, Role::Danger, body).acknowledge());
    }

    /// For what background work has to say. From someone who is typing it waits for the overview.
    pub fn show_outcome(&mut self, sheet: Sheet) {
        if self.is_typing() {
            self.news.outcomes.push(sheet);
            self.warn("Background work has a report for you in the overview");
        } else {
            self.show(sheet);
        }
    }

    /// A dialog would swallow the rest of the line.
    fn is_typing(&self) -> bool {
        self.tabs.focused().is_some_and(|tab| tab.is_mid_line) && !self.is_held()
    }

    pub(super) fn notify(&mut self, text: String) {
        let is_due = |last| self.now >= last + TIME_BETWEEN_NOTIFICATIONS;
        if self.news.notifies && self.news.notified.is_none_or(is_due) {
            self.news.notified = Some(self.now);
            self.requests.push(Request::Notify(text));
        }
    }

    fn add_line(&mut self, role: Role, text: String) {
        let lines = &mut self.news.lines;
        lines.pop_front_if(|last| last.text == text);
        lines.push_front(Line { time: self.clock.now, role, text });
        lines.truncate(MOST_KEPT);
        (self.news.shown_until, self.changed) = (Some(self.now + TIME_SHOWN), true);
    }
}
