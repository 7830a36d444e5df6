//! Looking through changed files, and at the text of each.

use std::sync::Arc;

use super::history;
use crate::keeper::calls::{Diff, DiffFiles, PlanRollback, RollbackTarget, Span};
use crate::snapshot::{Change, EntryPath, Folded};
use crate::tui::app::{App, Worker};
use crate::tui::dialog::{Item, Picker, Sheet};
use crate::tui::projects::Handle;
use crate::tui::text::{Paragraph, Phrase, change_counts, muted};
use crate::tui::theme::Role;

const DIFF_WIDTH: u16 = 132;

/// The colour for a line of a diff or an outline.
pub fn role_of(line: &str) -> Role {
    match line.chars().next() {
        Some('+') => Role::Good,
        Some('-') => Role::Danger,
        Some('~') => Role::Warning,
        Some('@') => Role::Info,
        _ => Role::Text,
    }
}

pub fn sign(change: &Change) -> Phrase {
    let sign = format!("{} ", change.kind.sign());
    Phrase::new(role_of(&sign), sign)
}

pub fn browse(app: &mut App, client: &Handle, span: Span, title: &str) {
    let (client, title) = (client.clone(), title.to_owned());
    let build =
        move |worker: &Worker| Ok(list(&client, span, title, worker.call(&client, Diff(span))?));
    app.work("Looking for changes", true, build, App::show);
}

/// There may be 100,000 changes, so this is not for the drawing thread.
pub fn list(client: &Handle, span: Span, title: String, all: Vec<Change>) -> Picker {
    let all = Arc::new(all);
    let folded = Folded::of(&all);
    let folders = folded.folders.iter().map(|(folder, summary)| {
        let (client, all, path) = (client.clone(), all.clone(), folder.clone());
        let item =
            Item::new(format!("{folder}/"), move |app| unfold(app, &client, span, &all, &path));
        item.lead(muted("  ")).note(change_counts((*summary).into()))
    });
    let ((first, rest), file) = (folded.split(), |change: &&Change| item(client, span, change));
    let items = first.iter().map(file).chain(folders).chain(rest.iter().map(file));
    Picker::new(title, items.collect()).filtered().staying_open()
}

pub fn unfold(
    app: &mut App,
    client: &Handle,
    span: Span,
    all: &Arc<Vec<Change>>,
    folder: &EntryPath,
) {
    let (client, all, folder) = (client.clone(), all.clone(), folder.clone());
    let build = move |_: &Worker| {
        let inside = all.iter().filter(|change| change.path.is_within(&folder));
        let items = inside.map(|change| item(&client, span, change)).collect();
        Ok(Picker::new(format!("{folder}/"), items).filtered().staying_open())
    };
    app.work("Listing the files", true, build, App::show);
}

fn item(client: &Handle, span: Span, change: &Change) -> Item {
    let (client, path) = (client.clone(), change.path.clone());
    let item = Item::new(path.to_string(), move |app| compare(app, &client, span, &path));
    item.lead(sign(change)).note(Phrase::new(Role::Warning, change.path.warning()))
}

pub fn compare(app: &mut App, client: &Handle, span: Span, path: &EntryPath) {
    let (title, call) = (path.to_string(), DiffFiles { span, paths: vec![path.clone()] });
    app.wait_for("Comparing the file", client, call, |app, texts| {
        show_diff(app, title, &texts.concat())
    });
}

pub fn show_diff(app: &mut App, title: String, lines: &[String]) {
    app.show(diff_sheet(title, lines));
}

pub fn diff_sheet(title: String, lines: &[String]) -> Sheet {
    let mut body: Vec<_> = lines.iter().map(|line| Paragraph::new(role_of(line), line)).collect();
    if body.is_empty() {
        body.push(Paragraph::new(Role::Muted, "Its text is the same."));
    }
    Sheet::new(title, Role::Accent, body).width(DIFF_WIDTH)
}

/// From the snapshot that a plain rollback restores.
pub fn restore(app: &mut App, client: &Handle, path: &EntryPath) {
    let (asked, call) =
        (client.clone(), PlanRollback(RollbackTarget::Latest.only(vec![path.clone()])));
    app.wait_for("Looking for changes", client, call, move |app, plan| {
        history::confirm_rollback(app, asked, plan);
    });
}
