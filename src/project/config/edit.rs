//! Changing config.toml on the user's word, and keeping the rest of it as they wrote it.

use std::fs::File;

use color_eyre::eyre::{Result, WrapErr};
use toml_edit::{Array, DocumentMut, Item};

use super::Config;
use crate::base::dir::replace_users;
use crate::project::Home;

impl Config {
    /// `change` gets the rules that allow and those that deny.
    pub fn edit_rules(
        home: &Home,
        change: impl FnOnce(&mut Vec<String>, &mut Vec<String>),
    ) -> Result<()> {
        Self::edit(home, |config, document| {
            let texts = |rules: &[toml::Spanned<String>]| -> Vec<String> {
                rules.iter().map(|rule| rule.get_ref().clone()).collect()
            };
            let (mut allow, mut deny) = (texts(&config.network.allow), texts(&config.network.deny));
            change(&mut allow, &mut deny);
            let table = document.entry("network").or_insert_with(toml_edit::table);
            set_list(&mut table["allow"], &allow);
            set_list(&mut table["deny"], &deny);
        })
    }

    pub fn edit(home: &Home, change: impl FnOnce(&Self, &mut DocumentMut)) -> Result<()> {
        let turn = File::create(home.run_dir().join("config.lock"))?;
        turn.lock()?;
        let config = Self::load(home)?;
        let mut document: DocumentMut = config.source.text.parse()?;
        change(&config, &mut document);
        let mut text = document.to_string();
        if config.source.text.contains("\r\n") {
            text = text.lines().flat_map(|line| [line, "\r\n"]).collect();
        }
        let write = || replace_users(&home.config_file(), text.as_bytes());
        write().wrap_err_with(|| format!("cannot change {}", config.source.path))
    }
}

/// Entries that stay keep their comments.
pub fn set_list(item: &mut Item, wanted: &[String]) {
    if item.is_none() && !wanted.is_empty() {
        *item = toml_edit::value(Array::new());
    }
    let Some(list) = item.as_array_mut() else { return };
    list.retain(|entry| wanted.iter().any(|text| entry.as_str() == Some(text)));
    for text in wanted {
        if list.iter().all(|entry| entry.as_str() != Some(text)) {
            list.push(text);
        }
    }
}
