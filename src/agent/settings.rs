//! An agent's settings files in the box, in TOML or JSON. What the user set there is kept.

use std::path::Path;

use color_eyre::eyre::{OptionExt, Result, WrapErr};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, TableLike};

use super::Agent;
use crate::base::dir::{Dir, if_exists};

const LARGEST_FILE: u64 = 16 << 20;
/// Claude Code remembers an approved key by this many characters of its end.
const KEY_END: usize = 20;

pub type Settings = Map<String, Value>;

impl Agent {
    /// Gets it past its first-run screens. `key` is the one in its environment.
    pub fn prepare_settings(&self, box_home: &Dir, workspace: &Path, key: &str) -> Result<()> {
        let key_end = &key[key.ceil_char_boundary(key.len().saturating_sub(KEY_END))..];
        let fill = |text: &str| {
            text.replace("{workspace}", &workspace.to_string_lossy()).replace("{key_end}", key_end)
        };
        self.settings.iter().try_for_each(|(file, wanted)| {
            let wanted = serde_json::to_value(wanted)?;
            change(box_home, file.as_ref(), |settings| add_missing(settings, &wanted, &fill))
        })
    }
}

fn add_missing(present: &mut Settings, wanted: &Value, fill: &impl Fn(&str) -> String) {
    for (key, value) in wanted.as_object().into_iter().flatten() {
        let empty = match value {
            Value::Object(_) => Map::new().into(),
            Value::Array(_) => Value::Array(Vec::new()),
            plain => plain.clone(),
        };
        match (present.entry(fill(key)).or_insert(empty), value) {
            (Value::Object(inner), _) => add_missing(inner, value, fill),
            (Value::Array(items), Value::Array(wanted)) => {
                let filled =
                    wanted.iter().map(|it| it.as_str().map_or(it.clone(), |it| fill(it).into()));
                let missing: Vec<_> = filled.filter(|it| it != "" && !items.contains(it)).collect();
                items.extend(missing);
            }
            _ => {}
        }
    }
}

pub fn parse(file: &Path, text: &str) -> Result<Settings> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Settings::new()),
        text if is_toml(file) => Ok(toml::from_str(text)?),
        text => Ok(serde_json::from_str(text)?),
    }
}

fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|kind| kind == "toml")
}

pub fn change(box_home: &Dir, file: &Path, change: impl FnOnce(&mut Settings)) -> Result<()> {
    let work = || -> Result<()> {
        let text =
            String::from_utf8(if_exists(box_home.read(file, LARGEST_FILE))?.unwrap_or_default())?;
        let before = parse(file, &text)?;
        let mut after = before.clone();
        change(&mut after);
        let text = match is_toml(file) {
            _ if after == before => return Ok(()),
            true => {
                let mut document: DocumentMut = text.parse()?;
                apply(document.as_table_mut(), &before, &after)?;
                document.to_string()
            }
            false => serde_json::to_string_pretty(&after)?,
        };
        Ok(box_home.write(file, text.as_bytes(), 0o600)?)
    };
    work().wrap_err_with(|| {
        format!("cannot prepare ~/{} in the box; mend or remove it", file.display())
    })
}

/// Touches only what differs, so that comments stay.
fn apply(table: &mut dyn TableLike, before: &Settings, after: &Settings) -> Result<()> {
    before.keys().filter(|key| !after.contains_key(*key)).for_each(|key| drop(table.remove(key)));
    for (key, value) in after.iter().filter(|(key, value)| before.get(*key) != Some(value)) {
        let Value::Object(inner) = value else {
            let value = toml::Value::try_from(value)?.to_string().parse::<toml_edit::Value>()?;
            table.insert(key, value.into());
            continue;
        };
        let old = before.get(key).and_then(Value::as_object);
        if old.is_none() {
            let mut empty = toml_edit::Table::new();
            empty.set_implicit(true);
            table.insert(key, empty.into());
        }
        let below = table.get_mut(key).and_then(|item| item.as_table_like_mut());
        apply(below.ok_or_eyre("it is not a table")?, old.unwrap_or(&Map::new()), inner)?;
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
        let codex = crate::agent::named(&Default::default(), "Codex").unwrap();
        codex.prepare_settings(&dir, "/workspaces/a".as_ref(), "").unwrap();

        let text = std::fs::read_to_string(home.path().join(".codex/config.toml")).unwrap();
        let settings: toml::Table = text.parse().unwrap();
        assert!(text.starts_with("# mine\napproval_policy = \"untrusted\"\n"), "{text}");
        assert_eq!(settings["features"]["apps"].as_bool(), Some(true));
        assert_eq!(settings["features"]["daemon_auto_start"].as_bool(), Some(false));
        assert_eq!(settings["projects"]["/workspaces/a"]["trust_level"].as_str(), Some("trusted"));
    }
}
