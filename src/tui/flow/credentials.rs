//! What a project has been lent, and how its agents log in.

use color_eyre::eyre::Result;

use crate::agent;
use crate::keeper::calls::{ChangeGrant, ChooseAuth};
use crate::net::secrets::store;
use crate::project::{Auth, Config};
use crate::tui::app::App;
use crate::tui::dialog::{Item, Picker};
use crate::tui::projects::Handle;
use crate::tui::text::{Phrase, muted, plain};
use crate::tui::theme::Role;

pub fn edit(app: &mut App, client: &Handle) {
    match items(client) {
        Ok(items) => app.show(Picker::new(
            format!("Secrets and logins of {}", app.projects.label(client)),
            items,
        )),
        Err(error) => app.report("Reading the secrets", &error),
    }
}

fn items(client: &Handle) -> Result<Vec<Item>> {
    let project = client.project();
    let mut names: Vec<_> = store::all(&project.home)?
        .into_keys()
        .chain(project.state.grants.keys().cloned())
        .collect();
    names.sort_by_key(|name| (!project.state.grants.contains_key(name), name.clone()));
    names.dedup();
    let grants = names.into_iter().map(|name| {
        let grant = project.state.grants.get(&name);
        let (revoke, client) = (grant.is_some_and(|grant| !grant.revoked), client.clone());
        let state = grant.map_or(muted("not lent"), |it| {
            Phrase::new(if revoke { Role::Warning } else { Role::Muted }, it.to_string())
        });
        let label = format!("{} {name}", if revoke { "Revoke" } else { "Lend" });
        let change = move |app: &mut App| {
            app.call(
                "Changing the grant",
                &client,
                ChangeGrant { name: name.clone(), revoke },
                |app, done| app.tell(done),
            )
        };
        Item::new(label, change).note(state)
    });
    let logins = agent::all(&Config::load(&project.home)?)?.into_iter().map(|agent| {
        let chosen = agent.auth_in(&project.state);
        let (label, client) = (format!("How {} logs in…", agent.title), client.clone());
        let choose = move |app: &mut App| choose_auth(app, &client, &agent, chosen);
        Item::new(label, choose).note(muted(chosen.map_or("asks".into(), |auth| auth.to_string())))
    });
    Ok(grants.chain(logins).collect())
}

fn choose_auth(app: &mut App, client: &Handle, agent: &agent::Agent, chosen: Option<Auth>) {
    let item = |&auth: &Auth| {
        let (client, agent) = (client.clone(), agent.name.clone());
        let choose = move |app: &mut App| {
            let call = ChooseAuth { agent: agent.clone(), auth, for_all: false };
            app.call("Changing the login", &client, call, |app, done| app.tell(done))
        };
        Item {
            is_dim: true,
            ..Item::new(auth.summary(), choose).lead(plain(format!("{auth:<8}")).bold())
        }
    };
    let current = Auth::ALL.iter().position(|auth| Some(*auth) == chosen);
    app.show(
        Picker::new(format!("How {} logs in", agent.title), Auth::ALL.iter().map(item).collect())
            .starting_at(current),
    );
}
