//! `port`.

use color_eyre::eyre::Result;

use super::args::PortCommand;
use super::locate::Place;
use super::output;
use crate::keeper::calls::ChangePort;
use crate::keeper::state::Port;

pub fn run(place: &Place, command: PortCommand) -> Result<()> {
    let client = place.known()?;
    match command {
        PortCommand::Add { port, host_port } => {
            let (guest, host) = (port.get(), host_port.unwrap_or(port).get());
            output::call(&client, ChangePort { guest, host: Some(host) })?;
            output::line(format!(
                "The box's port {guest} is at localhost:{host} whenever the box runs."
            ))
        }
        PortCommand::Rm { port } => {
            output::call(&client, ChangePort { guest: port.get(), host: None })?;
            output::line(format!("The box's port {port} is no longer forwarded."))
        }
        PortCommand::List { json } => {
            let mut ports = client.state()?.ports;
            for (&guest, &host) in &client.project().state.pinned_ports {
                if !ports.iter().any(|port| port.guest == guest) {
                    ports.push(Port { guest, host, program: "pinned, not open now".into() });
                }
            }
            let row = |port: Port| {
                [port.guest.to_string(), format!("localhost:{}", port.host), port.program]
            };
            match json {
                true => output::json(&ports),
                false => output::table(["BOX", "HOST", "PROGRAM"], ports.into_iter().map(row)),
            }
        }
    }
}
