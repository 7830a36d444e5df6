//! A project's network setting and its rules.

use color_eyre::eyre::eyre;

use super::project;
use crate::base::text::size;
use crate::keeper::calls::{ChangeRule, RuleChange};
use crate::net::Rule;
use crate::net::log::Entry;
use crate::project::{Choices, Network};
use crate::tui::app::App;
use crate::tui::dialog::{Item, Picker, Prompt, Sheet, then};
use crate::tui::projects::Handle;
use crate::tui::text::{Paragraph, Phrase, muted, plain};
use crate::tui::theme::Role;

pub fn change_setting(app: &mut App, client: &Handle) {
    let item = |&network: &Network| {
        let summary = match network {
            Network::Monitored => "public hosts are allowed and logged",
            Network::Restricted => "registries and the agent's provider; others ask",
            Network::None => "only your own rules; never asks",
        };
        let (client, choices) =
            (client.clone(), Choices { network: Some(network), ..Choices::default() });
        let pick = move |app: &mut App| {
            project::apply(app, &client, choices, format!("network {network}"))
        };
        Item {
            is_dim: true,
            ..Item::new(summary, pick).lead(plain(format!("{network:<12}")).bold())
        }
    };
    let current = Network::ALL.iter().position(|it| *it == client.project().state.network());
    let title = format!("Network for {}", app.projects.label(client));
    app.show(Picker::new(title, Network::ALL.iter().map(item).collect()).starting_at(current));
}

pub fn edit_rules(app: &mut App, client: &Handle) {
    let add = |label: &'static str, change| {
        let client = client.clone();
        Item::new(format!("{label}…"), move |app| ask_rule(app, &client, label, change))
    };
    let mut items =
        vec![add("Allow a host", RuleChange::Allow), add("Block a host", RuleChange::Deny)];
    let state = &client.project().state;
    for (rules, role, word) in
        [(&state.allow, Role::Good, "allowed  "), (&state.deny, Role::Danger, "blocked  ")]
    {
        items.extend(rules.iter().map(|rule| {
            let (client, text) = (client.clone(), rule.clone());
            let forget = move |app: &mut App| change_rule(app, &client, &text, RuleChange::Forget);
            Item::new(rule, forget).lead(Phrase::new(role, word)).note(muted("forget"))
        }));
    }
    app.show(Picker::new(format!("Network rules of {}", app.projects.label(client)), items));
}

fn ask_rule(app: &mut App, client: &Handle, title: &str, change: RuleChange) {
    let (advice, client) =
        ("Such as example.com, *.example.com:443, localhost:5432 or 10.0.0.0/8.", client.clone());
    app.show(Prompt::new(title, advice, "", move |text| {
        let rule: Rule = text.parse().map_err(|error| eyre!("{error}"))?;
        let client = client.clone();
        Ok(then(move |app| change_rule(app, &client, &rule.to_string(), change)))
    }));
}

pub fn change_rule(app: &mut App, client: &Handle, text: &str, change: RuleChange) {
    let rule: Rule = match text.parse() {
        Ok(rule) => rule,
        Err(error) => return app.report("Changing the rule", &eyre!("{error}")),
    };
    let label = app.projects.label(client);
    let done = match change {
        RuleChange::Allow => format!("{label} may now reach {rule}"),
        RuleChange::Deny => format!("{label} may no longer reach {rule}"),
        RuleChange::Forget => format!("{label} has no rule for {rule} now"),
    };
    let call = ChangeRule { rule, change, for_all: false };
    app.call("Changing the rule", client, call, |app, ()| app.tell(done));
}

/// `host:port`, as a rule names it.
pub fn address(entry: &Entry) -> String {
    match entry.host.parse::<std::net::IpAddr>() {
        Ok(address) => std::net::SocketAddr::new(address, entry.port).to_string(),
        Err(_) => format!("{}:{}", entry.host, entry.port),
    }
}

pub fn inspect(app: &mut App, client: &Handle, entry: &Entry) {
    let mut body = vec![
        Paragraph::field("Time", app.clock.format(entry.time, "%F %T")),
        Paragraph::field("Verdict", entry.verdict.to_string()),
        Paragraph::field("Rule", &entry.rule),
    ];
    body.extend(entry.action.map(|id| Paragraph::field("Action", id.to_string())));
    body.extend(entry.bytes_sent.map(|bytes| Paragraph::field("Sent", size(bytes))));
    body.extend(entry.bytes_received.map(|bytes| Paragraph::field("Received", size(bytes))));
    let decide = |change| {
        let (client, address) = (client.clone(), address(entry));
        then(move |app| change_rule(app, &client, &address, change))
    };
    let sheet = Sheet::new(address(entry), Role::Accent, body).dismiss('c', "Close");
    app.show(sheet.button('y', "Allow", decide(RuleChange::Allow)).button(
        'b',
        "Block",
        decide(RuleChange::Deny),
    ));
}
