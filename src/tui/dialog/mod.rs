//! Dialogs form a stack. Each carries what it acts on, so none depends on what is selected later.

mod picker;
mod prompt;
mod sheet;

use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::layout::{Margin, Rect};

pub use picker::{Item, Picker};
pub use prompt::Prompt;
pub use sheet::Sheet;

use super::app::App;
use super::command::{Command, Hint};
use super::keymap::Key;
use super::text::Phrase;
use super::theme::Role;
use super::widget::canvas::{Canvas, Hit, centered};

/// What a choice does.
pub type Then = Arc<dyn Fn(&mut App) + Send + Sync>;

pub fn then(work: impl Fn(&mut App) + Send + Sync + 'static) -> Then {
    Arc::new(work)
}

pub enum Gesture {
    /// With the movement that it is bound to.
    Key(KeyEvent, Option<Command>),
    Paste(String),
    Click(usize),
    Wheel(isize),
}

impl Gesture {
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Key(key, _) => Some((*key).into()),
            _ => None,
        }
    }

    /// The movement, unless a text field has a use for the key.
    pub fn beside_field(&self) -> Option<Command> {
        use Command::{Back, Bottom, Left, Right, Top};
        match self {
            Self::Key(_, Some(Left | Right | Top | Bottom)) => None,
            Self::Key(key, Some(Back)) if Key::from(*key).character().is_none() => Some(Back),
            Self::Key(key, command) if key.code.as_char().is_none() => *command,
            _ => None,
        }
    }
}

pub enum Outcome {
    Stay,
    Close,
    CloseAnd(Then),
    StayAnd(Then),
}

pub trait Dialog {
    fn handle(&mut self, gesture: Gesture) -> Outcome;

    /// Places itself within `room`.
    fn draw(&self, canvas: &mut Canvas, room: Rect);

    fn hints(&self) -> Vec<Hint>;

    /// Whether what lies behind it must keep its colours.
    fn previews(&self) -> bool {
        false
    }
}

/// The columns and rows that a window's border and padding take.
const TRIM: Margin = Margin::new(2, 1);

/// Where a window goes whose inside has this size.
fn place(room: Rect, width: u16, height: u16) -> Rect {
    centered(room, width + 2 * TRIM.horizontal, height + 2 * TRIM.vertical)
}

/// The width of a window's inside, given that it wants `width`.
fn inner_width(room: Rect, width: u16) -> u16 {
    width.min(room.width.saturating_sub(2 * TRIM.horizontal))
}

/// Draws an empty window, and gives its inside.
fn window(canvas: &mut Canvas, area: Rect, title: &str, tone: Role) -> Rect {
    canvas.clear(area, Role::Background);
    canvas.hit(area, Hit::Dialog(None));
    canvas.frame(area, Phrase::new(tone, title).bold(), tone);
    area.inner(TRIM)
}
