//! How a line of any length lies on rows of a given width.

use std::ops::Range;

use super::row::{Row, Span};

struct Placed<'a> {
    row: usize,
    cols: Range<usize>,
    bytes: Range<usize>,
    cell: Span<'a>,
}

impl Row {
    /// The bytes of text, without the spaces that only carry a colour to the end of the row.
    pub(super) fn unpadded_len(&self) -> usize {
        if self.wrapped { self.text().len() } else { self.text().trim_end_matches(' ').len() }
    }

    /// Padding never starts a row: what does not fit of it is left out.
    fn layout(&self, width: u16) -> impl Iterator<Item = Placed<'_>> {
        let (mut row, mut col, mut byte, padding) = (0, 0, 0, self.unpadded_len());
        self.placed().map_while(move |(cols, cell)| {
            if col + cols.len() > width.into() {
                if byte >= padding {
                    return None;
                }
                (row, col) = (row + 1, 0);
            }
            let (cols, bytes) = (col..col + cols.len(), byte..byte + cell.text.len());
            (col, byte) = (cols.end, bytes.end);
            Some(Placed { row, cols, bytes, cell })
        })
    }

    /// At least one row.
    pub(super) fn fold(&self, width: u16) -> Vec<Row> {
        let (mut rows, mut last) = (Vec::new(), Row::default());
        for placed in self.layout(width) {
            if placed.row > rows.len() {
                last.wrapped = true;
                rows.push(std::mem::take(&mut last));
            }
            last.push(placed.cell);
        }
        last.wrapped = self.wrapped;
        rows.push(last);
        rows
    }

    pub(super) fn height(&self, width: u16) -> usize {
        // No cell takes more columns than bytes.
        if self.text().len() <= width.into() || self.text().is_ascii() {
            return self.unpadded_len().div_ceil(width.into()).max(1);
        }
        self.layout(width).last().map_or(0, |placed| placed.row) + 1
    }

    /// The bytes of the cell at a row and column. Past a row's text, the empty range at its end.
    pub(super) fn byte_at(&self, width: u16, (row, col): (usize, usize)) -> Range<usize> {
        match self.layout(width).find(|placed| (placed.row, placed.cols.end) > (row, col)) {
            Some(placed) if placed.row == row => placed.bytes,
            Some(placed) => placed.bytes.start..placed.bytes.start,
            None => self.text().len()..self.text().len(),
        }
    }

    /// The row and columns of the cell that holds `byte`. Past the text, the empty range at its end.
    pub(super) fn place_of(&self, width: u16, byte: usize) -> (usize, Range<usize>) {
        let mut end = (0, 0..0);
        for Placed { row, cols, bytes, .. } in self.layout(width) {
            if byte < bytes.end {
                return (row, cols);
            }
            end = (row, cols.end..cols.end);
        }
        end
    }
}
