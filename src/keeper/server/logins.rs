//! How an agent in a box comes by its login: lent, copied, or made there.

use std::sync::Arc;

use color_eyre::eyre::{Result, WrapErr, bail};

use super::Keeper;
use super::approvals::{Asker, Question};
use super::caller::{Caller, Serve};
use crate::agent::{self, Agent};
use crate::base::dir::Dir;
use crate::keeper::calls::ChooseAuth;
use crate::project::{Auth, Config};
use crate::relay::protocol::Environment;

impl Keeper {
    /// Asks the first time. `setup` says what else comes along. Gives the agent's variables.
    pub(super) async fn prepare_login(
        self: &Arc<Self>,
        agent: &Arc<Agent>,
        setup: &str,
        (caller, asker, yes): (&Caller, &Asker, bool),
    ) -> Result<Environment> {
        if self.has_own_login(agent)? {
            return self.stop_lending(agent).map(|()| Vec::new());
        }
        let auth = match agent.auth_in(&self.project().state) {
            Some(auth) => auth,
            None => {
                let Some(source) = self.with_host_login(agent, |login| login.describe()).await?
                else {
                    return Ok(Vec::new());
                };
                let asking = self.ask(asker, question(agent, &source, setup));
                let reply = match yes {
                    true => Some((Auth::Lend, false)),
                    false => tokio::select! {
                        reply = asking => reply.wrap_err_with(|| format!("cannot ask about your {} login", agent.title))?,
                        () = caller.until_gone() => None,
                    },
                };
                let Some((auth, for_all)) = reply else { bail!("{} was not started", agent.title) };
                self.choose_auth(agent, auth, for_all).map(|()| auth)?
            }
        };
        match auth {
            Auth::Lend => self.change_grant(&agent.name, false).map(drop)?,
            // The choice may have been made for all projects, from another.
            Auth::Copy | Auth::Inside => self.stop_lending(agent)?,
        }
        self.place_login(agent, auth).await
    }

    fn stop_lending(&self, agent: &Agent) -> Result<()> {
        let is_lent = self.project().state.grants.get(&agent.name).is_some_and(|it| !it.revoked);
        if is_lent { self.change_grant(&agent.name, true).map(drop) } else { Ok(()) }
    }

    fn choose_auth(&self, agent: &Agent, auth: Auth, for_all: bool) -> Result<()> {
        if for_all {
            Config::edit(&self.project().home, |_, document| {
                document.entry("agent").or_insert_with(implicit_table)[&agent.name]
                    .or_insert(toml_edit::table())["auth"] = toml_edit::value(auth.to_string());
            })?;
        }
        self.change_project(|state| {
            state.logins.entry(agent.name.clone()).or_default().auth = (!for_all).then_some(auth)
        })
    }

    /// Whether the box's login file is anything but the one that SafeDev last put there.
    fn has_own_login(&self, agent: &Agent) -> Result<bool> {
        let project = self.project();
        let placed = project.state.logins.get(&agent.name).and_then(|login| login.placed.as_ref());
        Ok(agent
            .login_in(&Dir::open(&project.box_home())?)
            .is_some_and(|hash| Some(&hash) != placed))
    }

    async fn place_login(self: &Arc<Self>, agent: &Arc<Agent>, auth: Auth) -> Result<Environment> {
        let placeholder =
            (auth == Auth::Lend).then(|| self.placeholder(&agent.name)).transpose()?;
        let (file, env) = match auth {
            Auth::Inside => Default::default(),
            _ => self
                .with_host_login(agent, move |it| it.for_box(placeholder.as_deref()))
                .await?
                .unwrap_or_default(),
        };
        if !self.has_own_login(agent)? {
            let placed =
                agent.place_login(&Dir::open(&self.project().box_home())?, file.as_ref())?;
            self.change_project(|state| {
                state.logins.entry(agent.name.clone()).or_default().placed = placed
            })?;
        }
        Ok(env)
    }

    /// For an agent that is running, whose copy the host may have outdated.
    pub(super) async fn renew_copied_login(self: &Arc<Self>, agent: &Arc<Agent>) -> Result<()> {
        if agent.auth_in(&self.project().state) == Some(Auth::Copy) {
            self.place_login(agent, Auth::Copy).await?;
        }
        Ok(())
    }
}

fn implicit_table() -> toml_edit::Item {
    let mut table = toml_edit::Table::new();
    table.set_implicit(true);
    table.into()
}

fn question(agent: &Agent, source: &str, setup: &str) -> Question<Option<(Auth, bool)>> {
    let mut details = vec![
        format!("Login: {source}"),
        "Lent, it stays on this machine: code in the box can use the model with it, and cannot read it.".into(),
        "Any code in the box can read a copy, use your account with it and send it elsewhere.".into(),
    ];
    details.extend((!setup.is_empty()).then(|| format!("Also copied: {setup}")));
    Question {
        title: format!("How should {} log in?", agent.title),
        details,
        choices: vec![
            ('l', "Lend the login through the proxy", Some((Auth::Lend, false))),
            ('a', "Lend it, in all projects", Some((Auth::Lend, true))),
            ('c', "Copy it into the box", Some((Auth::Copy, false))),
            ('i', "Log in inside the box", Some((Auth::Inside, false))),
            ('n', "Do not start", None),
        ],
        remedy: format!("pass --yes to lend it, or choose with `safedev auth {}`", agent.name),
    }
}

impl Serve for ChooseAuth {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<String> {
        let project = keeper.project();
        let agent = agent::named(&Config::load(&project.home)?, &self.agent)?;
        keeper.choose_auth(&agent, self.auth, self.for_all)?;
        if self.auth != Auth::Lend {
            keeper.stop_lending(&agent)?;
        }
        // A copy leaves the box now, and the next launch puts the new kind there.
        keeper.place_login(&agent, Auth::Inside).await?;
        let scope = if self.for_all { "all projects".into() } else { project.title() };
        let own = if keeper.has_own_login(&agent)? {
            "; the login that was made in this box stays until you log out there"
        } else {
            ""
        };
        Ok(format!(
            "From its next launch in {scope}, {}: {}{own}",
            agent.title,
            self.auth.summary()
        ))
    }
}
