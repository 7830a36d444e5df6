//! Files that wait for the user's review, and then the project's secrets.

use std::ffi::OsString;

use super::{Body, Column, Pane, Row, Table};
use crate::base::text::printable;
use crate::guard::review::Unreviewed;
use crate::guard::secrets::Visibility;
use crate::keeper::calls::{DiffGuarded, Guarded, ListGuarded, SetVisibility, SettleReview};
use crate::tui::app::App;
use crate::tui::command::Command;
use crate::tui::dialog::then;
use crate::tui::flow::changes;
use crate::tui::projects::Handle;
use crate::tui::text::{Phrase, muted, plain};
use crate::tui::theme::Role;

pub const PANE: Pane = Pane {
    title: "Review",
    body: Body::Table(Table {
        columns: &[Column::Wide("FILE"), Column::Left("STATE"), Column::Left("WHY")],
        when_empty: "The box has changed no file that your machine runs by itself, such as .envrc \
            or an editor's tasks, and the project has no secret files.",
        version: super::changes::version,
        load: |client, _| Ok(rows(client, client.call(ListGuarded)?)),
    }),
};

pub fn rows(client: &Handle, Guarded { unreviewed, secrets }: Guarded) -> Vec<Row> {
    let unreviewed = unreviewed.into_iter().map(|file| changed(client, file));
    unreviewed.chain(secrets.into_iter().map(|(path, now)| secret(client, path, now))).collect()
}

fn changed(client: &Handle, file: Unreviewed) -> Row {
    let name = printable(&file.path);
    let state = Phrase::new(Role::Warning, format!("▲ {}", file.what_happened()));
    let cells = vec![plain(&name), state, muted("your machine runs it")];
    let (shown, client) = (file.clone(), client.clone());
    Row::new(name, cells)
        .on(Command::Undo, "revert", settle(&client, &file, true))
        .on(Command::Allow, "keep", settle(&client, &file, false))
        .on(Command::Open, "diff", move |app| {
            let (asked, file) = (client.clone(), shown.clone());
            app.wait_for(
                "Comparing the file",
                &client,
                DiffGuarded(file.clone()),
                move |app, lines| show(app, &asked, &file, &lines),
            );
        })
}

pub fn show(app: &mut App, client: &Handle, file: &Unreviewed, lines: &[String]) {
    let sheet = changes::diff_sheet(printable(&file.path), lines).dismiss('c', "Close");
    let sheet = sheet.button('y', "Keep it", then(settle(client, file, false)));
    app.show(sheet.button('z', "Revert it", then(settle(client, file, true))));
}

fn settle(client: &Handle, file: &Unreviewed, revert: bool) -> impl Fn(&mut App) + use<> {
    let (client, file) = (client.clone(), file.clone());
    move |app| {
        let done =
            format!("{} {}", if revert { "Reverted" } else { "Kept" }, printable(&file.path));
        let call = SettleReview { files: vec![file.clone()], revert };
        app.call("Settling the review", &client, call, |app, ()| app.tell(done));
    }
}

fn secret(client: &Handle, path: OsString, now: Visibility) -> Row {
    let (role, command, word, visibility) = match now {
        Visibility::Hidden => (Role::Good, Command::Allow, "share", Visibility::Shared),
        Visibility::Shared => (Role::Warning, Command::Deny, "hide", Visibility::Hidden),
    };
    let (name, client) = (printable(&path), client.clone());
    let cells = vec![plain(&name), Phrase::new(role, now.to_string()), muted("it is a secret")];
    Row::new(format!("secret {name}"), cells).on(command, word, move |app| {
        let (call, done) =
            (SetVisibility { path: path.clone(), visibility }, format!("{name} is {visibility}"));
        app.call("Changing what the box sees", &client, call, |app, ()| app.tell(done));
    })
}
