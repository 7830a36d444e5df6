//! Snapshots, actions and the way back to them.

use super::changes;
use crate::keeper::calls::{
    Inspect, ListSnapshots, PlanRollback, Rollback, RollbackPlan, RollbackTarget, Span,
    TakeSnapshot,
};
use crate::project::journal::{Action, ActionKind, ChangeCounts};
use crate::snapshot::{Kept, Reason, Snapshot};
use crate::tui::app::App;
use crate::tui::dialog::{Item, Picker, Sheet, then};
use crate::tui::projects::Handle;
use crate::tui::text::{Paragraph, change_counts, muted, short_path};
use crate::tui::theme::Role;

const MOST_OFFERED: usize = 100;

pub fn take_snapshot(app: &mut App, client: &Handle) {
    let label = app.projects.label(client);
    app.call(
        format!("Taking a snapshot of {label}"),
        client,
        TakeSnapshot,
        move |app, snapshot| {
            app.tell(format!("Took snapshot {} of {label}", snapshot.id));
        },
    );
}

pub fn choose_rollback(app: &mut App, client: &Handle) {
    let (asked, client) = (client.clone(), client.clone());
    // Listing the snapshots first lets the keeper finish its account of the last action.
    app.work(
        "Reading the history",
        true,
        move |worker| Ok((worker.call(&asked, ListSnapshots)?, asked.timeline(MOST_OFFERED)?)),
        move |app, (snapshots, actions)| offer_rollbacks(app, &client, &actions, &snapshots),
    );
}

/// The actions that can be undone and then the snapshots, each the newest first.
pub fn offer_rollbacks(app: &mut App, client: &Handle, actions: &[Action], snapshots: &[Snapshot]) {
    let item = |time, label: String, target: RollbackTarget| {
        let (client, time) =
            (client.clone(), muted(format!("{:<7}", app.clock.short(time, "%H:%M"))));
        Item::new(label, move |app| plan(app, &client, target.clone())).lead(time)
    };
    let is_kept = |id: Option<u32>| snapshots.iter().any(|snapshot| Some(snapshot.id.0) == id);
    let undoable = actions.iter().filter(|action| {
        let has_changes = action.changes.is_some_and(|counts| counts != ChangeCounts::default());
        has_changes && is_kept(action.snapshot_before) && is_kept(action.snapshot_after)
    });
    let undos = undoable.map(|action| {
        let label = match action.kind {
            ActionKind::Rollback => format!("Undo the rollback: {}", action.command),
            _ => format!("Undo {}", action.command),
        };
        let counts = change_counts(action.changes.unwrap_or_default());
        item(action.started, label, RollbackTarget::Action(action.id)).note(counts)
    });
    let wholes = snapshots.iter().rev().map(|snapshot| {
        let label = format!("Restore snapshot {}: {}", snapshot.id, snapshot.description());
        let item = item(snapshot.time, label, RollbackTarget::Snapshot(snapshot.id));
        Item { is_dim: snapshot.reason == Reason::AfterAction, ..item }
    });
    let (items, label): (Vec<_>, _) = (undos.chain(wholes).collect(), app.projects.label(client));
    match items.is_empty() {
        true => app.warn(format!("{label} has no snapshot to roll back to yet")),
        false => app.show(Picker::new(format!("Roll {label} back"), items).filtered()),
    }
}

pub fn plan(app: &mut App, client: &Handle, target: RollbackTarget) {
    let asked = client.clone();
    app.wait_for("Looking for changes", client, PlanRollback(target), move |app, plan| {
        confirm_rollback(app, asked, plan);
    });
}

pub fn confirm_rollback(app: &mut App, client: Handle, plan: RollbackPlan) {
    let label = app.projects.label(&client);
    let mut body: Vec<_> =
        plan.warnings.iter().map(|it| Paragraph::new(Role::Warning, format!("▲ {it}"))).collect();
    body.push(Paragraph::plain(format!(
        "Result: {}. The present state is backed up first.",
        plan.counts
    )));
    body.extend(section("It ends", plan.ends.iter().map(|it| Paragraph::bullet(Role::Text, it))));
    body.extend(section("It leaves alone", plan.kept.iter().map(describe_kept)));
    body.extend(section("It changes", outline(&plan.outline)));
    let sheet = Sheet::new(format!("{label}: {}?", plan.title), Role::Warning, body);
    app.show(sheet.confirm("Roll back", move |app| {
        let (label, foreseen, call) =
            (label.clone(), plan.kept.clone(), Rollback(plan.target.clone()));
        app.call(format!("Rolling {label} back"), &client, call, move |app, done| {
            app.tell(format!(
                "Rolled {label} back: {}. The backup is snapshot {}",
                done.counts, done.backup
            ));
            if done.kept != foreseen && !done.kept.is_empty() {
                let body = done.kept.iter().map(describe_kept);
                let sheet =
                    Sheet::new("The rollback left these alone", Role::Warning, body.collect());
                app.show_outcome(sheet.acknowledge());
            }
        });
    }));
}

fn describe_kept(kept: &Kept) -> Paragraph {
    Paragraph::bullet(Role::Text, format!("{} ({})", kept.path, kept.why))
}

fn section(heading: &str, lines: impl Iterator<Item = Paragraph>) -> Vec<Paragraph> {
    let mut body: Vec<_> = lines.collect();
    if !body.is_empty() {
        body.splice(..0, [Paragraph::blank(), Paragraph::heading(heading)]);
    }
    body
}

fn outline(lines: &[String]) -> impl Iterator<Item = Paragraph> {
    lines.iter().map(|line| Paragraph::new(changes::role_of(line), line))
}

pub fn inspect_last(app: &mut App, client: &Handle) {
    let asked = client.clone();
    app.wait_for("Reading the last action", client, Inspect(None), move |app, action| {
        inspect(app, &asked, &action);
    });
}

pub fn inspect(app: &mut App, client: &Handle, action: &Action) {
    let mut facts = action.facts(app.clock.format(action.started, "%F %T"));
    facts.push(("Records", short_path(&client.project().dir())));
    facts.push(("Config", short_path(&client.project().home.config_file())));
    let processes = action.processes.iter().map(|line| Paragraph::new(Role::Text, line));
    let body = (facts.iter().map(|(name, value)| Paragraph::field(name, value)))
        .chain(section("Files", outline(&action.outline)))
        .chain(section("Processes", processes));
    let title = format!("{}: action {} ({})", app.projects.label(client), action.id, action.kind);
    let mut sheet = Sheet::new(title, Role::Accent, body.collect()).width(84).dismiss('c', "Close");
    if action.snapshot_before.is_some() {
        let (id, shown, undone) = (action.id, client.clone(), client.clone());
        let title = format!("What {} changed", action.command);
        sheet = sheet
            .button(
                'd',
                "Show the changes",
                then(move |app| changes::browse(app, &shown, Span::Action(id), &title)),
            )
            .button(
                'z',
                "Undo it",
                then(move |app| plan(app, &undone, RollbackTarget::Action(id))),
            );
    }
    app.show(sheet);
}
