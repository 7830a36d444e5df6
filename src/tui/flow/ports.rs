//! Forwarding a project's ports by hand.

use std::num::NonZeroU16;

use color_eyre::eyre::bail;

use crate::keeper::calls::ChangePort;
use crate::tui::app::App;
use crate::tui::dialog::{Item, Picker, Prompt, then};
use crate::tui::projects::Handle;
use crate::tui::text::muted;

pub fn edit(app: &mut App, client: &Handle) {
    let asked = client.clone();
    let read = move |_: &_| {
        let mut ports = asked.project().state.pinned_ports.clone();
        ports.extend(asked.state()?.ports.iter().map(|port| (port.guest, port.host)));
        Ok(ports)
    };
    let client = client.clone();
    app.work("Reading the ports", true, read, move |app, ports| {
        let adding = client.clone();
        let mut items = vec![Item::new("Forward a port…", move |app| ask(app, &adding))];
        items.extend(ports.into_iter().map(|(guest, host)| {
            let client = client.clone();
            let close = move |app: &mut App| change(app, &client, guest, None);
            Item::new(format!("{guest} → localhost:{host}"), close).note(muted("stop forwarding"))
        }));
        app.show(Picker::new(format!("Ports of {}", app.projects.label(&client)), items));
    });
}

fn ask(app: &mut App, client: &Handle) {
    let advice = "The box's port and, if it differs, the one on this machine: 3000, or 3000 4000.";
    let client = client.clone();
    app.show(Prompt::new("Forward a port", advice, "", move |text| {
        let ports: Result<Vec<NonZeroU16>, _> = text.split_whitespace().map(str::parse).collect();
        let (Ok(&[guest, host]) | Ok(&[guest @ host])) = ports.as_deref() else {
            bail!("type one or two ports, from 1 to 65535");
        };
        let client = client.clone();
        Ok(then(move |app| change(app, &client, guest.get(), Some(host.get()))))
    }));
}

fn change(app: &mut App, client: &Handle, guest: u16, host: Option<u16>) {
    let done = match host {
        Some(host) => format!("The box's port {guest} is at localhost:{host}"),
        None => format!("The box's port {guest} is no longer forwarded"),
    };
    app.call("Changing the port", client, ChangePort { guest, host }, |app, ()| app.tell(done));
}
