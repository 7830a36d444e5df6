//! The bytes that a program reads for the mouse, a paste or a change of focus.
//!
//! Each function returns nothing when the program has not asked for the event.

use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::keys::encode_key;
use super::modes::{Modes, MouseEncoding, MouseTracking};

const ROWS_PER_NOTCH: usize = 3;

/// Encodes an event whose `column` and `row` count from 0 at the pane's top left.
pub fn encode_mouse(event: MouseEvent, modes: Modes) -> Vec<u8> {
    if modes.mouse == MouseTracking::Off {
        return wheel_as_arrows(event.kind, modes);
    }
    let number = |button| match button {
        MouseButton::Left => 0,
        MouseButton::Middle => 1,
        MouseButton::Right => 2,
    };
    let sgr = modes.mouse_encoding == MouseEncoding::Sgr;
    let (mut code, needs): (u32, _) = match event.kind {
        MouseEventKind::Down(button) => (number(button), MouseTracking::Press),
        MouseEventKind::Up(button) => {
            (if sgr { number(button) } else { 3 }, MouseTracking::Release)
        }
        MouseEventKind::Drag(button) => (32 + number(button), MouseTracking::Drag),
        MouseEventKind::Moved => (35, MouseTracking::Motion),
        MouseEventKind::ScrollUp => (64, MouseTracking::Press),
        MouseEventKind::ScrollDown => (65, MouseTracking::Press),
        MouseEventKind::ScrollLeft => (66, MouseTracking::Press),
        MouseEventKind::ScrollRight => (67, MouseTracking::Press),
    };
    if modes.mouse < needs {
        return Vec::new();
    }
    for (held, bit) in
        [(KeyModifiers::SHIFT, 4), (KeyModifiers::ALT, 8), (KeyModifiers::CONTROL, 16)]
    {
        if modes.mouse != MouseTracking::Press && event.modifiers.contains(held) {
            code += bit;
        }
    }
    let (x, y) = (u32::from(event.column) + 1, u32::from(event.row) + 1);
    let fields = [code, x, y].into_iter().map(|field| field + 32);
    let packed: Option<Vec<u8>> = match modes.mouse_encoding {
        MouseEncoding::Sgr => {
            let action = if needs == MouseTracking::Release { 'm' } else { 'M' };
            return format!("\x1b[<{code};{x};{y}{action}").into();
        }
        MouseEncoding::Utf8 => {
            fields.map(char::from_u32).collect::<Option<String>>().map(Vec::from)
        }
        MouseEncoding::Bytes => fields.map(|field| field.try_into().ok()).collect(),
    };
    packed.map(|packed| [b"\x1b[M", &*packed].concat()).unwrap_or_default()
}

fn wheel_as_arrows(kind: MouseEventKind, modes: Modes) -> Vec<u8> {
    let arrow = match kind {
        _ if !(modes.alternate_screen && modes.alternate_scroll) => return Vec::new(),
        MouseEventKind::ScrollUp => KeyCode::Up,
        MouseEventKind::ScrollDown => KeyCode::Down,
        _ => return Vec::new(),
    };
    encode_key(arrow.into(), modes).repeat(ROWS_PER_NOTCH)
}

/// Line breaks become Enter. Other controls but Tab are dropped, so that a paste can neither close
/// its own bracket nor press keys.
pub fn encode_paste(text: &str, modes: Modes) -> Vec<u8> {
    let mut text = text.replace("\r\n", "\r").replace('\n', "\r");
    text.retain(|c| !c.is_control() || matches!(c, '\t' | '\r'));
    if modes.bracketed_paste { format!("\x1b[200~{text}\x1b[201~").into() } else { text.into() }
}

pub fn encode_focus(focused: bool, modes: Modes) -> Vec<u8> {
    match (modes.focus_reports, focused) {
        (false, _) => Vec::new(),
        (true, true) => b"\x1b[I".into(),
        (true, false) => b"\x1b[O".into(),
    }
}
