//! Taking in what the keepers say.

use color_eyre::eyre::{Result, eyre};

use super::layout;
use super::{App, Ending, Keyboard};
use crate::keeper::Client;
use crate::keeper::protocol::{Event, Input};
use crate::keeper::state::{BoxState, Status};
use crate::project::Project;
use crate::terminal::encode_focus;
use crate::tui::approvals::{Question, Stage, Topic};
use crate::tui::dialog::Sheet;
use crate::tui::flow;
use crate::tui::tab::{Attention, LinkId, Serial};
use crate::tui::text::Paragraph;
use crate::tui::theme::Role;
use crate::tui::watcher::Listing;

impl App {
    pub fn list_projects(&mut self, listing: Listing) {
        self.projects.replace(listing.projects);
        for error in listing.errors {
            if !self.news.lines.iter().any(|line| line.text == error) {
                self.warn(error);
            }
        }
    }

    pub fn reload_project(&mut self, project: Project) {
        if let Some(view) = self.projects.named_mut(&project.name) {
            view.client = Client::new(project).into();
        }
    }

    pub fn note_trouble(&mut self, name: &str, trouble: Option<String>) {
        if let Some(view) = self.projects.named_mut(name) {
            view.trouble = trouble;
        }
    }

    pub fn keeper_left(&mut self, name: &str, outcome: Result<()>) {
        let was_running = self.projects.named(name).is_some_and(|view| view.is_running());
        if let Some(error) = outcome.err().filter(|_| was_running) {
            let had_main_tab = self.tabs.of(name).any(|tab| Some(tab.serial) == self.main_tab);
            match had_main_tab {
                true => return self.ending = Some(Ending::Failed(error)),
                false => {
                    self.go_to(
                        self.tabs
                            .focused()
                            .filter(|tab| tab.project() != name)
                            .map(|tab| tab.serial),
                    );
                    self.report("The box", &error);
                }
            }
        }
        self.take_state(name, BoxState::default());
        // The project itself may have gone, and then no state speaks for its tabs.
        let tabs = self.tabs.of(name).filter(|tab| tab.id.is_some());
        for serial in tabs.map(|tab| tab.serial).collect::<Vec<_>>() {
            self.lose_tab(serial);
        }
        self.approvals.retain(name, |_| false);
    }

    pub fn take_state(&mut self, name: &str, state: BoxState) {
        let Some(view) = self.projects.named_mut(name) else { return };
        let mut old = std::mem::replace(&mut view.state, state);
        old.usage.clone_from(&view.state.usage);
        self.is_stale |= self.tabs.focus.is_none();
        if old == view.state {
            return;
        }
        self.changed = true;
        let is_new = |notice: &&_| !old.notices.contains(notice);
        let notices: Vec<_> = view.state.notices.iter().filter(is_new).cloned().collect();
        for notice in notices {
            if notice.time >= self.news.since {
                self.pass_on(name, &notice.text);
            }
        }
        self.update_tabs(name);
        self.update_questions(name);
    }

    pub fn update_tabs(&mut self, name: &str) {
        let Some(view) = self.projects.named(name) else { return };
        let label = view.label.clone();
        let known = self.tabs.of(name).filter(|tab| tab.info.is_some());
        let before: Vec<_> =
            known.map(|tab| (tab.serial, tab.attention(), tab.exit_status())).collect();
        for serial in self.tabs.update(&view.client, &view.state.tabs) {
            self.lose_tab(serial);
        }
        for (serial, attention, exit_status) in before {
            let is_seen = self.is_seen(serial);
            let Some(tab) = self.tabs.get_mut(serial).filter(|_| !is_seen) else { continue };
            let news = match (tab.exit_status(), tab.attention()) {
                (Some(_), _) if exit_status.is_none() => "has ended",
                (None, Attention::Done) if attention != Attention::Done => "is done",
                (None, Attention::NeedsYou) if attention != Attention::NeedsYou => "needs you",
                _ => continue,
            };
            tab.has_news = true;
            let text = format!("{label}:{} {news}", tab.name());
            self.notify(text);
        }
        let main = self.main_tab.and_then(|serial| self.tabs.get(serial));
        if let Some(serial) = main.filter(|tab| tab.exit_status().is_some()).map(|tab| tab.serial) {
            self.ending = self.tabs.remove(serial).map(|tab| Ending::ProgramEnded(Box::new(tab)));
        }
    }

    fn update_questions(&mut self, name: &str) {
        let Some(view) = self.projects.named(name) else { return };
        self.approvals.retain(name, |topic| match topic {
            Topic::Keeper(approval) => view.state.approvals.contains(approval),
            Topic::Clipboard(id) => view.state.tabs.iter().any(|tab| tab.id == *id),
        });
        let asked = view.state.approvals.iter();
        let new: Vec<_> = asked
            .filter(|approval| !self.approvals.contains(name, &Topic::Keeper((*approval).clone())))
            .map(|approval| Question::of_keeper(&view.client, &view.label, approval))
            .collect();
        for tab in self.tabs.iter_mut().filter(|tab| tab.project() == name) {
            tab.is_asking =
                tab.id.is_some() && view.state.approvals.iter().any(|it| it.tab == tab.id);
        }
        for question in new {
            if !self.has_focus || !self.is_expected(&question) {
                self.notify(question.title.clone());
            }
            self.approvals.add(question);
        }
    }

    /// Whether the question can take the keyboard without taking it from someone who is typing.
    fn is_expected(&self, question: &Question) -> bool {
        let is_free = self.dialogs.is_empty() && !self.jobs.is_modal();
        let is_here = self.tabs.focused().is_none_or(|tab| {
            let is_its_own = tab.id.is_none() || tab.id == question.tab();
            tab.project() == question.project && is_its_own && !tab.is_mid_line
        });
        is_free && is_here && self.keyboard == Keyboard::Usual
    }

    pub(super) fn offer_question(&mut self) {
        let mut approvals = std::mem::take(&mut self.approvals);
        let wanted =
            |question: &Question| question.stage == Stage::New && self.is_expected(question);
        self.changed |= layout::fits(self.screen) && approvals.open_first(self.now, wanted);
        self.approvals = approvals;
    }

    fn is_seen(&self, serial: Serial) -> bool {
        self.has_focus && self.tabs.visible().contains(&serial)
    }

    /// Tells programs when they gain or lose the focus, and clears the news of the tabs in view.
    pub(super) fn report_focus(&mut self) {
        let shown = self.tabs.focused().filter(|tab| !tab.screen.rows().is_empty());
        let focus = shown.map(|tab| tab.serial).filter(|_| self.has_focus);
        if focus != self.told_of_focus {
            for (serial, has_it) in [(self.told_of_focus, false), (focus, true)] {
                if let Some(tab) = serial.and_then(|serial| self.tabs.get_mut(serial)) {
                    tab.write(&encode_focus(has_it, tab.screen.modes()));
                }
            }
            self.told_of_focus = focus;
        }
        let seen = if self.has_focus { self.tabs.visible() } else { Vec::new() };
        for tab in self.tabs.iter_mut().filter(|tab| seen.contains(&tab.serial)) {
            self.changed |= std::mem::take(&mut tab.has_news);
            if tab.info.as_mut().and_then(|info| info.alert.take()).is_some() {
                // Typing nothing is what makes the keeper forget a bell.
                tab.send(Input::Keys(Vec::new()));
                self.changed = true;
            }
        }
    }

    pub(super) fn take_tab_event(&mut self, link: LinkId, event: Event) {
        let visible = self.tabs.visible();
        let Some(tab) = self.tabs.iter_mut().find(|tab| tab.has_link(link)) else { return };
        let serial = tab.serial;
        match event {
            Event::Screen(update) => {
                tab.screen.apply(update);
                self.changed |= visible.contains(&serial) && tab.scroll.is_none();
                self.has_echo |= self.awaits_echo.take_if(|typed_in| *typed_in == serial).is_some();
            }
            Event::History(mut page) => {
                self.changed = true;
                if let Some(text) = page.copied.take() {
                    flow::transfer::copy(self, text);
                } else if let Some(scroll) = &mut tab.scroll
                    && !scroll.receive(page)
                {
                    let text = format!("Nothing matches {:?}", scroll.query);
                    self.warn(text);
                }
            }
            Event::Clipboard(text) => flow::transfer::copy_for_program(self, serial, text),
            _ => {}
        }
    }

    pub fn link_ended(&mut self, link: LinkId) {
        let Some(tab) = self.tabs.iter_mut().find(|tab| tab.has_link(link)) else { return };
        tab.lose_link(self.now);
        if tab.info.is_none() {
            let serial = tab.serial;
            self.lose_tab(serial);
        }
    }

    /// The keeper no longer has it.
    fn lose_tab(&mut self, serial: Serial) {
        let had_focus = self.tabs.focus == Some(serial);
        let Some(tab) = self.tabs.remove(serial) else { return };
        let cause = match self.projects.named(tab.project()).map(|view| view.state.status) {
            Some(Status::Running) => "it was closed from another dashboard",
            _ => "its box was stopped",
        };
        let title = format!("{} has gone", self.name_of(&tab));
        if self.main_tab == Some(serial) {
            self.ending = Some(Ending::Failed(eyre!("{title}: {cause}")));
        } else if had_focus {
            // What the user was typing there must not be taken for commands.
            let body = vec![Paragraph::plain(format!("The tab ended because {cause}."))];
            self.show(Sheet::new(title, Role::Warning, body).acknowledge());
        }
    }
}
