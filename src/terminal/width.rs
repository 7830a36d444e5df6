//! How text divides into cells. The emulator, its history and the painter all follow this rule.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether `c` takes no room, and so can only be part of the cell before it.
pub fn is_mark(c: char) -> bool {
    c.width().unwrap_or(0) == 0
}

/// Whether `c` could be part of some cell before it.
pub fn may_join(c: char) -> bool {
    !c.is_ascii() && (is_mark(c) || is_emoji(c))
}

/// Whether `c` is part of the cell that holds `cell`.
pub fn joins(cell: &str, c: char) -> bool {
    let is_flag_half = |c| ('\u{1f1e6}'..='\u{1f1ff}').contains(&c);
    match c {
        _ if !may_join(c) => false,
        _ if is_mark(c) => true,
        _ if is_flag_half(c) => cell.len() == c.len_utf8() && cell.starts_with(is_flag_half),
        '\u{1f3fb}'..='\u{1f3ff}' => cell.starts_with(is_emoji),
        _ => cell.starts_with(is_emoji) && cell.ends_with('\u{200d}'),
    }
}

fn is_emoji(c: char) -> bool {
    matches!(c, '\u{2194}'..='\u{2195}' | '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2b55}' | '\u{1f000}'..='\u{1faff}')
}

/// The columns that one cell takes: 1 or 2.
pub fn width(cell: &str) -> u16 {
    if cell.len() > 1 && cell.width() > 1 { 2 } else { 1 }
}

/// The cells of `text`.
pub fn cells(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut starts = text.char_indices();
        starts.next()?;
        let end = starts.find(|&(at, c)| !joins(&text[..at], c)).map_or(text.len(), |(at, _)| at);
        let (cell, rest) = text.split_at(end);
        text = rest;
        Some(cell)
    })
}
