//! `ssh-config` and `open`.

use color_eyre::eyre::Result;

use super::locate::Place;
use super::{output, prompt};
use crate::keeper::Client;
use crate::keeper::calls::{AllowEditors, Up};
use crate::project::{Mode, editors};

pub fn ssh_config(place: &Place, yes: bool) -> Result<()> {
    let client = place.client()?;
    allow(&client, yes, "")?;
    output::line(editors::ssh_config(client.project())?.trim_end())
}

pub fn open(place: &Place, editor: Option<&str>, yes: bool) -> Result<()> {
    let client = place.client()?;
    let editor = editors::find(client.project(), editor)?;
    allow(&client, yes, " This also adds one Include line to ~/.ssh/config.")?;
    // An editor would give up on a box that is slow to start.
    output::call(&client, Up(Default::default()))?;
    editors::open(client.project(), &editor)
}

fn allow(client: &Client, yes: bool, also: &str) -> Result<()> {
    let state = &client.project().state;
    if !state.editors_allowed && !yes && state.mode != Mode::Locked {
        eprintln!("{}{also}", editors::RISK);
        prompt::confirm(&format!("Allow editors in {}?", client.project().title()), "pass --yes")?;
    }
    output::call(client, AllowEditors)
}
