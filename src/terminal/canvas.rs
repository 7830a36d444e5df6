//! The main or the alternate screen: writing, erasing, scrolling and resizing as xterm does them.

use std::ops::Range;

use super::backlog::Backlog;
use super::grid::Grid;
use super::row::{Row, Span};
use super::screen::Size;
use super::scrollback::Scrollback;
use super::style::Style;
use super::width::{is_mark, joins, may_join, width};
use crate::base::text::printable;

/// Room for the longest emoji. Further marks are dropped.
const MAX_CELL_BYTES: usize = 40;

/// How text makes room for itself.
#[derive(Clone, Copy)]
pub struct Flow {
    pub wrap: bool,
    pub insert: bool,
}

impl Default for Flow {
    fn default() -> Self {
        Self { wrap: true, insert: false }
    }
}

pub struct Canvas {
    /// Out of date while there is a backlog: see [`Self::grid`].
    grid: Grid,
    backlog: Backlog,
    size: Size,
    /// Stays empty on the alternate screen.
    pub scrollback: Scrollback,
    is_main: bool,
}

impl Canvas {
    pub fn main(size: Size) -> Self {
        Self {
            grid: Grid::new(size),
            backlog: Backlog::default(),
            size,
            scrollback: Scrollback::new(size.cols),
            is_main: true,
        }
    }

    pub fn alternate(size: Size) -> Self {
        Self { is_main: false, ..Self::main(size) }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn region(&self) -> Range<u16> {
        self.grid.region()
    }

    /// Takes at least two rows of the screen.
    pub fn set_region(&mut self, region: Range<u16>) {
        self.grid().set_region(region);
    }

    pub fn rows(&mut self) -> Vec<Row> {
        (0..self.size.rows).map(|index| self.grid().row(index)).collect()
    }

    /// Row and column. The column is one past the last while a wrap is pending.
    pub fn cursor(&self) -> (u16, u16) {
        match self.backlog.rows.is_empty() {
            true => self.grid.cursor(),
            false => (self.size.rows - 1, self.backlog.col),
        }
    }

    /// The cell that the cursor is shown in.
    pub fn position(&self) -> (u16, u16) {
        let (row, col) = self.cursor();
        (row, col.min(self.size.cols - 1))
    }

    pub fn move_to(&mut self, row: u16, col: u16) {
        let (row, col) = (row.min(self.size.rows - 1), col.min(self.size.cols - 1));
        if !self.backlog.rows.is_empty() && row == self.size.rows - 1 {
            self.backlog.col = col;
        } else if (row, col) != self.cursor() {
            self.grid().set_cursor(row, col);
        }
    }

    /// Goes back to a [`Self::cursor`] of earlier, with its pending wrap.
    pub fn return_to(&mut self, row: u16, col: u16) {
        self.move_to(row, col);
        if col == self.size.cols {
            let row = self.cursor().0;
            self.grid().set_cursor(row, col);
        }
    }

    /// Writes text that has no control characters.
    pub fn print(&mut self, mut text: &str, pen: Style, flow: Flow) {
        while let Some(c) = text.chars().next() {
            let room = usize::from(self.size.cols - self.cursor().1);
            let fitting = &text.as_bytes()[..room.clamp(1, text.len())];
            let ascii = match fitting.is_ascii() {
                true => fitting.len(),
                false => fitting.iter().take_while(|byte| byte.is_ascii()).count(),
            };
            let piece;
            (piece, text) = text.split_at(ascii.max(c.len_utf8()));
            if ascii > 0 {
                self.put(piece, ascii as u16, pen, flow);
            } else if !self.join(c, flow) {
                self.put(piece, width(piece), pen, flow);
            }
        }
    }

    fn put(&mut self, text: &str, columns: u16, pen: Style, flow: Flow) {
        let (row, col) = self.cursor();
        if col + columns > self.size.cols {
            match flow.wrap {
                true => self.wrap(),
                false => self.move_to(row, self.size.cols - columns),
            }
        }
        if flow.insert {
            self.grid().shift_cells(columns, b'@');
        }
        if !self.backlog.write(Span { text, style: pen }, columns) {
            self.grid().write(text, pen);
        }
    }

    /// Adds `c` to the cell before the cursor. False if it needs a cell of its own.
    fn join(&mut self, c: char, flow: Flow) -> bool {
        let (row, col) = self.cursor();
        if !may_join(c) || col == 0 {
            return is_mark(c);
        }
        if self.backlog.tail().is_some_and(|tail| !joins(tail.last_cell(), c)) {
            return false;
        }
        let (start, mut cell, pen) = self.grid().cell_before(row, col);
        if !joins(&cell, c) {
            return false;
        }
        cell.push(c);
        // Marks that hide or reorder text are left out.
        if cell.len() <= MAX_CELL_BYTES && printable(&cell) == cell {
            self.move_to(row, start);
            self.put(&cell, width(&cell), pen, Flow { insert: false, ..flow });
        }
        true
    }

    fn wrap(&mut self) {
        if let Some(tail) = self.backlog.tail() {
            tail.wrapped = true;
            return self.scroll_into_backlog(0);
        }
        let scrolls = self.cursor().0 + 1 == self.region().end;
        self.keep_top_rows(scrolls.into());
        self.grid().wrap();
        if scrolls && self.may_use_backlog() {
            self.backlog.take_over_blank_row();
        }
    }

    fn may_use_backlog(&self) -> bool {
        self.is_main && self.region() == (0..self.size.rows)
    }

    pub fn line_feed(&mut self, pen: Style) {
        let (row, col) = self.position();
        if row + 1 != self.region().end {
            self.move_to(row + 1, col);
        } else if self.may_use_backlog() && pen.erases_plain() {
            self.scroll_into_backlog(col);
        } else {
            self.move_to(row, col);
            self.scroll_up(1, pen);
        }
    }

    fn scroll_into_backlog(&mut self, col: u16) {
        let waiting = self.backlog.rows.len() as u16;
        let oldest = self.backlog.rows.pop_front_if(|_| waiting == self.size.rows);
        let mut top = oldest.unwrap_or_else(|| self.grid.row(self.backlog.scrolled()));
        top.trim_end();
        self.scrollback.push(&top);
        self.backlog.open_row(top, col);
    }

    /// The grid, brought up to date.
    fn grid(&mut self) -> &mut Grid {
        let waiting = self.backlog.rows.len() as u16;
        if waiting > 0 {
            self.grid.shift_rows(self.backlog.scrolled(), b'S');
            self.grid.draw(self.size.rows - waiting, &self.backlog.rows);
            self.grid.set_cursor(self.size.rows - 1, self.backlog.col);
            self.backlog.clear();
        }
        &mut self.grid
    }

    /// Saves the rows that are about to scroll out of the region, if that is out of the screen.
    fn keep_top_rows(&mut self, count: u16) {
        if self.is_main && self.region().start == 0 {
            for index in 0..count {
                let row = self.grid().row(index);
                self.scrollback.push(&row);
            }
        }
    }

    pub fn scroll_up(&mut self, count: u16, pen: Style) {
        let count = count.min(self.region().end - self.region().start);
        self.keep_top_rows(count);
        self.shift_rows(b'S', self.region().end - count..self.region().end, pen);
    }

    pub fn scroll_down(&mut self, count: u16, pen: Style) {
        let end = self.region().start.saturating_add(count).min(self.region().end);
        self.shift_rows(b'T', self.region().start..end, pen);
    }

    pub fn insert_or_delete_rows(&mut self, insert: bool, count: u16, pen: Style) {
        let (row, end) = (self.cursor().0, self.region().end);
        if self.region().contains(&row) {
            let count = count.min(end - row);
            match insert {
                true => self.shift_rows(b'L', row..row + count, pen),
                false => self.shift_rows(b'M', end - count..end, pen),
            }
        }
    }

    fn shift_rows(&mut self, action: u8, opened: Range<u16>, pen: Style) {
        self.grid().shift_rows(opened.end - opened.start, action);
        self.colour_blanks(opened, 0..self.size.cols, pen);
    }

    pub fn insert_or_delete_cells(&mut self, insert: bool, count: u16, pen: Style) {
        let ((row, col), end) = (self.position(), self.size.cols);
        let count = count.min(end - col);
        self.move_to(row, col);
        self.grid().shift_cells(count, if insert { b'@' } else { b'P' });
        let opened = if insert { col..col + count } else { end - count..end };
        self.colour_blanks(row..row + 1, opened, pen);
    }

    /// Full-screen programs count on new cells taking the pen's background.
    fn colour_blanks(&mut self, rows: Range<u16>, cols: Range<u16>, pen: Style) {
        if !pen.erases_plain() {
            let (row, col) = self.cursor();
            for row in rows {
                self.move_to(row, cols.start);
                self.erase_cells(cols.end - cols.start, pen);
            }
            self.move_to(row, col);
        }
    }

    pub fn erase_cells(&mut self, count: u16, pen: Style) {
        self.grid().erase(count, b'X', pen);
    }

    /// `part` is 0 from the cursor on, 1 up to the cursor, and 2 for everything.
    pub fn erase_in_row(&mut self, part: u16, pen: Style) {
        let in_backlog = pen.erases_plain() && !self.backlog.rows.is_empty();
        match (part, self.backlog.col) {
            (0, _) if in_backlog && self.backlog.is_at_end() => {}
            (0, 0) if in_backlog => self.backlog.clear_row(),
            (2, col) if in_backlog && col < self.size.cols => self.backlog.clear_row(),
            _ => self.grid().erase(part, b'K', pen),
        }
    }

    /// As [`Self::erase_in_row`]. Clearing the main screen moves its text to the scrollback.
    pub fn erase_in_screen(&mut self, part: u16, pen: Style) {
        if part == 2 && self.is_main {
            let rows = self.rows();
            let used = rows.iter().rposition(|row| !row.text().trim_end().is_empty());
            rows[..used.map_or(0, |last| last + 1)]
                .iter()
                .for_each(|row| self.scrollback.push(row));
        }
        self.grid().erase(part, b'J', pen);
    }

    /// The main screen reflows. The alternate one is cropped, since its program redraws it.
    pub fn resize(&mut self, size: Size) {
        let (mut rows, mut cursor) = (self.rows(), self.cursor());
        if self.is_main {
            (rows, cursor) = self.scrollback.reflow(rows, cursor, size);
        } else {
            let crop = |row: &Row| row.fold(size.cols).swap_remove(0);
            rows = rows.iter().map(crop).collect();
            rows.iter_mut().for_each(|row| row.wrapped = false);
        }
        (self.grid, self.size) = (Grid::new(size), size);
        self.grid.draw(0, &rows);
        self.grid.set_cursor(cursor.0.min(size.rows - 1), cursor.1);
    }
}
