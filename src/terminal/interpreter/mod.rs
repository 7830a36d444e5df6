//! What each control character and sequence does to a terminal.

mod queries;

use std::time::{Duration, Instant};

use super::canvas::{Canvas, Flow};
use super::charset::Charsets;
use super::modes::{KeyboardStack, Modes};
use super::osc::{Effects, label};
use super::scanner::{Csi, Token};
use super::screen::{CursorShape, Size};
use super::style::{Rgb, Style};
use super::tabs::TabStops;

/// How long a program's unfinished frames may keep the screen from being shown.
const FRAME_LIMIT: Duration = Duration::from_millis(150);
const MAX_SAVED_TITLES: usize = 8;

pub struct Interpreter {
    pub main: Canvas,
    pub alternate: Option<Canvas>,
    pub settings: Settings,
    /// The default foreground and background.
    pub palette: [Rgb; 2],
    /// Set by the first frame to begin since the screen was last shown.
    pub frame_deadline: Option<Instant>,
    pub effects: Effects,
    title: String,
    saved_titles: Vec<String>,
}

/// Everything that a reset puts back.
#[derive(Default)]
pub struct Settings {
    pub modes: Modes,
    pub flow: Flow,
    pub cursor_hidden: bool,
    pub cursor_shape: CursorShape,
    pub in_frame: bool,
    pub writer: Writer,
    /// For the main and the alternate screen, as is `keyboards`.
    saved_cursors: [((u16, u16), Writer); 2],
    keyboards: [KeyboardStack; 2],
    tabs: TabStops,
    last_printed: Option<char>,
}

/// What is saved along with the cursor's position.
#[derive(Clone, Default)]
pub struct Writer {
    pen: Style,
    charsets: Charsets,
    /// Rows count from the top of the scroll region.
    pub origin_mode: bool,
}

impl Settings {
    fn initial() -> Self {
        Self { modes: Modes { alternate_scroll: true, ..Modes::default() }, ..Self::default() }
    }
}

impl Interpreter {
    pub fn new(size: Size) -> Self {
        Self {
            main: Canvas::main(size),
            alternate: None,
            settings: Settings::initial(),
            palette: [(229, 229, 229), (0, 0, 0)],
            frame_deadline: None,
            effects: Effects::default(),
            title: String::new(),
            saved_titles: Vec::new(),
        }
    }

    pub fn canvas(&self) -> &Canvas {
        self.alternate.as_ref().unwrap_or(&self.main)
    }

    pub fn canvas_and_pen(&mut self) -> (&mut Canvas, Style) {
        (self.alternate.as_mut().unwrap_or(&mut self.main), self.settings.writer.pen)
    }

    pub fn modes(&self) -> Modes {
        Modes {
            alternate_screen: self.alternate.is_some(),
            kitty_keys: self.settings.keyboards[self.screen_index()].flags(),
            ..self.settings.modes
        }
    }

    fn screen_index(&self) -> usize {
        self.alternate.is_some().into()
    }

    pub fn apply(&mut self, token: Token) {
        match token {
            Token::Text(text) => self.print(text),
            Token::Control(byte) => self.control(byte),
            Token::Escape(body) => self.escape(body),
            Token::Csi(csi) if (csi.prefix, csi.intermediate) == (0, 0) => self.standard(csi),
            Token::Csi(csi) => self.extension(csi),
            Token::Osc(body, end) => self.string(&String::from_utf8_lossy(body), end),
        }
    }

    fn print(&mut self, text: &str) {
        self.settings.last_printed = text.chars().next_back();
        let (text, flow) = (self.settings.writer.charsets.translate(text), self.settings.flow);
        let (canvas, pen) = self.canvas_and_pen();
        canvas.print(&text, pen, flow);
    }

    fn control(&mut self, byte: u8) {
        let (canvas, pen) = self.canvas_and_pen();
        let (row, col) = canvas.position();
        match byte {
            0x07 => self.effects.bell = true,
            0x08 => canvas.move_to(row, col.saturating_sub(1)),
            b'\t' => self.tab(1),
            b'\n'..=0x0c => canvas.line_feed(pen),
            b'\r' => canvas.move_to(row, 0),
            0x0e | 0x0f => self.settings.writer.charsets.shifted = byte == 0x0e,
            _ => {}
        }
    }

    fn tab(&mut self, count: u16) {
        let ((row, col), cols) = (self.canvas().cursor(), self.canvas().size().cols);
        // A pending wrap stays, or the next character would replace the last one.
        if col < cols {
            let stop = self.settings.tabs.nth_of(col + 1..cols, count).unwrap_or(cols);
            self.canvas_and_pen().0.move_to(row, stop);
        }
    }

    fn escape(&mut self, body: &[u8]) {
        let (canvas, pen) = self.canvas_and_pen();
        let (row, col) = canvas.position();
        match body {
            b"7" => self.save_cursor(),
            b"8" => self.restore_cursor(),
            b"=" | b">" => self.settings.modes.application_keypad = body == b"=",
            b"D" => canvas.line_feed(pen),
            b"E" => b"\r\n".iter().for_each(|&byte| self.control(byte)),
            b"H" => self.settings.tabs.set(col, true),
            b"M" if row == canvas.region().start => canvas.scroll_down(1, pen),
            b"M" => canvas.move_to(row.saturating_sub(1), col),
            b"c" => {
                (self.alternate, self.settings) = (None, Settings::initial());
                self.set_region(0, 0);
                self.main.erase_in_screen(2, Style::PLAIN);
            }
            [slot @ (b'(' | b')'), set] => {
                self.settings.writer.charsets.draws_lines[usize::from(*slot == b')')] =
                    *set == b'0';
            }
            _ => {}
        }
    }

    fn standard(&mut self, csi: Csi) {
        if csi.action == b'm' {
            return self.settings.writer.pen.apply_sgr(csi.params);
        }
        let (first, count) = (csi.number(0), csi.number(0).max(1));
        let (canvas, pen) = self.canvas_and_pen();
        let ((row, col), region, size) = (canvas.position(), canvas.region(), canvas.size());
        let ceiling = if row >= region.start { region.start } else { 0 };
        let floor = if row < region.end { region.end } else { size.rows } - 1;
        let up = row.saturating_sub(count).max(ceiling);
        let down = row.saturating_add(count).min(floor);
        match (csi.action, first) {
            (b'A', _) => canvas.move_to(up, col),
            (b'B' | b'e', _) => canvas.move_to(down, col),
            (b'C' | b'a', _) => canvas.move_to(row, col.saturating_add(count)),
            (b'D', _) => canvas.move_to(row, col.saturating_sub(count)),
            (b'E', _) => canvas.move_to(down, 0),
            (b'F', _) => canvas.move_to(up, 0),
            (b'G' | b'`', _) => canvas.move_to(row, count - 1),
            (b'H' | b'f', _) => self.address(count - 1, csi.number(1).saturating_sub(1)),
            (b'd', _) => self.address(count - 1, col),
            (b'I', _) => self.tab(count),
            (b'Z', _) => {
                let stop = self.settings.tabs.nth_of((0..col).rev(), count);
                self.canvas_and_pen().0.move_to(row, stop.unwrap_or(0));
            }
            (b'g', 0) => self.settings.tabs.set(col, false),
            (b'g', 3) => self.settings.tabs.clear(),
            (b'J', 0..=2) => canvas.erase_in_screen(first, pen),
            (b'J', 3) => self.main.scrollback.clear(),
            (b'K', 0..=2) => canvas.erase_in_row(first, pen),
            (b'X', _) => canvas.erase_cells(count, pen),
            (b'@' | b'P', _) => canvas.insert_or_delete_cells(csi.action == b'@', count, pen),
            (b'L' | b'M', _) => canvas.insert_or_delete_rows(csi.action == b'L', count, pen),
            (b'S', _) => canvas.scroll_up(count, pen),
            (b'T', _) => canvas.scroll_down(count, pen),
            // One row at most, so that a few bytes cannot ask for much work.
            (b'b', _) => {
                if let Some(c) = self.settings.last_printed {
                    self.print(&c.to_string().repeat(count.min(size.cols).into()));
                }
            }
            (b'r', _) => self.set_region(first, csi.number(1)),
            (b's', _) => self.save_cursor(),
            (b'u', _) => self.restore_cursor(),
            (b'h' | b'l', _) if csi.numbers().any(|mode| mode == 4) => {
                self.settings.flow.insert = csi.action == b'h';
            }
            // A second parameter of 1 means the icon's name.
            (b't', 22 | 23) if csi.number(1) != 1 => self.save_or_restore_title(first == 22),
            _ => self.answer(csi),
        }
    }

    fn extension(&mut self, csi: Csi) {
        let (first, screen) = (csi.number(0), self.screen_index());
        match (csi.prefix, csi.intermediate, csi.action) {
            (b'?', 0, b'h' | b'l') => {
                csi.numbers().for_each(|mode| self.switch(mode, csi.action == b'h'));
            }
            (b'?', 0, b'J' | b'K') => self.standard(csi),
            (b'<' | b'=' | b'>', 0, b'u') => self.settings.keyboards[screen].apply(csi),
            (b'>', 0, b'm' | b'n') if first == 4 || csi.params.is_empty() => {
                self.settings.modes.modify_other_keys = csi.number(1).min(2) as u8;
            }
            (0, b' ', b'q') => self.settings.cursor_shape = CursorShape::numbered(first),
            (0, b'!', b'p') => self.soft_reset(),
            _ => self.answer(csi),
        }
    }

    fn answer(&mut self, csi: Csi) {
        if let Some(answer) = queries::answer(self, csi) {
            self.effects.reply(&answer);
        }
    }

    fn switch(&mut self, mode: u16, on: bool) {
        match mode {
            6 => {
                self.settings.writer.origin_mode = on;
                self.address(0, 0);
            }
            7 => self.settings.flow.wrap = on,
            25 => self.settings.cursor_hidden = !on,
            1048 if on => self.save_cursor(),
            1048 => self.restore_cursor(),
            47 | 1047 | 1049 if on == self.alternate.is_some() => {}
            47 | 1047 | 1049 if on => {
                if mode == 1049 {
                    self.save_cursor();
                }
                let (row, col) = self.main.position();
                self.alternate.insert(Canvas::alternate(self.main.size())).move_to(row, col);
            }
            // The main screen has kept its own cursor, and moved it along with any reflow.
            47 | 1047 | 1049 => {
                (self.alternate, self.settings.keyboards[1]) = (None, KeyboardStack::default());
                if mode == 1049 {
                    self.settings.writer = self.settings.saved_cursors[0].1.clone();
                }
            }
            2026 => {
                self.settings.in_frame = on;
                if on {
                    self.frame_deadline.get_or_insert_with(|| Instant::now() + FRAME_LIMIT);
                }
            }
            _ => self.settings.modes.switch(mode, on),
        }
    }

    fn string(&mut self, body: &str, end: &str) {
        let Some((code, text)) = body.split_once(';') else { return };
        match code {
            "0" | "2" => self.set_title(label(text)),
            _ => match queries::answer_string(self.palette, code, text) {
                Some(answer) => self.effects.reply(&format!("\x1b]{code};{answer}{end}")),
                None => self.effects.report(code, text),
            },
        }
    }

    fn set_title(&mut self, title: String) {
        self.effects.title = Some(title.clone());
        self.title = title;
    }

    fn save_or_restore_title(&mut self, save: bool) {
        if save && self.saved_titles.len() < MAX_SAVED_TITLES {
            self.saved_titles.push(self.title.clone());
        } else if let Some(title) = self.saved_titles.pop_if(|_| !save) {
            self.set_title(title);
        }
    }

    /// Moves to a row and column counted from the origin.
    fn address(&mut self, row: u16, col: u16) {
        let region = self.canvas().region();
        let row = match self.settings.writer.origin_mode {
            true => row.saturating_add(region.start).min(region.end - 1),
            false => row,
        };
        self.canvas_and_pen().0.move_to(row, col);
    }

    /// Rows count from 1, and 0 is the edge of the screen.
    fn set_region(&mut self, top: u16, bottom: u16) {
        let rows = self.canvas().size().rows;
        let region = top.saturating_sub(1)..if bottom == 0 { rows } else { bottom.min(rows) };
        if region.len() >= 2 {
            self.canvas_and_pen().0.set_region(region);
            self.address(0, 0);
        }
    }

    fn save_cursor(&mut self) {
        let saved = (self.canvas().cursor(), self.settings.writer.clone());
        self.settings.saved_cursors[self.screen_index()] = saved;
    }

    fn restore_cursor(&mut self) {
        let ((row, col), writer) = self.settings.saved_cursors[self.screen_index()].clone();
        self.settings.writer = writer;
        self.canvas_and_pen().0.return_to(row, col);
    }

    fn soft_reset(&mut self) {
        let canvas = self.canvas_and_pen().0;
        canvas.set_region(0..canvas.size().rows);
        let settings = &mut self.settings;
        (settings.writer, settings.flow, settings.cursor_hidden) = Default::default();
        (settings.modes.application_cursor, settings.modes.application_keypad) = (false, false);
    }
}
