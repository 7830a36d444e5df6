//! A frozen page of a tab's history, with a cursor and a selection on it.
//!
//! A move takes effect here at once, and gives the request for the page that it needs.

use unicode_width::UnicodeWidthStr;

use crate::terminal::{HistoryPage, HistoryRequest, Point, Row, Screen, Size};
use crate::tui::command::Command;

const WORD_BREAKS: &str = " \"'`,;()[]{}<>|│";

/// Why the view is frozen, from the most fleeting reason to the most lasting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motive {
    /// Until the button is released.
    Drag,
    /// Until a key is typed, which goes to the program, or the end is reached.
    Wheel,
    /// Until the user leaves.
    Keys,
}

pub struct Scroll {
    pub motive: Motive,
    pub page: HistoryPage,
    pub cursor: Point,
    /// Where the selection began.
    pub anchor: Option<Point>,
    pub found: Option<(Point, Point)>,
    pub query: String,
    /// The first row that should be in view, which may be ahead of `page`.
    top: u64,
    size: Size,
    awaited: usize,
}

impl Scroll {
    pub(super) fn new(screen: &Screen, motive: Motive) -> Self {
        let (top, size, at) = (screen.top(), screen.size(), screen.cursor());
        let (rows, end) = (screen.rows().to_vec(), top + u64::from(size.rows));
        let page = HistoryPage { top, rows, end, ..HistoryPage::default() };
        let cursor = Point { row: top + u64::from(at.row), col: at.col };
        let query = String::new();
        Self { motive, page, cursor, anchor: None, found: None, query, top, size, awaited: 0 }
    }

    fn height(&self) -> u64 {
        self.size.rows.max(1).into()
    }

    /// How many rows lie below the view.
    pub fn distance(&self) -> u64 {
        self.page.end.saturating_sub(self.top + self.height())
    }

    /// Its first and last cell.
    pub fn selection(&self) -> Option<(Point, Point)> {
        self.anchor.map(|anchor| (anchor.min(self.cursor), anchor.max(self.cursor)))
    }

    /// Moves the view, and the cursor with it.
    pub fn slide(&mut self, rows: isize) -> Option<HistoryRequest> {
        let request = self.view_from(self.top.saturating_add_signed(rows as i64));
        self.cursor.row = self.cursor.row.clamp(self.top, self.top + self.height() - 1);
        request
    }

    /// Moves the cursor to a cell, counted from the top left of the view and possibly outside it.
    pub fn point_at(&mut self, row: i64, col: u16) -> Option<HistoryRequest> {
        self.cursor.col = col.min(self.size.cols.saturating_sub(1));
        self.go_to_row(self.top.saturating_add_signed(row))
    }

    pub fn step(&mut self, command: Command) -> Option<HistoryRequest> {
        let col = self.cursor.col;
        let wanted = match command {
            Command::Left => col.saturating_sub(1),
            Command::Right => col + 1,
            Command::LineStart => 0,
            Command::LineEnd => self.row()?.text().trim_end().width().saturating_sub(1) as u16,
            Command::PageUp | Command::PageDown => {
                let rows = command.distance(self.size.rows.into())?;
                let row = self.cursor.row.saturating_add_signed(rows as i64);
                let request = self.slide(rows);
                self.cursor.row = row.clamp(self.top, self.top + self.height() - 1);
                return request;
            }
            _ => {
                let rows = command.distance(1)? as i64;
                return self.go_to_row(self.cursor.row.saturating_add_signed(rows));
            }
        };
        self.cursor.col = wanted.min(self.size.cols.saturating_sub(1));
        None
    }

    pub fn search(&mut self, backwards: bool) -> Option<HistoryRequest> {
        let (text, from, count) = (self.query.clone(), self.cursor, self.size.rows);
        (!text.is_empty())
            .then(|| self.ask(HistoryRequest::Search { text, from, backwards, count }))
    }

    /// The selection, or else the cursor's row.
    pub fn wanted(&self) -> (Point, Point) {
        let row = |col| Point { col, ..self.cursor };
        self.selection().unwrap_or((row(0), row(self.size.cols.saturating_sub(1))))
    }

    /// The text of a range that is all in view. The program may since have drawn over it, so the
    /// keeper's copy would not be what the user sees.
    pub fn text_in_view(&self, (first, last): (Point, Point)) -> Option<String> {
        let index = |point: Point| usize::try_from(point.row.checked_sub(self.page.top)?).ok();
        let mut text = String::new();
        for (number, row) in (first.row..).zip(self.page.rows.get(index(first)?..=index(last)?)?) {
            let at = |col: usize| Point { row: number, col: col as u16 };
            let inside =
                row.cells().filter(|(cols, ..)| at(cols.end) > first && at(cols.start) <= last);
            text.extend(inside.map(|(_, cell, _)| cell));
            if !row.wrapped {
                text.truncate(text.trim_end_matches(' ').len());
                text.extend((number < last.row).then_some('\n'));
            }
        }
        Some(text)
    }

    /// Selects the word, path or address under the cursor.
    pub fn select_word(&mut self) {
        let Some(row) = self.row() else { return };
        let cells: Vec<_> = row.cells().collect();
        let words = cells.split(|(_, cell, _)| cell.contains(|c| WORD_BREAKS.contains(c)));
        let mut spans = words.filter_map(|word| Some(word.first()?.0.start..word.last()?.0.end));
        if let Some(span) = spans.find(|span| span.contains(&self.cursor.col.into())) {
            self.anchor = Some(Point { col: span.start as u16, ..self.cursor });
            self.cursor.col = span.end as u16 - 1;
        }
    }

    /// Takes the answer to a move or a search. False if a search found nothing.
    pub fn receive(&mut self, page: HistoryPage) -> bool {
        self.awaited = self.awaited.saturating_sub(1);
        if page.rows.is_empty() {
            self.found = None;
            return false;
        }
        if let Some((start, _)) = page.found {
            (self.cursor, self.found) = (start, page.found);
        }
        if self.awaited == 0 {
            self.top = page.top;
            self.cursor.row = self.cursor.row.clamp(page.top, page.top + self.height() - 1);
        }
        self.page = page;
        true
    }

    fn row(&self) -> Option<&Row> {
        self.page.rows.get(self.cursor.row.checked_sub(self.page.top)? as usize)
    }

    fn go_to_row(&mut self, row: u64) -> Option<HistoryRequest> {
        self.cursor.row = row.min(self.page.end.saturating_sub(1)).max(self.page.oldest);
        let lowest_top = (self.cursor.row + 1).saturating_sub(self.height());
        let top = self.top.clamp(lowest_top, self.cursor.row);
        if top == self.top { None } else { self.view_from(top) }
    }

    fn view_from(&mut self, top: u64) -> Option<HistoryRequest> {
        self.top = top.min(self.page.end.saturating_sub(self.height())).max(self.page.oldest);
        Some(self.ask(HistoryRequest::Page { top: self.top, count: self.size.rows }))
    }

    fn ask(&mut self, request: HistoryRequest) -> HistoryRequest {
        self.awaited += 1;
        request
    }
}
