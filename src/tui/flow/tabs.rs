//! Opening, arranging and closing tabs.

use color_eyre::eyre::{Result, bail, eyre};

use crate::base::text::{command_line, printable_lines};
use crate::keeper::Step;
use crate::keeper::calls::{
    Attach, CloseTab, HostEnvironment, Launch, ListProcesses, OpenTab, RenameTab,
};
use crate::keeper::protocol::Event;
use crate::keeper::state::{Program, TabId};
use crate::project::Config;
use crate::relay::protocol::Process;
use crate::terminal::Screen;
use crate::tui::app::{App, Canceller, Ending, Worker};
use crate::tui::dialog::{Item, Picker, Prompt, Sheet, then};
use crate::tui::projects::Handle;
use crate::tui::tab::{Motive, Serial, Tab};
use crate::tui::text::{Paragraph, muted};
use crate::tui::theme::Role;

/// What a shell reports for a program whose terminal was closed.
const HUNG_UP: i32 = 128 + libc::SIGHUP;

pub fn agent(name: &str) -> Program {
    Program::Agent { name: name.to_owned(), args: Vec::new() }
}

pub fn launch(app: &mut App, client: &Handle, program: Program) {
    open(app, client, Launch::from(program));
}

pub fn open(app: &mut App, client: &Handle, launch: Launch) -> Serial {
    open_placed(app, client, launch, |_, _| {})
}

/// `place` arranges the new tab before its size is taken.
fn open_placed(
    app: &mut App,
    client: &Handle,
    launch: Launch,
    place: impl FnOnce(&mut App, Serial),
) -> Serial {
    let label = app.projects.label(client);
    let tab = app.tabs.add(client, launch.clone());
    let (serial, doing) = (tab.serial, format!("Opening {label}:{}", tab.name()));
    app.go_to(Some(serial));
    place(app, serial);
    let (size, asked, client) = (app.size_of(serial), client.clone(), client.clone());
    let open = move |worker: &Worker| {
        let env = HostEnvironment::of(asked.project(), &launch.program)?;
        worker.call(&asked, OpenTab { launch, env, size })
    };
    let opened = {
        let doing = doing.clone();
        move |app: &mut App, outcome: Result<TabId>| {
            match (outcome, app.tabs.get_mut(serial)) {
                (Ok(id), Some(tab)) => (tab.id, tab.opening) = (Some(id), None),
                (Ok(_), None) => {}
                (Err(error), _) if app.main_tab == Some(serial) => {
                    app.ending = Some(Ending::Failed(error))
                }
                (Err(error), _) => {
                    app.tabs.remove(serial);
                    app.report(&doing, &error);
                }
            }
            app.update_tabs(&client.project().name);
        }
    };
    let opening = app.attempt(doing, false, open, opened);
    if let Some(tab) = app.tabs.get_mut(serial) {
        tab.opening = Some(opening);
    }
    serial
}

pub fn choose_agent(app: &mut App, client: &Handle) {
    let read = Config::load(&app.home).and_then(|it| Ok((crate::agent::all(&it)?, it.agents)));
    let (all, choices) = match read {
        Ok(read) => read,
        Err(error) => return app.report("Reading the agents", &error),
    };
    let default = all.iter().position(|it| it.name.eq_ignore_ascii_case(choices.default_name()));
    let item = |known: std::sync::Arc<crate::agent::Agent>| {
        let client = client.clone();
        Item::new(known.title.clone(), move |app| launch(app, &client, agent(&known.name)))
    };
    let title = format!("Open an agent in {}", app.projects.label(client));
    app.show(
        Picker::new(title, all.into_iter().map(item).collect()).filtered().starting_at(default),
    );
}

pub fn ask_command(app: &mut App, client: &Handle) {
    let (title, client) = (format!("Run in {}", app.projects.label(client)), client.clone());
    let advice = "It runs in a new tab, with no shell around it.";
    app.show(Prompt::new(title, advice, "", move |text| {
        let words = shlex::split(text).ok_or_else(|| eyre!("a quote is not closed"))?;
        if words.is_empty() {
            bail!("type a command, such as npm test");
        }
        let (client, program) =
            (client.clone(), Program::Command(words.into_iter().map(Into::into).collect()));
        Ok(then(move |app| launch(app, &client, program.clone())))
    }));
}

fn item(app: &App, tab: &Tab, work: impl Fn(&mut App) + Send + Sync + 'static) -> Item {
    let item = Item::new(app.name_of(tab), work);
    item.lead(muted(format!("{:<3}", app.tabs.place(Some(tab.serial)) + 1)))
        .note(tab.standing(true))
}

pub fn choose(app: &mut App) {
    let items = app.tabs.all().iter().map(|tab| {
        let serial = tab.serial;
        item(app, tab, move |app| app.go_to(app.tabs.get(serial).map(|tab| tab.serial)))
    });
    let current = app.tabs.place(app.tabs.focus).checked_sub(1);
    app.show(Picker::new("Tabs", items.collect()).filtered().starting_at(current));
}

pub fn split(app: &mut App, serial: Serial) {
    app.tabs.is_zoomed = false;
    if app.tabs.partner().is_some() {
        return app.tabs.split = None;
    }
    let Some(client) = app.tabs.get(serial).map(|tab| tab.client.clone()) else { return };
    let pair = move |app: &mut App, other| {
        if app.tabs.get(serial).and(app.tabs.get(other)).is_some() {
            app.tabs.split = Some([serial, other]);
            app.go_to(Some(other));
        }
    };
    let shell = Item::new("A new shell", move |app| {
        let launch = Launch::from(Program::Shell);
        open_placed(app, &client, launch, pair);
    });
    let others = app.tabs.all().iter().filter(|tab| tab.serial != serial).map(|tab| {
        let other = tab.serial;
        item(app, tab, move |app| pair(app, other))
    });
    let items = [shell.lead(muted("+  "))].into_iter().chain(others).collect();
    app.show(Picker::new("Show beside this tab", items).filtered());
}

fn identify(app: &App, serial: Serial) -> Option<(Handle, TabId, &Tab)> {
    let tab = app.tabs.get(serial)?;
    Some((tab.client.clone(), tab.id?, tab))
}

pub fn rename(app: &mut App, serial: Serial) {
    let Some((client, id, tab)) = identify(app, serial) else { return };
    app.show(Prompt::new(
        "Rename the tab",
        "Every dashboard shows the new name.",
        &tab.name(),
        move |text| {
            let (client, name) = (client.clone(), text.trim().to_owned());
            if name.is_empty() {
                bail!("type a name");
            }
            Ok(then(move |app| {
                app.call(
                    "Renaming the tab",
                    &client,
                    RenameTab { tab: id, name: name.clone() },
                    |_, ()| {},
                );
            }))
        },
    ));
}

pub fn search(app: &mut App, serial: Serial) {
    let scroll = app.tabs.get(serial).and_then(|tab| tab.scroll.as_ref());
    let last = scroll.map(|scroll| scroll.query.clone()).unwrap_or_default();
    let advice = "Case matters only if you type a capital.";
    app.show(Prompt::new("Search the scrollback", advice, &last, move |text| {
        let text = text.to_owned();
        Ok(then(move |app| {
            let Some(tab) = app.tabs.get_mut(serial) else { return };
            tab.scroll_with(Motive::Keys, |scroll| {
                scroll.query.clone_from(&text);
                scroll.search(true)
            });
        }))
    }));
}

pub fn restart(app: &mut App, serial: Serial) {
    let Some((client, id, tab)) = identify(app, serial) else { return };
    let launch = tab.launch.clone();
    open_placed(app, &client, launch, |app, _| app.tabs.replace_with_newest(serial));
    app.tabs.forget(&client, id);
    app.call("Closing the tab", &client, CloseTab(id), |_, ()| {});
}

/// It asks first, unless the tab has ended or holds a shell that runs nothing.
pub fn close(app: &mut App, serial: Serial) {
    let Some(tab) = app.tabs.get(serial) else { return };
    let Some(info) = tab.info.as_ref().filter(|info| info.exit_status.is_none()) else {
        return close_now(app, serial);
    };
    if info.program != Program::Shell {
        return confirm_close(app, serial, &[]);
    }
    let (client, shell) = (tab.client.clone(), info.pid);
    app.wait_for("Looking at the tab", &client, ListProcesses, move |app, processes| {
        let is_busy = |process: &&Process| match process.pid == shell {
            // The shell has been replaced, as by `exec vim`.
            true => !process.argv.first().is_some_and(|program| program.ends_with("sh")),
            false => process.parent == shell || process.session == shell,
        };
        let running: Vec<_> =
            processes.iter().filter(is_busy).map(|it| command_line(&it.argv)).collect();
        if running.is_empty() {
            close_now(app, serial)
        } else {
            confirm_close(app, serial, &running)
        }
    });
}

pub fn confirm_close(app: &mut App, serial: Serial, running: &[String]) {
    let Some(tab) = app.tabs.get(serial) else { return };
    let title = format!("Close {}?", app.name_of(tab));
    let mut body = vec![Paragraph::plain("What runs in this tab will be ended.")];
    body.extend(running.iter().map(|command| Paragraph::bullet(Role::Text, command)));
    app.show(
        Sheet::new(title, Role::Warning, body)
            .confirm("Close it", move |app| close_now(app, serial)),
    );
}

fn close_now(app: &mut App, serial: Serial) {
    let was_main = app.main_tab.take_if(|main| *main == serial).is_some();
    let finish = move |app: &mut App, ()| {
        if was_main {
            app.ending = Some(Ending::Status(HUNG_UP));
        }
    };
    let Some(tab) = app.tabs.remove(serial) else { return };
    tab.opening.inspect(Canceller::cancel);
    let Some(id) = tab.id else { return finish(app, ()) };
    app.tabs.forget(&tab.client, id);
    app.call("Closing the tab", &tab.client, CloseTab(id), finish);
}

/// Closes the ended tab that the dashboard was started for, and gives its status.
pub fn conclude(tab: &Tab) -> Result<i32> {
    let (Some(id), Some(status)) = (tab.id, tab.exit_status()) else { return Ok(0) };
    // The reason for a failure would otherwise vanish with the dashboard.
    if status != 0
        && tab.launch.program != Program::Shell
        && let Ok(mut attached) = tab.client.begin(Attach { tab: id, size: tab.screen.size() })
        && let Ok(Step::Event(Event::Screen(update), _)) = attached.step()
    {
        let mut screen = Screen::default();
        screen.apply(update);
        eprintln!("{}", printable_lines(&screen.text()));
    }
    // If this fails the box has stopped, and the tab has gone with it.
    let _ = tab.client.call(CloseTab(id));
    Ok(status)
}
