//! Pages, searches and copies of the scrollback and the screen together.
//!
//! Rows are numbered from the first that the program wrote. A row keeps its number while output
//! continues; only a change of width renumbers.

use serde::{Deserialize, Serialize};

use super::row::Row;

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

pub(super) fn answer(rows: &[Row], request: HistoryRequest) -> HistoryPage {
    let end = rows.len() as u64;
    let page = |top: u64, count: u16| {
        let top = top.min(end.saturating_sub(count.into()));
        let rows = rows.iter().skip(top as usize).take(count.into()).cloned().collect();
        HistoryPage { top, rows, end, ..HistoryPage::default() }
    };
    match request {
        HistoryRequest::Page { top, count } => page(top, count),
        HistoryRequest::Search { text, from, backwards, count } => {
            let hits = (0..).zip(rows).filter_map(|(row, line)| {
                Some(Point { row, col: line.text().find(&text)? as u16 })
            });
            let hits: Vec<_> = hits.collect();
            let hit = match backwards {
                true => hits.iter().rfind(|hit| **hit < from).or(hits.last()),
                false => hits.iter().find(|hit| **hit > from).or(hits.first()),
            };
            hit.map_or(page(0, 0), |&hit| HistoryPage {
                found: Some((
                    hit,
                    Point { col: hit.col + text.len().saturating_sub(1) as u16, ..hit },
                )),
                ..page(hit.row.saturating_sub((count / 2).into()), count)
            })
        }
        HistoryRequest::Copy { from, to } => {
            let range = from.min(to)..=from.max(to);
            let mut copied = String::new();
            for (row, line) in (0..).zip(rows) {
                let inside = |col: usize| range.contains(&Point { row, col: col as u16 });
                copied.extend(line.cells().filter(|cell| inside(cell.0.start)).map(|cell| cell.1));
                if !line.wrapped && inside(u16::MAX.into()) {
                    copied.push('\n');
                }
            }
            HistoryPage { copied: Some(copied), ..page(0, 0) }
        }
    }
}
