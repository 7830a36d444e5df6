//! Rows that have scrolled in at the bottom of a screen and are not in its grid yet.
//!
//! Most rows of a flood scroll out again before anyone looks. Building them here, in the form that
//! the scrollback keeps, spares writing each to cells and reading it back.

use std::collections::VecDeque;

use super::row::{Row, Span};

#[derive(Default)]
pub struct Backlog {
    pub rows: VecDeque<Row>,
    /// The cursor's column, which is in the last row.
    pub col: u16,
    /// The columns that the last row's text takes.
    width: u16,
    /// The first row took the place of the grid's last one, and so scrolled nothing.
    overlaps: bool,
}

impl Backlog {
    /// How far the grid has to scroll to make room for the rows.
    pub fn scrolled(&self) -> u16 {
        self.rows.len() as u16 - u16::from(self.overlaps)
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.overlaps = false;
    }

    /// Starts with a row that the grid has just scrolled in.
    pub fn take_over_blank_row(&mut self) {
        self.open_row(Row::default(), 0);
        self.overlaps = true;
    }

    /// Starts a row, in the memory of `spare`.
    pub fn open_row(&mut self, spare: Row, col: u16) {
        self.rows.push_back(spare);
        self.clear_row();
        self.col = col;
    }

    pub fn clear_row(&mut self) {
        if let Some(row) = self.rows.back_mut() {
            row.clear();
        }
        self.width = 0;
    }

    /// Whether there is a row, with nothing in it from the cursor on.
    pub fn is_at_end(&self) -> bool {
        !self.rows.is_empty() && self.col >= self.width
    }

    /// The last row, filled up to the cursor, if text can simply be added to it.
    pub fn tail(&mut self) -> Option<&mut Row> {
        let gap = self.col.checked_sub(self.width)?;
        let row = self.rows.back_mut()?;
        (0..gap).for_each(|_| row.push(Span::BLANK));
        self.width = self.col;
        Some(row)
    }

    /// False if the text has to go to the grid.
    pub fn write(&mut self, span: Span, columns: u16) -> bool {
        let Some(row) = self.tail() else { return false };
        row.push(span);
        self.col += columns;
        self.width = self.col;
        true
    }
}
