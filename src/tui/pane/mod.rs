//! The panes under a project's summary. A pane is one constant and a row of [`ALL`].

pub mod changes;
pub mod guard;
pub mod network;
pub mod processes;
pub mod setup;
pub mod timeline;

use std::time::{Duration, Instant};

use color_eyre::eyre::Result;

use super::app::App;
use super::command::{Command, Hint};
use super::dialog::{Then, then};
use super::mailbox::Mailbox;
use super::projects::{Handle, ProjectView};
use super::text::{Clock, Paragraph, Phrase};
use super::theme::Role;
use super::widget::list::{Place, Prose};
use crate::keeper::state::BoxState;

pub const ALL: &[&Pane] = &[
    &timeline::PANE,
    &changes::PANE,
    &network::PANE,
    &guard::PANE,
    &processes::PANE,
    &setup::PANE,
];

/// However fast a log grows, it is read no more often than this.
const TIME_BETWEEN_LOADS: Duration = Duration::from_millis(250);

/// A load may start a keeper and a scan, and the user may run down a long list of projects.
const MOST_LOADS: usize = 4;

pub struct Pane {
    pub title: &'static str,
    pub body: Body,
}

pub enum Body {
    Table(Table),
    Text(fn(&ProjectView) -> Vec<Paragraph>),
}

pub struct Table {
    /// The last ones are left out where there is no room.
    pub columns: &'static [Column],
    pub when_empty: &'static str,
    /// The rows are loaded again when this changes.
    pub version: fn(&BoxState, &Clock) -> u64,
    /// Runs on a thread of its own.
    pub load: fn(&Handle, &Clock) -> Result<Vec<Row>>,
}

pub enum Column {
    Left(&'static str),
    Right(&'static str),
    /// Takes the room that the others leave.
    Wide(&'static str),
}

pub struct Row {
    /// Keeps the selection on the row while others come and go.
    pub key: String,
    pub cells: Vec<Phrase>,
    actions: Vec<(Command, &'static str, Then)>,
}

impl Row {
    pub fn new(key: impl ToString, cells: Vec<Phrase>) -> Self {
        Self { key: key.to_string(), cells, actions: Vec::new() }
    }

    /// `word` is for the footer.
    pub fn on(
        mut self,
        command: Command,
        word: &'static str,
        work: impl Fn(&mut App) + Send + Sync + 'static,
    ) -> Self {
        self.actions.push((command, word, then(work)));
        self
    }
}

/// A project's name and a pane's index.
type Subject = (String, usize);

#[derive(Default)]
pub struct Panes {
    pub active: usize,
    pub has_focus: bool,
    pub place: Place,
    pub rows: Vec<Row>,
    /// The widest cell of each column.
    pub widths: Vec<u16>,
    /// Shown where there are no rows.
    pub prose: Prose,
    subject: Option<Subject>,
    version: Option<u64>,
    /// Those that have a load under way, so that a large project holds up no other.
    loading: Vec<Subject>,
    loaded_at: Option<Instant>,
}

impl Panes {
    pub fn pane(&self) -> &'static Pane {
        ALL[self.active]
    }

    pub fn show(&mut self, index: usize) {
        self.active = index;
        self.clear();
    }

    pub fn show_pane(&mut self, wanted: &Pane) {
        self.show(ALL.iter().position(|pane| pane.title == wanted.title).unwrap_or(0));
    }

    pub fn show_setup(&mut self) {
        self.show_pane(&setup::PANE);
    }

    /// A start shows its stages. By the time that the user is back from a tab they are old news.
    pub fn leave_setup(&mut self) {
        if self.pane().title == setup::PANE.title {
            self.show(0);
        }
    }

    pub fn turn(&mut self, step: isize) {
        self.show((self.active + ALL.len()).saturating_add_signed(step) % ALL.len());
    }

    pub fn page(&self) -> usize {
        if self.rows.is_empty() { self.prose.page() } else { self.place.page() }
    }

    pub fn step(&mut self, rows: isize) {
        self.place.step(rows, self.rows.len());
        self.prose.scroll(rows);
    }

    fn actions(&self) -> impl Iterator<Item = &(Command, &'static str, Then)> {
        self.rows.get(self.place.index).into_iter().flat_map(|row| &row.actions)
    }

    pub fn action(&self, command: Command) -> Option<Then> {
        self.actions().find(|(bound, ..)| *bound == command).map(|(.., then)| then.clone())
    }

    pub fn hints(&self) -> impl Iterator<Item = Hint> {
        self.actions().map(|(command, word, _)| command.called(word))
    }

    pub fn invalidate(&mut self) {
        (self.version, self.loaded_at) = (None, None);
    }

    /// Keeps the pane current for the project that is shown. Says whether it changed at once.
    pub fn refresh(
        &mut self,
        shown: Option<&ProjectView>,
        clock: &Clock,
        now: Instant,
        mailbox: &Mailbox,
    ) -> bool {
        let Some(view) = shown else {
            self.invalidate();
            return false;
        };
        let subject = (view.name().to_owned(), self.active);
        let is_new = self.subject.as_ref() != Some(&subject);
        if is_new {
            self.clear();
            self.subject = Some(subject.clone());
        }
        match &self.pane().body {
            Body::Text(text) => self.prose.set(text(view)),
            Body::Table(table) => {
                let version = Some((table.version)(&view.state, clock));
                let is_rested = self.loaded_at.is_none_or(|time| now >= time + TIME_BETWEEN_LOADS);
                if version != self.version && is_rested && self.may_load(&subject) {
                    (self.version, self.loaded_at) = (version, Some(now));
                    self.loading.push(subject.clone());
                    let (client, clock, load) = (view.client.clone(), clock.clone(), table.load);
                    let take = move |app: &mut App, rows| app.panes.take(&subject, table, rows);
                    mailbox.compute(move || load(&client, &clock), take);
                } else if is_rested && self.prose.is_empty() {
                    self.prose.set(vec![Paragraph::new(Role::Muted, "Loading…")]);
                    return true;
                }
            }
        }
        is_new
    }

    fn may_load(&self, subject: &Subject) -> bool {
        self.loading.len() < MOST_LOADS && !self.loading.contains(subject)
    }

    fn take(&mut self, subject: &Subject, table: &Table, rows: Result<Vec<Row>>) {
        self.loading.retain(|other| other != subject);
        if self.subject.as_ref() != Some(subject) {
            return;
        }
        let note = match &rows {
            Ok(_) => Paragraph::new(Role::Muted, table.when_empty),
            Err(error) => Paragraph::new(Role::Warning, format!("{error:#}")),
        };
        self.prose.set(vec![note]);
        self.set_rows(rows.unwrap_or_default());
    }

    pub fn set_rows(&mut self, rows: Vec<Row>) {
        let selected = self.rows.get(self.place.index).filter(|_| self.has_focus);
        let same = selected.and_then(|old| rows.iter().position(|row| row.key == old.key));
        self.place.index = same.unwrap_or(self.place.index);
        self.place.step(0, rows.len());
        let widest =
            |column| rows.iter().filter_map(|row| row.cells.get(column)).map(Phrase::width).max();
        self.widths = (0..).map_while(widest).collect();
        self.rows = rows;
    }

    fn clear(&mut self) {
        (self.subject, self.rows, self.place, self.prose) = Default::default();
        self.invalidate();
    }
}
