//! Starting, stopping and destroying a box.

use crate::base::text::counted;
use crate::keeper::calls::{Destroy, PlanDestroy, Up};
use crate::keeper::rebuild;
use crate::keeper::state::Status;
use crate::project::Choices;
use crate::tui::app::App;
use crate::tui::dialog::Sheet;
use crate::tui::projects::Handle;
use crate::tui::text::{Paragraph, short_path};
use crate::tui::theme::Role;

pub fn start(app: &mut App, client: &Handle) {
    let label = app.projects.label(client);
    app.panes.show_setup();
    app.call(format!("Starting {label}"), client, Up(Choices::default()), |_, ()| {});
}

pub fn stop(app: &mut App, client: &Handle) {
    confirm_stop(app, format!("Stop {}?", app.projects.label(client)), vec![client.clone()]);
}

pub fn stop_all(app: &mut App) {
    let views = app.projects.all().iter();
    let up = views.filter(|view| view.state.status != Status::Stopped || view.trouble.is_some());
    match up.map(|view| view.client.clone()).collect::<Vec<_>>() {
        none if none.is_empty() => app.tell("No box is running"),
        clients => confirm_stop(app, "Stop every box?".into(), clients),
    }
}

fn confirm_stop(app: &mut App, title: String, clients: Vec<Handle>) {
    let mut body =
        vec![Paragraph::plain("Every process in the box ends. Files and snapshots stay.")];
    for client in &clients {
        let running = app.tabs.of(&client.project().name).filter(|tab| tab.exit_status().is_none());
        let tabs = counted(running.count() as u64, "running tab");
        body.push(Paragraph::bullet(
            Role::Text,
            format!("{}, with {tabs}", app.projects.label(client)),
        ));
    }
    app.show(Sheet::new(title, Role::Warning, body).confirm("Stop", move |app| {
        for client in clients.clone() {
            let label = app.projects.label(&client);
            leave_tabs(app, &client);
            app.work(
                format!("Stopping {label}"),
                false,
                move |_| client.stop(),
                move |app, ()| {
                    app.tell(format!("Stopped {label}"));
                },
            );
        }
    }));
}

/// Before work that ends a box's tabs. The dashboard stays to see it through, even if it was
/// started for one of them.
fn leave_tabs(app: &mut App, client: &Handle) {
    let doomed: Vec<_> = app.tabs.of(&client.project().name).map(|tab| tab.serial).collect();
    app.main_tab.take_if(|main| doomed.contains(main));
    app.go_to(app.tabs.focus.filter(|focus| !doomed.contains(focus)));
}

pub fn destroy(app: &mut App, client: &Handle) {
    let asked = client.clone();
    app.wait_for("Looking at the box", client, PlanDestroy, move |app, doomed| {
        confirm_destroy(app, asked, &doomed);
    });
}

pub fn confirm_destroy(app: &mut App, client: Handle, doomed: &[String]) {
    let label = app.projects.label(&client);
    let mut body = vec![Paragraph::plain("This removes, for good:")];
    body.extend(doomed.iter().map(|line| Paragraph::bullet(Role::Text, line)));
    let stays = format!("The files and commits in {} stay.", short_path(client.project().root()));
    body.extend([Paragraph::blank(), Paragraph::new(Role::Good, stays)]);
    let sheet = Sheet::new(format!("Destroy the box of {label}?"), Role::Danger, body);
    app.show(sheet.confirm("Destroy", move |app| {
        let label = label.clone();
        leave_tabs(app, &client);
        app.call(format!("Destroying the box of {label}"), &client, Destroy, move |app, kept| {
            let done = format!("Destroyed the box of {label}");
            app.watcher.as_ref().inspect(|watcher| watcher.wake());
            app.tell(&done);
            if !kept.is_empty() {
                let body = kept.iter().map(|line| Paragraph::bullet(Role::Text, line)).collect();
                app.show_outcome(Sheet::new(done, Role::Warning, body).acknowledge());
            }
        });
    }));
}

pub fn build(app: &mut App, client: &Handle) {
    let project = client.project().clone();
    let kind = project.state.backend;
    app.work(
        format!("Updating tools and the image for {kind}"),
        false,
        move |worker| rebuild(&project.home, Some(&project), kind, &|it| worker.show_progress(it)),
        |app, lines| {
            let body = lines.iter().map(|line| match line {
                Ok(news) => Paragraph::bullet(Role::Text, news),
                Err(fault) => Paragraph::bullet(Role::Danger, fault),
            });
            let role = if lines.iter().all(Result::is_ok) { Role::Good } else { Role::Warning };
            app.show_outcome(Sheet::new("Tools and image", role, body.collect()).acknowledge());
        },
    );
}
