//! A frame that is being drawn, with a note of what each part does when it is clicked.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use crate::terminal::CursorShape;
use crate::tui::command::Command;
use crate::tui::tab::Serial;
use crate::tui::text::{Phrase, muted};
use crate::tui::theme::{Role, Theme};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hit {
    Command(Command),
    /// A place in the tab bar.
    Place(usize),
    /// The list of projects, or a row of it.
    Projects(Option<usize>),
    PaneTitle(usize),
    Rows(Option<usize>),
    /// A tab's screen, drawn without its first `skipped` rows.
    Cells {
        tab: Serial,
        skipped: u16,
    },
    /// The dialog or question that has the keyboard, or one of its choices.
    Dialog(Option<usize>),
}

/// Later entries lie on top.
pub type Hits = Vec<(Rect, Hit)>;

#[derive(Default)]
pub struct Drawn {
    pub hits: Hits,
    pub cursor: Option<(Position, CursorShape)>,
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    pub drawn: Drawn,
}

impl Canvas<'_> {
    pub fn hit(&mut self, area: Rect, hit: Hit) {
        self.drawn.hits.push((area, hit));
    }

    pub fn clear(&mut self, area: Rect, surface: Role) {
        Clear.render(area.intersection(self.buffer.area), self.buffer);
        self.buffer.set_style(area, self.theme.surface(surface));
    }

    pub fn highlight(&mut self, area: Rect) {
        self.buffer.set_style(area, self.theme.selected());
    }

    pub fn badge(&mut self, area: Rect, role: Role) {
        self.buffer.set_style(area, self.theme.badge(role));
    }

    /// Writes on the first row, cut with an ellipsis. Gives the cells that it took.
    pub fn write(&mut self, area: Rect, phrase: &Phrase) -> Rect {
        let area = row(area.intersection(self.buffer.area), 0);
        if area.is_empty() {
            return area;
        }
        let is_cut = phrase.width() > area.width;
        let (mut x, end) = (area.x, area.right() - u16::from(is_cut));
        let mut style = Style::new();
        for piece in phrase.pieces() {
            style = self.theme.text(piece.role);
            style = if piece.bold { style.bold() } else { style };
            x = self.buffer.set_stringn(x, area.y, &piece.text, (end - x).into(), style).0;
            if x == end {
                break;
            }
        }
        if is_cut {
            x = self.buffer.set_stringn(x, area.y, "…", 1, style).0;
        }
        Rect { width: x - area.x, ..area }
    }

    pub fn write_right(&mut self, area: Rect, phrase: &Phrase) -> Rect {
        self.write(after(area, area.width.saturating_sub(phrase.width())), phrase)
    }

    /// `left` is cut to make room for `right`.
    pub fn write_both(&mut self, area: Rect, left: &Phrase, right: &Phrase) {
        let taken = self.write_right(area, right).width;
        let gap = u16::from(taken > 0);
        self.write(Rect { width: area.width.saturating_sub(taken + gap), ..area }, left);
    }

    pub fn write_lines<'a>(&mut self, area: Rect, lines: impl IntoIterator<Item = &'a Phrase>) {
        for (row, line) in area.rows().zip(lines) {
            self.write(row, line);
        }
    }

    /// Draws a border with a title in it, and gives the room inside.
    pub fn frame(&mut self, area: Rect, title: Phrase, border: Role) -> Rect {
        let block = Block::bordered().border_type(BorderType::Rounded);
        block.border_style(self.theme.text(border)).render(area, self.buffer);
        if title.width() > 0 {
            self.write(area.inner(Margin::new(1, 0)), &muted(" ").join(title).join(muted(" ")));
        }
        area.inner(Margin::new(1, 1))
    }

    /// A note in the right of a frame's lower border.
    pub fn footnote(&mut self, frame: Rect, note: Phrase) {
        let border = row(frame.inner(Margin::new(2, 0)), frame.height.saturating_sub(1));
        self.write_right(border, &muted(" ").join(note).join(muted(" ")));
    }

    /// Labels side by side: as many around the active one as fit, with arrows where more lie.
    pub fn strip(&mut self, area: Rect, labels: &[Phrase], active: usize, hit: fn(usize) -> Hit) {
        let widths: Vec<usize> = labels.iter().map(|label| label.width() as usize + 2).collect();
        let fits = |first: usize, last: usize| {
            let arrows = usize::from(first > 0) + usize::from(last + 1 < labels.len());
            widths[first..=last].iter().sum::<usize>() + 2 * arrows <= area.width.into()
        };
        let first = (0..active).find(|first| fits(*first, active)).unwrap_or(active);
        let last = (active..labels.len()).rfind(|last| fits(first, *last)).unwrap_or(active);
        let mut rest = area;
        let mut put = |canvas: &mut Self, phrase: &Phrase, index: usize| {
            let taken = canvas.write(rest, phrase);
            canvas.hit(taken, hit(index));
            rest = after(rest, taken.width);
            taken
        };
        if first > 0 {
            put(self, &muted(" ‹"), first - 1);
        }
        for (index, label) in labels.iter().enumerate().take(last + 1).skip(first) {
            let taken = put(self, &muted(" ").join(label.clone()).join(muted(" ")), index);
            if index == active {
                self.highlight(taken);
            }
        }
        if last + 1 < labels.len() {
            put(self, &muted("› "), last + 1);
        }
    }
}

/// One row of an area; empty below its end.
pub fn row(area: Rect, index: u16) -> Rect {
    let rest = below(area, index);
    Rect { height: rest.height.min(1), ..rest }
}

pub fn below(area: Rect, rows: u16) -> Rect {
    let rows = rows.min(area.height);
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}

pub fn after(area: Rect, columns: u16) -> Rect {
    let columns = columns.min(area.width);
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}

/// The area without its last rows, and those rows.
pub fn split_bottom(area: Rect, rows: u16) -> (Rect, Rect) {
    let height = area.height.saturating_sub(rows);
    (Rect { height, ..area }, below(area, height))
}

pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

pub fn centered(area: Rect, width: u16, height: u16) -> Rect {
    let (width, height) = (width.min(area.width), height.min(area.height));
    Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 2, width, height)
}

/// A count of rows as a height, which cannot overflow when a border is added.
pub fn height_of(rows: usize) -> u16 {
    rows.min(4096) as u16
}
