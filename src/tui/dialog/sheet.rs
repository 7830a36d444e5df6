//! Text to read, with choices below it: a confirmation, an error, a diff or the help.

use std::cell::Cell;

use ratatui::layout::Rect;

use super::{Dialog, Gesture, Outcome, TRIM, Then, inner_width, place, then, window};
use crate::tui::app::App;
use crate::tui::command::{Command, Hint};
use crate::tui::text::{Paragraph, Phrase, plain};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, Hit, after, below, height_of, split_bottom};
use crate::tui::widget::list::Prose;

const USUAL_WIDTH: u16 = 68;
const GAP: u16 = 2;
const LEAST_TEXT: u16 = 3;

struct Button {
    key: Option<char>,
    label: String,
    /// `None` only closes the sheet.
    then: Option<Then>,
}

pub struct Sheet {
    title: String,
    tone: Role,
    body: Prose,
    buttons: Vec<Button>,
    chosen: usize,
    width: u16,
    is_stacked: Cell<bool>,
}

impl Sheet {
    pub fn new(title: impl Into<String>, tone: Role, paragraphs: Vec<Paragraph>) -> Self {
        let mut body = Prose::default();
        body.set(paragraphs);
        let (title, is_stacked) = (title.into(), Cell::default());
        Self { title, tone, body, buttons: Vec::new(), chosen: 0, width: USUAL_WIDTH, is_stacked }
    }

    /// It opens on Cancel.
    pub fn confirm(self, label: &str, work: impl Fn(&mut App) + Send + Sync + 'static) -> Self {
        self.dismiss('n', "Cancel").button('y', label, then(work))
    }

    /// It has one choice and no letter for it, so that typing does not close it unread.
    pub fn acknowledge(mut self) -> Self {
        self.buttons.push(Button { key: None, label: "OK".into(), then: None });
        self
    }

    pub fn dismiss(mut self, key: char, label: &str) -> Self {
        self.buttons.push(Button { key: Some(key), label: label.to_owned(), then: None });
        self
    }

    pub fn button(mut self, key: char, label: &str, then: Then) -> Self {
        self.buttons.push(Button { key: Some(key), label: label.to_owned(), then: Some(then) });
        self
    }

    pub fn width(self, width: u16) -> Self {
        Self { width, ..self }
    }

    pub fn choose(&mut self, index: usize) {
        self.chosen = index.min(self.buttons.len().saturating_sub(1));
    }

    pub fn button_for(&self, key: char) -> Option<usize> {
        self.buttons.iter().position(|button| button.key == Some(key))
    }

    fn press(&self, index: usize) -> Outcome {
        let then = self.buttons.get(index).and_then(|button| button.then.clone());
        then.map_or(Outcome::Close, Outcome::CloseAnd)
    }

    fn labels(&self) -> impl Iterator<Item = Phrase> {
        self.buttons.iter().map(|button| {
            let key =
                Phrase::new(Role::Accent, button.key.map_or(" ".into(), |key| format!(" {key} ")))
                    .bold();
            key.join(plain(format!("{} ", button.label)))
        })
    }

    /// The choices go side by side if they fit, below a blank line.
    fn button_rows(&self, width: u16) -> u16 {
        let needed: usize = self.labels().map(|label| usize::from(label.width() + GAP + 1)).sum();
        self.is_stacked.set(needed > usize::from(width + GAP));
        match self.buttons.len() {
            0 => 0,
            count if self.is_stacked.get() => height_of(count) + 1,
            _ => 2,
        }
    }

    /// With its border, at this outer width.
    pub fn height(&self, width: u16) -> u16 {
        let width = width.saturating_sub(2 * TRIM.horizontal);
        height_of(self.body.height(width)) + self.button_rows(width) + 2 * TRIM.vertical
    }

    pub fn draw_at(&self, canvas: &mut Canvas, area: Rect) {
        let inside = window(canvas, area, &self.title, self.tone);
        // In a low window the text keeps some rows, and stacked choices scroll.
        let most = inside.height.saturating_sub(LEAST_TEXT).max(2);
        let (body, buttons) = split_bottom(inside, self.button_rows(inside.width).min(most));
        if let Some(more) = self.body.draw(canvas, body) {
            canvas.footnote(area, more);
        }
        let mut rest = below(buttons, 1);
        let hidden = (self.chosen + 1).saturating_sub(rest.height.into());
        let hidden = if self.is_stacked.get() { hidden } else { 0 };
        for (index, label) in self.labels().enumerate().skip(hidden) {
            let mark = if index == self.chosen { "▸" } else { " " };
            let taken = canvas.write(rest, &plain(mark).join(label));
            canvas.hit(taken, Hit::Dialog(Some(index)));
            if index == self.chosen {
                canvas.badge(taken, self.tone);
            }
            rest = match self.is_stacked.get() {
                true => below(rest, 1),
                false => after(rest, taken.width + GAP),
            };
        }
    }
}

impl Dialog for Sheet {
    fn handle(&mut self, gesture: Gesture) -> Outcome {
        let typed = gesture.key().and_then(|key| key.character());
        if let Some(index) = typed.and_then(|key| self.button_for(key)) {
            return self.press(index);
        }
        let arrows_choose = self.body.overflow() == 0;
        match gesture {
            Gesture::Click(index) => return self.press(index),
            Gesture::Wheel(distance) => self.body.scroll(distance),
            Gesture::Key(_, Some(command)) => match command {
                Command::Open => return self.press(self.chosen),
                Command::Back => return Outcome::Close,
                Command::Switch => self.chosen = (self.chosen + 1) % self.buttons.len().max(1),
                Command::Left => self.choose(self.chosen.saturating_sub(1)),
                Command::Right => self.choose(self.chosen + 1),
                Command::Up if arrows_choose => self.choose(self.chosen.saturating_sub(1)),
                Command::Down if arrows_choose => self.choose(self.chosen + 1),
                _ => self.body.scroll(command.distance(self.body.page()).unwrap_or(0)),
            },
            Gesture::Key(..) if typed == Some('q') && self.buttons.is_empty() => {
                return Outcome::Close;
            }
            Gesture::Key(..) | Gesture::Paste(_) => {}
        }
        Outcome::Stay
    }

    fn draw(&self, canvas: &mut Canvas, room: Rect) {
        let width = inner_width(room, self.width.max(plain(&self.title).width()));
        let height = height_of(self.body.height(width)) + self.button_rows(width);
        self.draw_at(canvas, place(room, width, height));
    }

    fn hints(&self) -> Vec<Hint> {
        let has_choice = self.buttons.len() > 1;
        let hints = [
            has_choice.then(|| Command::Open.called("choose")),
            has_choice.then(|| Command::Switch.called("next choice")),
            (self.body.overflow() > 0).then(|| Command::Down.called("scroll")),
            Some(Command::Back.called("close")),
        ];
        hints.into_iter().flatten().collect()
    }
}
