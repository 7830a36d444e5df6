//! Getting an agent past its first-run screens, without undoing what the user set in the box.

use std::path::Path;

use color_eyre::eyre::{Result, WrapErr};
use toml_edit::{DocumentMut, Item, TableLike};

use super::Agent;
use crate::base::dir::{Dir, if_exists};

const LARGEST_FILE: u64 = 1 << 20;

impl Agent {
    pub fn prepare_settings(&self, box_home: &Dir, workspace: &Path) -> Result<()> {
        for (file, wanted) in &self.settings {
            let prepare = || -> Result<()> {
                let present = if_exists(box_home.read(file, LARGEST_FILE))?.unwrap_or_default();
                let mut document: DocumentMut = String::from_utf8(present)?.parse()?;
                add_missing(document.as_table_mut(), wanted, &workspace.to_string_lossy())?;
                Ok(box_home.update(file, document.to_string().as_bytes(), 0o600)?)
            };
            prepare().wrap_err_with(|| {
                format!("cannot prepare ~/{file} in the box; mend or remove it")
            })?;
        }
        Ok(())
    }
}

fn add_missing(present: &mut dyn TableLike, wanted: &toml::Table, workspace: &str) -> Result<()> {
    for (key, value) in wanted {
        let entry = present.entry(&key.replace("{workspace}", workspace));
        let toml::Value::Table(inner) = value else {
            entry.or_insert(Item::Value(value.to_string().parse()?));
            continue;
        };
        let mut empty = toml_edit::Table::new();
        empty.set_implicit(true);
        if let Some(table) = entry.or_insert(empty.into()).as_table_like_mut() {
            add_missing(table, inner, workspace)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_only_what_is_missing() {
        let home = tempfile::tempdir().unwrap();
        let dir = Dir::open(home.path()).unwrap();
        let own = "# mine\napproval_policy = \"untrusted\"\nfeatures = { apps = true }\n";
        dir.write(".codex/config.toml", own.as_bytes(), 0o600).unwrap();
        crate::agent::named("Codex")
            .unwrap()
            .prepare_settings(&dir, "/workspaces/a".as_ref())
            .unwrap();

        let text = std::fs::read_to_string(home.path().join(".codex/config.toml")).unwrap();
        let settings: toml::Table = text.parse().unwrap();
        assert!(text.starts_with("# mine\napproval_policy = \"untrusted\"\n"), "{text}");
        assert_eq!(settings["features"]["apps"].as_bool(), Some(true));
        assert_eq!(settings["features"]["daemon_auto_start"].as_bool(), Some(false));
        assert_eq!(settings["projects"]["/workspaces/a"]["trust_level"].as_str(), Some("trusted"));
    }
}
