//! What reaches the user's real terminal.

use super::*;

/// What passes, and what then restores the terminal.
fn filtered(output: impl AsRef<[u8]>) -> [String; 2] {
    let (mut sanitizer, mut passed) = (Sanitizer::default(), Vec::new());
    sanitizer.filter(output.as_ref(), &mut passed);
    [passed, sanitizer.restore()].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn ordinary_output_passes_unchanged() {
    let output = "\x1b[1;38:2::1:2:3m界\x1b[0m\t\r\n\x1b[2K\x1b[;5H\x1b[?25l\x1b[?25h\x1b[6n\x07";
    assert_eq!(filtered(output), [output, ""]);
}

#[test]
fn what_acts_outside_the_screen_or_types_for_the_user_is_dropped() {
    let hostile = [
        "\x1b]52;c;eA==\x07",
        "\x1b]52;c;?\x1b\\",
        "\x1b]2;rm -rf ~\x07\x1b[21t",
        "\x1b]8;;file:///etc/passwd\x07",
        "\x1b]1337;File=name=eA==:eA==\x07",
        "\x1b]11;#000000\x07",
        "\x1bP$qrm\x1b\\",
        "\x1bPtmux;\x1b\x1b]52;c;eA==\x07\x1b\\",
        "\x1b_Ga=T,t=f;eA==\x1b\\",
        "\x1b[3J\x1b[0;3J\x1b[0:3J\x1b[65539J",
        "\x1b[8;1;1t\x1b[5i\x1b[?3h\x1b[?1001h\x1b[12l",
        "\x1b[?31337$p\x1b[<5u",
        "\x05\x1b%@\x1b#8\u{9b}\u{9d}\u{90}",
        "\x1b]unfinished",
    ];
    for output in hostile {
        assert_eq!(filtered(format!("a{output}")), ["a", ""], "{output:?}");
    }
    assert_eq!(filtered(b"\x9b3J")[0], "\u{fffd}3J");
}

#[test]
fn counts_are_capped() {
    assert_eq!(filtered("\x1b[2147483648b")[0], "\x1b[9999b");
    assert_eq!(filtered(format!("\x1b[{}H", ";".repeat(99)))[0], "");
}

#[test]
fn what_a_killed_program_left_on_is_undone() {
    let mut terminal = Tab::showing(4, 10, "\x1b[>1u$ ");
    let before = terminal.screen.clone();
    let left_on =
        "\x1b[<u\x1b[=9u\x1b[31m\x1b(0\x1b[?1049;1003;1006;2004h\x1b[?25l\x1b[>7u\x1b[5 q\x1b=";
    terminal.feed(filtered(left_on).concat());
    assert_eq!(terminal.screen, before);
    terminal.feed("q");
    assert_eq!((terminal.screen.text(), terminal.style(0, 2)), ("$ q".into(), Style::default()));
}
