//! Styled text: a row of a screen, or a whole logical line of history.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde::{Deserialize, Serialize};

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
    for position in visible.positions() {
        buffer[position].set_symbol(" ");
    }
    for (y, row) in (area.top()..area.bottom()).zip(rows).filter(|(y, _)| *y >= visible.top()) {
        for (cols, text, style) in row.cells() {
            let [x, end] = [cols.start, cols.end].map(|col| usize::from(area.x) + col);
            if end > visible.right().into() {
                break;
            }
            let Some(cell) = buffer.cell_mut((x as u16, y)) else { continue };
            cell.set_style(style.to_ratatui());
            match text.as_bytes() {
                [b' '..=b'~'] => cell.set_symbol(text),
                // ratatui places what follows by its own measure, so that has to agree.
                _ if printable(text) == text && measure(text) == cols.len() => {
                    cell.set_symbol(text)
                }
                _ => cell.set_char(char::REPLACEMENT_CHARACTER),
            };
        }
    }
}

fn measure(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}
