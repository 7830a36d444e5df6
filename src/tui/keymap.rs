//! Which key gives which command, after the user's own bindings.

use std::fmt;
use std::str::FromStr;

use color_eyre::eyre::Result;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use toml::Spanned;

use super::command::{Command, Context};
use crate::project::Config;
use crate::terminal::normalize_key;

const DEFAULT_PREFIX: Key = Key { code: KeyCode::Char(']'), modifiers: KeyModifiers::CONTROL };

const MODIFIERS: [(&str, KeyModifiers); 3] =
    [("Ctrl", KeyModifiers::CONTROL), ("Alt", KeyModifiers::ALT), ("Shift", KeyModifiers::SHIFT)];

const NAMED: [(&str, KeyCode); 15] = [
    ("Space", KeyCode::Char(' ')),
    ("Enter", KeyCode::Enter),
    ("Esc", KeyCode::Esc),
    ("Tab", KeyCode::Tab),
    ("Backspace", KeyCode::Backspace),
    ("Delete", KeyCode::Delete),
    ("Insert", KeyCode::Insert),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("PageUp", KeyCode::PageUp),
    ("PageDown", KeyCode::PageDown),
];

/// A key in the one form in which bindings compare it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    code: KeyCode,
    modifiers: KeyModifiers,
}

impl Key {
    /// The character that it types, if it types one.
    pub fn character(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }

    /// The place in the tab bar that a digit stands for.
    pub fn place(self) -> Option<usize> {
        Some(self.character()?.to_digit(10)?.checked_sub(1)? as usize)
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        let KeyEvent { code, modifiers, .. } = normalize_key(event);
        match code {
            KeyCode::Char(c) if modifiers.contains(KeyModifiers::SHIFT) => Self {
                code: KeyCode::Char(c.to_ascii_uppercase()),
                modifiers: modifiers - KeyModifiers::SHIFT,
            },
            KeyCode::BackTab => {
                Self { code: KeyCode::Tab, modifiers: modifiers | KeyModifiers::SHIFT }
            }
            _ => Self { code, modifiers },
        }
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.code, key.modifiers)
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = || format!("{text:?} is no key; write keys as x, ctrl-x, alt-enter or f2");
        let (mut rest, mut modifiers) = (text.trim(), KeyModifiers::NONE);
        while let Some((word, tail)) = rest.split_once(['-', '+']).filter(|_| rest.len() > 1) {
            let held = MODIFIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
            modifiers |= held.ok_or_else(unknown)?.1;
            rest = tail;
        }
        let function = rest.strip_prefix(['f', 'F']).and_then(|number| number.parse().ok());
        let code = match (rest.parse::<char>(), function) {
            // Most terminals cannot tell Ctrl-A from Ctrl-a.
            (Ok(c), _) if modifiers == KeyModifiers::CONTROL => {
                KeyCode::Char(c.to_ascii_lowercase())
            }
            (Ok(c), _) => KeyCode::Char(c),
            (_, Some(number @ 1..=24)) => KeyCode::F(number),
            _ => {
                NAMED
                    .iter()
                    .find(|(name, _)| name.eq_ignore_ascii_case(rest))
                    .ok_or_else(unknown)?
                    .1
            }
        };
        Ok(KeyEvent::new(code, modifiers).into())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, _) in MODIFIERS.iter().filter(|(_, held)| self.modifiers.contains(*held)) {
            write!(f, "{name}-")?;
        }
        match NAMED.iter().find(|(_, code)| *code == self.code) {
            Some((name, _)) => f.write_str(name),
            None => self.code.fmt(f),
        }
    }
}

pub struct Keymap {
    pub prefix: Key,
    bindings: Vec<(Key, Command)>,
}

impl Keymap {
    /// A user's binding replaces the command's keys, and takes its key from any default.
    pub fn configured(config: &Config) -> Result<Self> {
        let prefix = match &config.dashboard.prefix {
            Some(text) => parse_prefix(text.get_ref()).map_err(|e| config.error_at(text, e))?,
            None => DEFAULT_PREFIX,
        };
        let mut keymap = Self { prefix, bindings: Vec::new() };
        let mut own: Vec<(&String, &Spanned<String>)> = config.dashboard.keys.iter().collect();
        own.sort_by_key(|(_, keys)| keys.span().start);
        for (name, keys) in own {
            keymap.rebind(name, keys.get_ref()).map_err(|error| config.error_at(keys, error))?;
        }
        let is_rebound =
            |command: &Command| config.dashboard.keys.contains_key(command.spec().name);
        for &command in Command::ALL.iter().filter(|command| !is_rebound(command)) {
            for word in command.spec().default_keys.split_whitespace() {
                // It is refused only where the user has given the key another use.
                let _ = keymap.bind(word, command);
            }
        }
        Ok(keymap)
    }

    fn rebind(&mut self, name: &str, keys: &str) -> Result<(), String> {
        let command = Command::ALL.iter().find(|command| command.spec().name == name);
        let command = command.ok_or_else(|| {
            let names: Vec<_> = Command::ALL.iter().map(|command| command.spec().name).collect();
            format!("there is no command called {name:?}; use {}", names.join(", "))
        })?;
        keys.split_whitespace().try_for_each(|word| self.bind(word, *command))
    }

    fn bind(&mut self, word: &str, command: Command) -> Result<(), String> {
        let key: Key = word.parse()?;
        let contexts = command.spec().group.contexts();
        if key == self.prefix {
            return Err(format!("{key} is the prefix; choose another key"));
        } else if key.place().is_some_and(|place| (place, command) != (0, Command::Overview)) {
            return Err(format!("{key} picks a tab; choose another key"));
        } else if let Some(other) = contexts.iter().find_map(|context| self.command(*context, key))
        {
            return Err(format!(
                "{key} is also given to {}; choose another key",
                other.spec().name
            ));
        }
        self.bindings.push((key, command));
        Ok(())
    }

    pub fn command(&self, context: Context, key: Key) -> Option<Command> {
        let bound = self.bindings.iter().filter(|(bound, _)| *bound == key);
        bound.map(|(_, command)| *command).find(|it| it.spec().group.contexts().contains(&context))
    }

    pub fn keys(&self, command: Command) -> impl Iterator<Item = Key> {
        self.bindings.iter().filter(move |(_, bound)| *bound == command).map(|(key, _)| *key)
    }

    /// The first of its keys, or nothing.
    pub fn name(&self, command: Command) -> String {
        self.keys(command).next().map(|key| key.to_string()).unwrap_or_default()
    }
}

fn parse_prefix(text: &str) -> Result<Key, String> {
    let key: Key = text.parse()?;
    if (key.modifiers - KeyModifiers::SHIFT).is_empty() && !matches!(key.code, KeyCode::F(_)) {
        return Err(format!("{key} is needed for typing; use a prefix such as ctrl-b or f12"));
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Home;

    fn keymap(config: &str) -> Result<Keymap> {
        let folder = tempfile::tempdir()?;
        let home = Home::at(folder.path())?;
        std::fs::write(home.config_file(), config)?;
        Keymap::configured(&Config::load(&home)?)
    }

    fn key(text: &str) -> Key {
        text.parse().unwrap()
    }

    #[test]
    fn no_two_default_keys_clash() {
        let keymap = keymap("").unwrap();
        for command in Command::ALL {
            let wanted = command.spec().default_keys.split_whitespace().count();
            assert_eq!(keymap.keys(*command).count(), wanted, "{command:?}");
        }
    }

    #[test]
    fn a_key_has_one_form_however_it_is_written_or_reported() {
        assert_eq!(key("Ctrl+B"), key("ctrl-b"));
        assert_eq!(key("shift-s"), key("S"));
        assert_eq!(key("alt--").to_string(), "Alt--");
        assert_eq!(key("F12").to_string(), "F12");
        assert_eq!(
            Key::from(KeyEvent::new(KeyCode::Char('5'), KeyModifiers::CONTROL)),
            key("ctrl-]")
        );
    }

    #[test]
    fn a_binding_replaces_the_default_and_takes_the_key_from_another() {
        let keymap = keymap("[dashboard.keys]\nshell = 'q f2'\nkill = ''").unwrap();
        let command = |text| keymap.command(Context::Overview, key(text));
        assert_eq!(["q", "f2"].map(command), [Some(Command::Shell); 2]);
        assert_eq!(["s", "x"].map(command), [None; 2]);
        assert_eq!(keymap.name(Command::Quit), "Ctrl-c");
    }

    #[test]
    fn every_mistake_names_its_line() {
        for (text, cause) in [
            ("\n[dashboard]\nprefix = 'a'", "needed for typing"),
            ("\n[dashboard.keys]\nshell = 'hyper-x'", "is no key"),
            ("\n[dashboard.keys]\nshel = 'x'", "no command called \"shel\""),
            ("\n[dashboard.keys]\nshell = '2'", "picks a tab"),
            ("[dashboard.keys]\nshell = 'x'\nmenu = 'x'", "also given to shell"),
        ] {
            let message = keymap(text).err().unwrap().to_string();
            assert!(message.contains("config.toml, line 3: "), "{message}");
            assert!(message.contains(cause), "{message}");
        }
    }
}
