//! What output does to the screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use super::*;

#[test]
fn sequences_leave_the_text_and_cursor_that_xterm_does() {
    let cases = [
        ("wrap", "0123456789ab", "0123456789\nab", (1, 2)),
        ("a full row", "0123456789\r\na", "0123456789\na", (1, 1)),
        ("no wrap", "\x1b[?7l0123456789ab", "012345678b", (0, 9)),
        ("a saved pending wrap", "0123456789\x1b7\x1b[H\x1b8a", "0123456789\na", (1, 1)),
        ("insert mode", "abc\r\x1b[4hX界\x1b[4lY", "X界Ybc", (0, 4)),
        ("save and restore", "a\x1b[s\x1b[3;3Hb\x1b[uc", "ac\n\n  b", (0, 2)),
        ("index and next line", "a\x1bDb\x1bEc", "a\n b\nc", (2, 1)),
        ("reverse index", "a\x1bMb", " b\na", (0, 2)),
        ("reverse index above a region", "\x1b[2;3r\na\x1b[H\x1bMb", "b\na", (0, 1)),
        ("a region homes the cursor", "\n\x1b[2;3ra", "a", (0, 1)),
        ("origin mode", "\x1b[2;3r\x1b[?6ha\x1b[9;2Hb", "\na\n b", (2, 2)),
        ("tabs", "a\tb\x1b[Z\x1b[Zc", "c       b", (0, 1)),
        ("tab stops", "\x1b[3g\x1b[4G\x1bH\r\ta\tb", "   a     b", (0, 9)),
        ("repeat", "a\x1b[3b", "aaaa", (0, 4)),
        ("line drawing", "\x1b(0lqk\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐q│x", (0, 6)),
        ("ignored strings", "a\x1bP+q\x1b\\b\x1b_G\x1b\\c", "abc", (0, 3)),
        ("the alternate screen", "a\x1b[?1049h\x1b[3;3Hb\x1b[?1049lc", "ac", (0, 2)),
        ("a wide character at the edge", "012345678界", "012345678\n界", (1, 2)),
        ("half a wide character", "界界\x1b[2Gx", " x界", (0, 2)),
        ("a mark", "e\u{301}x", "e\u{301}x", (0, 2)),
        ("emoji", "👨‍👩‍👧‍👦🇯🇵👍🏽❤️1️⃣", "👨‍👩‍👧‍👦🇯🇵👍🏽❤️1️⃣", (0, 9)),
        ("an emoji counted as one column", "❤️\x1b[1;2Hx", "❤x", (0, 2)),
        ("widening at the edge", "012345678❤️x", "012345678\n❤️x", (1, 3)),
        ("widening in the corner", "\x1b[4;10H❤️\x1b[3;10Hx", "\n\n         x\n❤️", (2, 9)),
        ("reordering marks", "a\u{202e}b\u{200b}", "ab", (0, 2)),
    ];
    for (name, output, text, cursor) in cases {
        let tab = Tab::showing(4, 10, output);
        assert_eq!((tab.screen.text().as_str(), tab.cursor()), (text, cursor), "{name}");
    }
}

#[test]
fn split_and_broken_characters() {
    let mut tab = Tab::new(2, 10);
    for piece in [&b"\xc3"[..], b"\xa9 \xc3\xa9", b"\xff\xe2\x82", b"x\xc2\x9b"] {
        tab.feed(piece);
    }
    assert_eq!(tab.screen.text(), "é é\u{fffd}\u{fffd}x");
}

#[test]
fn every_form_of_colour_and_attribute() {
    let style = |sgr: &str| Tab::showing(2, 10, &format!("\x1b[{sgr}mx")).style(0, 0);
    for sgr in ["38;2;1;2;3", "38:2:1:2:3", "38:2::1:2:3", "4;38;2;1;2;3;24"] {
        assert_eq!(
            (style(sgr).fg, style(sgr).modifiers()),
            (Color::Rgb(1, 2, 3), Modifier::empty())
        );
    }
    assert_eq!(
        (style("91;48;5;200").fg, style("91;48:5:200").bg),
        (Color::Indexed(9), Color::Indexed(200))
    );
    assert_eq!(style("58;5;1").underline_color, Color::Indexed(1));
    assert_eq!(style("58;5;1").modifiers(), Modifier::empty());
    assert_eq!(style("1;2;9").modifiers(), Modifier::BOLD | Modifier::DIM | Modifier::CROSSED_OUT);
    assert_eq!(style("4:3").modifiers(), Modifier::UNDERLINED);
    assert_eq!(style("1;2;4;22;4:0;38;5;300"), Style::default());
}

#[test]
fn new_blanks_take_the_background_and_nothing_else() {
    let blue = Tab::showing(2, 4, "\x1b[44m ").style(0, 0);
    let cases = [
        ("K", (0, 3)),
        ("2J", (1, 0)),
        ("L", (0, 2)),
        ("M", (1, 2)),
        ("S", (1, 3)),
        ("T", (0, 0)),
        ("@", (0, 0)),
        ("P", (0, 3)),
        ("B\n", (1, 1)),
    ];
    for (sequence, (row, col)) in cases {
        let tab = Tab::showing(2, 4, &format!("ab\r\x1b[4;7;31;44m\x1b[{sequence}"));
        assert_eq!((tab.style(row, col), tab.cursor().1), (blue, 0), "{sequence}");
    }
}

#[test]
fn colours_stay_right_when_many_have_come_and_gone() {
    let churn: String =
        (0..5000).map(|n| format!("\r\x1b[38;2;{};{};0mx", n / 256, n % 256)).collect();
    let tab = Tab::showing(2, 10, &format!("\x1b[31m❤️\x1b[44m\x1b[K\x1b[m\n{churn}"));
    assert_eq!(tab.screen.text(), "❤️\nx");
    assert_eq!((tab.style(0, 0).fg, tab.style(0, 9).bg), (Color::Indexed(1), Color::Indexed(4)));
    assert_eq!(tab.style(1, 0).fg, Color::Rgb(19, 135, 0));
}

#[test]
fn a_link_shows_as_its_text() {
    let tab = Tab::showing(2, 10, "a\x1b]8;id=1;https://x.test/?a;b\x1b\\bc\x1b]8;;\x07d");
    assert_eq!(tab.screen.text(), "abcd");
}

#[test]
fn a_few_bytes_cannot_ask_for_much() {
    let marks = "\u{301}".repeat(10_000);
    let mut tab = Tab::showing(4, 10, &format!("x\x1b[65535b\x1b[65535Se{marks}"));
    assert_eq!(tab.page(0, 0).end, 8);
    assert!(tab.screen.text().len() < 50);
}

#[test]
fn an_update_carries_only_what_changed() {
    let mut tab = Tab::showing(4, 10, "a\r\nb\r\nc");
    assert_eq!(tab.emulator.update(&mut tab.seen), None);
    tab.emulator.feed(b"\x1b[2Hx");
    let update = tab.emulator.update(&mut tab.seen).unwrap();
    assert_eq!(update.changed_rows().collect::<Vec<_>>(), [1]);
}

#[test]
fn painting_is_clipped_to_its_area() {
    let tab = Tab::showing(3, 10, "\x1b[31ma界界\r\n\x1b[mｶﾞ❤️\r\nlost");
    let mut buffer = Buffer::with_lines(["......"; 3]);
    paint(tab.screen.rows(), Rect::new(1, 0, 4, 2), &mut buffer);
    let row = |y| (0..6).map(|x| buffer[(x, y)].symbol()).collect::<String>();
    assert_eq!([row(0), row(1), row(2)], [".a界  .", ".ｶﾞ❤️ .", "......"]);
    let drawn = Buffer::empty(buffer.area).diff(&buffer);
    assert!(drawn.iter().any(|&(x, y, _)| (x, y) == (3, 1)));
    assert_eq!(buffer[(2, 0)].fg, ratatui::style::Color::Indexed(1));
}
