//! Styled text: a row of a screen, or a whole logical line of history.

use std::num::NonZeroU16;
use std::ops::Range;

use ratatui::buffer::{Buffer, CellDiffOption, CellWidth};
use ratatui::layout::Rect;
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use super::style::Style;
use super::width::{cells, width};
use crate::base::text::printable;

/// Links beyond this much in one row are shown as plain text.
const MAX_LINK_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    text: String,
    runs: Vec<Run>,
    links: Vec<String>,
    /// The line goes on in the next row.
    pub wrapped: bool,
}

/// The text from the previous run's end to this one's. No cell spans two runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    end: u32,
    style: Style,
    link: Option<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub text: &'a str,
    pub style: Style,
    pub link: Option<&'a str>,
}

impl Span<'_> {
    pub const BLANK: Self = Span { text: " ", style: Style::PLAIN, link: None };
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

    /// The address that the program attached to the text at `col`. Nothing vouches for it.
    pub fn link_at(&self, col: u16) -> Option<&str> {
        self.placed().find(|(cols, _)| cols.contains(&col.into()))?.1.link
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = Span<'_>> {
        let mut start = 0;
        self.runs.iter().filter_map(move |run| {
            let end = run.end as usize;
            let text = self.text.get(std::mem::replace(&mut start, end)..end)?;
            let link = run.link.and_then(|index| self.links.get(usize::from(index)));
            Some(Span { text, style: run.style, link: link.map(String::as_str) })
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
        let link = span.link.and_then(|link| self.link_index(link));
        self.text.push_str(span.text);
        let end = self.text.len() as u32;
        let apart = span.text.starts_with(super::width::may_join);
        match self.runs.last_mut() {
            Some(run) if run.style == span.style && run.link == link && !apart => run.end = end,
            _ => self.runs.push(Run { end, style: span.style, link }),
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
        self.links.clear();
        self.wrapped = false;
    }

    /// Drops the spaces that cannot be seen from the end of a line.
    pub(super) fn trim_end(&mut self) {
        let unpadded = self.unpadded_len();
        while let Some(last) = self.runs.last().copied()
            && self.text.len() > unpadded
            && !last.style.shows_on_space()
            && last.link.is_none()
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
        let links = self.links.iter().map(|link| size_of::<String>() + link.len());
        self.text.len() + size_of_val(&*self.runs) + links.sum::<usize>()
    }

    fn link_index(&mut self, link: &str) -> Option<u8> {
        if let Some(known) = self.links.iter().position(|known| known == link) {
            return u8::try_from(known).ok();
        }
        let index = u8::try_from(self.links.len()).ok()?;
        let bytes = self.links.iter().map(String::len).sum::<usize>() + link.len();
        (bytes <= MAX_LINK_BYTES).then(|| {
            self.links.push(link.into());
            index
        })
    }
}

/// Draws `rows` from the top left of `area`, clipped, and blanks the rest of it.
///
/// Text in the default colours keeps the colours that `buffer` already has there.
pub fn paint(rows: &[Row], area: Rect, buffer: &mut Buffer) {
    let visible = area.intersection(buffer.area);
    for line in visible.rows().filter(|line| !line.is_empty()) {
        let start = buffer.index_of(line.x, line.y);
        let cells = buffer.content[start..][..line.width.into()].iter_mut();
        cells.filter(|cell| cell.symbol() != " ").for_each(|cell| _ = cell.set_symbol(" "));
    }
    for (y, row) in (area.top()..area.bottom()).zip(rows).filter(|(y, _)| *y >= visible.top()) {
        for (cols, text, style) in row.cells() {
            let [x, end] = [cols.start, cols.end].map(|col| usize::from(area.x) + col);
            if end > visible.right().into() {
                break;
            }
            let Some(cell) = buffer.cell_mut((x as u16, y)) else { continue };
            cell.set_style(style.to_ratatui());
            // The terminal places what follows by the text's own width, so that has to agree.
            let is_exact = || printable(text) == text && text.width() == cols.len();
            let is_plain = matches!(text.as_bytes(), [b' '..=b'~']);
            cell.set_symbol(if is_plain || is_exact() { text } else { "\u{fffd}" });
            // ratatui counts a halfwidth sound mark twice, and would not draw the cell after it.
            if cols.len() == 1 && cell.symbol().cell_width() > 1 {
                cell.set_diff_option(CellDiffOption::ForcedWidth(NonZeroU16::MIN));
            }
        }
    }
}
