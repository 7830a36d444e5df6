//! One line of typed text.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use ratatui_textarea::TextArea;

use super::canvas::{Canvas, after, row};
use crate::base::text::printable;
use crate::tui::text::Phrase;
use crate::tui::theme::Role;

/// Longer than any path or command; it keeps a stray paste from slowing every frame.
const LONGEST_PASTE: usize = 8192;

pub struct Field(TextArea<'static>);

impl Field {
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_selection_style(Style::new().underlined());
        area.insert_str(printable(text));
        Self(area)
    }

    /// Text that the first letter typed replaces.
    pub fn offering(text: &str) -> Self {
        let mut field = Self::new(text);
        if !text.is_empty() {
            field.0.select_all();
        }
        field
    }

    pub fn text(&self) -> &str {
        self.0.lines().first().map_or("", String::as_str)
    }

    pub fn press(&mut self, key: KeyEvent) {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            // These would start a second line, or indent.
            (KeyCode::Enter | KeyCode::Tab | KeyCode::BackTab, _) => {}
            (KeyCode::Char('m'), true) | (KeyCode::Char('\n' | '\r'), _) => {}
            // As in a shell, where the widget would undo.
            (KeyCode::Char('u'), true) => drop(self.0.delete_line_by_head()),
            _ => drop(self.0.input(key)),
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.0.insert_str(printable(text.trim().chars().take(LONGEST_PASTE).collect::<String>()));
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, mark: &str) {
        let mark = canvas.write(area, &Phrase::new(Role::Accent, mark).bold());
        let area = after(row(area, 0), mark.width);
        if !area.is_empty() {
            self.0.render(area, canvas.buffer);
        }
    }
}
