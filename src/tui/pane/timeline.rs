//! What ran in the box, the newest first.

use super::{Body, Column, Pane, Row, Table};
use crate::base::text::duration;
use crate::keeper::calls::{RecoverRef, RollbackTarget};
use crate::project::journal::Action;
use crate::tui::command::Command;
use crate::tui::flow::history;
use crate::tui::projects::Handle;
use crate::tui::text::{Clock, Phrase, change_counts, muted, plain};
use crate::tui::theme::Role;

const MOST_SHOWN: usize = 500;

pub const PANE: Pane = Pane {
    title: "Timeline",
    body: Body::Table(Table {
        columns: &[
            Column::Left("TIME"),
            Column::Wide("ACTION"),
            Column::Left("FILES"),
            Column::Right("HOSTS"),
            Column::Right("TOOK"),
            Column::Left("KIND"),
        ],
        when_empty: "Nothing has run yet. Installs, agents, commands and rollbacks appear here.",
        version: |state, _| state.records_revision,
        load: |client, clock| {
            Ok(client.timeline(MOST_SHOWN)?.into_iter().map(|it| row(client, clock, it)).collect())
        },
    }),
};

pub fn row(client: &Handle, clock: &Clock, action: Action) -> Row {
    let mark = match (action.status, action.duration_ms) {
        (Some(0), _) => Phrase::new(Role::Good, "✓ "),
        (Some(_), _) => Phrase::new(Role::Danger, "× "),
        (None, Some(_)) => muted("· "),
        (None, None) => Phrase::new(Role::Info, "… "),
    };
    let edits = action.run_by_host.first().map(|file| format!("  ▲ edits {file}"));
    let cells = vec![
        muted(clock.short(action.started, "%H:%M")),
        mark.and(Role::Text, &action.command).and(Role::Warning, edits.unwrap_or_default()),
        action.changes.map(change_counts).unwrap_or_default(),
        plain(if action.hosts.is_empty() { String::new() } else { action.hosts.len().to_string() }),
        muted(action.duration_ms.map(duration).unwrap_or_default()),
        muted(action.kind.to_string()),
    ];
    let (id, inspected, undone) = (action.id, client.clone(), client.clone());
    let has_lost_ref = action.lost_ref.is_some();
    let row = Row::new(id, cells)
        .on(Command::Open, "inspect", move |app| history::inspect(app, &inspected, &action));
    match has_lost_ref {
        true => row.on(Command::Undo, "recover", move |app| {
            app.call("Recovering the ref", &undone, RecoverRef(id), |app, done| app.tell(done))
        }),
        false => row.on(Command::Undo, "undo", move |app| {
            history::plan(app, &undone, RollbackTarget::Action(id))
        }),
    }
}
