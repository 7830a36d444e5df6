//! The cells of one screen, held by vt100. Nothing else uses that crate.
//!
//! vt100 never sees a program's bytes, only commands written here. Its cells have no room for
//! several attributes or most emoji sequences, and it panics on some marks. So a cell's
//! foreground colour holds the number of an [`Ink`], and text that is not one plain character is
//! kept in the ink, behind a stand-in of the same width.

use std::fmt::Write;
use std::num::NonZeroU16;
use std::ops::Range;

use super::ink::{Ink, Inks};
use super::row::{Row, Span};
use super::screen::Size;
use super::style::Style;
use super::width::width;

/// The text of a cell that a wrapped line skipped, as when a wide character does not fit.
const GAP: &str = "";

pub struct Grid {
    parser: vt100::Parser,
    size: Size,
    region: Range<u16>,
    /// For each row, a column from which it is blank. Reading a cell back is slow, and most are.
    extents: Vec<u16>,
    inks: Inks,
    selected: Ink,
    command: String,
}

impl Grid {
    pub fn new(size: Size) -> Self {
        let [rows, cols] =
            [size.rows, size.cols].map(|n| NonZeroU16::new(n).unwrap_or(NonZeroU16::MIN));
        Self {
            parser: vt100::Parser::new(rows, cols, 0),
            size,
            region: 0..size.rows,
            extents: vec![0; size.rows.into()],
            inks: Inks::default(),
            selected: Ink::default(),
            command: String::new(),
        }
    }

    /// Row and column. After a write to the last column, the column is one past it.
    pub fn cursor(&self) -> (u16, u16) {
        self.parser.screen().cursor_position()
    }

    /// Takes any position that [`Self::cursor`] can return.
    pub fn set_cursor(&mut self, row: u16, col: u16) {
        if col >= self.size.cols {
            // Only a write leaves the cursor past the last column.
            let (start, text, pen) = self.cell_before(row, self.size.cols);
            self.set_cursor(row, start);
            self.write(&text, pen);
        } else if col == 0 && row == self.cursor().0 {
            self.parser.process(b"\r");
        } else {
            self.send(format_args!("{};{}H", row + 1, col + 1));
        }
    }

    /// The rows that scroll.
    pub fn region(&self) -> Range<u16> {
        self.region.clone()
    }

    /// Takes at least two rows of the screen.
    pub fn set_region(&mut self, region: Range<u16>) {
        let (row, col) = self.cursor();
        self.send(format_args!("{};{}r", region.start + 1, region.end));
        self.region = region;
        self.set_cursor(row, col);
    }

    /// Scrolls the region (`S`, `T`), or its rows from the cursor down (`L`, `M`), by no more rows
    /// than that has. The rows that open up are plain.
    pub fn shift_rows(&mut self, count: u16, action: u8) {
        if count > 0 {
            let top =
                if matches!(action, b'S' | b'T') { self.region.start } else { self.cursor().0 };
            self.shift_extents(top, count, matches!(action, b'S' | b'M'));
            self.edit(count, action);
        }
    }

    fn shift_extents(&mut self, top: u16, count: u16, up: bool) {
        let (extents, count) =
            (&mut self.extents[top.into()..self.region.end.into()], count.into());
        if up {
            extents[..count].fill(0);
            extents.rotate_left(count);
        } else {
            extents.rotate_right(count);
            extents[..count].fill(0);
        }
    }

    /// Inserts (`@`) or deletes (`P`) at the cursor. The cells that open up are plain.
    pub fn shift_cells(&mut self, count: u16, action: u8) {
        self.extend(self.size.cols);
        self.edit(count, action);
    }

    /// Erases cells (`X`), in the row (`K`) or in the screen (`J`), to the pen's background.
    pub fn erase(&mut self, parameter: u16, action: u8, pen: Style) {
        match (pen.erases_plain(), action, parameter) {
            (true, b'J', 2) => self.extents.fill(0),
            (true, ..) => {}
            (false, b'J', _) => self.extents.fill(self.size.cols),
            (false, ..) => self.extend(self.size.cols),
        }
        self.select(pen.erased(), None);
        self.edit(parameter, action);
    }

    fn edit(&mut self, parameter: u16, action: u8) {
        self.send(format_args!("{parameter}{}", char::from(action)));
    }

    fn extend(&mut self, end: u16) {
        let row = usize::from(self.cursor().0);
        self.extents[row] = self.extents[row].max(end);
    }

    /// Writes ASCII text or one cell, which must fit in the row.
    pub fn write(&mut self, text: &str, pen: Style) {
        self.narrow_emoji_under_cursor();
        let is_plain = match text {
            GAP | "\u{fffd}" => false,
            _ => text.is_ascii() || text.chars().nth(1).is_none(),
        };
        self.select(pen, (!is_plain).then_some(text));
        let stand_in = || if width(text) == 2 { "？" } else { "?" };
        self.parser.process(if is_plain { text } else { stand_in() }.as_bytes());
        self.extend(self.cursor().1);
    }

    /// A program that counts `❤️` as one column, as vim does, writes over its second. The plain form
    /// of the character then stays, where a blank would lose it.
    fn narrow_emoji_under_cursor(&mut self) {
        let (row, col) = self.cursor();
        let is_second_half =
            || self.parser.screen().cell(row, col).is_some_and(|cell| cell.is_wide_continuation());
        if col < self.extents[usize::from(row)] && is_second_half() {
            let (start, text, pen) = self.cell_before(row, col);
            if let Some(plain) = text.strip_suffix('\u{fe0f}').filter(|plain| width(plain) == 1) {
                self.set_cursor(row, start);
                self.write(plain, pen);
            }
        }
    }

    /// Continues the line at the start of the next row, scrolling if need be.
    pub fn wrap(&mut self) {
        for _ in self.cursor().1..self.size.cols {
            self.write(GAP, Style::PLAIN);
        }
        if self.cursor().0 + 1 == self.region.end {
            self.shift_extents(self.region.start, 1, true);
        }
        // Only a write makes vt100 wrap.
        self.write(" ", Style::PLAIN);
        self.parser.process(b"\r");
    }

    /// Writes rows that fit onto blank ones, starting at `top`.
    pub fn draw<'a>(&mut self, top: u16, rows: impl IntoIterator<Item = &'a Row>) {
        for (index, row) in (top..self.size.rows).zip(rows) {
            self.set_cursor(index, 0);
            for span in row.spans() {
                let pen = span.style;
                match span.text.is_ascii() {
                    true => self.write(span.text, pen),
                    false => super::width::cells(span.text).for_each(|cell| self.write(cell, pen)),
                }
            }
            if row.wrapped && index + 1 < self.size.rows {
                self.wrap();
            }
        }
    }

    pub fn row(&self, index: u16) -> Row {
        let screen = self.parser.screen();
        let mut row = Row::default();
        row.wrapped = screen.row_wrapped(index);
        let cells = |end| (0..end).filter_map(|col| Some((col, screen.cell(index, col)?)));
        let is_used = |cell| match row.wrapped {
            true => self.span(cell).text != GAP,
            false => vt100::Cell::has_contents(cell) || ink_number(cell) != 0,
        };
        let extent = self.extents[usize::from(index)];
        debug_assert!(cells(self.size.cols).all(|(col, cell)| col < extent || !is_used(cell)));
        let last = cells(extent).rfind(|(_, cell)| is_used(cell));
        for (_, cell) in cells(last.map_or(0, |(col, _)| col + 1)) {
            match self.span(cell) {
                _ if cell.is_wide_continuation() => {}
                span if span.text == GAP => row.push(Span { text: " ", ..span }),
                span => row.push(span),
            }
        }
        row.trim_end();
        row
    }

    /// The first column, text and pen of the cell that covers the column before `col`.
    pub fn cell_before(&self, row: u16, col: u16) -> (u16, String, Style) {
        let mut cells =
            (0..col).filter_map(|col| Some((col, self.parser.screen().cell(row, col)?)));
        let found = cells.rfind(|(_, cell)| !cell.is_wide_continuation());
        let (start, span) = found.map_or((0, Span::BLANK), |(col, cell)| (col, self.span(cell)));
        let text = if span.text == GAP { " " } else { span.text };
        (start, text.into(), span.style)
    }

    fn span<'a>(&'a self, cell: &'a vt100::Cell) -> Span<'a> {
        let ink = self.inks.get(ink_number(cell));
        match (cell.contents(), &ink.text) {
            ("", _) => Span { style: ink.style.erased(), ..Span::BLANK },
            // vt100 puts a space in the selected ink over the rest of a wide character.
            (text @ " ", _) | (text, None) => Span { text, style: ink.style },
            (_, Some(text)) => Span { text, style: ink.style },
        }
    }

    fn select(&mut self, pen: Style, text: Option<&str>) {
        if self.selected.style == pen && self.selected.text.as_deref() == text {
            return;
        }
        if self.inks.needs_sweep() {
            let (screen, Size { rows, cols }) = (self.parser.screen(), self.size);
            let row = |row| (0..cols).filter_map(move |col| screen.cell(row, col));
            self.inks.sweep((0..rows).flat_map(row).map(ink_number));
        }
        self.selected = Ink { style: pen, text: text.map(Into::into) };
        match self.inks.number(self.selected.clone()).to_be_bytes() {
            [0, 0, 0, 0] => self.parser.process(b"\x1b[m"),
            [_, r, g, b] => self.send(format_args!("38;2;{r};{g};{b}m")),
        }
    }

    fn send(&mut self, sequence: std::fmt::Arguments) {
        self.command.clear();
        self.command.push_str("\x1b[");
        if self.command.write_fmt(sequence).is_ok() {
            self.parser.process(self.command.as_bytes());
        }
    }
}

fn ink_number(cell: &vt100::Cell) -> u32 {
    match cell.fgcolor() {
        vt100::Color::Rgb(r, g, b) => u32::from_be_bytes([0, r, g, b]),
        _ => 0,
    }
}
