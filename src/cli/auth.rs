//! `auth`.

use color_eyre::eyre::{Result, eyre};

use super::locate::Place;
use super::{output, prompt};
use crate::agent;
use crate::keeper::calls::ChooseAuth;
use crate::project::{Auth, Config};

#[derive(clap::Args)]
pub struct Args {
    agent: String,
    /// lend, copy or inside [default: show the choice]
    how: Option<Auth>,
    /// Change config.toml, which projects without a choice of their own follow
    #[arg(long, requires = "how")]
    all_projects: bool,
}

pub fn run(place: &Place, Args { agent, how, all_projects }: Args) -> Result<()> {
    let (agent, client) = (agent::named(&Config::load(place.home)?, &agent)?, place.client()?);
    let auth = match how {
        Some(auth) => auth,
        None => {
            let chosen = agent.auth_in(&client.project().state);
            let mark = |auth: &Auth| if chosen == Some(*auth) { '*' } else { ' ' };
            output::lines(
                Auth::ALL.iter().map(|it| format!("{} {it:<7}{}", mark(it), it.summary())),
            )?;
            let Some(typed) = prompt::ask_line("Type one to change it, or Enter:") else {
                return output::line(format!("Change it with `safedev auth {} HOW`.", agent.name));
            };
            typed.parse().map_err(|reason: String| eyre!(reason))?
        }
    };
    let call = ChooseAuth { agent: agent.name.clone(), auth, for_all: all_projects };
    output::line(format!("{}.", output::call(&client, call)?))
}
