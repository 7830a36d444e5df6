//! Choosing a theme.

use color_eyre::eyre::{OptionExt, Result};

use crate::project::{Config, Home};
use crate::tui::app::App;
use crate::tui::dialog::{Item, Picker, then};
use crate::tui::theme::Theme;

pub fn choose(app: &mut App) {
    let (names, before) = (Theme::names(&app.home), app.theme.clone());
    let current = names.iter().position(|name| *name == before.name);
    let item = |name: String| {
        let (shown, fallback, before) = (name.clone(), before.clone(), before.clone());
        let preview = then(move |app| wear(app, load(app, &shown).unwrap_or(fallback.clone())));
        let item = Item::new(name.clone(), move |app| match load(app, &name) {
            Ok(theme) => {
                wear(app, theme);
                if let Err(error) = remember(&app.home, &name) {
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

fn remember(home: &Home, name: &str) -> Result<()> {
    Config::edit(home, |_, document| {
        document.entry("dashboard").or_insert_with(toml_edit::table)["theme"] =
            toml_edit::value(name);
    })
}
