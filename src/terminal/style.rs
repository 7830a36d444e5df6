//! Colours and attributes of text, and the SGR sequence that sets them.

use ratatui::style::Modifier;
use serde::{Deserialize, Serialize};

/// Red, green and blue.
pub type Rgb = (u8, u8, u8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Color {
    #[default]
    Default,
    Indexed(u8),
    Rgb(u8, u8, u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Style {
    pub fg: Color,
    pub bg: Color,
    pub underline_color: Color,
    modifiers: u16,
}

impl Style {
    pub fn modifiers(self) -> Modifier {
        Modifier::from_bits_truncate(self.modifiers)
    }

    pub(super) fn set(&mut self, modifier: Modifier, on: bool) {
        let mut modifiers = self.modifiers();
        modifiers.set(modifier, on);
        self.modifiers = modifiers.bits();
    }

    /// Default colours are left unset, so that whatever is behind the text shows.
    pub(super) fn to_ratatui(self) -> ratatui::style::Style {
        ratatui::style::Style {
            fg: self.fg.to_ratatui(),
            bg: self.bg.to_ratatui(),
            underline_color: self.underline_color.to_ratatui(),
            add_modifier: self.modifiers(),
            sub_modifier: self.modifiers().complement(),
        }
    }
}

impl Color {
    fn to_ratatui(self) -> Option<ratatui::style::Color> {
        match self {
            Self::Default => None,
            Self::Indexed(index) => Some(ratatui::style::Color::Indexed(index)),
            Self::Rgb(r, g, b) => Some(ratatui::style::Color::Rgb(r, g, b)),
        }
    }
}
