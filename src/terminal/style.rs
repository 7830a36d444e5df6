//! Colours and attributes of text, and the SGR sequence that sets them.

use ratatui::style::Modifier;
use serde::{Deserialize, Serialize};

use super::scanner::number;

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
    pub(super) fn erases_plain(self) -> bool {
        self.erased() == Self::PLAIN
    }

    pub(super) const PLAIN: Self = Self {
        fg: Color::Default,
        bg: Color::Default,
        underline_color: Color::Default,
        modifiers: 0,
    };

    pub fn modifiers(self) -> Modifier {
        Modifier::from_bits_truncate(self.modifiers)
    }

    fn set(&mut self, modifier: Modifier, on: bool) {
        let mut modifiers = self.modifiers();
        modifiers.set(modifier, on);
        self.modifiers = modifiers.bits();
    }

    /// What erasing in this style leaves.
    pub(super) fn erased(self) -> Self {
        Self { bg: self.bg, ..Self::PLAIN }
    }

    pub(super) fn shows_on_space(self) -> bool {
        let lines = Modifier::REVERSED | Modifier::UNDERLINED | Modifier::CROSSED_OUT;
        self.bg != Color::Default || self.modifiers().intersects(lines)
    }

    pub(super) fn apply_sgr(&mut self, params: &[u8]) {
        let mut fields = params.split(|&byte| byte == b';');
        while let Some(field) = fields.next() {
            let mut parts = field.split(|&byte| byte == b':').map(number);
            match parts.next().unwrap_or(0) {
                0 => *self = Self::PLAIN,
                1 => self.set(Modifier::BOLD, true),
                2 => self.set(Modifier::DIM, true),
                22 => self.set(Modifier::BOLD | Modifier::DIM, false),
                code @ (3 | 23) => self.set(Modifier::ITALIC, code == 3),
                // Double, curly and dotted underlines are all drawn as plain ones.
                4 | 21 => self.set(Modifier::UNDERLINED, parts.next() != Some(0)),
                24 => self.set(Modifier::UNDERLINED, false),
                code @ (5 | 6 | 25) => self.set(Modifier::SLOW_BLINK, code != 25),
                code @ (7 | 27) => self.set(Modifier::REVERSED, code == 7),
                code @ (8 | 28) => self.set(Modifier::HIDDEN, code == 8),
                code @ (9 | 29) => self.set(Modifier::CROSSED_OUT, code == 9),
                code @ 30..=37 => self.fg = Color::Indexed(code as u8 - 30),
                code @ 40..=47 => self.bg = Color::Indexed(code as u8 - 40),
                code @ 90..=97 => self.fg = Color::Indexed(code as u8 - 90 + 8),
                code @ 100..=107 => self.bg = Color::Indexed(code as u8 - 100 + 8),
                39 => self.fg = Color::Default,
                49 => self.bg = Color::Default,
                59 => self.underline_color = Color::Default,
                code @ (38 | 48 | 58) => {
                    let color = match parts.clone().count() {
                        0 => Color::parse(fields.by_ref().map(number)),
                        1..=4 => Color::parse(parts),
                        // The long form names a colour space before red, green and blue.
                        _ => Color::parse(parts.clone().take(1).chain(parts.skip(2))),
                    };
                    let slot = match code {
                        38 => &mut self.fg,
                        48 => &mut self.bg,
                        _ => &mut self.underline_color,
                    };
                    *slot = color.unwrap_or(*slot);
                }
                _ => {}
            }
        }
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
    fn parse(mut numbers: impl Iterator<Item = u16>) -> Option<Self> {
        let mut next = || u8::try_from(numbers.next()?).ok();
        match next()? {
            5 => next().map(Self::Indexed),
            2 => {
                let (r, g, b) = (next(), next(), next());
                Some(Self::Rgb(r?, g?, b?))
            }
            _ => None,
        }
    }

    fn to_ratatui(self) -> Option<ratatui::style::Color> {
        match self {
            Self::Default => None,
            Self::Indexed(index) => Some(ratatui::style::Color::Indexed(index)),
            Self::Rgb(r, g, b) => Some(ratatui::style::Color::Rgb(r, g, b)),
        }
    }
}
