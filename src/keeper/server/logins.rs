//! Getting an agent ready to start: its settings, and its login if the user agrees.

use std::sync::Arc;

use color_eyre::eyre::{Result, WrapErr, bail};

use super::Keeper;
use super::approvals::{Asker, Question};
use super::caller::Caller;
use crate::agent::{Agent, LoginCopy};
use crate::base::dir::Dir;
use crate::project::LoginChoice;

enum Reply {
    Copy,
    Inside,
    Cancel,
}

impl Keeper {
    pub(super) async fn prepare_agent(
        self: &Arc<Self>,
        agent: &Agent,
        caller: &Caller,
        asker: &Asker,
        yes: bool,
    ) -> Result<()> {
        let project = self.project();
        let home = Dir::open(&project.box_home())?;
        agent.prepare_settings(&home, &project.workspace())?;

        let (chosen, in_box) = (project.state.logins.get(&agent.name), agent.login.in_box(&home));
        let holds_last_copy =
            matches!(chosen, Some(LoginChoice::Copied { hash }) if in_box.as_ref() == Some(hash));
        let logged_in_there = in_box.is_some() && !holds_last_copy;
        if logged_in_there || chosen == Some(&LoginChoice::Inside) {
            return Ok(());
        }
        let Some(copy) = agent.login.on_host()? else { return Ok(()) };
        let reply = match chosen.is_some() || yes {
            true => Reply::Copy,
            false => tokio::select! {
                reply = self.ask(asker, question(agent, &copy)) => {
                    reply.wrap_err_with(|| format!("cannot ask about copying your {} login", agent.title))?
                }
                () = caller.until_gone() => Reply::Cancel,
            },
        };
        let choice = match reply {
            Reply::Copy => {
                agent.login.place(&copy, &home).map(|()| LoginChoice::Copied { hash: copy.hash })?
            }
            Reply::Inside => LoginChoice::Inside,
            Reply::Cancel => bail!("{} was not started", agent.title),
        };
        self.change_project(|state| drop(state.logins.insert(agent.name.clone(), choice)))
    }
}

fn question(agent: &Agent, copy: &LoginCopy) -> Question<Reply> {
    Question {
        title: format!("Copy your {} login into this box?", agent.title),
        details: vec![
            format!("File: {}", copy.source.display()),
            "Any code in the box can read the copy, use your account with it and send it elsewhere.".into(),
            "Only this file is copied, without its refresh token, so the box cannot log you out.".into(),
        ],
        choices: vec![
            ('c', "Copy the login", Reply::Copy),
            ('l', "Log in inside the box", Reply::Inside),
            ('n', "Do not start", Reply::Cancel),
        ],
        remedy: "pass --yes to copy it".into(),
    }
}
