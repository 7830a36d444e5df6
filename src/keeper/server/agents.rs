//! Getting an agent ready to start: its program, the user's set-up, its login and its guardrails.

use std::ffi::OsString;
use std::sync::Arc;

use color_eyre::eyre::Result;

use super::approvals::Asker;
use super::caller::Caller;
use super::furnish::on_demand::Supply;
use super::live::LiveBox;
use super::{Keeper, blocking};
use crate::agent::{Agent, Carried, guardrails};
use crate::base::dir::Dir;
use crate::guard::looks_secret;
use crate::project::{Config, Mode};
use crate::relay::protocol::{Environment, GUEST_GUARDRAILS, Spawn};

impl Keeper {
    /// Completes `spawn`, which holds the agent's program and the user's arguments.
    pub(super) async fn prepare_agent(
        self: &Arc<Self>,
        (live, agent): (&Arc<LiveBox>, &Arc<Agent>),
        spawn: &mut Spawn,
        login_variables: Environment,
        asking @ (caller, ..): (&Caller, &Asker, bool),
    ) -> Result<()> {
        let (project, of) = (self.project(), agent.clone());
        let (at, is_locked) = (project.clone(), project.state.mode == Mode::Locked);
        let setup = blocking(move || {
            if is_locked { Ok(Carried::default()) } else { of.users_setup(&at, looks_secret) }
        })
        .await?;
        self.remember_variables(agent, login_variables);
        let login = self.prepare_login(agent, &setup.summary(), asking).await?;

        let (of, key) =
            (agent.clone(), login.first().map(|(_, key)| key.clone()).unwrap_or_default());
        blocking(move || {
            of.bring(&setup, &project)?;
            of.prepare_settings(&Dir::open(&project.box_home())?, &project.workspace(), &key)?;
            let folder = Dir::open(&project.dir())?.make_dir("provided/guardrails")?;
            guardrails::provide(&Config::load(&project.home)?, &folder)
        })
        .await?;

        for program in &agent.needs {
            self.ensure_program(live, program, Supply::Conda(program), caller).await?;
        }
        if let Some(package) = &agent.package {
            self.ensure_program(live, &agent.program, Supply::Npm(package), caller).await?;
        }
        spawn.argv.splice(1..1, agent.arguments.iter().map(OsString::from));
        if let Some(install) = &agent.install {
            let script = format!(
                "command -v \"$0\" >/dev/null || {{ {install}\n}} </dev/null >&2; exec \"$0\" \"$@\""
            );
            spawn.argv.splice(..0, ["bash", "-c", &script].map(OsString::from));
        }
        for (_, path) in spawn.env.iter_mut().filter(|(name, _)| name == "PATH") {
            path.insert_str(0, &format!("{GUEST_GUARDRAILS}:"));
        }
        spawn.env.extend(agent.env.clone().into_iter().chain(login));
        Ok(())
    }
}
