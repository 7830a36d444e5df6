//! A client's mirror of an emulator's screen, and the updates that keep it current.

use serde::{Deserialize, Serialize};

use super::modes::Modes;
use super::row::Row;

const MAX_ROWS: u16 = 500;
pub(super) const MAX_COLS: u16 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub rows: u16,
    pub cols: u16,
}

impl Size {
    /// The nearest size that an emulator takes; its PTY should be given the same.
    pub fn clamped(self) -> Self {
        Self { rows: self.rows.clamp(2, MAX_ROWS), cols: self.cols.clamp(2, MAX_COLS) }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self { rows: 24, cols: 80 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub row: u16,
    pub col: u16,
    pub visible: bool,
    pub shape: CursorShape,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CursorShape {
    #[default]
    Default,
    BlinkingBlock,
    SteadyBlock,
    BlinkingUnderline,
    SteadyUnderline,
    BlinkingBar,
    SteadyBar,
}

impl CursorShape {
    /// The shape that a program asks for by this number.
    pub(super) fn numbered(number: u16) -> Self {
        match number {
            1 => Self::BlinkingBlock,
            2 => Self::SteadyBlock,
            3 => Self::BlinkingUnderline,
            4 => Self::SteadyUnderline,
            5 => Self::BlinkingBar,
            6 => Self::SteadyBar,
            _ => Self::Default,
        }
    }
}

impl From<CursorShape> for crossterm::cursor::SetCursorStyle {
    fn from(shape: CursorShape) -> Self {
        match shape {
            CursorShape::Default => Self::DefaultUserShape,
            CursorShape::BlinkingBlock => Self::BlinkingBlock,
            CursorShape::SteadyBlock => Self::SteadyBlock,
            CursorShape::BlinkingUnderline => Self::BlinkingUnderScore,
            CursorShape::SteadyUnderline => Self::SteadyUnderScore,
            CursorShape::BlinkingBar => Self::BlinkingBar,
            CursorShape::SteadyBar => Self::SteadyBar,
        }
    }
}

/// Everything about a screen but its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub size: Size,
    pub cursor: Cursor,
    pub modes: Modes,
    pub top: u64,
}

/// What changed since a viewer's last update. Updates must be applied in order, none left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScreenUpdate {
    header: Header,
    rows: Vec<(u16, Row)>,
}

impl ScreenUpdate {
    /// The rows that this update carries, counted from the top of the screen.
    #[cfg(test)]
    pub fn changed_rows(&self) -> impl Iterator<Item = u16> {
        self.rows.iter().map(|(index, _)| *index)
    }
}

/// What one viewer has been sent. The default is a new viewer.
#[derive(Debug, Default)]
pub struct Seen {
    screen: Screen,
}

impl Seen {
    pub(super) fn advance(&mut self, header: Header, rows: Vec<Row>) -> Option<ScreenUpdate> {
        let before = std::mem::replace(&mut self.screen, Screen { header, rows });
        let changed = (0..).zip(&self.screen.rows);
        let changed = changed.filter(|&(at, row)| before.rows.get(usize::from(at)) != Some(row));
        let rows: Vec<_> = changed.map(|(at, row)| (at, row.clone())).collect();
        (header != before.header || !rows.is_empty()).then_some(ScreenUpdate { header, rows })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Screen {
    header: Header,
    rows: Vec<Row>,
}

impl Screen {
    pub fn apply(&mut self, update: ScreenUpdate) {
        self.header = update.header;
        self.rows.resize_with(self.header.size.rows.into(), Row::default);
        for (index, row) in update.rows {
            if let Some(slot) = self.rows.get_mut(usize::from(index)) {
                *slot = row;
            }
        }
    }

    pub fn size(&self) -> Size {
        self.header.size
    }

    pub fn cursor(&self) -> Cursor {
        self.header.cursor
    }

    pub fn modes(&self) -> Modes {
        self.header.modes
    }

    /// The number that the first row has in history.
    pub fn top(&self) -> u64 {
        self.header.top
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// One line for each row, without trailing spaces or trailing empty rows.
    pub fn text(&self) -> String {
        let lines: Vec<_> = self.rows.iter().map(|row| row.text().trim_end_matches(' ')).collect();
        lines.join("\n").trim_end_matches('\n').into()
    }
}
