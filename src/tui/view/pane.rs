//! The panes' titles, and the table or text of the active one.

use ratatui::layout::Rect;

use crate::tui::app::App;
use crate::tui::pane::{ALL, Body, Column, Pane, Panes};
use crate::tui::text::{Phrase, muted, plain};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, Hit, after, below, padded, row};

const GAP: u16 = 2;
/// The wide column is given this much, if it needs it, before any later column gets room.
const LEAST_WIDE: u16 = 26;

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let panes = &app.panes;
    let border = if panes.has_focus { Role::Accent } else { Role::Border };
    let inside = canvas.frame(area, Phrase::default(), border);
    canvas.hit(area, Hit::Rows(None));
    let title = |(index, pane): (usize, &&Pane)| match index == panes.active {
        true => plain(pane.title).bold(),
        false => muted(pane.title),
    };
    let titles: Vec<_> = ALL.iter().enumerate().map(title).collect();
    canvas.strip(row(padded(area), 0), &titles, panes.active, Hit::PaneTitle);
    let note = match &panes.pane().body {
        Body::Table(spec) if !panes.rows.is_empty() => table(panes, canvas, inside, spec.columns),
        _ => panes.prose.draw(canvas, padded(inside)),
    };
    if let Some(note) = note {
        canvas.footnote(area, note);
    }
}

fn table(panes: &Panes, canvas: &mut Canvas, area: Rect, columns: &[Column]) -> Option<Phrase> {
    let heads: Vec<_> = (columns.iter())
        .map(|(Column::Left(head) | Column::Right(head) | Column::Wide(head))| muted(head))
        .collect();
    let widths = share(padded(area).width, columns, &heads, &panes.widths);
    let write = |canvas: &mut Canvas, line: Rect, cells: &[Phrase]| {
        let mut rest = padded(line);
        for ((column, width), cell) in columns.iter().zip(&widths).zip(cells) {
            let place = Rect { width: rest.width.min(*width), ..rest };
            match column {
                Column::Right(_) => canvas.write_right(place, cell),
                Column::Left(_) | Column::Wide(_) => canvas.write(place, cell),
            };
            rest = after(rest, width + GAP);
        }
    };
    write(canvas, row(area, 0), &heads);
    for (index, line) in panes.place.rows(below(area, 1), panes.rows.len()) {
        write(canvas, line, &panes.rows[index].cells);
        canvas.hit(line, Hit::Rows(Some(index)));
        if index == panes.place.index && panes.has_focus {
            canvas.highlight(line);
        }
    }
    panes.place.note(panes.rows.len())
}

/// The widths of the columns that fit.
fn share(room: u16, columns: &[Column], heads: &[Phrase], widest: &[u16]) -> Vec<u16> {
    let (mut widths, mut left) = (Vec::new(), room + GAP);
    for ((column, head), widest) in columns.iter().zip(heads).zip(widest) {
        let wanted = head.width().max(*widest);
        let width = match column {
            Column::Wide(_) => wanted.min(LEAST_WIDE).min(left.saturating_sub(GAP)),
            // Words can be cut, where a figure cannot.
            Column::Left(_) if wanted > LEAST_WIDE => {
                wanted.min(left.saturating_sub(GAP)).max(LEAST_WIDE / 2)
            }
            Column::Left(_) | Column::Right(_) => wanted,
        };
        let Some(rest) = left.checked_sub(width + GAP) else { break };
        widths.push(width);
        left = rest;
    }
    let wide =
        columns.iter().zip(&mut widths).find(|(column, _)| matches!(column, Column::Wide(_)));
    if let Some((_, width)) = wide {
        *width += left;
    }
    widths
}
