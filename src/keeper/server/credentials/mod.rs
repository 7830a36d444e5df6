//! Which secrets and logins a box may use through the proxy, and for how long.

mod git;
mod lender;
mod provide;
mod refresh;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use color_eyre::eyre::{OptionExt, Result, eyre};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::broadcast;

pub(super) use self::git::answer_git;
pub use self::lender::Loan;
use super::approvals::Question;
use super::caller::{Caller, Serve};
use super::live::{LiveBox, shown_command};
use super::{Keeper, blocking};
use crate::agent::{self, Agent};
use crate::base::lock;
use crate::base::text::duration;
use crate::keeper::calls::ChangeGrant;
use crate::net::Target;
use crate::net::secrets::store::{self, Secret};
use crate::net::secrets::{Authority, Scope};
use crate::project::{Config, Grant};
use crate::relay::protocol::{Environment, Origin, Process};

/// A running agent's grant is written anew no more often than this.
const RENEWAL_STEP: SignedDuration = SignedDuration::from_mins(1);

pub struct Credentials {
    /// Each agent's login variables, as they were at its last launch. They are never stored.
    variables: Mutex<HashMap<String, Environment>>,
    failed_refresh: Mutex<Option<std::time::Instant>>,
    /// Connections to these hosts end, since their secret has been lent or revoked.
    pub changes: broadcast::Sender<Scope>,
}

impl Default for Credentials {
    fn default() -> Self {
        Self {
            variables: Mutex::default(),
            failed_refresh: Mutex::default(),
            changes: broadcast::Sender::new(16),
        }
    }
}

#[derive(Clone)]
pub struct Credential {
    name: String,
    scope: Scope,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Stored(Secret),
    Login(Arc<Agent>),
}

impl Credential {
    fn title(&self) -> String {
        match &self.source {
            Source::Login(agent) => format!("your {} login", agent.title),
            Source::Stored(secret) if secret.kept_in() == "gh" => "your gh login".into(),
            Source::Stored(_) => format!("the secret {}", self.name),
        }
    }
}

impl Keeper {
    fn all_credentials(&self) -> Result<Vec<Credential>> {
        let home = self.project().home;
        let login = |agent: Arc<Agent>| {
            let scope = Scope::parse(&agent.login.urls)
                .map_err(|why| eyre!("agent {}: {why}", agent.name))?;
            Ok(Credential { name: agent.name.clone(), scope, source: Source::Login(agent) })
        };
        let stored = |(name, secret): (_, Secret)| {
            Ok(Credential { name, scope: secret.scope(), source: Source::Stored(secret) })
        };
        let logins = agent::all(&Config::load(&home)?)?.into_iter().map(login);
        logins.chain(store::all(&home)?.into_iter().map(stored)).collect()
    }

    /// Those that this project has ever been lent. One whose grant has ended asks again.
    fn lent_credentials(&self) -> Result<Vec<Credential>> {
        let grants = self.project().state.grants;
        let mut all = if grants.is_empty() { Vec::new() } else { self.all_credentials()? };
        all.retain(|credential| grants.contains_key(&credential.name));
        Ok(all)
    }

    pub(super) fn lends_to(&self, target: &Target) -> Result<bool> {
        Ok(self.lent_credentials()?.iter().any(|credential| credential.scope.has_host(target)))
    }

    pub(super) fn placeholder(&self, name: &str) -> Result<String> {
        Ok(Authority::of(&self.project())?.placeholder(name))
    }

    pub(super) fn remember_variables(&self, agent: &Agent, variables: Environment) {
        lock(&self.credentials.variables).insert(agent.name.clone(), variables);
    }

    async fn value_of(self: &Arc<Self>, credential: &Credential) -> Result<String> {
        let (home, name) = (self.project().home, credential.name.clone());
        match credential.source.clone() {
            Source::Stored(secret) => blocking(move || secret.value(&home, &name)).await,
            Source::Login(agent) => {
                let secret = self.with_host_login(&agent, |login| login.secret).await?;
                secret
                    .ok_or_else(|| eyre!("this machine is no longer logged in to {}", agent.title))
            }
        }
    }

    /// Gives how long it lasts.
    pub(super) fn change_grant(&self, name: &str, revoked: bool) -> Result<SignedDuration> {
        let credential = self.all_credentials()?.into_iter().find(|it| it.name == name);
        // One that has just been deleted can still be revoked.
        let scope = credential.map(|it| it.scope).or(revoked.then(Scope::default));
        let scope = scope.ok_or_eyre("there is no such secret; see `safedev secret list`")?;
        let life = Config::load(&self.project().home)?.secrets.grant_life();
        let (expires, mut is_new) = (Timestamp::now() + life, false);
        self.change_project(|state| {
            is_new = state.grants.insert(name.to_owned(), Grant { expires, revoked }).is_none();
        })?;
        if is_new || revoked {
            let _ = self.credentials.changes.send(scope);
        }
        Ok(life)
    }

    /// Returns when the grant holds, having asked the user if need be.
    async fn ensure_granted(
        &self,
        live: &Arc<LiveBox>,
        origin: &Origin,
        credential: &Credential,
    ) -> Result<(), String> {
        let (name, now) = (&credential.name, Timestamp::now());
        let life =
            Config::load(&self.project().home).map_err(|it| it.to_string())?.secrets.grant_life();
        let lend =
            || self.change_grant(name, false).map(drop).map_err(|error| format!("{error:#}"));
        let agent_runs = live
            .jobs
            .borrow()
            .values()
            .any(|job| job.agent.as_ref().is_some_and(|it| it.name == *name));
        let grant = self.project().state.grants.remove(name);
        match grant.filter(|grant| !grant.revoked) {
            Some(grant)
                if agent_runs && grant.expires < now + life - RENEWAL_STEP.min(life / 2) =>
            {
                return lend();
            }
            Some(grant) if grant.expires > now => return Ok(()),
            _ => {}
        }
        let job = live.job_of(origin);
        // `--yes` speaks for the command that was typed, and not for what an install or agent runs.
        let is_typed = origin.lineage.last().is_some_and(|first| {
            Some(first.pid) == job.pid
                && first.argv.first().is_some_and(|it| it == "git" || it == "gh")
        });
        if job.yes && is_typed {
            return lend();
        }
        let is_git = |process: &&Process| process.argv.first().is_some_and(|it| it == "git");
        let asking = origin.lineage.iter().rfind(is_git).or(origin.lineage.first());
        let program = asking.map_or("unknown".into(), |process| shown_command(&process.argv));
        let hosts: BTreeSet<_> = credential.scope.exact_hosts().collect();
        let remedy = format!("lend it with: safedev secret lend {name}");
        let again = if grant.is_some() { " again" } else { "" };
        let question = Question {
            title: format!("Lend {} to this box{again}?", credential.title()),
            details: vec![
                format!("Program: {program}"),
                format!("Started from: {}", job.name),
                format!("Hosts: {}", Vec::from_iter(hosts).join(", ")),
                format!(
                    "For {}, any code in the box can use it there. None can read it.",
                    duration(life.as_millis() as u64)
                ),
            ],
            choices: vec![('l', "Lend it", true), ('d', "Deny", false)],
            remedy,
        };
        let decide = |is_lent: bool| is_lent.then(|| lend().map(|()| String::new()));
        let questions = &live.connections.questions;
        questions
            .ask(self, &job.asker, format!("secret {name}"), question, |it| {
                (decide(it), Default::default())
            })
            .await
            .map(drop)
    }
}

impl Serve for ChangeGrant {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<String> {
        let (name, title) = (crate::base::text::printable(&self.name), keeper.project().title());
        if self.revoke && !keeper.project().state.grants.contains_key(&self.name) {
            return Ok(format!("{name} was not lent to {title}"));
        }
        let life = keeper.change_grant(&self.name, self.revoke)?;
        Ok(match self.revoke {
            true => format!("{title} can no longer use {name}"),
            false => format!("{name} is lent to {title} for {}", duration(life.as_millis() as u64)),
        })
    }
}
