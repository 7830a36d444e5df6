//! The bytes that a program reads for a key: as xterm sends them, or in kitty's keyboard protocol.

use crossterm::event::{KeyCode, KeyEvent, KeyEventState, KeyModifiers};

use super::modes::Modes;

const DISAMBIGUATE: u8 = 1;
const ALTERNATE_KEYS: u8 = 4;
const ALL_KEYS: u8 = 8;
const ASSOCIATED_TEXT: u8 = 16;

/// Gives a key one name whatever terminal reported it; compare key bindings after this.
///
/// crossterm reports the bytes of `Ctrl-\`, `Ctrl-]`, `Ctrl-^` and `Ctrl-_` as Ctrl-4 to Ctrl-7.
pub fn normalize_key(mut key: KeyEvent) -> KeyEvent {
    match key.code {
        KeyCode::Char(digit @ '4'..='7') if key.modifiers.contains(KeyModifiers::CONTROL) => {
            key.code = KeyCode::Char(char::from(digit as u8 - b'4' + b'\\'));
        }
        _ => {}
    }
    key
}

/// Empty for an event that the program has no way, or no wish, to be told of.
pub fn encode_key(key: KeyEvent, modes: Modes) -> Vec<u8> {
    let mut key = normalize_key(key);
    match key.code {
        KeyCode::BackTab => {
            (key.code, key.modifiers) = (KeyCode::Tab, key.modifiers | KeyModifiers::SHIFT)
        }
        KeyCode::Char(c) if c.is_uppercase() && !key.state.contains(KeyEventState::CAPS_LOCK) => {
            key.modifiers |= KeyModifiers::SHIFT;
        }
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::SHIFT) => {
            key.code = KeyCode::Char(only(c.to_uppercase()).unwrap_or(c));
        }
        _ => {}
    }
    let encoded = match character(key.code) {
        Some(c) if needs_kitty(key, modes.kitty_keys) => Some(kitty(key, c, modes.kitty_keys)),
        Some(c) => Some(legacy(key, c, modes)),
        None => functional(key, modes),
    };
    encoded.unwrap_or_default().into()
}

fn only(mut chars: impl Iterator<Item = char>) -> Option<char> {
    chars.next().filter(|_| chars.next().is_none())
}

fn character(code: KeyCode) -> Option<char> {
    match code {
        KeyCode::Char(c) => Some(c),
        KeyCode::Enter => Some('\r'),
        KeyCode::Tab => Some('\t'),
        KeyCode::Backspace => Some('\x7f'),
        KeyCode::Esc => Some('\x1b'),
        KeyCode::Null => Some('\0'),
        _ => None,
    }
}

fn types_text(key: KeyEvent) -> bool {
    matches!(key.code, KeyCode::Char(_)) && (key.modifiers - KeyModifiers::SHIFT).is_empty()
}

fn needs_kitty(key: KeyEvent, flags: u8) -> bool {
    let ambiguous = key.code == KeyCode::Esc || !(key.modifiers.is_empty() || types_text(key));
    flags & ALL_KEYS != 0 || (flags & DISAMBIGUATE != 0 && ambiguous)
}

/// The parameter that carries the modifiers.
fn modifier_field(key: KeyEvent) -> String {
    use KeyModifiers as Held;
    let order = [Held::SHIFT, Held::ALT, Held::CONTROL, Held::SUPER, Held::HYPER, Held::META];
    let held = order.iter().enumerate().filter(|(_, held)| key.modifiers.contains(**held));
    (1 + held.map(|(bit, _)| 1 << bit).sum::<u8>()).to_string()
}

fn kitty(key: KeyEvent, c: char, flags: u8) -> String {
    let base = only(c.to_lowercase()).unwrap_or(c);
    let mut code = u32::from(base).to_string();
    if flags & ALTERNATE_KEYS != 0 && base != c && key.modifiers.contains(KeyModifiers::SHIFT) {
        code = format!("{code}:{}", u32::from(c));
    }
    let with_text = flags & ASSOCIATED_TEXT != 0 && types_text(key);
    match modifier_field(key).as_str() {
        field if with_text => format!("\x1b[{code};{field};{}u", u32::from(c)),
        "1" => format!("\x1b[{code}u"),
        field => format!("\x1b[{code};{field}u"),
    }
}

fn legacy(key: KeyEvent, c: char, modes: Modes) -> String {
    let [shift, alt, control] = [KeyModifiers::SHIFT, KeyModifiers::ALT, KeyModifiers::CONTROL]
        .map(|held| key.modifiers.contains(held));
    let back_tab = c == '\t' && key.modifiers == KeyModifiers::SHIFT;
    if modes.modify_other_keys == 2 && !(key.modifiers.is_empty() || types_text(key) || back_tab) {
        return format!("\x1b[27;{};{}~", modifier_field(key), u32::from(c));
    }
    if key.modifiers.intersects(KeyModifiers::SUPER | KeyModifiers::HYPER | KeyModifiers::META) {
        return String::new();
    }
    let escape = if alt { "\x1b" } else { "" };
    let c = match c {
        '\t' if shift => return format!("{escape}\x1b[Z"),
        // A line feed is a new line to the agents and still Enter to a shell.
        '\r' if shift && !alt => '\n',
        _ if !control => c,
        '\x7f' => '\x08',
        ' ' | '2' => '\0',
        '3' => '\x1b',
        '/' | '-' => '\x1f',
        '~' => '\x1e',
        '8' | '?' => '\x7f',
        '@'..='_' | 'a'..='z' => char::from(c as u8 & 0x1f),
        _ => c,
    };
    format!("{escape}{c}")
}

fn functional(key: KeyEvent, modes: Modes) -> Option<String> {
    let kitty = modes.kitty_keys != 0;
    let (number, action): (u16, _) = match key.code {
        KeyCode::Up => (1, 'A'),
        KeyCode::Down => (1, 'B'),
        KeyCode::Right => (1, 'C'),
        KeyCode::Left => (1, 'D'),
        KeyCode::KeypadBegin => (1, 'E'),
        KeyCode::End => (1, 'F'),
        KeyCode::Home => (1, 'H'),
        KeyCode::Insert => (2, '~'),
        KeyCode::Delete => (3, '~'),
        KeyCode::PageUp => (5, '~'),
        KeyCode::PageDown => (6, '~'),
        KeyCode::F(3) if kitty => (13, '~'),
        KeyCode::F(n @ 1..=4) => (1, char::from(b'O' + n)),
        KeyCode::F(n @ 13..=35) if kitty => (57363 + u16::from(n), 'u'),
        KeyCode::F(n @ 5..=20) => {
            let numbers = [15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34];
            (numbers[usize::from(n - 5)], '~')
        }
        KeyCode::Menu if kitty => (57363, 'u'),
        KeyCode::Menu => (29, '~'),
        _ => return None,
    };
    let single_shift = !kitty && (modes.application_cursor || matches!(key.code, KeyCode::F(_)));
    Some(match (number, modifier_field(key).as_str()) {
        (1, "1") if single_shift => format!("\x1bO{action}"),
        (1, "1") => format!("\x1b[{action}"),
        (_, "1") => format!("\x1b[{number}{action}"),
        (_, field) => format!("\x1b[{number};{field}{action}"),
    })
}
