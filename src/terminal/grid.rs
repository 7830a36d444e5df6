//! The cells of one screen, held by vt100. Nothing else uses that crate.
//!
//! vt100 never sees a program's bytes, only commands written here. Its cells have no room for
//! links, several attributes or most emoji sequences, and it panics on some marks. So a cell's
//! foreground colour holds the number of an [`Ink`], and text that is not one plain character is
//! kept in the ink, behind a stand-in of the same width.

use std::fmt::Write;
use std::num::NonZeroU16;

use super::pen::{Ink, Inks, Pen};
use super::row::{Row, Span};
use super::screen::Size;
use super::width::width;

/// The text of a cell that a wrapped line skipped, as when a wide character does not fit.
const GAP: &str = "";

pub struct Grid {
    parser: vt100::Parser,
    size: Size,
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
            self.write(&text, &pen);
        } else if col == 0 && row == self.cursor().0 {
            self.parser.process(b"\r");
        } else {
            self.send(format_args!("{};{}H", row + 1, col + 1));
        }
    }

    /// Rows from `top` to `bottom` are the ones that scroll. Moves the cursor.
    pub fn set_region(&mut self, top: u16, bottom: u16) {
        self.send(format_args!("{};{}r", top + 1, bottom + 1));
    }

    /// Inserts, deletes or scrolls by a control sequence. The cells that open up are plain.
    pub fn shift(&mut self, count: u16, action: u8) {
        self.send(format_args!("{count}{}", char::from(action)));
    }

    /// Erases to the pen's background by a control sequence.
    pub fn erase(&mut self, parameter: u16, action: u8, pen: &Pen) {
        self.select(pen, None);
        self.shift(parameter, action);
    }

    /// Writes ASCII text or one cell, which must fit in the row.
    pub fn write(&mut self, text: &str, pen: &Pen) {
        let is_plain = match text {
            GAP | "\u{fffd}" => false,
            _ => text.is_ascii() || text.chars().nth(1).is_none(),
        };
        self.select(pen, (!is_plain).then_some(text));
        let stand_in = || if width(text) == 2 { "？" } else { "?" };
        self.parser.process(if is_plain { text } else { stand_in() }.as_bytes());
    }

    /// Continues the line at the start of the next row, scrolling if need be.
    pub fn wrap(&mut self, pen: &Pen) {
        for _ in self.cursor().1..self.size.cols {
            self.write(GAP, &Pen::default());
        }
        self.select(pen, None);
        self.parser.process(b" \r");
    }

    /// Writes rows that fit onto blank ones, starting at `top`.
    pub fn draw<'a>(&mut self, top: u16, rows: impl IntoIterator<Item = &'a Row>) {
        for (index, row) in (top..self.size.rows).zip(rows) {
            self.set_cursor(index, 0);
            for span in row.spans() {
                let pen = Pen { style: span.style, link: span.link.map(Into::into) };
                match span.text.is_ascii() {
                    true => self.write(span.text, &pen),
                    false => super::width::cells(span.text).for_each(|cell| self.write(cell, &pen)),
                }
            }
            if row.wrapped && index + 1 < self.size.rows {
                self.wrap(&Pen::default());
            }
        }
    }

    pub fn row(&self, index: u16) -> Row {
        let screen = self.parser.screen();
        let mut row = Row::default();
        row.wrapped = screen.row_wrapped(index);
        let cells = |end| (0..end).filter_map(|col| Some((col, screen.cell(index, col)?)));
        let last = cells(self.size.cols).rfind(|(_, cell)| match row.wrapped {
            true => self.span(cell).text != GAP,
            false => cell.has_contents() || ink_number(cell) != 0,
        });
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
    pub fn cell_before(&self, row: u16, col: u16) -> (u16, String, Pen) {
        let mut cells =
            (0..col).filter_map(|col| Some((col, self.parser.screen().cell(row, col)?)));
        let found = cells.rfind(|(_, cell)| !cell.is_wide_continuation());
        let (start, span) = found.map_or((0, Span::BLANK), |(col, cell)| (col, self.span(cell)));
        let text = if span.text == GAP { " " } else { span.text };
        (start, text.into(), Pen { style: span.style, link: span.link.map(Into::into) })
    }

    fn span<'a>(&'a self, cell: &'a vt100::Cell) -> Span<'a> {
        let ink = self.inks.get(ink_number(cell));
        match (cell.contents(), &ink.text) {
            ("", _) => Span { style: ink.pen.style.erased(), ..Span::BLANK },
            // vt100 puts a space in the selected ink over the rest of a wide character.
            (text @ " ", _) | (text, None) => ink.pen.span(text),
            (_, Some(text)) => ink.pen.span(text),
        }
    }

    fn select(&mut self, pen: &Pen, text: Option<&str>) {
        if self.selected.pen == *pen && self.selected.text.as_deref() == text {
            return;
        }
        if self.inks.needs_sweep() {
            let (screen, Size { rows, cols }) = (self.parser.screen(), self.size);
            let row = |row| (0..cols).filter_map(move |col| screen.cell(row, col));
            self.inks.sweep((0..rows).flat_map(row).map(ink_number));
        }
        self.selected = Ink { pen: pen.clone(), text: text.map(Into::into) };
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
