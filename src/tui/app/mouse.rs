//! What the mouse does, by what was drawn under it.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind as Kind};
use ratatui::layout::Rect;

use super::{App, Keyboard};
use crate::terminal::{MouseTracking, encode_mouse};
use crate::tui::command::Command;
use crate::tui::dialog::Gesture;
use crate::tui::flow::transfer;
use crate::tui::tab::{Motive, Serial};
use crate::tui::widget::canvas::Hit;

const ROWS_PER_NOTCH: isize = 3;
const DOUBLE_CLICK: Duration = Duration::from_millis(400);

/// A button that went down in a tab. That tab gets the drag, wherever it leads.
#[derive(Clone, Copy)]
pub struct Press {
    tab: Serial,
    area: Rect,
    skipped: u16,
    at: (i64, u16),
    time: Instant,
    is_down: bool,
    /// It selects text, rather than going to the program.
    selects: bool,
}

impl Press {
    /// The row and column on the tab's screen. The row may lie above or below it.
    fn cell(&self, event: MouseEvent) -> (i64, u16) {
        let row = i64::from(event.row) - i64::from(self.area.y) + i64::from(self.skipped);
        (row, event.column.saturating_sub(self.area.x))
    }
}

impl App {
    pub(super) fn use_mouse(&mut self, event: MouseEvent) {
        if let (Some(press), Kind::Drag(_) | Kind::Up(_)) =
            (self.press.filter(|press| press.is_down), event.kind)
        {
            self.press = Some(Press { is_down: matches!(event.kind, Kind::Drag(_)), ..press });
            return if press.selects {
                self.select(press, event)
            } else {
                self.forward(press, event)
            };
        }
        let mut hits = self.hits.iter().rev().copied();
        let under = hits.find(|(area, _)| area.contains((event.column, event.row).into()));
        let wheel = match event.kind {
            Kind::ScrollUp => Some(-ROWS_PER_NOTCH),
            Kind::ScrollDown => Some(ROWS_PER_NOTCH),
            _ => None,
        };
        match (under, wheel, event.kind) {
            (_, Some(rows), _) if self.is_held() => self.gesture(Gesture::Wheel(rows)),
            (Some((area, Hit::Cells { tab, skipped })), ..) if !self.is_held() => {
                let press = Press {
                    tab,
                    area,
                    skipped,
                    at: (0, 0),
                    time: self.now,
                    is_down: true,
                    selects: false,
                };
                return self.use_in_tab(Press { at: press.cell(event), ..press }, event, wheel);
            }
            (Some((_, Hit::Projects(_))), Some(rows), _) => {
                let len = self.projects.shown().len();
                self.projects.place.step(rows.signum(), len);
            }
            (Some((_, Hit::Rows(_))), Some(rows), _) => self.panes.step(rows),
            (Some((_, hit)), _, Kind::Down(button)) => self.click(hit, button),
            _ => return,
        }
        self.changed = true;
    }

    fn click(&mut self, hit: Hit, button: MouseButton) {
        let was_prefixed = std::mem::take(&mut self.keyboard) == Keyboard::AfterPrefix;
        let has_dialog = self.jobs.is_modal() || !self.dialogs.is_empty();
        match hit {
            Hit::Dialog(Some(index)) => self.gesture(Gesture::Click(index)),
            Hit::Command(command) if self.is_held() && !was_prefixed => {
                self.gesture(Gesture::Key(KeyCode::Null.into(), Some(command)));
            }
            Hit::Command(command) => self.perform(command),
            Hit::Place(place) if !has_dialog => self.go_to_place(place),
            _ if self.is_held() => {}
            Hit::PaneTitle(index) => self.panes.show(index),
            Hit::Projects(row) => {
                self.panes.has_focus = false;
                self.projects.place.index = row.unwrap_or(self.projects.place.index);
            }
            Hit::Rows(row) => {
                let is_again = self.panes.has_focus && row == Some(self.panes.place.index);
                self.panes.has_focus = true;
                self.panes.place.index = row.unwrap_or(self.panes.place.index);
                if is_again {
                    self.perform(Command::Open);
                }
            }
            Hit::Place(_) | Hit::Cells { .. } | Hit::Dialog(None) => {}
        }
        let has_menu = matches!(hit, Hit::Projects(_) | Hit::Place(_));
        if button == MouseButton::Right && has_menu && !self.is_held() {
            self.perform(Command::Menu);
        }
    }

    fn use_in_tab(&mut self, press: Press, event: MouseEvent, wheel: Option<isize>) {
        if matches!(event.kind, Kind::Down(_)) && self.tabs.focus != Some(press.tab) {
            self.go_to(Some(press.tab));
            self.changed = true;
        }
        let Some(tab) = self.tabs.get_mut(press.tab) else { return };
        let modes = tab.screen.modes();
        let is_ours = tab.scroll.is_some()
            || tab.exit_status().is_some()
            || event.modifiers.contains(KeyModifiers::SHIFT);
        let is_wanted =
            modes.mouse != MouseTracking::Off || wheel.is_some() && modes.alternate_screen;
        let selects = is_ours || !is_wanted;
        match (wheel, event.kind) {
            (_, Kind::Down(button)) if !selects || button == MouseButton::Left => {
                let last = self.press.replace(Press { selects, ..press });
                let is_double = last.is_some_and(|last| {
                    last.at == press.at && press.time < last.time + DOUBLE_CLICK
                });
                if tab.scroll.is_some() || (selects && is_double) {
                    tab.scroll_with(Motive::Drag, |scroll| {
                        scroll.anchor = None;
                        let request = scroll.point_at(press.at.0, press.at.1);
                        if is_double {
                            scroll.select_word();
                        }
                        request
                    });
                    tab.scroll
                        .take_if(|scroll| scroll.motive == Motive::Drag && scroll.anchor.is_none());
                    self.changed = true;
                }
            }
            (Some(rows), _) if selects && (rows < 0 || tab.scroll.is_some()) => {
                tab.scroll_with(Motive::Wheel, |scroll| scroll.slide(rows));
                tab.scroll.take_if(|scroll| {
                    let is_idle = scroll.motive == Motive::Wheel && scroll.anchor.is_none();
                    is_idle && rows > 0 && scroll.distance() == 0
                });
                self.changed = true;
            }
            _ => {}
        }
        if !selects {
            self.forward(press, event);
        }
    }

    fn forward(&mut self, press: Press, event: MouseEvent) {
        let Some(tab) = self.tabs.get_mut(press.tab) else { return };
        let (size, (row, column)) = (tab.screen.size(), press.cell(event));
        let row = row.clamp(0, size.rows.saturating_sub(1).into()) as u16;
        let column = column.min(size.cols.saturating_sub(1));
        tab.write(&encode_mouse(MouseEvent { row, column, ..event }, tab.screen.modes()));
    }

    fn select(&mut self, press: Press, event: MouseEvent) {
        let Some(tab) = self.tabs.get_mut(press.tab) else { return };
        self.changed = true;
        let is_selecting = tab.scroll.as_ref().is_some_and(|scroll| scroll.anchor.is_some());
        if let Kind::Drag(_) = event.kind {
            if !is_selecting {
                tab.scroll_with(Motive::Drag, |scroll| {
                    let request = scroll.point_at(press.at.0, press.at.1);
                    scroll.anchor = Some(scroll.cursor);
                    request
                });
            }
            let (row, col) = press.cell(event);
            tab.scroll_with(Motive::Drag, |scroll| scroll.point_at(row, col));
        } else if is_selecting {
            transfer::copy_selection(self, press.tab);
            let Some(tab) = self.tabs.get_mut(press.tab) else { return };
            tab.scroll.take_if(|scroll| {
                scroll.anchor = None;
                scroll.motive == Motive::Drag
            });
        }
    }
}
