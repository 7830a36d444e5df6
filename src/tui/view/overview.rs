//! The overview: the projects at the left, and the selected one at the right.

use ratatui::layout::Rect;

use super::{in_the_middle, pane, summary};
use crate::tui::app::{App, Keyboard};
use crate::tui::command::Command;
use crate::tui::projects::ProjectView;
use crate::tui::tab::{Attention, Tab};
use crate::tui::text::{Paragraph, Phrase, muted, plain, short_path, short_size};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, Hit, after, below, padded};

/// Below this, the projects and the selected one take turns.
const NARROWEST_FOR_BOTH: u16 = 70;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    if app.projects.all().is_empty() {
        return welcome(app, canvas, area);
    }
    let width = match area.width {
        NARROWEST_FOR_BOTH.. => (area.width / 4).clamp(26, 40),
        _ if app.panes.has_focus && app.projects.selected().is_some() => 0,
        all => all,
    };
    list(app, canvas, Rect { width, ..area });
    let right = after(area, width);
    match app.projects.selected() {
        Some(view) => {
            let taken = summary::draw(app, canvas, right, view);
            pane::draw(app, canvas, below(right, taken));
        }
        None => drop(canvas.frame(right, Phrase::default(), Role::Border)),
    }
}

fn welcome(app: &App, canvas: &mut Canvas, area: Rect) {
    let inside = canvas.frame(area, Phrase::default(), Role::Border);
    let step = |command, text: String| {
        Paragraph::plain(text)
            .after(Phrase::new(Role::Accent, format!("{:<3} ", app.keymap.name(command))).bold())
    };
    let offer =
        app.offered_folder.as_deref().map(|folder| format!(", such as {}", short_path(folder)));
    let text = [
        Paragraph::heading("Welcome to SafeDev"),
        Paragraph::blank(),
        Paragraph::plain(
            "Each repo gets a disposable box for its shells, installs and agents. The box sees \
             that repo and nothing else of yours, and what it changes there can be rolled back.",
        ),
        Paragraph::blank(),
        step(Command::AddProject, format!("Add your first project{}", offer.unwrap_or_default())),
        step(Command::Help, "See every key".into()),
        step(Command::Quit, "Quit".into()),
    ];
    in_the_middle(canvas, inside, &text, 60);
}

fn list(app: &App, canvas: &mut Canvas, area: Rect) {
    let (projects, has_focus) = (&app.projects, !app.panes.has_focus);
    let border = if has_focus { Role::Accent } else { Role::Border };
    let mut inside = canvas.frame(area, plain("Projects").bold(), border);
    canvas.hit(area, Hit::Projects(None));
    if let Some(field) = &projects.filter {
        match app.keyboard {
            Keyboard::Filtering => field.draw(canvas, padded(inside), "/ "),
            _ => drop(canvas.write(padded(inside), &muted(format!("/ {}", field.text())))),
        }
        inside = below(inside, 1);
    }
    let shown: Vec<_> = projects.shown().collect();
    if shown.is_empty() {
        canvas.write(padded(inside), &muted("Nothing matches."));
    }
    for (index, row) in projects.place.rows(inside, shown.len()) {
        let (view, is_selected) = (shown[index], index == projects.place.index);
        let (role, mark, word) = view.status();
        let figures = match view.state.current_usage().filter(|_| view.is_running()) {
            Some(usage) => format!("{:.0}% {:>5}", usage.cpu_percent, short_size(usage.rss_bytes)),
            None => word.to_owned(),
        };
        let sign = attention(app, view)
            .sign()
            .map(|(role, mark, _)| Phrase::new(role, format!("{mark} ")));
        let name = if is_selected { plain(&view.label).bold() } else { plain(&view.label) };
        let left = Phrase::new(role, format!("{mark} ")).join(name);
        canvas.write_both(
            padded(row),
            &left,
            &sign.unwrap_or_default().and(Role::Muted, format!("{figures:>9}")),
        );
        canvas.hit(row, Hit::Projects(Some(index)));
        if is_selected {
            canvas.highlight(row);
        }
    }
    if let Some(note) = projects.place.note(shown.len()) {
        canvas.footnote(area, note);
    }
}

fn attention(app: &App, view: &ProjectView) -> Attention {
    let waits = !view.state.approvals.is_empty() || view.project().state.unreviewed > 0;
    let asks = waits.then_some(Attention::NeedsYou);
    app.tabs.of(view.name()).map(Tab::attention).chain(asks).max().unwrap_or(Attention::Quiet)
}
