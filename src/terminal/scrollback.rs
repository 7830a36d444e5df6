//! The lines that have scrolled off the main screen, kept whole so that they fit any width.

use std::collections::VecDeque;
use std::ops::Range;

use super::row::Row;
use super::screen::Size;

const MAX_LINES: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;
/// A longer line is kept as several, so that its start can be let go of and any part found quickly.
const MAX_LINE_BYTES: usize = 64 << 10;

pub struct Scrollback {
    lines: VecDeque<Line>,
    cols: u16,
    /// One past the number of the last row.
    end: u64,
    bytes: usize,
    /// The columns that the last row left free, if it wrapped.
    room: usize,
}

struct Line {
    /// The number of its first row.
    top: u64,
    text: Row,
}

impl Scrollback {
    pub fn new(cols: u16) -> Self {
        Self { lines: VecDeque::new(), cols, end: 0, bytes: 0, room: 0 }
    }

    /// The numbers of the rows that are kept.
    pub fn range(&self) -> Range<u64> {
        self.lines.front().map_or(self.end, |line| line.top)..self.end
    }

    /// Each line with the number of its first row.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &Row)> {
        self.lines.iter().map(|line| (line.top, &line.text))
    }

    pub fn rows_from(&self, top: u64) -> impl Iterator<Item = Row> {
        let lines = self.lines.range(self.line_at(top)..);
        let rows = lines.flat_map(|line| (line.top..).zip(line.text.fold(self.cols)));
        rows.filter(move |(number, _)| *number >= top).map(|(_, row)| row)
    }

    fn line_at(&self, row: u64) -> usize {
        self.lines.partition_point(|line| line.top <= row).saturating_sub(1)
    }

    pub fn clear(&mut self) {
        (self.lines, self.bytes) = (VecDeque::new(), 0);
    }

    pub fn push(&mut self, row: &Row) {
        self.append(row, false);
        self.forget_oldest();
    }

    /// Returns the index of the row's line, and where in that line's text the row starts.
    fn append(&mut self, row: &Row, will_reflow: bool) -> (usize, usize) {
        // A row that was edited after the wrap might not fold back into a row of its own.
        let folds_back = || {
            let first = row.cells().next().map_or(0, |(cols, ..)| cols.len());
            first > self.room && row.unpadded_len() > 0
        };
        let is_open = |line: &Row| line.wrapped && line.bytes() < MAX_LINE_BYTES;
        let open = self
            .lines
            .back_mut()
            .map(|line| &mut line.text)
            .filter(|line| is_open(line) && (will_reflow || folds_back()));
        let start = open.as_ref().map_or(0, |line| line.text().len());
        if let Some(line) = open {
            self.bytes -= line.bytes();
            line.append(row);
            self.bytes += line.bytes();
            if !is_open(line) {
                line.shrink_to_fit();
            }
        } else {
            self.bytes += row.bytes();
            self.lines.push_back(Line { top: self.end, text: row.clone() });
        }
        if row.wrapped {
            self.room = usize::from(self.cols).saturating_sub(row.width());
        }
        self.end += 1;
        (self.lines.len() - 1, start)
    }

    fn forget_oldest(&mut self) {
        while (self.lines.len() > MAX_LINES || self.bytes > MAX_BYTES)
            && let Some(line) = self.lines.pop_front()
        {
            self.bytes -= line.text.bytes();
        }
    }

    /// Fits itself and the screen below it to `size`, and returns that screen's rows and cursor.
    pub fn reflow(
        &mut self,
        mut screen: Vec<Row>,
        (row, col): (u16, u16),
        size: Size,
    ) -> (Vec<Row>, (u16, u16)) {
        let last_text = screen.iter().rposition(|row| !row.text().is_empty());
        let used = last_text.unwrap_or(0).max(row.into()) + 1;
        let was_full = used == screen.len();
        screen.truncate(used);
        let (will_reflow, cursor_row) = (size.cols != self.cols, &screen[usize::from(row)]);
        let starts: Vec<_> = screen.iter().map(|row| self.append(row, will_reflow)).collect();
        let (cursor_line, start) = starts[usize::from(row)];
        let cursor_byte = start + cursor_row.byte_at(self.cols, (0, col.into())).start;
        let past_text = usize::from(col).saturating_sub(cursor_row.width());

        self.cols = size.cols;
        let first_moved = if will_reflow { 0 } else { starts[0].0 };
        self.end = self.lines[first_moved].top;
        for line in self.lines.range_mut(first_moved..) {
            line.top = self.end;
            self.end += line.text.height(size.cols) as u64;
        }
        let locate = |(line, byte): (usize, usize)| {
            let (row, cols) = self.lines[line].text.place_of(size.cols, byte);
            (self.lines[line].top + row as u64, cols.start)
        };
        let (row, col) = locate((cursor_line, cursor_byte));
        // Only a full screen takes lines back, so that a cleared one stays clear.
        let highest = if was_full { self.range().start } else { locate(starts[0]).0 };
        let top = highest.max(self.end.saturating_sub(size.rows.into()));
        let col = (col + past_text).min(size.cols.into());
        (self.split_off(top), (row.saturating_sub(top) as u16, col as u16))
    }

    fn split_off(&mut self, top: u64) -> Vec<Row> {
        let first = self.line_at(top);
        self.end = self.lines[first].top;
        let mut rows: Vec<_> = self.rows_from(self.end).collect();
        self.bytes -= self.lines.drain(first..).map(|line| line.text.bytes()).sum::<usize>();
        let taken = rows.split_off((top - self.end) as usize);
        let last_row = self.rows_from(self.end.saturating_sub(1)).last();
        self.room = usize::from(self.cols) - last_row.map_or(0, |row| row.width());
        rows.iter().for_each(|row| self.push(row));
        self.forget_oldest();
        taken
    }
}
