//! What reaches the user's real terminal.

use proptest::prelude::*;

use super::*;
use crate::base::mutation::{Reads, mutated, seeded};

const HOSTILE: &[&str] = &[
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
const ORDINARY: &[&str] = &[
    "\x1b[1;38:2::1:2:3m界\x1b7\x1b[0m\x1b8\x1b[4:3m\x1b[0m\r\n",
    "\x1b[?1049;1003;1006;2004h\x1b[?25l\x1b[>7u\x1b[5 q\x1b=x\x1b[<u\x1b[?1049l\x1b[0 q",
    "\x1b(0\x1b)0\x0eq\x1b[s\x0f\x1b(B\x1bc\x1b[u",
    "\x1b[2;3r\x1b[?6h\x1b[?7l\x1b7\x1b[4h\x1b[?7h\x1b[?6l\x1b[r\x1b[4l\x1b8",
    "\x1b[=9u\x1b[>4;2m\x1b[?1h\x1b[?47h\x1b[7m\x1b[>4;0m\x1b[?47l\x1b]11;?\x07\x1b[6n",
];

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
    for output in HOSTILE {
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

#[test]
fn what_a_program_only_seemed_to_reset_is_undone() {
    for (output, restore) in [
        ("\x1b[8m\x1b7\x1bc\x1b8", "\x1b[0m"),
        ("\x1b[?7l\x1b7\x1b[?7h\x1b8", "\x1b[?7h"),
        ("\x1b[2;3r\x1b[?47h\x1b[r\x1b[?47l", "\x1b7\x1b[r\x1b8"),
        ("\x1b[2;3r\x1b[8m", "\x1b[0m\x1b7\x1b[r\x1b8"),
        ("\x1b[8m\x1b[0:1m", "\x1b[0m"),
        ("\x1b[5 q\x1b[0;1 q", "\x1b[0 q"),
    ] {
        assert_eq!(filtered(output)[1], restore, "{output:?}");
    }
}

/// Shows which modes, margins, colours and character sets are in force after the output.
fn probed(output: &str) -> (Vec<Row>, Cursor, Modes) {
    let mut terminal = Tab::showing(4, 10, output);
    // Terminals start with the wheel's mode on or off as they like.
    terminal.feed("\x1b[?1007h\x1b[2J\x1b[H\nq\rq0123456789\n\nq\x1b[2;3r\x1b[Hq");
    (terminal.screen.rows().into(), terminal.screen.cursor(), terminal.screen.modes())
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn damaged_output_passes_as_what_would_pass_again(
        output in mutated(&[HOSTILE, ORDINARY].concat()), reads in Reads::any()
    ) {
        let [passed, restore] = filtered(&*output);
        let (mut sanitizer, mut split) = (Sanitizer::default(), Vec::new());
        reads.split(&output).for_each(|piece| sanitizer.filter(piece, &mut split));
        prop_assert_eq!([split, sanitizer.restore()], [passed.as_bytes(), restore.as_bytes()]);
        prop_assert_eq!(&filtered(&passed)[0], &passed);

        let rest = passed.replace("\x1b]10;?", "").replace("\x1b]11;?", "").replace("\x1b\\", "");
        prop_assert!(rest.chars().all(|c| !c.is_control() || matches!(c, '\x07'..='\x0f' | '\x1b')));
        for sequence in rest.split('\x1b').skip(1) {
            prop_assert!(sequence.starts_with(['[', '(', ')', '7', '8', '=', '>', 'D', 'E', 'M']));
            let action = sequence.strip_prefix('[').map(|it| it.chars().find(|c| *c >= '@'));
            prop_assert!(!matches!(action, Some(None | Some('t' | 'i'))));
            prop_assert!(!sequence.starts_with("[3J"));
        }
    }

    #[test]
    fn no_output_leaves_the_terminal_changed(output in mutated(ORDINARY)) {
        prop_assert_eq!(probed(&filtered(&*output).concat()), probed(""));
    }
}
