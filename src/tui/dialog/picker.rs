//! A list to choose from, by its keys or by typing a part of an entry.

use ratatui::layout::Rect;

use super::{Dialog, Gesture, Outcome, TRIM, Then, inner_width, place, then, window};
use crate::tui::app::App;
use crate::tui::command::{Command, Hint};
use crate::tui::keymap::Key;
use crate::tui::text::{Phrase, fuzzy, muted, plain};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, Hit, after, below, height_of, padded};
use crate::tui::widget::field::Field;
use crate::tui::widget::list::Place;

const NARROWEST: u16 = 44;

pub struct Item {
    /// Before the label; the filter does not see it.
    pub lead: Phrase,
    pub label: String,
    /// At the right.
    pub note: Phrase,
    pub key: Option<Key>,
    pub is_dim: bool,
    pub then: Then,
    /// Runs when the item is highlighted.
    pub preview: Option<Then>,
}

impl Item {
    pub fn new(label: impl Into<String>, work: impl Fn(&mut App) + Send + Sync + 'static) -> Self {
        let (lead, note) = Default::default();
        let (label, then) = (label.into(), then(work));
        Self { lead, label, note, key: None, is_dim: false, then, preview: None }
    }

    pub fn lead(self, lead: Phrase) -> Self {
        Self { lead, ..self }
    }

    pub fn note(self, note: Phrase) -> Self {
        Self { note, ..self }
    }

    fn left(&self) -> Phrase {
        self.lead.clone().and(if self.is_dim { Role::Muted } else { Role::Text }, &self.label)
    }
}

pub struct Picker {
    title: String,
    items: Vec<Item>,
    filter: Option<Field>,
    /// The indices of the items that pass the filter.
    shown: Vec<usize>,
    place: Place,
    width: u16,
    stays_open: bool,
    on_cancel: Option<Then>,
}

impl Picker {
    pub fn new(title: impl Into<String>, items: Vec<Item>) -> Self {
        let title = title.into();
        let widths = items.iter().map(|item| item.left().width() + item.note.width() + 4);
        let width = widths.fold(NARROWEST.max(plain(&title).width()), u16::max);
        let (shown, place) = ((0..items.len()).collect(), Place::default());
        Self { title, items, filter: None, shown, place, width, stays_open: false, on_cancel: None }
    }

    pub fn filtered(self) -> Self {
        Self { filter: Some(Field::new("")), ..self }
    }

    pub fn starting_at(mut self, index: Option<usize>) -> Self {
        self.place.index = index.unwrap_or(0);
        self
    }

    /// For a list whose entries are looked at one after another.
    pub fn staying_open(self) -> Self {
        Self { stays_open: true, ..self }
    }

    /// Takes back what the items' previews did.
    pub fn on_cancel(self, then: Then) -> Self {
        Self { on_cancel: Some(then), ..self }
    }

    fn item(&self, row: usize) -> Option<&Item> {
        self.items.get(*self.shown.get(row)?)
    }

    fn pick(&mut self, row: usize) -> Outcome {
        let Some(then) = self.item(row).map(|item| item.then.clone()) else { return Outcome::Stay };
        self.place.index = row;
        if self.stays_open { Outcome::StayAnd(then) } else { Outcome::CloseAnd(then) }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Field)) {
        let Some(field) = &mut self.filter else { return };
        let before = field.text().to_owned();
        change(field);
        if field.text() != before {
            self.shown = fuzzy(field.text(), self.items.iter().map(|item| item.label.as_str()));
            self.place.index = 0;
        }
    }
}

impl Dialog for Picker {
    fn handle(&mut self, gesture: Gesture) -> Outcome {
        let command = match (&self.filter, &gesture) {
            (None, Gesture::Key(key, command)) => {
                match self.items.iter().position(|item| item.key == Some((*key).into())) {
                    Some(row) => return self.pick(row),
                    None => *command,
                }
            }
            _ => gesture.beside_field(),
        };
        match (command, gesture) {
            (Some(Command::Open), _) => return self.pick(self.place.index),
            (Some(Command::Back), _) => {
                return self.on_cancel.clone().map_or(Outcome::Close, Outcome::CloseAnd);
            }
            (Some(command), _) => {
                let distance = command.distance(self.place.page());
                let otherwise = isize::from(command == Command::Switch);
                self.place.step(distance.unwrap_or(otherwise), self.shown.len());
            }
            (_, Gesture::Click(row)) => return self.pick(row),
            (_, Gesture::Wheel(distance)) => self.place.step(distance.signum(), self.shown.len()),
            (_, Gesture::Key(key, _)) => self.edit(|field| field.press(key)),
            (_, Gesture::Paste(text)) => self.edit(|field| field.paste(&text)),
        }
        let preview = self.item(self.place.index).and_then(|item| item.preview.clone());
        preview.map_or(Outcome::Stay, Outcome::StayAnd)
    }

    fn draw(&self, canvas: &mut Canvas, room: Rect) {
        let above = if self.filter.is_some() { 2 } else { 0 };
        let height = height_of(self.items.len().max(1)) + above;
        let area = place(room, inner_width(room, self.width), height);
        // The top stays where it is while the list shrinks.
        let needed = height_of(self.shown.len().max(1)) + above + 2 * TRIM.vertical;
        let area = Rect { height: area.height.min(needed), ..area };
        let inside = window(canvas, area, &self.title, Role::Accent);
        if let Some(field) = &self.filter {
            field.draw(canvas, inside, "› ");
            if field.text().is_empty() {
                canvas.write(after(inside, 4), &muted("type to filter"));
            }
        }
        let list = Rect { x: area.x, width: area.width, ..below(inside, above) };
        if self.shown.is_empty() {
            canvas.write(below(inside, above), &muted("Nothing matches."));
        }
        for (index, row) in self.place.rows(padded(list), self.shown.len()) {
            let Some(item) = self.item(index) else { break };
            let text = after(padded(row), 1);
            // A long note gives way to the label.
            let left = canvas.write(text, &item.left());
            canvas.write_right(after(text, left.width + 2), &item.note);
            canvas.hit(row, Hit::Dialog(Some(index)));
            if index == self.place.index {
                canvas.write(row, &Phrase::new(Role::Accent, "▸"));
                canvas.highlight(row);
            }
        }
        if let Some(note) = self.place.note(self.shown.len()) {
            canvas.footnote(area, note);
        }
    }

    fn previews(&self) -> bool {
        self.on_cancel.is_some()
    }

    fn hints(&self) -> Vec<Hint> {
        vec![
            Command::Open.called("choose"),
            Command::Down.called("move"),
            Command::Back.called("close"),
        ]
    }
}
