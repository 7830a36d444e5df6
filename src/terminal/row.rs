//! Styled text: a row of a screen, or a whole logical line of history.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::style::Style;
use super::width::{cells, width};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    text: String,
    runs: Vec<Run>,
    /// The line goes on in the next row.
    pub wrapped: bool,
}

/// The text from the previous run's end to this one's. No cell spans two runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    end: u32,
    style: Style,
}

#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub text: &'a str,
    pub style: Style,
}

impl Span<'_> {
    pub const BLANK: Self = Span { text: " ", style: Style::PLAIN };
}

impl Row {
    /// The text, in which a wide character appears once.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each cell's columns, text and style, up to the last cell that is not blank.
    pub fn cells(&self) -> impl Iterator<Item = (Range<usize>, &str, Style)> {
        self.placed().map(|(cols, cell)| (cols, cell.text, cell.style))
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = Span<'_>> {
        let mut start = 0;
        self.runs.iter().filter_map(move |run| {
            let end = run.end as usize;
            let text = self.text.get(std::mem::replace(&mut start, end)..end)?;
            Some(Span { text, style: run.style })
        })
    }

    pub(super) fn placed(&self) -> impl Iterator<Item = (Range<usize>, Span<'_>)> {
        let mut col = 0;
        let split =
            self.spans().flat_map(|span| cells(span.text).map(move |text| Span { text, ..span }));
        split.map(move |cell| {
            let start = col;
            col += usize::from(width(cell.text));
            (start..col, cell)
        })
    }

    /// Appends whole cells.
    pub(super) fn push(&mut self, span: Span) {
        self.text.push_str(span.text);
        let end = self.text.len() as u32;
        let apart = span.text.starts_with(super::width::may_join);
        match self.runs.last_mut() {
            Some(run) if run.style == span.style && !apart => run.end = end,
            _ => self.runs.push(Run { end, style: span.style }),
        }
    }

    /// Appends the row that this one wraps into.
    pub(super) fn append(&mut self, next: &Row) {
        next.spans().for_each(|span| self.push(span));
        self.wrapped = next.wrapped;
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.runs.shrink_to_fit();
    }

    /// Empties the row and keeps its memory.
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.runs.clear();
        self.wrapped = false;
    }

    /// Drops the spaces that cannot be seen from the end of a line.
    pub(super) fn trim_end(&mut self) {
        let unpadded = self.unpadded_len();
        while let Some(last) = self.runs.last().copied()
            && self.text.len() > unpadded
            && !last.style.shows_on_space()
        {
            self.runs.pop();
            let start = self.runs.last().map_or(0, |run| run.end as usize);
            self.text.truncate(start.max(unpadded));
            if start < unpadded {
                self.runs.push(Run { end: unpadded as u32, ..last });
            }
        }
    }

    pub(super) fn last_cell(&self) -> &str {
        let start = self.runs.iter().nth_back(1).map_or(0, |run| run.end as usize);
        cells(&self.text[start..]).last().unwrap_or_default()
    }

    /// The columns that the text takes.
    pub(super) fn width(&self) -> usize {
        match self.text.is_ascii() {
            true => self.text.len(),
            false => self.placed().last().map_or(0, |(cols, _)| cols.end),
        }
    }

    /// About how much memory the contents take.
    pub(super) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.runs)
    }
}
