//! `net`.

use color_eyre::eyre::Result;

use super::args::{NetCommand, RuleArgs};
use super::locate::Place;
use super::output;
use crate::base::text::{local_time, size};
use crate::keeper::Client;
use crate::keeper::calls::{ChangeRule, RuleChange};
use crate::net::log::Entry;

pub fn run(place: &Place, command: NetCommand) -> Result<()> {
    let (RuleArgs { rule, all_projects: for_all }, change, verb) = match command {
        NetCommand::Allow(rule) => (rule, RuleChange::Allow, "Allowed"),
        NetCommand::Deny(rule) => (rule, RuleChange::Deny, "Denied"),
        NetCommand::Forget(rule) => (rule, RuleChange::Forget, "Forgot the rule for"),
        NetCommand::Log { limit, json } => return log(&place.known()?, limit, json),
    };
    let client = place.client()?;
    output::call(&client, ChangeRule { rule: rule.clone(), change, for_all })?;
    let scope = if for_all { "all projects".into() } else { client.project().title() };
    output::line(format!("{verb} {rule} in {scope}."))
}

fn log(client: &Client, limit: usize, json: bool) -> Result<()> {
    let entries: Vec<_> = client.network_log(limit)?.into_iter().rev().collect();
    if json {
        return output::json(&entries);
    }
    let bytes = |count: Option<u64>| count.map_or("open".into(), size);
    let row = |entry: Entry| {
        let action = entry.action.map_or("-".into(), |id| id.to_string());
        let (sent, received) = (bytes(entry.bytes_sent), bytes(entry.bytes_received));
        let (port, verdict) = (entry.port.to_string(), entry.verdict.to_string());
        [local_time(entry.time), action, entry.host, port, verdict, sent, received, entry.rule]
    };
    let head = ["TIME", "ACTION", "HOST", "PORT", "VERDICT", "SENT", "RECEIVED", "RULE"];
    output::table(head, entries.into_iter().map(row))
}
