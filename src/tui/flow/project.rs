//! Adding a project, and choosing its mode and backend.

use color_eyre::eyre::Result;

use super::lifecycle;
use crate::backend;
use crate::keeper::Client;
use crate::keeper::calls::Up;
use crate::project::{BackendKind, Candidate, Choices, Config, Found, Mode, Project};
use crate::tui::app::App;
use crate::tui::dialog::{Item, Picker, Prompt, Sheet, then};
use crate::tui::projects::Handle;
use crate::tui::text::{Paragraph, muted, plain, short_path};
use crate::tui::theme::Role;
use crate::tui::watcher::Listing;

/// What a new project can be given here.
#[derive(Clone)]
pub struct Options {
    pub mode: Mode,
    pub backend: BackendKind,
    pub backend_when_locked: BackendKind,
    pub backends: Vec<BackendKind>,
}

pub fn add(app: &mut App) {
    let (home, offer) = (app.home.clone(), app.offered_folder.as_deref().map(short_path));
    let advice = "Type the path of a repo. Its box will see that folder and no other of yours.";
    app.show(Prompt::for_path(
        "Add a project",
        advice,
        &offer.unwrap_or_default(),
        false,
        move |path| {
            let found = Found::at(&home, path)?;
            Ok(then(move |app| match &found {
                Found::Known(project) => {
                    app.projects.select(&project.name);
                    app.tell(format!("{} is a project already", project.title()));
                }
                Found::New(candidate) => vet(app, candidate),
            }))
        },
    ));
}

pub fn vet(app: &mut App, candidate: &Candidate) {
    let Some(question) = &candidate.question else { return look_around(app, candidate.clone()) };
    let (body, candidate) = (vec![Paragraph::plain(question)], candidate.clone());
    let sheet = Sheet::new("Add this folder?", Role::Warning, body);
    app.show(sheet.confirm("Add it", move |app| look_around(app, candidate.clone())));
}

fn look_around(app: &mut App, candidate: Candidate) {
    let home = app.home.clone();
    let look = move |_: &_| -> Result<Options> {
        let config = Config::load(&home)?;
        let mode = config.mode.unwrap_or(Mode::Normal);
        let backend = config.default_backend()?;
        let locked = Choices { mode: Some(Mode::Locked), ..Choices::default() };
        let backend_when_locked = backend::complete(locked, &config)?.backend.unwrap_or(backend);
        Ok(Options { mode, backend, backend_when_locked, backends: backend::available() })
    };
    app.work("Looking for backends", true, look, move |app, options| {
        choose_settings(app, candidate, options);
    });
}

pub fn choose_settings(app: &mut App, candidate: Candidate, options: Options) {
    let title = format!("Mode for {}", short_path(&candidate.root));
    app.show(mode_picker(title, options.mode, move |app, mode| {
        let Options { backend, backend_when_locked, backends, .. } = &options;
        let usual = if mode == Mode::Locked { *backend_when_locked } else { *backend };
        // With none that works, starting the usual one gives the error that holds the fix.
        if backends.iter().all(|only| *only == usual) {
            return create(app, &candidate, mode, usual);
        }
        let item = |&kind: &BackendKind| {
            let (candidate, boundary) =
                (candidate.clone(), backend::of(kind).map(|it| it.boundary()));
            let item = Item::new(kind.to_string(), move |app| create(app, &candidate, mode, kind));
            item.note(muted(boundary.map(|it| it.to_string()).unwrap_or_default()))
        };
        let picker = Picker::new("Backend", backends.iter().map(item).collect());
        app.show(picker.starting_at(backends.iter().position(|kind| *kind == usual)));
    }));
}

fn create(app: &mut App, candidate: &Candidate, mode: Mode, backend: BackendKind) {
    let (home, candidate) = (app.home.clone(), candidate.clone());
    let choices = Choices { mode: Some(mode), backend: Some(backend), network: None };
    let create =
        move |_: &_| Ok((Project::create(&home, &candidate.root, choices)?, Listing::read(&home)?));
    app.work("Adding the project", true, create, |app, (project, listing)| {
        app.list_projects(listing);
        app.projects.select(&project.name);
        app.offered_folder.take_if(|folder| folder == project.root());
        lifecycle::start(app, &Client::new(project).into());
    });
}

pub fn change_mode(app: &mut App, client: &Handle) {
    let (label, client) = (app.projects.label(client), client.clone());
    let (title, current) = (format!("Mode for {label}"), client.project().state.mode);
    app.show(mode_picker(title, current, move |app, mode| {
        apply(
            app,
            &client,
            Choices { mode: Some(mode), ..Choices::default() },
            format!("{mode} mode"),
        );
    }));
}

/// This also starts the box, as `safedev up` does.
pub fn apply(app: &mut App, client: &Handle, choices: Choices, setting: String) {
    let label = app.projects.label(client);
    app.call(format!("Changing {label}"), client, Up(choices), move |app, ()| {
        app.tell(format!("{label} runs with {setting}"));
    });
}

fn mode_picker(
    title: String,
    current: Mode,
    pick: impl Fn(&mut App, Mode) + Clone + Send + Sync + 'static,
) -> Picker {
    let item = |&mode: &Mode| {
        let pick = pick.clone();
        let item = Item::new(mode.summary(), move |app| pick(app, mode));
        Item { is_dim: true, ..item.lead(plain(format!("{mode:<8}")).bold()) }
    };
    let start = Mode::ALL.iter().position(|mode| *mode == current);
    Picker::new(title, Mode::ALL.iter().map(item).collect()).starting_at(start)
}
