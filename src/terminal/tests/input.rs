//! The bytes for keys, the mouse, pastes and focus, under the modes that programs ask for.

use crossterm::event::KeyCode::{self, *};
use crossterm::event::{KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::Tab;
use crate::terminal::*;

const NONE: KeyModifiers = KeyModifiers::NONE;
const SHIFT: KeyModifiers = KeyModifiers::SHIFT;
const ALT: KeyModifiers = KeyModifiers::ALT;
const CTRL: KeyModifiers = KeyModifiers::CONTROL;

fn after(request: &str) -> Modes {
    Tab::showing(2, 2, request).screen.modes()
}

#[test]
fn keys_in_each_protocol() {
    let protocols = ["", "\x1b[?1h\x1b[>4;2m", "\x1b[>7u"].map(after);
    let cases: [(KeyCode, KeyModifiers, [&str; 3]); _] = [
        (Char('é'), NONE, ["é"; 3]),
        (Char('A'), SHIFT, ["A"; 3]),
        (Char('c'), CTRL, ["\x03", "\x1b[27;5;99~", "\x1b[99;5u"]),
        (Char('C'), CTRL | SHIFT, ["\x03", "\x1b[27;6;67~", "\x1b[99:67;6u"]),
        (Char('b'), ALT, ["\x1bb", "\x1b[27;3;98~", "\x1b[98;3u"]),
        (Char(' '), CTRL, ["\0", "\x1b[27;5;32~", "\x1b[32;5u"]),
        (Char('5'), CTRL, ["\x1d", "\x1b[27;5;93~", "\x1b[93;5u"]),
        (Enter, NONE, ["\r"; 3]),
        (Enter, SHIFT, ["\n", "\x1b[27;2;13~", "\x1b[13;2u"]),
        (Enter, ALT, ["\x1b\r", "\x1b[27;3;13~", "\x1b[13;3u"]),
        (Esc, NONE, ["\x1b", "\x1b", "\x1b[27u"]),
        (Backspace, NONE, ["\x7f"; 3]),
        (BackTab, SHIFT, ["\x1b[Z", "\x1b[Z", "\x1b[9;2u"]),
        (Up, NONE, ["\x1b[A", "\x1bOA", "\x1b[A"]),
        (Left, CTRL | SHIFT, ["\x1b[1;6D"; 3]),
        (Delete, ALT, ["\x1b[3;3~"; 3]),
        (F(1), NONE, ["\x1bOP", "\x1bOP", "\x1b[P"]),
        (F(3), SHIFT, ["\x1b[1;2R", "\x1b[1;2R", "\x1b[13;2~"]),
        (F(12), NONE, ["\x1b[24~"; 3]),
    ];
    for (code, held, expected) in cases {
        let sent = protocols.map(|modes| encode_key(KeyEvent::new(code, held), modes));
        assert_eq!(sent.map(|sent| String::from_utf8(sent).unwrap()), expected, "{held} {code}");
    }
}

#[test]
fn the_mouse_reports_only_what_was_asked_for() {
    use MouseEventKind::{Down, Drag, Moved, ScrollUp, Up};
    let left = MouseButton::Left;
    let cases = [
        ("", Down(left), 4, ""),
        ("", ScrollUp, 4, ""),
        ("\x1b[?1049h", ScrollUp, 4, "\x1b[A\x1b[A\x1b[A"),
        ("\x1b[?1000h", Down(left), 4, "\x1b[M %\""),
        ("\x1b[?1000h", Down(left), 300, ""),
        ("\x1b[?1000;1006h", Up(left), 300, "\x1b[<0;301;2m"),
        ("\x1b[?1000;1006h", Drag(left), 4, ""),
        ("\x1b[?1002;1006h", Drag(left), 4, "\x1b[<32;5;2M"),
        ("\x1b[?1002;1006h", Moved, 4, ""),
        ("\x1b[?1003;1006h", Moved, 4, "\x1b[<35;5;2M"),
    ];
    for (request, kind, column, expected) in cases {
        let event = MouseEvent { kind, column, row: 1, modifiers: NONE };
        assert_eq!(
            encode_mouse(event, after(request)),
            expected.as_bytes(),
            "{request:?} {kind:?}"
        );
    }
}

#[test]
fn a_paste_cannot_close_its_own_bracket() {
    let text = "a\r\n\tb\x1b[201~\u{9b}\x03\n";
    assert_eq!(encode_paste(text, after("\x1b[?2004h")), b"\x1b[200~a\r\tb[201~\r\x1b[201~");
    assert_eq!(encode_paste(text, after("")), b"a\r\tb[201~\r");
}

#[test]
fn focus_is_reported_on_request() {
    assert_eq!(encode_focus(true, after("")), b"");
    assert_eq!(encode_focus(false, after("\x1b[?1004h")), b"\x1b[O");
}
