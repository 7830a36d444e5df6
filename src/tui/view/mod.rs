//! Drawing a frame from the state.

mod bars;
mod overview;
mod pane;
mod session;
mod summary;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};

use super::app::App;
use super::app::layout::{SMALLEST, body_of, fits, frame_of};
use super::approvals::{Question, Stage};
use super::text::{Paragraph, Phrase, muted, wrap};
use super::theme::Role;
use super::widget::canvas::{
    Canvas, Drawn, after, below, centered, height_of, padded, row, split_bottom,
};

/// What a question leaves of the view behind it.
const ROWS_BEHIND_A_QUESTION: u16 = 3;

pub fn draw(app: &App, buffer: &mut Buffer) -> Drawn {
    let screen = buffer.area;
    let mut canvas = Canvas { buffer, theme: &app.theme, drawn: Drawn::default() };
    canvas.buffer.set_style(screen, app.theme.surface(Role::Background));
    if fits(screen) {
        compose(app, &mut canvas, screen);
    } else {
        let text = format!("Too small: SafeDev needs {}x{}.", SMALLEST.0, SMALLEST.1);
        canvas.write_lines(screen, &wrap(&[Paragraph::new(Role::Warning, text)], screen.width));
    }
    canvas.drawn
}

fn compose(app: &App, canvas: &mut Canvas, screen: Rect) {
    let (above_footer, footer) = split_bottom(below(screen, 1), 1);
    let question = app.approvals.open();
    let (body, dock) = match question {
        Some(question) => {
            let most = (above_footer.height - ROWS_BEHIND_A_QUESTION).max(SMALLEST.1 - 2);
            split_bottom(above_footer, question.sheet.height(screen.width).min(most))
        }
        None => (body_of(app, screen), Rect::default()),
    };
    match app.tabs.focus {
        Some(_) => (app.tabs.visible().into_iter().filter_map(|serial| app.tabs.get(serial)))
            .for_each(|tab| session::draw(app, canvas, frame_of(app, body, tab.serial), tab)),
        None => overview::draw(app, canvas, body),
    }
    bars::top(app, canvas, row(screen, 0));
    if let Some(question) = question {
        ask(app, canvas, dock, question);
    }
    if app.is_held() {
        canvas.drawn.cursor = None;
    }
    if let Some(dialog) = app.dialogs.last() {
        // Whatever is behind a dialog fades, the tab bar included, which no program can do.
        let faded =
            Style::new().fg(app.theme.color(Role::Border)).bg(app.theme.color(Role::Background));
        let behind = split_bottom(screen, 1).0;
        if !dialog.previews() {
            canvas.buffer.set_style(behind, faded.remove_modifier(Modifier::all()));
        }
        dialog.draw(canvas, above_footer);
    }
    if let Some(job) = app.jobs.shown(app.now).filter(|job| job.is_modal) {
        let text = bars::job(app).unwrap_or_else(|| muted(&job.label));
        let area = centered(above_footer, text.width().max(40) + 4, 3);
        canvas.clear(area, Role::Background);
        let inside = canvas.frame(area, Phrase::default(), Role::Accent);
        canvas.write(padded(inside), &text);
    }
    // A zoomed tab has the last row, so there the footer borrows the tab bar's when it must.
    let is_displaced = app.tabs.is_zoomed && !app.is_held();
    bars::footer(app, canvas, if is_displaced { row(screen, 0) } else { footer });
}

/// Docked outside the tab's border, where no program can draw.
fn ask(app: &App, canvas: &mut Canvas, area: Rect, question: &Question) {
    question.sheet.draw_at(canvas, area);
    let left = question.expires().map(|expires| expires.duration_since(app.clock.now).as_secs());
    let note = match (question.stage, left.map(|seconds| seconds.max(0))) {
        (Stage::Guarded(_), _) => " waiting for a pause in typing ".to_owned(),
        (_, Some(seconds)) => format!(" {}:{:02} left to answer ", seconds / 60, seconds % 60),
        (_, None) => String::new(),
    };
    canvas.write(after(row(area, area.height - 1), 2), &muted(note));
}

/// Lines in the middle of an area, sharing their left edge.
fn in_the_middle(canvas: &mut Canvas, area: Rect, text: &[Paragraph], width: u16) {
    let lines = wrap(text, width.min(padded(area).width));
    let widest = lines.iter().map(Phrase::width).max().unwrap_or(0);
    canvas.write_lines(centered(padded(area), widest, height_of(lines.len())), &lines);
}
