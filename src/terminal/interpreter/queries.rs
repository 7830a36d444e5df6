//! The answers to a program's questions about its terminal.
//!
//! An answer reaches the program as if typed, so none repeats text that was written to the screen.

use super::Interpreter;
use crate::terminal::scanner::Csi;
use crate::terminal::style::Rgb;

pub fn answer(terminal: &Interpreter, csi: Csi) -> Option<String> {
    let (canvas, modes, first) = (terminal.canvas(), terminal.modes(), csi.number(0));
    let private = if csi.prefix == b'?' { "?" } else { "" };
    Some(match (csi.prefix, csi.intermediate, csi.action, first) {
        (0, 0, b'c', 0) => "\x1b[?62;22c".into(),
        // The xterm version from which vim uses mouse reports that work at any width.
        (b'>', 0, b'c', 0) => "\x1b[>0;277;0c".into(),
        (b'>', 0, b'q', 0) => format!("\x1bP>|SafeDev {}\x1b\\", env!("CARGO_PKG_VERSION")),
        (0, 0, b'n', 5) => "\x1b[0n".into(),
        (0 | b'?', 0, b'n', 6) => {
            let (row, col) = canvas.position();
            let top = if terminal.settings.writer.origin_mode { canvas.region().start } else { 0 };
            format!("\x1b[{private}{};{}R", row.saturating_sub(top) + 1, col + 1)
        }
        (b'?', 0, b'n', 996) => {
            format!("\x1b[?997;{}n", if is_dark(terminal.palette[1]) { 1 } else { 2 })
        }
        (0, 0, b't', 18) => format!("\x1b[8;{};{}t", canvas.size().rows, canvas.size().cols),
        (b'?', 0, b'u', _) => format!("\x1b[?{}u", modes.kitty_keys),
        (b'?', 0, b'm', 4) => format!("\x1b[>4;{}m", modes.modify_other_keys),
        (0 | b'?', b'$', b'p', _) => {
            let settings = &terminal.settings;
            let on = match (csi.prefix, first) {
                (0, _) => (first == 4).then_some(settings.flow.insert),
                (_, 6) => Some(settings.writer.origin_mode),
                (_, 7) => Some(settings.flow.wrap),
                (_, 25) => Some(!settings.cursor_hidden),
                (_, 2026) => Some(settings.in_frame),
                _ => modes.is_on(first),
            };
            format!("\x1b[{private}{first};{}$y", on.map_or(0, |on| if on { 1 } else { 2 }))
        }
        _ => return None,
    })
}

/// The text that answers the string `code;text`.
pub fn answer_string([fg, bg]: [Rgb; 2], code: &str, text: &str) -> Option<String> {
    let color = |(r, g, b): Rgb| format!("rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}");
    match (code, text) {
        ("10" | "12", "?") => Some(color(fg)),
        ("11", "?") => Some(color(bg)),
        // Says that status reports are understood.
        ("7501", "?") => Some("?".into()),
        _ => None,
    }
}

fn is_dark((r, g, b): Rgb) -> bool {
    299 * u32::from(r) + 587 * u32::from(g) + 114 * u32::from(b) < 128_000
}
