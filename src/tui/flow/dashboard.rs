//! The commands that are about the dashboard itself.

use std::path::Path;

use color_eyre::eyre::{OptionExt, Result};

use crate::base::dir::{Dir, if_exists};
use crate::tui::app::{App, Ending};
use crate::tui::command::{Command, Group};
use crate::tui::dialog::{Item, Picker, Sheet, then};
use crate::tui::keymap::Keymap;
use crate::tui::tab::{Attention, Tab};
use crate::tui::text::{Paragraph, Phrase, muted};
use crate::tui::theme::{Role, Theme};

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

pub fn choose_theme(app: &mut App) {
    let (names, before) = (Theme::names(&app.home), app.theme.clone());
    let current = names.iter().position(|name| *name == before.name);
    let item = |name: String| {
        let (shown, fallback, before) = (name.clone(), before.clone(), before.clone());
        let preview = then(move |app| wear(app, load(app, &shown).unwrap_or(fallback.clone())));
        let item = Item::new(name.clone(), move |app| match load(app, &name) {
            Ok(theme) => {
                wear(app, theme);
                if let Err(error) = remember_theme(&app.home.config_file(), &name) {
                    app.warn(format!(
                        "The theme lasts until you quit, as config.toml cannot be changed: {error}"
                    ));
                }
            }
            Err(error) => {
                wear(app, before.clone());
                app.report("Loading the theme", &error);
            }
        });
        Item { preview: Some(preview), ..item }
    };
    let picker = Picker::new("Theme", names.into_iter().map(item).collect()).starting_at(current);
    app.show(picker.on_cancel(then(move |app| wear(app, before.clone()))));
}

fn load(app: &App, name: &str) -> Result<Theme> {
    Theme::load(&app.home, name)?.ok_or_eyre("its file has gone")
}

fn wear(app: &mut App, theme: Theme) {
    for tab in app.tabs.all() {
        tab.send(theme.palette());
    }
    app.theme = theme;
}

/// Keeps the file's comments and permissions, and a link that leads to it.
fn remember_theme(config: &Path, name: &str) -> Result<()> {
    use std::os::unix::fs::MetadataExt;
    let path = if_exists(config.canonicalize())?.unwrap_or_else(|| config.to_owned());
    let text = if_exists(std::fs::read_to_string(&path))?.unwrap_or_default();
    let mut document: toml_edit::DocumentMut = text.parse()?;
    let table = document.entry("dashboard").or_insert_with(toml_edit::table).as_table_like_mut();
    let theme = table.ok_or_eyre("`dashboard` is no table")?.entry("theme");
    *theme.or_insert(toml_edit::Item::None) = toml_edit::value(name);
    let (folder, file) = path.parent().zip(path.file_name()).ok_or_eyre("it is no file")?;
    std::fs::create_dir_all(folder)?;
    let permissions = path.metadata().map_or(0o600, |metadata| metadata.mode() & 0o777);
    Ok(Dir::open(folder)?.write_durably(file, document.to_string().as_bytes(), permissions)?)
}
