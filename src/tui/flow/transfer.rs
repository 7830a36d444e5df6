//! What crosses between a tab and the desktop: copied text outwards, files and images inwards.

use color_eyre::eyre::{Result, WrapErr, bail};

use crate::base::text::{counted, printable, size};
use crate::keeper::calls::SendFile;
use crate::keeper::protocol::Input;
use crate::project::BoxFolders;
use crate::terminal::{HistoryRequest, encode_paste};
use crate::tui::app::App;
use crate::tui::approvals::{Question, Stage, Topic};
use crate::tui::clipboard;
use crate::tui::dialog::{Prompt, Sheet, then};
use crate::tui::outer::Request;
use crate::tui::tab::Serial;
use crate::tui::text::{Paragraph, muted};
use crate::tui::theme::Role;

const LARGEST_FILE: u64 = 128 << 20;
const LONGEST_PREVIEW: usize = 200;

/// Of a tab's frozen view. What is out of view comes from the keeper, and is copied on arrival.
pub fn copy_selection(app: &mut App, serial: Serial) {
    let Some(tab) = app.tabs.get(serial) else { return };
    let Some(scroll) = &tab.scroll else { return };
    let (from, to) = scroll.wanted();
    match scroll.text_in_view((from, to)) {
        Some(text) => copy(app, text),
        None => _ = tab.send(Input::History(HistoryRequest::Copy { from, to })),
    }
}

pub fn copy(app: &mut App, text: String) {
    if text.trim().is_empty() {
        return app.warn("There is nothing there to copy");
    }
    let (copied, home) = (text.clone(), app.home.clone());
    std::thread::spawn(move || clipboard::copy(&copied, &home));
    put_on_clipboard(app, text);
}

fn put_on_clipboard(app: &mut App, text: String) {
    app.tell(format!("Copied {}", counted(text.chars().count() as u64, "character")));
    app.requests.push(Request::Copy(text));
}

/// The first write of each tab waits for the user's consent.
pub fn copy_for_program(app: &mut App, serial: Serial, text: String) {
    let Some(tab) = app.tabs.get_mut(serial) else { return };
    let Some(id) = tab.id else { return };
    match tab.may_copy {
        // By the terminal alone: a program must not be able to start processes on the host.
        Some(true) => return put_on_clipboard(app, text),
        Some(false) => return,
        // The text that the question is about is the one that a yes copies.
        None if app.approvals.contains(tab.project(), &Topic::Clipboard(id)) => return,
        None => {}
    }
    let title =
        format!("{}:{} wants to write your clipboard", app.projects.label(&tab.client), tab.name());
    let preview = text.chars().take(LONGEST_PREVIEW).map(|c| if c == '\n' { '⏎' } else { c });
    let unseen = text.chars().count().saturating_sub(LONGEST_PREVIEW) as u64;
    let rest =
        (unseen > 0).then(|| format!("It goes on for {}.", counted(unseen, "more character")));
    let mut body = vec![
        Paragraph::plain("Your answer holds for this tab. No program can read the clipboard."),
        Paragraph::new(Role::Muted, String::from_iter(preview)).after(muted("│ ")),
    ];
    body.extend(rest.map(|rest| Paragraph::new(Role::Warning, rest)));
    let answer = |may_copy: bool, text: String| {
        then(move |app| {
            let Some(tab) = app.tabs.get_mut(serial) else { return };
            tab.may_copy = Some(may_copy);
            copy_for_program(app, serial, text.clone());
        })
    };
    let sheet = Sheet::new(&title, Role::Warning, body)
        .button('n', "Never", answer(false, String::new()))
        .button('y', "Allow", answer(true, text));
    let (project, topic) = (tab.project().to_owned(), Topic::Clipboard(id));
    app.approvals.add(Question { project, topic, title, sheet, safe: 0, stage: Stage::New });
    app.changed = true;
}

pub fn ask_file(app: &mut App, serial: Serial) {
    let advice = "The box gets a copy, and its path there is pasted into the tab.";
    app.show(Prompt::for_path("Send a file", advice, "", true, move |path| {
        if !path.is_file() {
            bail!("there is no file {}", printable(path));
        }
        let path = path.to_owned();
        Ok(then(move |app| {
            let (path, home) = (path.clone(), app.home.clone());
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            send(app, serial, name, move || {
                BoxFolders::of(&home)?
                    .read(&path, LARGEST_FILE)
                    .wrap_err_with(|| format!("cannot read {}", printable(&path)))
            });
        }))
    }));
}

pub fn send_image(app: &mut App, serial: Serial) {
    let home = app.home.clone();
    send(app, serial, "clipboard.png".into(), move || clipboard::image(LARGEST_FILE, &home));
}

fn send(
    app: &mut App,
    serial: Serial,
    name: String,
    read: impl FnOnce() -> Result<Vec<u8>> + Send + 'static,
) {
    let Some(client) = app.tabs.get(serial).map(|tab| tab.client.clone()) else { return };
    app.work(
        format!("Sending {name}"),
        false,
        move |worker| match read()? {
            bytes if bytes.len() as u64 > LARGEST_FILE => {
                bail!("it is over {}", size(LARGEST_FILE))
            }
            bytes => worker.call(&client, SendFile { name, bytes }),
        },
        move |app, path| {
            let Some(tab) = app.tabs.get_mut(serial) else { return };
            tab.write(&encode_paste(&path.to_string_lossy(), tab.screen.modes()));
        },
    );
}
