//! `secret`.

use color_eyre::eyre::{Result, bail};
use serde::Serialize;

use super::locate::Place;
use super::output;
use crate::agent;
use crate::keeper::Client;
use crate::keeper::calls::ChangeGrant;
use crate::net::secrets::store::{self, Secret};
use crate::project::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a secret that is typed or piped in, and lend it to this project
    #[command(
        after_help = "Examples:\n  gh auth token | safedev secret set github\n  safedev secret set mirror --host mirror.example.com --env NPM_TOKEN"
    )]
    Set {
        /// github, azure-devops, or a name of your own
        name: String,
        /// Where it may be sent, as in example.com, *.example.com or example.com/api
        #[arg(long)]
        host: Vec<String>,
        /// A variable that holds its placeholder in the box
        #[arg(long, value_name = "NAME")]
        env: Option<String>,
        /// The user name that goes with it
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
    /// Show the secrets, and what is lent to this project
    List {
        #[arg(long)]
        json: bool,
    },
    /// Delete a stored secret
    Rm { name: String },
    /// Let this project use a secret, until the grant expires
    Lend { name: String },
    /// End this project's use of a secret or an agent's login
    Revoke { name: String },
}

#[derive(Serialize)]
struct Listed {
    name: String,
    hosts: Vec<String>,
    kept_in: &'static str,
    grant: Option<String>,
}

pub fn run(place: &Place, command: Command) -> Result<()> {
    let grant = |client: &Client, name: String, revoke| {
        output::line(format!(
            "{}.",
            output::call(client, ChangeGrant { name: name.to_lowercase(), revoke })?
        ))
    };
    match command {
        Command::Set { name, host, env, user } => {
            let name = name.to_lowercase();
            if agent::named(&Config::load(place.home)?, &name).is_ok() {
                bail!(
                    "{name} is an agent, whose login `safedev auth {name}` sees to; choose another name"
                );
            }
            let secret = Secret::new(&name, host, env, user)?;
            let kept_in = store::set(
                place.home,
                &name,
                secret,
                super::prompt::read_secret()?.trim_matches(['\u{feff}', ' ', '\t', '\r', '\n']),
            )?;
            output::line(format!(
                "Stored {name} in {}.",
                if kept_in == "file" { "a file that only you can read" } else { "your keychain" }
            ))?;
            match place.known() {
                Ok(client) => grant(&client, name, false),
                Err(_) => output::line(format!(
                    "Lend it to a project with `safedev secret lend {name}` there."
                )),
            }
        }
        Command::Rm { name } => {
            store::remove(place.home, &name.to_lowercase())?;
            // Or a later secret of this name, or gh's login, would inherit the grants.
            for project in crate::project::Project::all(place.home)?.0 {
                if project
                    .state
                    .grants
                    .get(&name.to_lowercase())
                    .is_some_and(|grant| !grant.revoked)
                {
                    Client::new(project)
                        .call(ChangeGrant { name: name.to_lowercase(), revoke: true })?;
                }
            }
            output::line(format!("Deleted {name}."))
        }
        Command::Lend { name } => grant(&place.client()?, name, false),
        Command::Revoke { name } => grant(&place.known()?, name, true),
        Command::List { json } => list(place, json),
    }
}

fn list(place: &Place, json: bool) -> Result<()> {
    let grants =
        place.known().map(|client| client.project().state.grants.clone()).unwrap_or_default();
    let stored =
        store::all(place.home)?.into_iter().map(|(name, it)| (name, it.kept_in(), it.hosts));
    let agents = agent::all(&Config::load(place.home)?)?;
    let logins = agents.iter().map(|it| (it.name.clone(), "agent", it.login.urls.clone()));
    let listed = stored.chain(logins).filter_map(|(name, kept_in, urls)| {
        let mut hosts: Vec<_> = urls
            .iter()
            .map(|url| {
                if kept_in == "agent" { url.split('/').next().unwrap_or(url) } else { url }
                    .to_owned()
            })
            .collect();
        hosts.dedup();
        let grant = grants.get(&name).map(ToString::to_string);
        (grant.is_some() || matches!(kept_in, "file" | "keychain")).then_some(Listed {
            name,
            hosts,
            kept_in,
            grant,
        })
    });
    match json {
        true => output::json(&listed.collect::<Vec<_>>()),
        false => output::table(
            ["NAME", "KEPT IN", "THIS PROJECT", "HOSTS"],
            listed.map(|it| {
                [it.name, it.kept_in.into(), it.grant.unwrap_or("-".into()), it.hosts.join(" ")]
            }),
        ),
    }
}
