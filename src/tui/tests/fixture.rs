//! A dashboard with made-up projects. They have no files, so no call can start a keeper.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use crossterm::event::Event;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tempfile::TempDir;

use crate::backend::{Allocation, Boundary, Usage};
use crate::keeper::state::{Approval, BoxState, Choice, Port, Program, Status, TabId, TabInfo};
use crate::project::{BackendKind, Config, Home, Mode, Project, State};
use crate::terminal::{Emulator, ProgramStatus, Seen};
use crate::tui::app::App;
use crate::tui::flow::tabs::agent;
use crate::tui::keymap::Key;
use crate::tui::mailbox::{Mailbox, Message};
use crate::tui::projects::Handle;
use crate::tui::view;

pub const SHOP: &str = "safedev-shop-1a2b3c4d";
pub const API: &str = "safedev-api-1a2b3c4d";
/// The shop's shell.
pub const SHELL: TabId = 1;

const SHELL_OUTPUT: &str =
    "$ npm test\r\n\x1b[32m✓\x1b[m cart adds an item\r\n\x1b[32m✓\x1b[m cart totals 日本円\r\n$ ";

pub struct Fixture {
    pub app: App,
    _messages: Receiver<Message>,
    _folder: TempDir,
}

pub fn minutes_ago(minutes: i64) -> Timestamp {
    "2026-03-04T14:10:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_mins(minutes)
}

fn tab(id: TabId, name: &str, activity: Option<ProgramStatus>) -> TabInfo {
    let program = if name == "shell" { Program::Shell } else { agent(name) };
    let (name, title) = (name.to_owned(), String::new());
    TabInfo { id, name, program, pid: 7, title, exit_status: None, activity, alert: None }
}

fn running(cpu_percent: f32, megabytes: u64, tabs: Vec<TabInfo>) -> BoxState {
    let sample = |second: u16| Usage {
        cpu_percent: cpu_percent * f32::from(second * 7 % 11 + 1) / 7.0,
        rss_bytes: (megabytes << 20) * u64::from(second + 20) / 59,
    };
    let (boundary, usage) = (Some(Boundary::SharedKernel), (0..40).map(sample).collect());
    BoxState { status: Status::Running, boundary, usage, tabs, ..BoxState::default() }
}

impl Fixture {
    pub fn new(width: u16, height: u16) -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let (home, (mailbox, messages)) = (Home::at(folder.path()).unwrap(), Mailbox::new());
        let mut app = App::new(home.clone(), &Config::default(), mailbox).unwrap();
        (app.clock.now, app.clock.zone) = (minutes_ago(0), TimeZone::UTC);
        app.screen = Rect::new(0, 0, width, height);
        let project = |name: &str| {
            let state = State {
                root: format!("/srv/code/{name}").into(),
                mode: Mode::Normal,
                backend: BackendKind::Native,
                network: None,
                allow: vec!["localhost:5432".into()],
                deny: vec!["*.ads.example".into()],
                pinned_ports: Default::default(),
                logins: Default::default(),
                grants: Default::default(),
                editors_allowed: false,
                unreviewed: 0,
            };
            (
                Project { home: home.clone(), name: format!("safedev-{name}-1a2b3c4d"), state },
                name != "old",
            )
        };
        app.projects.replace(["api", "blog", "old", "shop"].map(project).into());
        app.projects.select(SHOP);

        let tabs = vec![tab(SHELL, "shell", None), tab(2, "codex", Some(ProgramStatus::Working))];
        let ports = vec![Port { guest: 5173, host: 5173, program: "vite".into() }];
        let allocation =
            Allocation { cpus: Some(4), memory_bytes: Some(8 << 30), disk_bytes: None };
        app.take_state(SHOP, BoxState { ports, allocation, ..running(38.0, 412, tabs) });
        app.take_state(API, running(2.0, 96, vec![tab(3, "codex", Some(ProgramStatus::Done))]));
        Self { app, _messages: messages, _folder: folder }
    }

    pub fn shop(&self) -> Handle {
        self.app.projects.named(SHOP).unwrap().client.clone()
    }

    /// As if its keeper had said so.
    pub fn change(&mut self, name: &str, change: impl FnOnce(&mut BoxState)) {
        let mut state = self.app.projects.named(name).unwrap().state.clone();
        change(&mut state);
        self.app.take_state(name, state);
    }

    pub fn ask(&mut self, name: &str, tab: TabId) {
        let choices =
            [('w', "Install without scripts"), ('a', "Install and allow scripts"), ('d', "Deny")];
        let details = [
            "Command: npm install",
            "Lockfile: up to date",
            "Scripts: esbuild 0.25.1 (postinstall)",
        ];
        let approval = Approval {
            id: 1,
            title: "Allow this install?".into(),
            details: details.map(String::from).into(),
            choices: choices.map(|(key, label)| Choice { key, label: label.into() }).into(),
            safe: 2,
            tab: Some(tab),
            expires: minutes_ago(-10),
        };
        self.change(name, |state| state.approvals.push(approval));
    }

    /// Keys as config.toml names them, with spaces between.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for word in keys.split_whitespace() {
            self.send(Event::Key(word.parse::<Key>().unwrap().into()));
        }
        self
    }

    pub fn send(&mut self, event: Event) {
        self.app.receive(Message::Input(event), self.app.now);
    }

    pub fn wait(&mut self, time: Duration) -> &mut Self {
        self.app.settle(self.app.now + time);
        self.app.clock.now = minutes_ago(0);
        self
    }

    pub fn in_shell(&mut self) -> &mut Self {
        let shell = self.app.tabs.of(SHOP).find(|tab| tab.id == Some(SHELL)).map(|tab| tab.serial);
        self.app.go_to(shell);
        let serial = shell.unwrap();
        let mut emulator = Emulator::new(self.app.size_of(serial));
        emulator.feed(SHELL_OUTPUT.as_bytes());
        let update = emulator.update(&mut Seen::default()).unwrap();
        self.app.tabs.get_mut(serial).unwrap().screen.apply(update);
        self
    }

    pub fn picture(&mut self) -> String {
        let mut buffer = Buffer::empty(self.app.screen);
        self.app.hits = view::draw(&self.app, &mut buffer).hits;
        let state = self.app.home.data_dir().display().to_string();
        let lines = self.app.screen.rows().map(|row| {
            let (mut line, mut x) = (String::new(), 0);
            while x < row.width {
                let symbol = buffer[(x, row.y)].symbol();
                line += symbol;
                x += unicode_width::UnicodeWidthStr::width(symbol).max(1) as u16;
            }
            let mask = format!("{:_<1$}", "/state", state.len());
            line.replace(&state, &mask).trim_end().to_owned()
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
