//! Applying a command, from wherever it came: a key, the menu, the palette or a click.

use super::{App, Keyboard};
use crate::keeper::state::{Program, Status};
use crate::tui::command::{Command, Group};
use crate::tui::flow::{
    credentials, dashboard, editor, history, lifecycle, network, ports, project, tabs, theme,
    transfer,
};
use crate::tui::pane;
use crate::tui::projects::Handle;
use crate::tui::tab::{Motive, Serial};
use crate::tui::widget::field::Field;

impl App {
    /// Why a command cannot be used now.
    pub fn refusal(&self, command: Command) -> Option<&'static str> {
        let (target, tab) = (self.target(), self.tabs.focused());
        let is_stopped =
            target.is_some_and(|it| it.state.status == Status::Stopped && it.trouble.is_none());
        let has_ended = tab.is_some_and(|tab| tab.exit_status().is_some());
        Some(match (command.spec().group, command) {
            (Group::Project, _) if target.is_none() => "no project is selected",
            (_, Command::Start) if target.is_some_and(|it| it.is_running()) => "it is running",
            (_, Command::Stop) if is_stopped => "it is stopped",
            (_, Command::Cancel) if self.jobs.is_empty() => "nothing is under way",
            (_, Command::Tabs | Command::NextTab | Command::PreviousTab) => {
                return self.tabs.all().is_empty().then_some("no tab is open");
            }
            (_, Command::Overview) => return None,
            (Group::Tab, _) if tab.is_none() => "go to a tab first",
            (_, Command::Close) => return None,
            (Group::Tab, _) if tab.is_some_and(|tab| tab.id.is_none()) => {
                "the tab is still opening"
            }
            (_, Command::Restart) if !has_ended => "it has not ended",
            (_, Command::SendFile | Command::SendImage) if has_ended => "the tab has ended",
            (_, Command::OtherSide) if self.tabs.partner().is_none() => "there is no split",
            _ => return None,
        })
    }

    pub fn perform(&mut self, command: Command) {
        self.news.dismiss();
        self.approvals.put_off();
        if let Some(reason) = self.refusal(command) {
            return self.warn(format!("{}: {reason}", command.spec().label));
        }
        let target = self.target().map(|view| view.client.clone());
        match (command, command.spec().group, target, self.tabs.focus) {
            (Command::Overview, ..) => self.go_to(None),
            (Command::Menu, ..) => dashboard::menu(self),
            (Command::Palette, ..) => dashboard::palette(self),
            (Command::Attend, ..) => dashboard::attend(self),
            (Command::Theme, ..) => theme::choose(self),
            (Command::Messages, ..) => dashboard::messages(self),
            (Command::Help, ..) => dashboard::help(self),
            (Command::Quit, ..) => dashboard::quit(self),
            (Command::Tabs, ..) => tabs::choose(self),
            (Command::Cancel, ..) => self.cancel(),
            (Command::StopAll, ..) => lifecycle::stop_all(self),
            (Command::AddProject, ..) => project::add(self),
            (Command::Filter, ..) => {
                self.projects.set_filter(Some(Field::new("")));
                (self.keyboard, self.panes.has_focus) = (Keyboard::Filtering, false);
            }
            (Command::NextTab | Command::PreviousTab, ..) => {
                let places = self.tabs.all().len() + 1;
                let step = if command == Command::NextTab { 1 } else { places - 1 };
                self.go_to_place((self.tabs.place(self.tabs.focus) + step) % places);
            }
            (_, Group::Project, Some(client), _) => self.on_project(command, &client),
            (_, Group::Tab, _, Some(serial)) => self.on_tab(command, serial),
            (.., Some(serial)) => self.in_scrollback(command, serial),
            (.., None) => self.in_overview(command),
        }
    }

    fn on_project(&mut self, command: Command, client: &Handle) {
        match command {
            Command::Shell => tabs::launch(self, client, Program::Shell),
            Command::Codex => tabs::launch(self, client, tabs::agent("codex")),
            Command::Claude => tabs::launch(self, client, tabs::agent("claude")),
            Command::Editor => editor::open(self, client),
            Command::Secrets => credentials::edit(self, client),
            Command::Agent => tabs::choose_agent(self, client),
            Command::Run => tabs::ask_command(self, client),
            Command::Start => lifecycle::start(self, client),
            Command::Stop => lifecycle::stop(self, client),
            Command::Destroy => lifecycle::destroy(self, client),
            Command::Mode => project::change_mode(self, client),
            Command::Network => network::change_setting(self, client),
            Command::Rules => network::edit_rules(self, client),
            Command::Ports => ports::edit(self, client),
            Command::Build => lifecycle::build(self, client),
            Command::Snapshot => history::take_snapshot(self, client),
            Command::Rollback => history::choose_rollback(self, client),
            Command::Inspect => history::inspect_last(self, client),
            Command::Changes | Command::Review => {
                self.go_to(None);
                let is_review = command == Command::Review;
                self.panes.show_pane(if is_review {
                    &pane::guard::PANE
                } else {
                    &pane::changes::PANE
                });
                self.panes.has_focus = true;
            }
            _ => {}
        }
    }

    fn on_tab(&mut self, command: Command, serial: Serial) {
        match command {
            Command::Scroll => self.in_scrollback(command, serial),
            Command::Search => tabs::search(self, serial),
            Command::Zoom => self.tabs.is_zoomed ^= true,
            Command::Split => tabs::split(self, serial),
            Command::OtherSide => self.go_to(self.tabs.partner()),
            Command::Rename => tabs::rename(self, serial),
            Command::Restart => tabs::restart(self, serial),
            Command::Close => tabs::close(self, serial),
            Command::SendFile => transfer::ask_file(self, serial),
            Command::SendImage => transfer::send_image(self, serial),
            _ => {}
        }
    }

    fn in_scrollback(&mut self, command: Command, serial: Serial) {
        let Some(tab) = self.tabs.get_mut(serial) else { return };
        let is_selecting = tab.scroll.as_ref().is_some_and(|scroll| scroll.anchor.is_some());
        match command {
            Command::Find => tabs::search(self, serial),
            Command::Leave => tab.scroll = None,
            Command::Back if !is_selecting => tab.scroll = None,
            Command::Copy | Command::Open => {
                transfer::copy_selection(self, serial);
                self.in_scrollback(Command::Leave, serial);
            }
            _ => tab.scroll_with(Motive::Keys, |scroll| match command {
                Command::Select | Command::Back => {
                    scroll.anchor = (!is_selecting).then_some(scroll.cursor);
                    None
                }
                Command::Older | Command::Newer => scroll.search(command == Command::Older),
                _ => scroll.step(command),
            }),
        }
    }

    fn in_overview(&mut self, command: Command) {
        let in_pane = self.panes.has_focus && self.projects.selected().is_some();
        let page = if in_pane { self.panes.page() } else { self.projects.place.page() };
        match (command, command.distance(page)) {
            (_, Some(rows)) if in_pane => self.panes.step(rows),
            (_, Some(rows)) => {
                let len = self.projects.shown().len();
                self.projects.place.step(rows, len);
            }
            (Command::Left, _) => self.panes.turn(-1),
            (Command::Right, _) => self.panes.turn(1),
            (Command::Switch, _) => self.panes.has_focus = !in_pane,
            (Command::Back, _) if in_pane => self.panes.has_focus = false,
            (Command::Back, _) => self.projects.set_filter(None),
            _ if in_pane => {
                if let Some(then) = self.panes.action(command) {
                    then(self);
                }
            }
            (Command::Open, _) => self.perform(self.usual_command()),
            _ => {}
        }
    }

    /// What Enter does in the list of projects.
    pub fn usual_command(&self) -> Command {
        match self.projects.selected() {
            None => Command::AddProject,
            Some(view) if view.state.status == Status::Stopped => Command::Start,
            Some(_) => Command::Shell,
        }
    }
}
