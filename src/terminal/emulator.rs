//! One program's terminal: its screen, its history and the answers to its queries.

use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use base64::prelude::*;
use ratatui::style::Modifier;
use serde::{Deserialize, Serialize};

use super::history::{self, HistoryPage, HistoryRequest};
use super::modes::{Modes, MouseEncoding, MouseTracking};
use super::row::{Row, Span};
use super::scanner::{Scanner, Token};
use super::screen::{Cursor, CursorShape, Header, ScreenUpdate, Seen, Size};
use super::style::{Color, Rgb, Style};
use crate::base::text::{printable, printable_lines};

/// What some output asks of the world outside the screen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    /// To write back to the PTY.
    pub replies: Vec<u8>,
    pub bell: bool,
    pub notification: Option<String>,
    pub status: Option<ProgramStatus>,
    pub title: Option<String>,
    /// Text that the program wants on the clipboard.
    pub clipboard: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProgramStatus {
    Idle,
    Working,
    Done,
    Blocked,
}

pub struct Emulator {
    scanner: Scanner,
    parser: vt100::Parser,
    palette: [Rgb; 2],
    frame_deadline: Option<Instant>,
}

fn dimensions(size: Size) -> [NonZeroU16; 2] {
    [size.clamped().rows, size.clamped().cols]
        .map(|n| NonZeroU16::new(n).unwrap_or(NonZeroU16::MIN))
}

impl Emulator {
    pub fn new(size: Size) -> Self {
        let [rows, cols] = dimensions(size);
        let parser = vt100::Parser::new(rows, cols, 10_000);
        Self {
            scanner: Scanner::default(),
            parser,
            palette: [(229, 229, 229), (0, 0, 0)],
            frame_deadline: None,
        }
    }

    pub fn feed(&mut self, output: &[u8]) -> Effects {
        let mut effects = Effects::default();
        self.scanner.scan(output, |token| match token {
            Token::Text(text) => self.parser.process(text.replace('\u{fe0f}', "").as_bytes()),
            Token::Control(7) => effects.bell = true,
            Token::Control(byte) => self.parser.process(&[byte]),
            Token::Escape(body) => self.parser.process(&[b"\x1b", body].concat()),
            Token::Csi(csi) => match (csi.prefix, csi.params, csi.action) {
                (0, b"6", b'n') => {
                    let (row, col) = self.parser.screen().cursor_position();
                    effects.replies.extend(format!("\x1b[{};{}R", row + 1, col + 1).bytes());
                }
                (0, _, b'c') => effects.replies.extend(b"\x1b[?62;22c"),
                (b'?', b"2026", b'h' | b'l') => {
                    self.frame_deadline =
                        (csi.action == b'h').then(|| Instant::now() + Duration::from_millis(150));
                }
                _ => {
                    let mut bytes =
                        [b"\x1b[", &[csi.prefix][..], csi.params, &[csi.intermediate, csi.action]]
                            .concat();
                    bytes.retain(|&byte| byte != 0);
                    self.parser.process(&bytes);
                }
            },
            Token::Osc(body, end) => match String::from_utf8_lossy(body).split_once(';') {
                Some(("0" | "2", title)) => effects.title = Some(printable(title)),
                Some(("9", text)) => effects.notification = Some(printable(text)),
                Some((code @ ("10" | "11"), "?")) => {
                    let (r, g, b) = self.palette[usize::from(code == "11")];
                    effects
                        .replies
                        .extend(format!("\x1b]{code};rgb:{r:02x}/{g:02x}/{b:02x}{end}").bytes());
                }
                Some(("52", rest)) => {
                    let text = rest
                        .split_once(';')
                        .and_then(|(_, data)| BASE64_STANDARD.decode(data).ok());
                    effects.clipboard =
                        text.map(|text| printable_lines(&String::from_utf8_lossy(&text)));
                }
                Some(("7501", report)) => {
                    use ProgramStatus::*;
                    let states = [
                        ("=idle", Idle),
                        ("=working", Working),
                        ("=done", Done),
                        ("=blocked", Blocked),
                    ];
                    effects.status =
                        states.iter().find(|state| report.contains(state.0)).map(|state| state.1);
                }
                _ => {}
            },
        });
        effects
    }

    pub fn resize(&mut self, size: Size) {
        let [rows, cols] = dimensions(size);
        self.parser.set_size(rows, cols);
    }

    pub fn size(&self) -> Size {
        let (rows, cols) = self.parser.screen().size();
        Size { rows: rows.get(), cols: cols.get() }
    }

    /// Sets the default colours that a program is told of when it asks.
    pub fn set_palette(&mut self, fg: Rgb, bg: Rgb) {
        self.palette = [fg, bg];
    }

    /// While the program is in the middle of a frame: how much longer, at most, to put off `update`.
    pub fn hold(&self) -> Option<Duration> {
        self.frame_deadline?.checked_duration_since(Instant::now())
    }

    /// What changed since `seen`, which this brings up to date.
    pub fn update(&mut self, seen: &mut Seen) -> Option<ScreenUpdate> {
        let (size, screen) = (self.size(), self.parser.screen());
        let (row, col) = screen.cursor_position();
        let cursor = Cursor {
            row,
            col: col.min(size.cols - 1),
            visible: !screen.hide_cursor(),
            shape: CursorShape::Default,
        };
        let mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        let modes = Modes {
            alternate_screen: screen.alternate_screen(),
            application_cursor: screen.application_cursor(),
            bracketed_paste: screen.bracketed_paste(),
            mouse: if mouse { MouseTracking::Drag } else { MouseTracking::Off },
            mouse_encoding: MouseEncoding::Sgr,
            ..Modes::default()
        };
        let header = Header { size, cursor, modes, top: screen.scrollback_len() as u64 };
        seen.advance(header, (0..size.rows).map(|row| self.row(row)).collect())
    }

    pub fn history(&mut self, request: HistoryRequest) -> HistoryPage {
        let mut rows = Vec::new();
        for back in (0..=self.parser.screen().scrollback_len()).rev() {
            self.parser.screen_mut().set_scrollback(back);
            rows.push(self.row(0));
        }
        rows.extend((1..self.size().rows).map(|row| self.row(row)));
        history::answer(&rows, request)
    }

    fn row(&self, index: u16) -> Row {
        let color = |color| match color {
            vt100::Color::Default => Color::Default,
            vt100::Color::Idx(index) => Color::Indexed(index),
            vt100::Color::Rgb(r, g, b) => Color::Rgb(r, g, b),
        };
        let (screen, mut row) = (self.parser.screen(), Row::default());
        row.wrapped = screen.row_wrapped(index);
        for cell in (0..self.size().cols).filter_map(|col| screen.cell(index, col)) {
            let mut style = Style::default();
            (style.fg, style.bg) = (color(cell.fgcolor()), color(cell.bgcolor()));
            style.set(Modifier::BOLD, cell.bold());
            style.set(Modifier::REVERSED, cell.inverse());
            if !cell.is_wide_continuation() {
                let text = if cell.has_contents() { cell.contents() } else { " " };
                row.push(Span { text, style, link: None });
            }
        }
        row
    }
}
