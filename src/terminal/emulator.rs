//! One program's terminal: its screen, its history and the answers to its queries.

use std::time::{Duration, Instant};

use super::history::{self, HistoryPage, HistoryRequest};
use super::interpreter::Interpreter;
use super::osc::Effects;
use super::scanner::Scanner;
use super::screen::{Cursor, Header, ScreenUpdate, Seen, Size};
use super::style::Rgb;

pub struct Emulator {
    scanner: Scanner,
    terminal: Interpreter,
}

impl Emulator {
    pub fn new(size: Size) -> Self {
        Self { scanner: Scanner::default(), terminal: Interpreter::new(size.clamped()) }
    }

    pub fn feed(&mut self, output: &[u8]) -> Effects {
        self.scanner.scan(output, |token| self.terminal.apply(token));
        std::mem::take(&mut self.terminal.effects)
    }

    pub fn resize(&mut self, size: Size) {
        let size = size.clamped();
        if size != self.size() {
            self.terminal.main.resize(size);
            self.terminal.alternate.iter_mut().for_each(|canvas| canvas.resize(size));
        }
    }

    pub fn size(&self) -> Size {
        self.terminal.main.size()
    }

    /// Sets the default colours that a program is told of when it asks.
    pub fn set_palette(&mut self, fg: Rgb, bg: Rgb) {
        self.terminal.palette = [fg, bg];
    }

    /// While the program is in the middle of a frame: how much longer, at most, to put off `update`.
    pub fn hold(&self) -> Option<Duration> {
        let deadline = self.terminal.frame_deadline.filter(|_| self.terminal.settings.in_frame)?;
        deadline.checked_duration_since(Instant::now())
    }

    /// What changed since `seen`, which this brings up to date.
    pub fn update(&mut self, seen: &mut Seen) -> Option<ScreenUpdate> {
        if self.hold().is_none() {
            self.terminal.frame_deadline = None;
        }
        let (settings, (row, col)) = (&self.terminal.settings, self.terminal.canvas().position());
        let header = Header {
            size: self.size(),
            cursor: Cursor {
                row,
                col,
                visible: !settings.cursor_hidden,
                shape: settings.cursor_shape,
            },
            modes: self.terminal.modes(),
            top: self.terminal.main.scrollback.range().end,
        };
        seen.advance(header, self.terminal.canvas_and_pen().0.rows())
    }

    pub fn history(&mut self, request: HistoryRequest) -> HistoryPage {
        let screen = self.terminal.canvas_and_pen().0.rows();
        history::answer(&self.terminal.main.scrollback, &screen, self.size().cols, request)
    }
}
