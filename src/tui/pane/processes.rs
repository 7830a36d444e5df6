//! The box's processes, as a tree.

use std::collections::{BTreeMap, HashSet};

use color_eyre::eyre::Result;

use super::{Body, Column, Pane, Row, Table};
use crate::base::text::command_line;
use crate::base::text::duration;
use crate::keeper::calls::{KillProcess, ListProcesses};
use crate::keeper::state::Status;
use crate::relay::protocol::Process;
use crate::tui::app::App;
use crate::tui::command::Command;
use crate::tui::dialog::Sheet;
use crate::tui::projects::Handle;
use crate::tui::text::{Clock, Paragraph, muted, plain, short_size};
use crate::tui::theme::Role;

const SECONDS_BETWEEN_LOOKS: u64 = 2;
/// Deeper processes are drawn at this depth.
const DEEPEST: usize = 12;

pub const PANE: Pane = Pane {
    title: "Processes",
    body: Body::Table(Table {
        columns: &[
            Column::Right("PID"),
            Column::Wide("COMMAND"),
            Column::Right("RSS"),
            Column::Right("CPU TIME"),
            Column::Right("AGE"),
        ],
        when_empty: "Nothing is running in the box.",
        version: |state, clock| match state.status {
            Status::Running => clock.now.as_second().unsigned_abs() / SECONDS_BETWEEN_LOOKS,
            _ => 0,
        },
        load,
    }),
};

fn load(client: &Handle, _: &Clock) -> Result<Vec<Row>> {
    let listed = client.try_begin(ListProcesses)?.map(|call| call.finish(drop)).transpose()?;
    Ok(rows(client, listed.unwrap_or_default()))
}

/// The box says who is whose parent, so the list may hold cycles and repeats.
pub fn rows(client: &Handle, mut processes: Vec<Process>) -> Vec<Row> {
    processes.sort_by_key(|process| process.pid);
    let pids: HashSet<u32> = processes.iter().map(|process| process.pid).collect();
    let mut children: BTreeMap<Option<u32>, Vec<Process>> = BTreeMap::new();
    for process in processes {
        let parent = Some(process.parent).filter(|parent| pids.contains(parent));
        children.entry(parent).or_default().push(process);
    }
    let (mut rows, mut stack) = (Vec::new(), Vec::new());
    while let Some((_, tops)) = children.pop_first() {
        stack.extend(tops.into_iter().rev().map(|top| (top, String::new(), String::new())));
        while let Some((process, branch, indent)) = stack.pop() {
            let below = children.remove(&Some(process.pid)).unwrap_or_default();
            let indent: String = indent.chars().take(2 * DEEPEST).collect();
            for (from_last, child) in below.into_iter().rev().enumerate() {
                let (twig, stem) = if from_last == 0 { ("└ ", "  ") } else { ("├ ", "│ ") };
                stack.push((child, format!("{indent}{twig}"), format!("{indent}{stem}")));
            }
            rows.push(row(client, &process, &branch));
        }
    }
    rows
}

fn row(client: &Handle, process: &Process, branch: &str) -> Row {
    let (client, pid, command) = (client.clone(), process.pid, command_line(&process.argv));
    let cells = vec![
        muted(pid.to_string()),
        muted(branch).and(Role::Text, &command),
        plain(short_size(process.rss_bytes)),
        muted(duration(process.cpu_time_ms)),
        muted(duration(process.age_ms)),
    ];
    Row::new(pid, cells).on(Command::Kill, "kill", move |app| kill(app, &client, pid, &command))
}

fn kill(app: &mut App, client: &Handle, pid: u32, command: &str) {
    let (title, client) =
        (format!("Kill process {pid} of {}?", app.projects.label(client)), client.clone());
    let body = vec![Paragraph::plain(command)];
    app.show(Sheet::new(title, Role::Danger, body).confirm("Kill", move |app| {
        let done = move |app: &mut App, ()| app.tell(format!("Killed process {pid}"));
        app.call(format!("Killing process {pid}"), &client, KillProcess(pid), done);
    }));
}
