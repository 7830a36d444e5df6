//! Where things lie on the screen, which both drawing and input need to know.

use ratatui::layout::{Margin, Rect};

use super::App;
use crate::tui::tab::Serial;
use crate::tui::widget::canvas::{after, below, split_bottom};

pub const SMALLEST: (u16, u16) = (40, 10);

pub fn fits(screen: Rect) -> bool {
    screen.width >= SMALLEST.0 && screen.height >= SMALLEST.1
}

/// Between the tab bar and the footer. A zoomed tab takes the footer's row too.
pub fn body_of(app: &App, screen: Rect) -> Rect {
    split_bottom(below(screen, 1), u16::from(!app.tabs.is_zoomed)).0
}

/// Where a tab goes, with its border.
pub fn frame_of(app: &App, body: Rect, serial: Serial) -> Rect {
    let half = body.width / 2;
    match app.tabs.visible().as_slice() {
        [left, _] if *left == serial => Rect { width: half, ..body },
        [_, right] if *right == serial => after(body, half),
        _ => body,
    }
}

/// A tab's cells. A question covers some of them, and does not resize the program.
pub fn cells_of(app: &App, serial: Serial) -> Rect {
    let screen = if fits(app.screen) { app.screen } else { Rect::new(0, 0, 80, 24) };
    let border = u16::from(!app.tabs.is_zoomed);
    frame_of(app, body_of(app, screen), serial).inner(Margin::new(border, border))
}
