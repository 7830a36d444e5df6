//! The projects, each with what its keeper last said, and which of them is selected.

use std::sync::Arc;

use super::text::{Phrase, fuzzy, muted};
use super::theme::Role;
use super::widget::field::Field;
use super::widget::list::Place;
use crate::base::text::printable;
use crate::keeper::Client;
use crate::keeper::state::{BoxState, Status};
use crate::project::Project;

/// Shared by the rows, dialogs and threads that act on a project.
pub type Handle = Arc<Client>;

pub struct ProjectView {
    pub client: Handle,
    /// Its title, with the folder above where another project has the same.
    pub label: String,
    pub state: BoxState,
    pub is_present: bool,
    /// Why its keeper cannot be talked to.
    pub trouble: Option<String>,
}

impl ProjectView {
    pub fn project(&self) -> &Project {
        self.client.project()
    }

    pub fn name(&self) -> &str {
        &self.project().name
    }

    pub fn is_running(&self) -> bool {
        self.state.status == Status::Running
    }

    /// A mark and a word.
    pub fn status(&self) -> (Role, &'static str, &'static str) {
        match self.state.status {
            _ if self.trouble.is_some() => (Role::Danger, "×", "no answer"),
            Status::Stopped if !self.is_present => (Role::Danger, "×", "missing"),
            Status::Stopped => (Role::Muted, "○", "stopped"),
            Status::Starting => (Role::Warning, "◐", "starting"),
            Status::Running => (Role::Good, "●", "running"),
            Status::Stopping => (Role::Warning, "◐", "stopping"),
        }
    }

    /// ` · normal · native (shared kernel)`.
    pub fn setting(&self) -> Phrase {
        let state = &self.project().state;
        let backend = || crate::backend::of(state.backend).ok().map(|backend| backend.boundary());
        let boundary = self.state.boundary.or_else(backend);
        let boundary = boundary.map(|boundary| format!(" ({boundary})")).unwrap_or_default();
        muted(format!(" · {} · {}{boundary}", state.mode, state.backend))
    }
}

#[derive(Default)]
pub struct Projects {
    all: Vec<ProjectView>,
    /// The indices of those that pass the filter.
    shown: Vec<usize>,
    pub place: Place,
    pub filter: Option<Field>,
}

impl Projects {
    pub fn all(&self) -> &[ProjectView] {
        &self.all
    }

    pub fn shown(&self) -> impl ExactSizeIterator<Item = &ProjectView> {
        self.shown.iter().map(|index| &self.all[*index])
    }

    pub fn selected(&self) -> Option<&ProjectView> {
        self.all.get(*self.shown.get(self.place.index)?)
    }

    pub fn named(&self, name: &str) -> Option<&ProjectView> {
        self.all.iter().find(|view| view.name() == name)
    }

    pub fn named_mut(&mut self, name: &str) -> Option<&mut ProjectView> {
        self.all.iter_mut().find(|view| view.name() == name)
    }

    pub fn label(&self, client: &Client) -> String {
        let project = client.project();
        self.named(&project.name).map_or_else(|| project.title(), |view| view.label.clone())
    }

    /// Drops a filter that would hide it.
    pub fn select(&mut self, name: &str) {
        if !self.shown().any(|view| view.name() == name) {
            self.set_filter(None);
        }
        self.find(name);
    }

    pub fn set_filter(&mut self, filter: Option<Field>) {
        let selected = self.selected().map(|view| view.name().to_owned());
        self.filter = filter;
        self.apply_filter();
        self.find(&selected.unwrap_or_default());
    }

    pub fn edit_filter(&mut self, change: impl FnOnce(&mut Field)) {
        self.filter.as_mut().map(change);
        self.apply_filter();
        self.place.index = 0;
    }

    /// Takes a new list, of projects and whether their folders are there.
    pub fn replace(&mut self, projects: Vec<(Project, bool)>) {
        let selected = self.selected().map(|view| view.name().to_owned());
        let titles: Vec<String> = projects.iter().map(|(project, _)| project.title()).collect();
        let mut old = std::mem::take(&mut self.all);
        for ((project, is_present), title) in projects.into_iter().zip(&titles) {
            let known = old.iter().position(|view| view.name() == project.name);
            let known = known.map(|index| old.swap_remove(index));
            let (state, trouble) = known.map(|old| (old.state, old.trouble)).unwrap_or_default();
            let above = project.root().parent().and_then(|parent| parent.file_name());
            let label = match above.filter(|_| titles.iter().filter(|it| *it == title).count() > 1)
            {
                Some(above) => format!("{}/{title}", printable(above)),
                None => title.clone(),
            };
            let client = Arc::new(Client::new(project));
            self.all.push(ProjectView { client, label, state, is_present, trouble });
        }
        self.all.sort_by_cached_key(|view| view.label.to_lowercase());
        self.apply_filter();
        self.find(&selected.unwrap_or_default());
    }

    fn apply_filter(&mut self) {
        let query = self.filter.as_ref().map_or("", Field::text);
        self.shown = fuzzy(query, self.all.iter().map(|view| view.label.as_str()));
    }

    fn find(&mut self, name: &str) {
        let found = self.shown().position(|view| view.name() == name);
        self.place.index = found.unwrap_or(self.place.index);
        self.place.step(0, self.shown.len());
    }
}
