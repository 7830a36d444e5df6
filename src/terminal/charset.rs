//! The line-drawing character set, with which curses programs draw boxes.

use std::borrow::Cow;

/// What `_` to `~` stand for.
const LINE_DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

#[derive(Clone, Copy, Default)]
pub struct Charsets {
    /// Whether G0 and G1 hold the line-drawing set.
    pub draws_lines: [bool; 2],
    /// G1 is in use.
    pub shifted: bool,
}

impl Charsets {
    pub fn translate(self, text: &str) -> Cow<'_, str> {
        if !self.draws_lines[usize::from(self.shifted)] {
            return text.into();
        }
        let drawn = |c: char| LINE_DRAWING.chars().nth((c as usize).checked_sub('_' as usize)?);
        text.chars().map(|c| drawn(c).unwrap_or(c)).collect()
    }
}
