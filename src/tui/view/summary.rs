//! A project at a glance: what it uses, and what it has been given.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{RenderDirection, Sparkline, Widget};

use crate::backend::{Allocation, Usage};
use crate::base::text::{counted, size};
use crate::tui::app::App;
use crate::tui::command::Command;
use crate::tui::projects::ProjectView;
use crate::tui::text::{Phrase, muted, plain, short_path};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, below, height_of, padded, row};

/// The pane below keeps at least this many rows.
const ROWS_FOR_THE_PANE: u16 = 8;
/// A cell of a chart shows this many levels.
const LEVELS: f64 = 8.0;

/// Gives the rows that it took from the top of `area`.
pub fn draw(app: &App, canvas: &mut Canvas, area: Rect, view: &ProjectView) -> u16 {
    let facts = facts(app, view);
    let charts = match area.height {
        _ if !view.is_running() => 0,
        ..26 => 2,
        26..40 => 5,
        _ => 7,
    };
    let wanted = charts + height_of(facts.len()) + 2;
    let area = Rect { height: wanted.min(area.height.saturating_sub(ROWS_FOR_THE_PANE)), ..area };
    if area.height < 3 {
        return 0;
    }
    let inside =
        padded(canvas.frame(area, plain(&view.label).bold().join(view.setting()), Role::Border));
    // A tall chart has a blank row under it.
    let top = Rect { height: (charts - u16::from(charts > 2)).min(inside.height), ..inside };
    let [left, right] = Layout::horizontal([Constraint::Fill(1); 2]).spacing(3).areas(top);
    let samples =
        |figure: fn(&Usage) -> f64| view.state.usage.iter().rev().map(figure).collect::<Vec<_>>();
    let (cpu, rss) =
        (samples(|usage| usage.cpu_percent.into()), samples(|usage| usage.rss_bytes as f64));
    chart(canvas, left, ("CPU", Role::Accent), &cpu, 100.0, |percent| format!("{percent:.0}%"));
    chart(canvas, right, ("RSS", Role::Info), &rss, f64::from(64 << 20), |bytes| {
        size(bytes as u64)
    });
    canvas.write_lines(below(inside, charts), &facts);
    area.height
}

/// `samples` has the newest first. The chart's top is their peak, or `least_top` if that is more.
fn chart(
    canvas: &mut Canvas,
    area: Rect,
    (name, role): (&str, Role),
    samples: &[f64],
    least_top: f64,
    show: fn(f64) -> String,
) {
    let samples = &samples[..samples.len().min(area.width.into())];
    let peak = samples.iter().copied().fold(0.0, f64::max);
    let now = samples.first().map_or("…".into(), |now| show(*now));
    let heading = muted(format!("{name} ")).join(Phrase::new(role, now).bold());
    let peak_note = muted(format!("peak {}", show(peak)));
    let has_room = heading.width() + peak_note.width() < area.width && !samples.is_empty();
    canvas.write_both(
        row(area, 0),
        &heading,
        &if has_room { peak_note } else { Phrase::default() },
    );

    let bars = below(area, 1);
    let levels = LEVELS * f64::from(bars.height);
    let floor = muted("▁".repeat(bars.width.into()));
    let floor = canvas.write(row(bars, bars.height.saturating_sub(1)), &floor);
    canvas.buffer.set_style(floor, canvas.theme.text(Role::Border));
    // Every sample shows, however small.
    let heights = samples
        .iter()
        .map(|sample| (sample / peak.max(least_top) * levels).round().max(1.0) as u64);
    let line = Sparkline::default()
        .data(heights)
        .max(levels as u64)
        .direction(RenderDirection::RightToLeft);
    line.style(canvas.theme.text(role)).render(bars, canvas.buffer);
}

fn facts(app: &App, view: &ProjectView) -> Vec<Phrase> {
    let (project, (role, _, status)) = (view.project(), view.status());
    let rules = project.state.allow.len() + project.state.deny.len();
    let rules =
        if rules > 0 { format!(" · {}", counted(rules as u64, "rule")) } else { String::new() };
    let why = match &view.trouble {
        Some(_) => " · its keeper does not answer; stop the box",
        None if !view.is_present => " · its folder was moved or deleted",
        None => "",
    };
    let ports = view.state.ports.iter().map(|port| {
        let address = Phrase::new(Role::Accent, format!("localhost:{}", port.host));
        plain(format!("{} → ", port.guest))
            .join(address)
            .and(Role::Muted, format!(" ({})", port.program))
    });
    let tabs = app.tabs.of(view.name()).map(|tab| {
        let place = Phrase::new(Role::Accent, format!("{} ", app.tabs.place(Some(tab.serial)) + 1));
        place.and(Role::Text, tab.name()).join(tab.standing(true))
    });
    let offers =
        view.state.offers.iter().map(|offer| Phrase::new(Role::Info, offer.rule.to_string()));
    let offers = spaced(offers).map(|list| list.and(Role::Muted, " · allow in the Network pane"));
    let unreviewed = (project.state.unreviewed > 0).then(|| {
        let files = counted(project.state.unreviewed as u64, "changed file");
        Phrase::new(Role::Warning, format!("▲ {files} that your machine runs"))
            .and(Role::Muted, format!(" · {} shows", app.keymap.name(Command::Review)))
    });
    let facts = [
        ("Review", unreviewed),
        ("Status", (!view.is_running()).then(|| Phrase::new(role, status).and(Role::Muted, why))),
        ("Folder", Some(plain(short_path(project.root())))),
        ("Network", Some(plain(project.state.network().to_string()).and(Role::Muted, rules))),
        ("Offered", offers),
        ("Limits", view.is_running().then(|| limits(view.state.allocation))),
        ("Ports", spaced(ports)),
        ("Tabs", spaced(tabs)),
    ];
    facts
        .into_iter()
        .filter_map(|(name, value)| Some(muted(format!("{name:<9}")).join(value?)))
        .collect()
}

fn limits(given: Allocation) -> Phrase {
    let limits = [
        given.cpus.map(|cpus| counted(cpus.into(), "CPU")),
        given.memory_bytes.map(|bytes| format!("{} memory", size(bytes))),
        given.disk_bytes.map(|bytes| format!("{} disk", size(bytes))),
    ];
    match limits.into_iter().flatten().collect::<Vec<_>>() {
        none if none.is_empty() => muted("none on CPU, memory or disk"),
        limits => plain(limits.join(" · ")),
    }
}

fn spaced(phrases: impl Iterator<Item = Phrase>) -> Option<Phrase> {
    phrases.reduce(|line, next| line.join(plain("   ")).join(next))
}
