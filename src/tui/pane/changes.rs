//! What differs from the snapshot that a plain rollback restores.

use std::sync::Arc;

use color_eyre::eyre::Result;

use super::{Body, Column, Pane, Row, Table};
use crate::base::text::counted;
use crate::keeper::calls::{Diff, Span};
use crate::keeper::state::{BoxState, Status};
use crate::snapshot::{Change, Folded};
use crate::tui::command::Command;
use crate::tui::flow::changes;
use crate::tui::projects::Handle;
use crate::tui::text::{Clock, change_counts, muted, plain, short_size};
use crate::tui::theme::Role;

const MOST_ROWS: usize = 2000;

pub const PANE: Pane = Pane {
    title: "Changes",
    body: Body::Table(Table {
        columns: &[Column::Wide("SINCE THE LAST INSTALL, AGENT OR SNAPSHOT"), Column::Right("")],
        when_empty: "No file has changed since the last install, agent launch or snapshot.",
        version,
        load,
    }),
};

/// Loading starts a stopped box's keeper, whose coming and going must not count as news.
pub fn version(state: &BoxState, _: &Clock) -> u64 {
    if state.status == Status::Running { state.records_revision } else { 0 }
}

fn load(client: &Handle, _: &Clock) -> Result<Vec<Row>> {
    Ok(rows(client, client.call(Diff(Span::Since(None)))?))
}

pub fn rows(client: &Handle, all: Vec<Change>) -> Vec<Row> {
    let (all, span) = (Arc::new(all), Span::Since(None));
    let folded = Folded::of(&all);
    let folders = folded.folders.iter().map(|(folder, summary)| {
        let cells = vec![
            muted("▸ ").and(Role::Text, format!("{folder}/")),
            change_counts((*summary).into()),
        ];
        let (client, all, path) = (client.clone(), all.clone(), folder.clone());
        Row::new(folder, cells).on(Command::Open, "unfold", move |app| {
            changes::unfold(app, &client, span, &all, &path)
        })
    });
    let file = |change: &&Change| {
        let size = change.after.or(change.before).map(|entry| short_size(entry.size));
        let name = changes::sign(change).join(plain(change.path.to_string()));
        let name = name.and(Role::Warning, change.path.warning());
        let (shown, restored) =
            ((client.clone(), change.path.clone()), (client.clone(), change.path.clone()));
        Row::new(&change.path, vec![name, muted(size.unwrap_or_default())])
            .on(Command::Open, "diff", move |app| changes::compare(app, &shown.0, span, &shown.1))
            .on(Command::Undo, "restore", move |app| {
                changes::restore(app, &restored.0, &restored.1)
            })
    };
    let (first, rest) = folded.split();
    let count = first.len() + folded.folders.len() + rest.len();
    let more = count.checked_sub(MOST_ROWS).filter(|more| *more > 0).map(|more| {
        let (client, text) = (client.clone(), format!("and {}", counted(more as u64, "other")));
        Row::new("", vec![muted(text)]).on(Command::Open, "search all", move |app| {
            changes::browse(app, &client, span, "Changes")
        })
    });
    let rows = first.iter().map(file).chain(folders).chain(rest.iter().map(file));
    rows.take(MOST_ROWS).chain(more).collect()
}
