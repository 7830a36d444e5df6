//! The command line: the same calls as the dashboard's, in plain text.

mod args;
mod build;
mod clean;
mod guard;
mod history;
mod lifecycle;
mod list;
mod locate;
mod net;
mod output;
mod port;
mod prompt;
mod run;
mod streams;

use clap::Parser;
use color_eyre::eyre::Result;

use self::args::{Args, Command, SnapshotCommand};
use self::locate::Place;
use crate::guard::secrets::Visibility;
use crate::keeper::calls::{Launch, Program};
use crate::project::Home;
use crate::tui;

/// Gives the exit status.
pub fn main() -> Result<i32> {
    let Args { project, command } = Args::parse();
    let home = Home::from_env()?;
    let place = Place { home: &home, given: project };
    let Some(command) = command else { return overview(home, false) };
    match command {
        Command::Shell => return launch(&place, Program::Shell, false),
        Command::Run { yes, command } => return launch(&place, Program::Command(command), yes),
        Command::Codex(agent) => return launch(&place, agent.program("codex"), agent.yes),
        Command::Agent { name, agent } => return launch(&place, agent.program(&name), agent.yes),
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
        crate::agent::named(name)?;
    }
    let project = place.known_or_added(Default::default(), false)?;
    let in_a_tab = !matches!(program, Program::Command(_)) && prompt::can_show_dashboard();
    let launch = Launch { program, subfolder: place.subfolder(&project), yes };
    match in_a_tab {
        true => tui::run(place.home.clone(), tui::Start::Tab { project, launch }),
        false => run::run(project, launch),
    }
}
