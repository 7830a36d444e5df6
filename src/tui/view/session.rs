//! A tab: its border, and its program's screen or a page of its history.

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;

use super::in_the_middle;
use crate::base::text::counted;
use crate::terminal::{CursorShape, Point, paint};
use crate::tui::app::App;
use crate::tui::pane::setup;
use crate::tui::tab::{Motive, Scroll, Tab};
use crate::tui::text::{Paragraph, Phrase, muted, plain};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, Hit, after, padded, row};

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect, tab: &Tab) {
    let has_focus = app.tabs.focus == Some(tab.serial);
    let cells = if app.tabs.is_zoomed { area } else { border(app, canvas, area, tab, has_focus) };
    if tab.id.is_none() {
        let stages = app.projects.named(tab.project()).map_or(&[][..], |view| &view.state.stages);
        let mut text =
            vec![Paragraph::heading(format!("Opening {}…", tab.name())), Paragraph::blank()];
        text.extend(setup::progress(stages));
        return in_the_middle(canvas, cells, &text, 64);
    }
    // When there is less room than the screen has rows, the cursor's row stays in view.
    let at = tab.screen.cursor();
    let skipped = if tab.scroll.is_some() { 0 } else { (at.row + 1).saturating_sub(cells.height) };
    canvas.hit(cells, Hit::Cells { tab: tab.serial, skipped });
    let cursor = match &tab.scroll {
        Some(scroll) => history(canvas, cells, scroll).map(|at| (at, CursorShape::SteadyBlock)),
        None => {
            paint(
                tab.screen.rows().get(skipped.into()..).unwrap_or_default(),
                cells,
                canvas.buffer,
            );
            let position = Position::new(cells.x + at.col, cells.y + at.row - skipped.min(at.row));
            (at.visible && tab.exit_status().is_none()).then_some((position, at.shape))
        }
    };
    if has_focus {
        canvas.drawn.cursor = cursor.filter(|(position, _)| cells.contains(*position));
    }
}

fn border(app: &App, canvas: &mut Canvas, area: Rect, tab: &Tab, has_focus: bool) -> Rect {
    let view = app.projects.named(tab.project());
    let name = plain(app.name_of(tab)).bold();
    let title = name.join(view.map(|view| view.setting()).unwrap_or_default());
    let used = title.width() + 4;
    let stands_out = has_focus && app.tabs.partner().is_some();
    let inside = canvas.frame(area, title, if stands_out { Role::Accent } else { Role::Border });
    let own_title = tab.info.as_ref().map_or("", |info| &info.title);
    let own_title = muted(format!(" {own_title} "));
    let room = after(padded(padded(row(area, 0))), used);
    if (3..=room.width).contains(&own_title.width()) {
        canvas.write_right(room, &own_title);
    }
    match (&tab.scroll, tab.exit_status()) {
        (Some(scroll), _) if scroll.motive > Motive::Drag => {
            let text = format!("scrollback · {} below", counted(scroll.distance(), "line"));
            canvas.footnote(area, Phrase::new(Role::Warning, text));
        }
        (_, Some(status)) => {
            let role = if status == 0 { Role::Good } else { Role::Danger };
            canvas.footnote(
                area,
                Phrase::new(role, format!("ended with exit status {status}")).bold(),
            );
        }
        _ => {}
    }
    inside
}

/// Gives where the cursor is, if keys move it.
fn history(canvas: &mut Canvas, area: Rect, scroll: &Scroll) -> Option<Position> {
    paint(&scroll.page.rows, area, canvas.buffer);
    let found = canvas.theme.badge(Role::Warning);
    let selected = canvas.theme.badge(Role::Accent).not_bold();
    let marks: [(_, Style); 2] = [(scroll.found, found), (scroll.selection(), selected)];
    let mut cursor = None;
    for position in area.positions() {
        let point = Point {
            row: scroll.page.top + u64::from(position.y - area.y),
            col: position.x - area.x,
        };
        for (range, style) in marks {
            if range.is_some_and(|(first, last)| (first..=last).contains(&point)) {
                canvas.buffer[position].set_style(style);
            }
        }
        cursor = cursor.or((point == scroll.cursor).then_some(position));
    }
    cursor.filter(|_| scroll.motive == Motive::Keys)
}
