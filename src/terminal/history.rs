//! Pages, searches and copies of the scrollback and the screen together.
//!
//! Rows are numbered from the first that the program wrote. A row keeps its number while output
//! continues; only a change of width renumbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::row::Row;
use super::scrollback::Scrollback;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub row: u64,
    pub col: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HistoryRequest {
    /// `count` rows from `top`, moved as little as it takes to fill the page: `u64::MAX` is the end.
    Page { top: u64, count: u16 },
    /// The nearest match that starts after `from` (or before it), going round at the ends, in the
    /// middle of `count` rows. Case matters only if `text` has a capital. No match gives no rows.
    Search { text: String, from: Point, backwards: bool, count: u16 },
    /// The text between two cells, both included and in either order, with soft wraps joined.
    Copy { from: Point, to: Point },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HistoryPage {
    /// The number of `rows[0]`.
    pub top: u64,
    pub rows: Vec<Row>,
    /// The number of the oldest row that is still kept.
    pub oldest: u64,
    /// One past the number of the screen's last row.
    pub end: u64,
    /// The first and the last cell of a search's match.
    pub found: Option<(Point, Point)>,
    /// The answer to a copy.
    pub copied: Option<String>,
}

pub(super) fn answer(
    scrollback: &Scrollback,
    screen: &[Row],
    cols: u16,
    request: HistoryRequest,
) -> HistoryPage {
    let Range { start: oldest, end: screen_top } = scrollback.range();
    let end = screen_top + screen.len() as u64;
    let page = |top: u64, count: u16| {
        let top = top.min(end.saturating_sub(count.into())).max(oldest);
        let on_screen = screen.iter().skip(top.saturating_sub(screen_top) as usize).cloned();
        let rows = scrollback.rows_from(top).chain(on_screen).take(count.into()).collect();
        HistoryPage { top, rows, oldest, end, ..HistoryPage::default() }
    };
    let transcript = || Transcript::new(scrollback.lines().chain((screen_top..).zip(screen)), cols);
    match request {
        HistoryRequest::Page { top, count } => page(top, count),
        HistoryRequest::Search { text, from, backwards, count } => {
            let found = transcript().search(&text, from, backwards);
            found.map_or(page(0, 0), |(first, _)| HistoryPage {
                found,
                ..page(first.row.saturating_sub((count / 2).into()), count)
            })
        }
        HistoryRequest::Copy { from, to } => HistoryPage {
            copied: Some(transcript().copy(from.min(to), from.max(to))),
            ..page(0, 0)
        },
    }
}

/// All the text as one string, with a line break only where the program wrote one.
struct Transcript<'a> {
    text: String,
    lines: Vec<Line<'a>>,
    cols: u16,
}

struct Line<'a> {
    top: u64,
    /// Where it is in the transcript's text.
    start: usize,
    row: &'a Row,
}

impl<'a> Transcript<'a> {
    fn new(lines: impl Iterator<Item = (u64, &'a Row)>, cols: u16) -> Self {
        let mut text = String::new();
        let lines = lines.map(|(top, row)| {
            let start = text.len();
            text.extend([row.text(), if row.wrapped { "" } else { "\n" }]);
            Line { top, start, row }
        });
        Self { lines: lines.collect(), text, cols }
    }

    /// The bytes of the cell at `point`; empty where there is no text.
    fn bytes_at(&self, point: Point) -> Range<usize> {
        let reached = &self.lines[..self.lines.partition_point(|line| line.top <= point.row)];
        let Some(line) = reached.last() else { return 0..0 };
        let row = usize::try_from(point.row - line.top).unwrap_or(usize::MAX);
        let bytes = line.row.byte_at(self.cols, (row, point.col.into()));
        line.start + bytes.start..line.start + bytes.end
    }

    /// The first and the last column of the cell that holds `byte`.
    fn cell_of(&self, byte: usize) -> [Point; 2] {
        let line = &self.lines[self.lines.partition_point(|line| line.start <= byte) - 1];
        let (row, cols) = line.row.place_of(self.cols, byte - line.start);
        [cols.start, cols.end.saturating_sub(1)]
            .map(|col| Point { row: line.top + row as u64, col: col as u16 })
    }

    fn copy(&self, first: Point, last: Point) -> String {
        let text = &self.text[self.bytes_at(first).start..self.bytes_at(last).end];
        let lines = text.split_inclusive('\n').flat_map(|line| match line.strip_suffix('\n') {
            Some(whole) => [whole.trim_end_matches(' '), "\n"],
            None => [line, ""],
        });
        lines.collect()
    }

    fn search(mut self, wanted: &str, from: Point, backwards: bool) -> Option<(Point, Point)> {
        let first_char = wanted.chars().next()?;
        if !wanted.chars().any(char::is_uppercase) {
            self.text = lowercase_in_place(self.text);
        }
        let (text, here) = (&self.text, self.bytes_at(from));
        let start = if backwards {
            // The last match that starts before here may end after it.
            let reach = text.floor_char_boundary(here.start + wanted.len() - first_char.len_utf8());
            text[..reach].rfind(wanted).or_else(|| text.rfind(wanted))?
        } else {
            text[here.end..].find(wanted).map(|at| here.end + at).or_else(|| text.find(wanted))?
        };
        Some((self.cell_of(start)[0], self.cell_of(start + wanted.len() - 1)[1]))
    }
}

/// Leaves the few letters whose small form has another length, so that offsets stay true.
fn lowercase_in_place(mut text: String) -> String {
    text.make_ascii_lowercase();
    if text.is_ascii() {
        return text;
    }
    let small = |c: char| c.to_lowercase().next().filter(|small| small.len_utf8() == c.len_utf8());
    text.chars().map(|c| if c.is_ascii() { c } else { small(c).unwrap_or(c) }).collect()
}
