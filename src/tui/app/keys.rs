//! Where a key or a paste goes.

use crossterm::event::{KeyCode, KeyEvent};

use super::layout;
use super::{App, Keyboard};
use crate::terminal::{Modes, encode_key, encode_paste};
use crate::tui::command::{Command, Context};
use crate::tui::dialog::{Gesture, Outcome};
use crate::tui::keymap::Key;
use crate::tui::tab::Motive;

impl App {
    pub(super) fn press_key(&mut self, event: KeyEvent) {
        let key = Key::from(event);
        let quits = self.keymap.command(Context::Overview, key) == Some(Command::Quit);
        let backs_out = (quits && key.character().is_none()).then_some(Command::Back);
        let gesture = Gesture::Key(event, self.keymap.command(Context::Dialog, key).or(backs_out));
        let is_prefix = key == self.keymap.prefix && self.dialogs.is_empty();
        let was_changed = std::mem::replace(&mut self.changed, true);
        if !layout::fits(self.screen) {
            // Nothing can be seen, so nothing may be chosen.
            if quits {
                self.ending = Some(super::Ending::Status(0));
            }
        } else if self.keyboard == Keyboard::AfterPrefix {
            self.keyboard = Keyboard::Usual;
            match is_prefix {
                true => self.type_key(event),
                false => self.press_bound(Context::AfterPrefix, key),
            }
        } else if is_prefix && !self.jobs.is_modal() {
            self.keyboard = Keyboard::AfterPrefix;
        } else if self.is_held() {
            self.gesture(gesture);
        } else if self.keyboard == Keyboard::Filtering {
            self.filter(gesture);
        } else if let Some(tab) = self.tabs.focused() {
            let is_frozen = tab.scroll.as_ref().map(|scroll| scroll.motive);
            let command = self.keymap.command(Context::AfterPrefix, key);
            match (is_frozen, tab.exit_status(), command) {
                (Some(Motive::Keys), ..) => self.press_bound(Context::Scrolling, key),
                (_, Some(_), Some(it @ (Command::Restart | Command::Close))) => self.perform(it),
                _ => {
                    // The echo will ask for a frame, and should not have to wait behind this one.
                    self.changed = was_changed || is_frozen.is_some();
                    self.type_key(event);
                }
            }
        } else {
            self.press_bound(Context::Overview, key);
        }
    }

    pub(super) fn paste(&mut self, text: String) {
        self.changed = true;
        if self.is_held() {
            self.gesture(Gesture::Paste(text));
        } else if self.keyboard == Keyboard::Filtering {
            self.filter(Gesture::Paste(text));
        } else {
            self.keyboard = Keyboard::Usual;
            self.type_into_tab(true, |modes| encode_paste(&text, modes));
        }
    }

    /// Whether a dialog, a question or slow work has the keyboard.
    pub fn is_held(&self) -> bool {
        self.jobs.is_modal() || !self.dialogs.is_empty() || self.approvals.open().is_some()
    }

    pub(super) fn gesture(&mut self, gesture: Gesture) {
        if self.jobs.is_modal() {
            if matches!(gesture, Gesture::Key(_, Some(Command::Back))) {
                self.cancel();
            }
        } else if let Some(dialog) = self.dialogs.last_mut() {
            let outcome = dialog.handle(gesture);
            if matches!(outcome, Outcome::Close | Outcome::CloseAnd(_)) {
                self.dialogs.pop();
            }
            if let Outcome::CloseAnd(then) | Outcome::StayAnd(then) = outcome {
                then(self);
            }
        } else if let Some(answer) = self.approvals.handle(gesture, self.now) {
            answer(self);
        }
    }

    fn press_bound(&mut self, context: Context, key: Key) {
        match (self.keymap.command(context, key), key.place()) {
            (Some(command), _) => self.perform(command),
            (None, Some(place)) if context != Context::Scrolling => self.go_to_place(place),
            _ => {}
        }
    }

    fn filter(&mut self, gesture: Gesture) {
        match (gesture.beside_field(), gesture) {
            (Some(command @ (Command::Open | Command::Back)), _) => {
                self.keyboard = Keyboard::Usual;
                let is_empty = self.projects.filter.as_ref().is_none_or(|it| it.text().is_empty());
                if command == Command::Back || is_empty {
                    self.projects.set_filter(None);
                }
            }
            (Some(command), _) if command != Command::Switch => self.perform(command),
            (_, Gesture::Key(key, _)) => self.projects.edit_filter(|field| field.press(key)),
            (_, Gesture::Paste(text)) => self.projects.edit_filter(|field| field.paste(&text)),
            _ => {}
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        let ends_line = key.code == KeyCode::Enter && key.modifiers.is_empty();
        self.type_into_tab(!ends_line, |modes| encode_key(key, modes));
    }

    fn type_into_tab(&mut self, is_mid_line: bool, encode: impl FnOnce(Modes) -> Vec<u8>) {
        let Some(tab) = self.tabs.focused_mut() else { return };
        // A program that has not started has no line, and its login must be free to ask.
        (tab.scroll, tab.is_mid_line) = (None, is_mid_line && tab.id.is_some());
        self.awaits_echo = Some(tab.serial);
        if !tab.write(&encode(tab.screen.modes())) {
            self.warn("The program is not reading, so what you typed was dropped");
        }
    }
}
