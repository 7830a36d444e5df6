//! The tab bar and the footer.

use ratatui::layout::Rect;

use crate::base::text::counted;
use crate::tui::app::{App, FAST_TICK, Keyboard};
use crate::tui::approvals::Stage;
use crate::tui::command::{Command, Context, Hint};
use crate::tui::tab::{Motive, Tab};
use crate::tui::text::{Phrase, muted, plain};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, Hit, after};

const SPINNER: [&str; 4] = ["◐", "◓", "◑", "◒"];

pub fn top(app: &App, canvas: &mut Canvas, area: Rect) {
    canvas.clear(area, Role::Bar);
    let brand = canvas.write(area, &plain(" SafeDev "));
    canvas.badge(brand, Role::Accent);
    canvas.hit(brand, Hit::Command(Command::Menu));
    let mut rest = after(area, brand.width + 1);
    let questions = app.approvals.waiting().count();
    if questions > 0 {
        let badge = canvas
            .write_right(rest, &plain(format!(" ▲ {} ", counted(questions as u64, "question"))));
        canvas.badge(badge, Role::Warning);
        canvas.hit(badge, Hit::Command(Command::Attend));
        rest.width -= badge.width;
    }
    let active = app.tabs.place(app.tabs.focus);
    let mut choices = [Detail::Full, Detail::NoWords, Detail::Least]
        .map(|it| labels(app, it, active))
        .into_iter();
    let fits = |labels: &[Phrase]| {
        labels.iter().map(|it| usize::from(it.width()) + 2).sum::<usize>() <= rest.width.into()
    };
    let least = choices.next_back().unwrap_or_default();
    canvas.strip(rest, &choices.find(|labels| fits(labels)).unwrap_or(least), active, Hit::Place);
}

/// How much the tab bar says of each tab.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Full,
    NoWords,
    /// Of a project's neighbouring tabs, only the first names it.
    Least,
}

fn labels(app: &App, detail: Detail, active: usize) -> Vec<Phrase> {
    let mut names = vec![("Overview".to_owned(), Phrase::default())];
    let mut previous = None;
    for tab in app.tabs.all() {
        let is_repeated = previous.replace(tab.project()) == Some(tab.project());
        let name = match detail {
            Detail::Least if is_repeated => tab.name().to_owned(),
            _ => app.name_of(tab),
        };
        names.push((name, tab.standing(detail == Detail::Full)));
    }
    let label = |(place, (name, standing)): (usize, (String, Phrase))| {
        let name = if place == active { plain(name).bold() } else { muted(name) };
        Phrase::new(Role::Accent, format!("{} ", place + 1)).join(name).join(standing)
    };
    names.into_iter().enumerate().map(label).collect()
}

/// The work that is under way.
pub fn job(app: &App) -> Option<Phrase> {
    let job = app.jobs.shown(app.now)?;
    let turn = (app.now - job.started).div_duration_f32(FAST_TICK) as usize;
    let text = Phrase::new(Role::Accent, SPINNER[turn % SPINNER.len()])
        .and(Role::Text, format!(" {}", job.label));
    Some(match job.progress() {
        progress if progress.is_empty() || progress == job.label => text,
        progress => text.and(Role::Muted, format!(" · {progress}")),
    })
}

/// What is going on, at the left, and as many keys as then fit.
pub fn footer(app: &App, canvas: &mut Canvas, area: Rect) {
    let (status, first) = status(app).unzip();
    let is_quiet = status.is_none() && !app.is_held() && app.keyboard == Keyboard::Usual;
    let is_live =
        app.tabs.focused().is_some_and(|tab| tab.scroll.is_none() && tab.exit_status().is_none());
    if app.tabs.is_zoomed && is_quiet && is_live {
        return;
    }
    canvas.clear(area, Role::Bar);
    let mut hints: Vec<Hint> = first.flatten().into_iter().chain(hints(app)).collect();
    hints.retain(|hint| app.keymap.keys(hint.command).next().is_some());
    let needs_prefix = |hint: &Hint| {
        let is_direct = match app.tabs.focused() {
            _ if app.is_held() || app.keyboard != Keyboard::Usual => true,
            Some(tab) if is_scrolling(tab) => {
                hint.command.spec().group.contexts().contains(&Context::Scrolling)
            }
            Some(tab) => {
                tab.exit_status().is_some()
                    && matches!(hint.command, Command::Restart | Command::Close)
            }
            None => true,
        };
        !is_direct
    };
    let first_prefixed = hints.iter().position(needs_prefix);
    let entries = hints.iter().enumerate().map(|(index, hint)| {
        let is_first = Some(index) == first_prefixed;
        let lead = if is_first { format!(" {} then", app.keymap.prefix) } else { String::new() };
        let key = Phrase::new(Role::Accent, format!(" {} ", app.keymap.name(hint.command))).bold();
        (
            hint.command,
            Phrase::new(Role::Warning, lead).join(key).and(Role::Muted, format!("{} ", hint.word)),
        )
    });
    let mut entries: Vec<_> = entries.collect();

    let mut rest = area;
    if app.keyboard == Keyboard::AfterPrefix {
        let badge = canvas.write(rest, &plain(format!(" {} ", app.keymap.prefix)));
        canvas.badge(badge, Role::Warning);
        rest = after(rest, badge.width);
    } else if let Some(status) = status {
        // The key that belongs to the status keeps its room.
        let has_key =
            matches!(hints.first().map(|it| it.command), Some(Command::Attend | Command::Cancel));
        let kept = entries.first().filter(|_| has_key).map_or(0, |(_, entry)| entry.width());
        let room = Rect { width: rest.width.saturating_sub(kept), ..rest };
        rest = after(rest, canvas.write(room, &plain(" ").join(status).join(plain(" "))).width);
    }
    // The help lists the keys that do not fit, so it is the last but one to go.
    while entries.iter().map(|(_, entry)| usize::from(entry.width())).sum::<usize>()
        > rest.width.into()
    {
        let others = entries.iter().rposition(|(command, _)| *command != Command::Help);
        entries.remove(others.filter(|index| *index > 0).unwrap_or(entries.len() - 1));
    }
    for (command, entry) in entries {
        let taken = canvas.write(rest, &entry);
        canvas.hit(taken, Hit::Command(command));
        rest = after(rest, taken.width);
    }
}

/// With the key that acts on it.
fn status(app: &App) -> Option<(Phrase, Option<Hint>)> {
    if app.is_held() || app.keyboard != Keyboard::Usual {
        return None;
    }
    if let Some(line) = app.news.shown() {
        return Some((Phrase::new(line.role, &line.text), None));
    }
    if let Some(question) = app.approvals.waiting().next() {
        let text = Phrase::new(Role::Warning, format!("▲ {}", question.title)).bold();
        return Some((text, Some(Command::Attend.called("answer"))));
    }
    let zoomed = app.tabs.focused().filter(|_| app.tabs.is_zoomed);
    if let Some(tab) = zoomed.filter(|tab| tab.exit_status().is_some()) {
        return Some((plain(app.name_of(tab)).join(tab.standing(true)), None));
    }
    let busy = || Some((muted(app.target()?.state.busy.as_ref()?), None));
    job(app).map(|job| (job, Some(Command::Cancel.hint()))).or_else(busy)
}

fn is_scrolling(tab: &Tab) -> bool {
    tab.scroll.as_ref().is_some_and(|scroll| scroll.motive == Motive::Keys)
}

fn hints(app: &App) -> Vec<Hint> {
    use Command::*;
    let named =
        |commands: &[Command]| commands.iter().map(|command| command.hint()).collect::<Vec<_>>();
    if app.jobs.is_modal() {
        return vec![Back.called("cancel")];
    } else if let Some(dialog) = app.dialogs.last() {
        return dialog.hints();
    }
    match (app.keyboard, app.approvals.open(), app.tabs.focused()) {
        (Keyboard::AfterPrefix, _, None) => named(&[Menu, NextTab, Tabs, Quit, Help]),
        (Keyboard::Filtering, ..) => {
            vec![Open.called("keep"), Down.called("move"), Back.called("clear")]
        }
        (Keyboard::Usual, Some(open), _) if open.stage != Stage::Listening => {
            vec![Back.called("later")]
        }
        (Keyboard::Usual, Some(_), _) => {
            vec![
                Switch.called("or a letter selects"),
                Open.called("confirms"),
                Back.called("later"),
            ]
        }
        (Keyboard::Usual, _, Some(tab)) if is_scrolling(tab) => {
            named(&[Select, Copy, Find, Older, Newer, Leave])
        }
        (Keyboard::Usual, _, Some(tab)) if tab.exit_status().is_some() => {
            named(&[Restart, Close, Overview, Menu, Help])
        }
        (_, _, Some(_)) => {
            let arrange = if app.tabs.partner().is_some() { OtherSide } else { Split };
            named(&[
                Overview, Menu, NextTab, Quit, Scroll, arrange, Zoom, Close, Shell, Rename, Help,
            ])
        }
        (_, _, None) if app.projects.selected().is_none() => {
            named(&[AddProject, Filter, Theme, Quit, Help])
        }
        (_, _, None) if app.panes.has_focus => {
            let around = [Right.called("next pane"), Switch.called("projects")];
            app.panes.hints().chain(around).chain(named(&[Menu, Quit, Help])).collect()
        }
        (_, _, None) => {
            let start = (app.usual_command() == Start).then(|| Open.called("start"));
            let around = [Switch.called("pane"), Palette.called("commands")];
            let usual = named(&[Shell, Codex, Agent, Menu, AddProject, Quit, Filter]);
            start.into_iter().chain(usual).chain(around).chain([Help.hint()]).collect()
        }
    }
}
