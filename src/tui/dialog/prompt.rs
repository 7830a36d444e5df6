//! Asking for one line of text, or for a path.

use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;
use ratatui::layout::Rect;

use super::{Dialog, Gesture, Outcome, Then, inner_width, place, window};
use crate::project::user_home;
use crate::tui::command::{Command, Hint};
use crate::tui::text::{Paragraph, muted, wrap};
use crate::tui::theme::Role;
use crate::tui::widget::canvas::{Canvas, Hit, below, height_of};
use crate::tui::widget::field::Field;
use crate::tui::widget::list::Place;

const WIDTH: u16 = 64;
const SUGGESTION_ROWS: u16 = 6;
/// Of the names that match, so that a keystroke stays quick.
const MOST_SUGGESTIONS: usize = 5000;

type Accept = Box<dyn Fn(&str) -> Result<Then>>;

pub struct Prompt {
    title: String,
    advice: String,
    field: Field,
    accept: Accept,
    error: Option<String>,
    paths: Option<Paths>,
}

#[derive(Default)]
struct Paths {
    with_files: bool,
    /// The names that could end the path; a folder's ends with `/`.
    names: Vec<String>,
    /// `None` until the user moves into the list.
    place: Option<Place>,
}

impl Prompt {
    /// An error from `accept` is shown under the text, which stays.
    pub fn new(
        title: impl Into<String>,
        advice: impl Into<String>,
        offer: &str,
        accept: impl Fn(&str) -> Result<Then> + 'static,
    ) -> Self {
        let (title, advice, field) = (title.into(), advice.into(), Field::offering(offer));
        Self { title, advice, field, accept: Box::new(accept), error: None, paths: None }
    }

    /// Completes folders, and files if they are wanted.
    pub fn for_path(
        title: impl Into<String>,
        advice: &str,
        offer: &str,
        with_files: bool,
        accept: impl Fn(&Path) -> Result<Then> + 'static,
    ) -> Self {
        let prompt = Self::new(title, advice, offer, move |text| accept(&typed_path(text)));
        Self { paths: Some(Paths { with_files, ..Paths::default() }), ..prompt }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Field)) {
        change(&mut self.field);
        self.error = None;
        if let Some(paths) = &mut self.paths {
            paths.names = suggestions(self.field.text(), paths.with_files);
            paths.place = None;
        }
    }

    /// Takes the given name, or else as much as all the names share.
    fn complete(&mut self, index: Option<usize>) {
        let Some(paths) = &self.paths else { return };
        let names = suggestions(self.field.text(), paths.with_files);
        let (folder, start) = split(self.field.text());
        let chosen = index.and_then(|index| names.get(index)).map(String::as_str);
        let shared = || names.iter().map(String::as_str).reduce(shared_start);
        let text = format!("{folder}{}", chosen.or_else(shared).unwrap_or(start));
        self.edit(|field| *field = Field::new(&text));
    }
}

impl Dialog for Prompt {
    fn handle(&mut self, gesture: Gesture) -> Outcome {
        let chosen = self.paths.as_ref().and_then(|paths| Some(paths.place.as_ref()?.index));
        match (gesture.beside_field(), gesture) {
            (Some(Command::Back), _) => return Outcome::Close,
            (Some(Command::Switch), _) => self.complete(chosen),
            (Some(Command::Open), _) if chosen.is_some() => self.complete(chosen),
            (Some(Command::Open), _) => match (self.accept)(self.field.text()) {
                Ok(then) => return Outcome::CloseAnd(then),
                Err(error) => self.error = Some(format!("{error:#}")),
            },
            (Some(command), _) => {
                if let Some(paths) = self.paths.as_mut().filter(|paths| !paths.names.is_empty()) {
                    let distance = chosen.and(command.distance(SUGGESTION_ROWS.into()));
                    let place = paths.place.get_or_insert_default();
                    place.step(distance.unwrap_or(0), paths.names.len());
                }
            }
            (_, Gesture::Click(index)) => self.complete(Some(index)),
            (_, Gesture::Key(key, _)) => self.edit(|field| field.press(key)),
            (_, Gesture::Paste(text)) => self.edit(|field| field.paste(&text)),
            (_, Gesture::Wheel(_)) => {}
        }
        Outcome::Stay
    }

    fn draw(&self, canvas: &mut Canvas, room: Rect) {
        let width = inner_width(room, WIDTH);
        let advice = wrap(&[Paragraph::new(Role::Muted, &self.advice), Paragraph::blank()], width);
        let error = self.error.iter().map(|error| Paragraph::new(Role::Danger, error));
        let error = wrap(&error.collect::<Vec<_>>(), width);
        let reserved = if self.paths.is_some() { SUGGESTION_ROWS } else { 1 };
        let height = height_of(advice.len()) + 1 + reserved.max(height_of(error.len()));
        let inside = window(canvas, place(room, width, height), &self.title, Role::Accent);
        canvas.write_lines(inside, &advice);
        let line = below(inside, height_of(advice.len()));
        self.field.draw(canvas, line, "› ");
        canvas.write_lines(below(line, 1), &error);

        let Some(paths) = self.paths.as_ref().filter(|_| error.is_empty()) else { return };
        let top = Place::default();
        for (index, row) in
            paths.place.as_ref().unwrap_or(&top).rows(below(line, 1), paths.names.len())
        {
            canvas.write(row, &muted(format!("  {}", paths.names[index])));
            canvas.hit(row, Hit::Dialog(Some(index)));
            if paths.place.as_ref().is_some_and(|place| place.index == index) {
                canvas.highlight(row);
            }
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let complete = self.paths.as_ref().map(|_| Command::Switch.called("complete"));
        let hints =
            [Some(Command::Open.called("accept")), complete, Some(Command::Back.called("cancel"))];
        hints.into_iter().flatten().collect()
    }
}

/// Understands `~`, and the quotes or backslashes that a terminal adds to a dropped file.
fn typed_path(text: &str) -> PathBuf {
    let expand = |text: &str| match (Path::new(text).strip_prefix("~"), user_home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(if text.is_empty() { "." } else { text }),
    };
    let literal = expand(text);
    match shlex::split(text).as_deref() {
        _ if literal.exists() => literal,
        Some([word]) => expand(word),
        _ => expand(text.trim()),
    }
}

/// The folder, with its last slash, and the start of a name in it.
fn split(text: &str) -> (&str, &str) {
    text.split_at(text.rfind('/').map_or(0, |slash| slash + 1))
}

fn suggestions(text: &str, with_files: bool) -> Vec<String> {
    let (folder, start) = split(text);
    let entries = typed_path(folder).read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let is_hidden = name.starts_with('.') && start.is_empty();
            if is_hidden || !name.starts_with(start) {
                return None;
            }
            let kind = entry.file_type().ok()?;
            let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            if is_folder { Some(name + "/") } else { with_files.then_some(name) }
        })
        .take(MOST_SUGGESTIONS)
        .collect();
    names.sort();
    names
}

fn shared_start<'a>(one: &'a str, other: &'a str) -> &'a str {
    let shared = one.chars().zip(other.chars()).take_while(|(a, b)| a == b);
    &one[..shared.map(|(c, _)| c.len_utf8()).sum()]
}
