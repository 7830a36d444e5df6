//! The command line: the same calls as the dashboard's, in plain text.

mod args;
mod auth;
mod build;
mod clean;
mod doctor;
mod editor;
mod guard;
mod history;
mod lifecycle;
mod list;
mod locate;
mod manual;
mod net;
mod output;
mod port;
mod prompt;
mod run;
mod secret;
mod streams;

use clap::Parser;
use color_eyre::eyre::Result;

use self::args::{Args, Command, SnapshotCommand};
use self::locate::Place;
use crate::guard::secrets::Visibility;
use crate::keeper::calls::Launch;
use crate::keeper::state::Program;
use crate::project::{Config, Home};
use crate::tui;

/// Gives the exit status.
pub fn main() -> Result<i32> {
    let Args { project, command } = Args::parse();
    // A package's build has no home to keep state in.
    match command {
        Some(Command::Completions { shell }) => return manual::completions(shell).map(|()| 0),
        Some(Command::Man) => return manual::man().map(|()| 0),
        _ => {}
    }
    let home = Home::from_env()?;
    let place = Place { home: &home, given: project };
    let Some(command) = command else { return overview(home, false) };
    match command {
        Command::Shell => return launch(&place, Program::Shell, false),
        Command::Run { yes, command } => return launch(&place, Program::Command(command), yes),
        Command::Codex(agent) => return launch(&place, agent.program("codex"), agent.yes),
        Command::Claude(agent) => return launch(&place, agent.program("claude"), agent.yes),
        Command::Agent { name, agent } => {
            let default = Config::load(&home)?.agents;
            let program = agent.program(name.as_deref().unwrap_or(default.default_name()));
            return launch(&place, program, agent.yes);
        }
        Command::SshProxy => {
            let launch = Launch::from(Program::Editor);
            return run::run(place.known()?.project().clone(), launch);
        }
        Command::Completions { .. } | Command::Man => Ok(()),
        Command::Doctor => return doctor::run(&place),
        Command::Secret(command) => secret::run(&place, command),
        Command::Auth(args) => auth::run(&place, args),
        Command::SshConfig { yes } => editor::ssh_config(&place, yes),
        Command::Open { editor, yes } => editor::open(&place, editor.as_deref(), yes),
        Command::Ps { json } => return overview(home, json),
        Command::List { json } => list::print(&home, json),
        Command::Up(up) => lifecycle::up(&place, &up),
        Command::Build(args) => build::run(&place, args),
        Command::Clean { all } => clean::run(&home, all),
        Command::Stop { all } => lifecycle::stop(&place, all),
        Command::Destroy { yes } => lifecycle::destroy(&place, yes),
        Command::Snapshot { command: None, json } => history::snapshot(&place, json),
        Command::Snapshot { command: Some(SnapshotCommand::List), json } => {
            history::snapshots(&place, json)
        }
        Command::Diff(diff) => history::diff(&place, &diff),
        Command::Rollback(rollback) => history::rollback(&place, rollback),
        Command::Inspect { action, json } => history::inspect(&place, action, json),
        Command::Review(review) => guard::review(&place, &review),
        Command::Share { files } => guard::set(&place, &files, Visibility::Shared),
        Command::Hide { files } => guard::set(&place, &files, Visibility::Hidden),
        Command::Port(command) => port::run(&place, command),
        Command::Net(command) => net::run(&place, command),
    }
    .map(|()| 0)
}

fn overview(home: Home, json: bool) -> Result<i32> {
    match prompt::can_show_dashboard() && !json {
        true => tui::run(home, tui::Start::Overview),
        false => list::print(&home, json).map(|()| 0),
    }
}

fn launch(place: &Place, program: Program, yes: bool) -> Result<i32> {
    if let Program::Agent { name, .. } = &program {
        crate::agent::named(&Config::load(place.home)?, name)?;
    }
    let project = place.known_or_added(Default::default(), false)?;
    let in_a_tab = !matches!(program, Program::Command(_)) && prompt::can_show_dashboard();
    let launch = Launch { program, subfolder: place.subfolder(&project), yes };
    match in_a_tab {
        true => tui::run(place.home.clone(), tui::Start::Tab { project, launch }),
        false => run::run(project, launch),
    }
}
