//! The filter between a box's output and the user's real terminal.
//!
//! Output is parsed and written anew from an allow-list, so the terminal only ever sees whole
//! sequences that were understood here.

use std::collections::BTreeSet;

use super::modes::MAX_KEYBOARD_PUSHES;
use super::scanner::{Csi, Scanner, Token, number};

/// Private modes that a program may switch, and whether a terminal starts with each on.
const PRIVATE_MODES: [(u16, bool); 18] = [
    (1, false),    // application cursor keys
    (5, false),    // reverse video, the visual bell
    (6, false),    // origin
    (7, true),     // wrapping
    (9, false),    // mouse presses
    (12, false),   // blinking cursor
    (25, true),    // visible cursor
    (45, false),   // reverse wrapping
    (1000, false), // mouse buttons
    (1002, false), // mouse drags
    (1003, false), // mouse motion
    (1004, false), // focus reports
    (1006, false), // SGR mouse reports
    (1007, false), // wheel as arrows
    (1015, false), // decimal mouse reports
    (2004, false), // bracketed paste
    (2026, false), // synchronized output
    (2031, false), // reports of a change of theme
];
const ALTERNATE_SCREENS: [u16; 3] = [47, 1047, 1049];
/// Beyond any screen, and small enough that no terminal overflows or works long on it.
const MAX_NUMBER: u16 = 9999;
const MAX_PARAMETERS: usize = 32;

#[derive(Default)]
pub struct Sanitizer {
    scanner: Scanner,
    changes: Changes,
}

impl Sanitizer {
    /// Appends to `out` what may pass of `input`. An unfinished sequence waits for the next call.
    pub fn filter(&mut self, input: &[u8], out: &mut Vec<u8>) {
        self.scanner.scan(input, |token| self.changes.pass(token, out));
    }

    /// The bytes that undo what the program left switched on; empty if there is nothing.
    pub fn restore(&self) -> Vec<u8> {
        self.changes.undo()
    }
}

/// How the terminal differs from the way it was found.
#[derive(Default)]
struct Changes {
    /// The mode that entered the alternate screen.
    alternate: Option<u16>,
    /// Some terminals keep margins for each screen, so the alternate one cannot reset these.
    main_screen_has_margins: bool,
    /// Entries pushed on the kitty keyboard stacks of the main and the alternate screen.
    keyboard_pushes: [u16; 2],
    private_modes: BTreeSet<(u16, bool)>,
    /// The sequence that undoes each other change.
    undoers: BTreeSet<&'static str>,
    saved: Saved,
}

/// The changes that restoring a saved cursor may bring back.
#[derive(Default)]
struct Saved {
    private_modes: BTreeSet<(u16, bool)>,
    undoers: BTreeSet<&'static str>,
}

const PLAIN_TEXT: &str = "\x1b[0m";
const ASCII_G0: &str = "\x1b(B";
const ASCII_G1: &str = "\x1b)B";
const SHIFT_IN: &str = "\x0f";
const NO_MARGINS: &str = "\x1b7\x1b[r\x1b8";
const SAVED_WITH_CURSOR: [&str; 4] = [PLAIN_TEXT, ASCII_G0, ASCII_G1, SHIFT_IN];
/// Origin and wrapping.
const MODES_SAVED_WITH_CURSOR: [u16; 2] = [6, 7];

impl Changes {
    fn pass(&mut self, token: Token, out: &mut Vec<u8>) {
        match token {
            Token::Text(text) => out.extend(text.as_bytes()),
            Token::Control(byte @ 0x07..=0x0d) => out.push(byte),
            Token::Control(byte @ (0x0e | 0x0f)) => {
                self.note(SHIFT_IN, byte == 0x0e);
                out.push(byte);
            }
            // A real reset would also wipe the user's scrollback and settings.
            Token::Escape(b"c") => {
                out.extend(self.undo());
                *self = Self { saved: std::mem::take(&mut self.saved), ..Self::default() };
                out.extend(b"\x1b[H\x1b[2J");
            }
            Token::Escape(body) if self.allows_escape(body) => out.extend([b"\x1b", body].concat()),
            Token::Csi(csi) => self.pass_csi(csi, out),
            Token::Osc(query @ (b"10;?" | b"11;?"), end) => {
                out.extend([b"\x1b]", query, end.as_bytes()].concat());
            }
            _ => {}
        }
    }

    fn note(&mut self, undoer: &'static str, changed: bool) -> bool {
        if changed {
            self.undoers.insert(undoer);
        } else {
            self.undoers.remove(undoer);
        }
        true
    }

    fn save_or_restore_cursor(&mut self, save: bool) -> bool {
        if save {
            let modes = self.private_modes.iter();
            self.saved
                .private_modes
                .extend(modes.filter(|it| MODES_SAVED_WITH_CURSOR.contains(&it.0)));
            self.saved
                .undoers
                .extend(self.undoers.iter().filter(|it| SAVED_WITH_CURSOR.contains(it)));
        } else {
            self.private_modes.extend(&self.saved.private_modes);
            self.undoers.extend(&self.saved.undoers);
        }
        true
    }

    fn allows_escape(&mut self, body: &[u8]) -> bool {
        match body {
            b"D" | b"E" | b"M" => true,
            b"7" | b"8" => self.save_or_restore_cursor(body == b"7"),
            b"=" | b">" => self.note("\x1b>", body == b"="),
            b"(0" | b"(B" => self.note(ASCII_G0, body == b"(0"),
            b")0" | b")B" => self.note(ASCII_G1, body == b")0"),
            _ => false,
        }
    }

    fn pass_csi(&mut self, csi: Csi, out: &mut Vec<u8>) {
        let first = csi.number(0);
        let mut parts = csi.params.split(|byte| matches!(byte, b':' | b';'));
        let has_parts = csi.params.contains(&b':');
        if has_parts && (csi.prefix, csi.action) != (0, b'm') || parts.nth(MAX_PARAMETERS).is_some()
        {
            return;
        }
        let allowed = match (csi.prefix, csi.intermediate, csi.action) {
            (0, 0, b'@'..=b'I' | b'K'..=b'M' | b'P' | b'S' | b'X' | b'Z') => true,
            (0, 0, b'`' | b'a' | b'b' | b'd' | b'e' | b'f') => true,
            // 3 erases the user's scrollback.
            (0, 0, b'J') => matches!(csi.params, b"" | b"0" | b"1" | b"2"),
            // With more parameters this starts highlight tracking, which hangs xterm.
            (0, 0, b'T') => csi.numbers().count() == 1,
            (0, 0, b's' | b'u') => {
                csi.params.is_empty() && self.save_or_restore_cursor(csi.action == b's')
            }
            (0, 0, b'm') => self.note(PLAIN_TEXT, has_parts || csi.numbers().any(|it| it != 0)),
            (0, 0, b'r') => {
                self.note(NO_MARGINS, !csi.params.is_empty() || self.main_screen_has_margins)
            }
            (0, 0, b'h' | b'l') => csi.params == b"4" && self.note("\x1b[4l", csi.action == b'h'),
            (0, b' ', b'q') => csi.numbers().count() == 1 && self.note("\x1b[0 q", first != 0),
            (b'>', 0, b'm') => first == 4 && self.note("\x1b[>4m", csi.number(1) != 0),
            (0, 0, b'n') => matches!(csi.params, b"5" | b"6"),
            (0 | b'>', 0, b'c') | (b'>', 0, b'q') | (b'?', 0, b'u') => {
                matches!(csi.params, b"" | b"0")
            }
            // The answer repeats the number, so only known ones are asked about.
            (b'?', b'$', b'p') => {
                PRIVATE_MODES.iter().any(|(mode, _)| mode.to_string().as_bytes() == csi.params)
            }
            (b'?', 0, b'h' | b'l') => {
                return csi.numbers().for_each(|mode| self.switch(mode, csi.action == b'h', out));
            }
            (b'<' | b'=' | b'>', 0, b'u') => return self.keyboard(csi, out),
            _ => false,
        };
        if allowed {
            write_csi(csi, out);
        }
    }

    fn switch(&mut self, mode: u16, on: bool, out: &mut Vec<u8>) {
        if ALTERNATE_SCREENS.contains(&mode) {
            if on == self.alternate.is_some() {
                return;
            }
            out.extend(pop_keyboard(std::mem::take(&mut self.keyboard_pushes[1])));
            self.alternate = on.then_some(mode);
            self.main_screen_has_margins = on && self.undoers.contains(NO_MARGINS);
            self.save_or_restore_cursor(on);
        } else if PRIVATE_MODES.contains(&(mode, on)) {
            self.private_modes.remove(&(mode, on));
        } else if PRIVATE_MODES.contains(&(mode, !on)) {
            self.private_modes.insert((mode, !on));
        } else {
            return;
        }
        out.extend(private_mode(mode, on));
    }

    /// A program works on entries of its own, and never on those of the user's shell below them.
    fn keyboard(&mut self, csi: Csi, out: &mut Vec<u8>) {
        let pushes = &mut self.keyboard_pushes[usize::from(self.alternate.is_some())];
        match csi.prefix {
            b'<' => {
                let count = csi.number(0).max(1).min(*pushes);
                *pushes -= count;
                return out.extend(pop_keyboard(count));
            }
            b'>' if *pushes == MAX_KEYBOARD_PUSHES => out.extend(pop_keyboard(1)),
            b'>' => *pushes += 1,
            _ if *pushes == 0 => {
                *pushes = 1;
                out.extend(b"\x1b[>0u");
            }
            _ => {}
        }
        write_csi(csi, out);
    }

    fn undo(&self) -> Vec<u8> {
        let mut out = pop_keyboard(self.keyboard_pushes[1]);
        let (mut modes, mut undoers) = (self.private_modes.clone(), self.undoers.clone());
        if let Some(mode) = self.alternate {
            out.extend(private_mode(mode, false));
            modes.extend(&self.saved.private_modes);
            undoers.extend(&self.saved.undoers);
        }
        out.extend(pop_keyboard(self.keyboard_pushes[0]));
        out.extend(modes.iter().flat_map(|&(mode, on)| private_mode(mode, on)));
        // It saves the cursor, so it goes last, when there is nothing left to save with it.
        let margins = undoers.take(NO_MARGINS);
        out.extend(undoers.iter().chain(&margins).flat_map(|undoer| undoer.bytes()));
        out
    }
}

fn private_mode(mode: u16, on: bool) -> Vec<u8> {
    format!("\x1b[?{mode}{}", if on { 'h' } else { 'l' }).into()
}

fn pop_keyboard(count: u16) -> Vec<u8> {
    if count == 0 { Vec::new() } else { format!("\x1b[<{count}u").into() }
}

fn write_csi(csi: Csi, out: &mut Vec<u8>) {
    out.extend([0x1b, b'[', csi.prefix].into_iter().filter(|&byte| byte != 0));
    for field in csi.params.split_inclusive(|byte| !byte.is_ascii_digit()) {
        let digits = field.iter().take_while(|byte| byte.is_ascii_digit()).count();
        match digits {
            ..=4 => out.extend(&field[..digits]),
            _ => out.extend(number(field).min(MAX_NUMBER).to_string().bytes()),
        }
        out.extend(&field[digits..]);
    }
    out.extend([csi.intermediate, csi.action].into_iter().filter(|&byte| byte != 0));
}
