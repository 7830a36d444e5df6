//! The commands that are about the dashboard itself.

use crate::tui::app::{App, Ending};
use crate::tui::command::{Command, Group};
use crate::tui::dialog::{Item, Picker, Sheet};
use crate::tui::keymap::Keymap;
use crate::tui::tab::{Attention, Tab};
use crate::tui::text::{Paragraph, Phrase, muted};
use crate::tui::theme::Role;

pub fn menu(app: &mut App) {
    let title = app.target().map_or("Menu".into(), |view| format!("Menu: {}", view.label));
    app.show(Picker::new(title, commands(app)));
}

pub fn palette(app: &mut App) {
    let title = app.target().map_or("Commands".into(), |view| format!("Commands: {}", view.label));
    app.show(Picker::new(title, commands(app)).filtered());
}

fn commands(app: &App) -> Vec<Item> {
    let here = if app.tabs.focus.is_some() { Group::Tab } else { Group::Overview };
    let listed = [Group::Project, here, Group::Dashboard].into_iter().flat_map(Group::commands);
    let item = |command: Command| {
        let refusal = app.refusal(command);
        let key = Phrase::new(Role::Accent, format!("{:<6} ", app.keymap.name(command)));
        let item = Item::new(command.spec().label, move |app| app.perform(command));
        let item = item.lead(key).note(muted(refusal.unwrap_or_default()));
        Item { key: app.keymap.keys(command).next(), is_dim: refusal.is_some(), ..item }
    };
    listed.filter(|command| *command != Command::Menu).map(item).collect()
}

/// Questions come first, then tabs that wait for the user, then tabs that have finished.
pub fn attend(app: &mut App) {
    let oldest = app.approvals.waiting().next();
    if let Some((project, id)) = oldest.map(|question| (question.project.clone(), question.tab())) {
        let tab = app.tabs.of(&project).find(|tab| id.is_some() && tab.id == id);
        if let Some(serial) = tab.map(|tab| tab.serial) {
            app.go_to(Some(serial));
        }
        app.approvals.open_first(app.now, |_| true);
        return;
    }
    let (before, after) = app.tabs.all().split_at(app.tabs.place(app.tabs.focus));
    let others = || after.iter().chain(before).filter(|tab| Some(tab.serial) != app.tabs.focus);
    let waits = |tab: &&Tab| tab.attention() == Attention::NeedsYou;
    match others().find(waits).or_else(|| others().find(|tab| tab.has_news)) {
        Some(tab) => app.go_to(Some(tab.serial)),
        None => attend_to_reviews(app),
    }
}

fn attend_to_reviews(app: &mut App) {
    let waiting = app.projects.all().iter().find(|view| view.project().state.unreviewed > 0);
    let Some(name) = waiting.map(|view| view.name().to_owned()) else {
        return app.tell("Nothing else needs you");
    };
    app.go_to(None);
    app.projects.select(&name);
    app.perform(Command::Review);
}

pub fn help(app: &mut App) {
    let prefix = app.keymap.prefix;
    let intro = format!(
        "In a tab, every key goes to the program except {prefix}, the prefix. Press it and then a \
         key from this list, or twice to send it. A digit picks a tab."
    );
    let mut body = vec![Paragraph::plain(intro)];
    for group in Group::ALL {
        body.extend([Paragraph::blank(), Paragraph::heading(group.heading())]);
        body.extend(group.commands().map(|command| {
            let keys =
                Phrase::new(Role::Warning, format!("{:<17} ", key_list(&app.keymap, command)));
            Paragraph::plain(command.spec().label).after(keys)
        }));
    }
    app.show(Sheet::new("Keys", Role::Accent, body).width(76));
}

fn key_list(keymap: &Keymap, command: Command) -> String {
    keymap.keys(command).map(|key| key.to_string()).collect::<Vec<_>>().join("  ")
}

pub fn messages(app: &mut App) {
    let mut body: Vec<_> = (app.news.lines.iter())
        .map(|line| {
            let time = muted(app.clock.short(line.time, "%H:%M:%S") + "  ");
            Paragraph::new(line.role, &line.text).after(time)
        })
        .collect();
    if body.is_empty() {
        body.push(Paragraph::new(Role::Muted, "There has been no message yet."));
    }
    app.show(Sheet::new("Messages", Role::Accent, body).width(100));
}

pub fn quit(app: &mut App) {
    let leave = |app: &mut App| app.ending = Some(Ending::Status(0));
    if app.jobs.is_empty() {
        return leave(app);
    }
    let mut body = vec![Paragraph::plain("Quitting cancels this work. Open tabs keep running.")];
    body.extend(app.jobs.labels().map(|label| Paragraph::bullet(Role::Text, label)));
    app.show(Sheet::new("Quit now?", Role::Warning, body).confirm("Quit", leave));
}
