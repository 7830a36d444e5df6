//! Opening a project's box in an editor.

use crate::keeper::calls::{AllowEditors, Up};
use crate::project::{Mode, editors};
use crate::tui::app::{App, Worker};
use crate::tui::dialog::Sheet;
use crate::tui::projects::Handle;
use crate::tui::text::Paragraph;
use crate::tui::theme::Role;

pub fn open(app: &mut App, client: &Handle) {
    let (state, client) = (&client.project().state, client.clone());
    if state.editors_allowed || state.mode == Mode::Locked {
        return start(app, &client);
    }
    let body = [editors::RISK, "", "This also adds one Include line to ~/.ssh/config."]
        .map(Paragraph::plain);
    let sheet = Sheet::new(
        format!("Allow editors in {}?", app.projects.label(&client)),
        Role::Warning,
        body.into(),
    );
    app.show(sheet.confirm("Open the editor", move |app| start(app, &client)));
}

fn start(app: &mut App, client: &Handle) {
    let client = client.clone();
    let open = move |worker: &Worker| {
        let editor = editors::find(client.project(), None)?;
        worker.call(&client, AllowEditors)?;
        worker.call(&client, Up(Default::default()))?;
        editors::open(client.project(), &editor)
    };
    app.work("Opening the editor", false, open, |app, ()| app.tell("The editor is opening"));
}
