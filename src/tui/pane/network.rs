//! The rules that are on offer, and then the box's connections, the newest first.

use super::{Body, Column, Pane, Row, Table};
use crate::keeper::calls::RuleChange;
use crate::keeper::state::Offer;
use crate::net::log::{Entry, Outcome};
use crate::tui::command::Command;
use crate::tui::flow::network;
use crate::tui::projects::Handle;
use crate::tui::text::{Clock, Phrase, muted, plain, short_size};
use crate::tui::theme::Role;

const MOST_SHOWN: usize = 500;

pub const PANE: Pane = Pane {
    title: "Network",
    body: Body::Table(Table {
        columns: &[
            Column::Left("TIME"),
            Column::Wide("HOST"),
            Column::Left("VERDICT"),
            Column::Right("SENT"),
            Column::Right("GOT"),
            Column::Right("ACTION"),
            Column::Left("RULE"),
        ],
        when_empty: "The box has made no connection yet.",
        version: |state, _| state.network_revision,
        load: |client, clock| {
            let offers = client.state()?.offers.into_iter().map(|offer| offered(client, offer));
            let entries = client.network_log(MOST_SHOWN)?.into_iter();
            Ok(offers.chain(entries.map(|entry| row(client, clock, entry))).collect())
        },
    }),
};

fn offered(client: &Handle, offer: Offer) -> Row {
    let rule = offer.rule.to_string();
    let mut cells = vec![Phrase::default(); 7];
    cells[1] = plain(&rule);
    cells[6] = muted(&offer.named_by);
    cells[2] = Phrase::new(Role::Info, "offered");
    decidable(Row::new(&rule, cells), client, &rule)
}

fn decidable(row: Row, client: &Handle, rule: &str) -> Row {
    let decide = |change| {
        let (client, rule) = (client.clone(), rule.to_owned());
        move |app: &mut _| network::change_rule(app, &client, &rule, change)
    };
    row.on(Command::Allow, "allow", decide(RuleChange::Allow)).on(
        Command::Deny,
        "block",
        decide(RuleChange::Deny),
    )
}

pub fn row(client: &Handle, clock: &Clock, entry: Entry) -> Row {
    let role = match entry.verdict {
        Outcome::Allowed => Role::Good,
        Outcome::Refused => Role::Danger,
        Outcome::Failed => Role::Warning,
    };
    let bytes = |count: Option<u64>| muted(count.map(short_size).unwrap_or_default());
    let address = network::address(&entry);
    let cells = vec![
        muted(clock.short(entry.time, "%H:%M:%S")),
        plain(&address),
        Phrase::new(role, entry.verdict.to_string()),
        bytes(entry.bytes_sent),
        bytes(entry.bytes_received),
        muted(entry.action.map(|id| id.to_string()).unwrap_or_default()),
        muted(&entry.rule),
    ];
    let (row, client) = (decidable(Row::new(entry.time, cells), client, &address), client.clone());
    row.on(Command::Open, "details", move |app| network::inspect(app, &client, &entry))
}
