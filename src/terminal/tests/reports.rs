//! Queries, modes, and what a program tells the world outside its screen.

use base64::prelude::*;

use super::*;

fn effects(output: &str) -> Effects {
    Tab::new(4, 10).feed(output)
}

#[test]
fn queries_are_answered() {
    let cases = [
        ("\x1b[2;3H\x1b[6n", "\x1b[2;3R"),
        ("0123456789\x1b[6n", "\x1b[1;10R"),
        ("\n\n\n\n\nab\x1b[6n", "\x1b[4;3R"),
        ("\x1b[2;4r\x1b[?6h\x1b[6n", "\x1b[1;1R"),
        ("\x1b[5n\x1b[c\x1b[>c", "\x1b[0n\x1b[?62;22c\x1b[>0;277;0c"),
        ("\x1b[>q", concat!("\x1bP>|SafeDev ", env!("CARGO_PKG_VERSION"), "\x1b\\")),
        ("\x1b[?u\x1b[>7u\x1b[?u", "\x1b[?0u\x1b[?5u"),
        ("\x1b[?2026$p\x1b[?1007$p", "\x1b[?2026;2$y\x1b[?1007;1$y"),
        ("\x1b[?1016$p\x1b[8$p", "\x1b[?1016;0$y\x1b[8;0$y"),
        ("\x1b[18t", "\x1b[8;4;10t"),
        ("\x1b]7501;?\x1b\\", "\x1b]7501;?\x1b\\"),
        ("\x1b]2;rm\x07\x1b[21t\x1b]52;c;?\x07\x1bP$qm\x1b\\\x05", ""),
    ];
    for (query, answer) in cases {
        assert_eq!(String::from_utf8(effects(query).replies).unwrap(), answer, "{query:?}");
    }
}

#[test]
fn a_program_learns_the_theme() {
    let mut tab = Tab::new(4, 10);
    tab.emulator.set_palette((1, 2, 3), (255, 254, 253));
    assert_eq!(
        tab.feed("\x1b]10;?\x07\x1b]11;?\x1b\\\x1b[?996n").replies,
        b"\x1b]10;rgb:0101/0202/0303\x07\x1b]11;rgb:ffff/fefe/fdfd\x1b\\\x1b[?997;2n"
    );
}

#[test]
fn modes_follow_the_program_until_a_reset() {
    let fresh = Tab::showing(4, 10, "").screen;
    let mut tab = Tab::showing(4, 10, "\x1b[>1u\x1b[?1049;1;1003;1004;1006;2004h\x1b[?25;1007l");
    tab.feed("\x1b=\x1b[>4;2m\x1b[>7u\x1b[>3u\x1b[<u\x1b[5 q");
    let expected = Modes {
        alternate_screen: true,
        alternate_scroll: false,
        application_cursor: true,
        application_keypad: true,
        bracketed_paste: true,
        focus_reports: true,
        mouse: MouseTracking::Motion,
        mouse_encoding: MouseEncoding::Sgr,
        kitty_keys: 5,
        modify_other_keys: 2,
    };
    assert_eq!(tab.screen.modes(), expected);
    let cursor = tab.screen.cursor();
    assert_eq!((cursor.visible, cursor.shape), (false, CursorShape::BlinkingBar));
    tab.feed("\x1b[?1049l");
    assert_eq!(tab.screen.modes().kitty_keys, 1);
    tab.feed("\x1bc");
    assert_eq!(tab.screen, fresh);
}

#[test]
fn frames_hold_the_screen_but_never_for_good() {
    let mut emulator = Emulator::new(Size::default());
    emulator.feed(b"\x1b[?2026ha\x1b[?2026l");
    assert_eq!(emulator.hold(), None);
    // Each frame begins as the last one ends, and this loop ends only if the hold does.
    emulator.feed(b"\x1b[?2026h");
    let mut last = std::time::Duration::MAX;
    while let Some(left) = emulator.hold() {
        assert!(left <= last);
        last = left;
        std::thread::sleep(left / 2);
        emulator.feed(b"\x1b[?2026l\x1b[?2026h");
    }
    emulator.update(&mut Seen::default());
    let started = std::time::Instant::now();
    emulator.feed(b"\x1b[?2026l\x1b[?2026h");
    assert!(emulator.hold().is_some() || started.elapsed().as_millis() >= 150);
}

#[test]
fn titles_notices_and_status() {
    assert_eq!(effects("\x1b]0;a;b\u{202e}\u{9b}\x07").title.unwrap(), "a;b��");
    assert_eq!(effects("\x1b]2;sh\x07\x1b[22t\x1b]2;vim\x07\x1b[23t").title.unwrap(), "sh");
    assert_eq!(effects("\x1b]9;done; really\x07").notification.unwrap(), "done; really");
    assert_eq!(effects("\x1b]777;notify;Agent;done\x07").notification.unwrap(), "Agent: done");
    assert_eq!(effects("\x1b]9;4;1;50\x07"), Effects::default());
    assert!(effects("\x07").bell);
    let status = |report: &str| effects(&format!("\x1b]7501;{report}\x1b\\")).status;
    assert_eq!(status("state=blocked:app=idle:kind=permission"), Some(ProgramStatus::Blocked));
    assert_eq!([status("app=done"), status("state=done:id=task")], [None, None]);
}

#[test]
fn the_clipboard_gets_text_with_its_layout_and_no_controls() {
    let data = BASE64_STANDARD.encode("a\tb\r\n\x1b[201~\n");
    let copied = effects(&format!("\x1b]52;c;{data}\x07\x1b]52;c;?\x07")).clipboard;
    assert_eq!(copied.unwrap(), "a\tb\n�[201~\n");
}

#[test]
fn oversized_requests_are_cut_or_dropped() {
    assert!(effects(&"\x1b[c".repeat(10_000)).replies.len() <= 16 << 10);
    assert_eq!(effects(&format!("\x1b]2;{}\x07", "x".repeat(999))).title.unwrap().len(), 256);
    let mut tab = Tab::new(4, 10);
    assert_eq!(tab.feed(format!("\x1b]52;c;{}\x07ok", "eHh4".repeat(400_000))).clipboard, None);
    assert_eq!(tab.screen.text(), "ok");
}
