//! Drawing rows of a terminal in the dashboard.

use std::num::NonZeroU16;

use ratatui::buffer::{Buffer, CellDiffOption, CellWidth};
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::row::Row;
use crate::base::text::printable;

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
