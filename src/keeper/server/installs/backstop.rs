//! The backstop: a program that no shim has seen is held at a registry for approval and a snapshot.

use std::sync::Arc;

use color_eyre::eyre::{Result, bail};

use super::BY_YES;
use crate::base::text::printable;
use crate::keeper::protocol::Event;
use crate::keeper::server::Keeper;
use crate::keeper::server::approvals::Question;
use crate::keeper::server::live::{Job, LiveBox, shown_command};
use crate::net::Target;
use crate::project::Mode;
use crate::project::journal::ActionId;
use crate::relay::protocol::{Origin, Process};

impl Keeper {
    pub(in crate::keeper::server) async fn admit_to_registry(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        origin: &Origin,
        registry: &Target,
    ) -> Result<(), String> {
        if live.passes.covering(origin).is_some() {
            return Ok(());
        }
        let process =
            origin.lineage.first().ok_or("cannot tell which program wants the registry")?;
        let decide = async {
            let job = live.job_of(origin);
            let begun = self.approve_stray(&job, origin, process, registry).await;
            let begun = begun.map_err(|error| format!("it is a registry, and {error:#}"));
            if let (Err(reason), Some(caller)) = (&begun, &job.caller) {
                caller.tell(Event::Notice(printable(format!("{registry} refused: {reason}"))));
            }
            let (keeper, live, pid, action) =
                (self.clone(), live.clone(), process.pid, begun.clone());
            tokio::spawn(async move {
                live.link.await_exit(pid).await;
                live.passes.by_proxy.forget(&pid);
                keeper.end_action(action.ok().flatten(), None);
            });
            begun.map(drop)
        };
        live.passes.by_proxy.get_or_ask(process.pid, decide).await
    }

    async fn approve_stray(
        self: &Arc<Self>,
        job: &Job,
        origin: &Origin,
        process: &Process,
        registry: &Target,
    ) -> Result<Option<ActionId>> {
        let (project, command) = (self.project(), shown_command(&process.argv));
        let question = Question {
            title: "Allow this program to use the registry?".into(),
            details: vec![
                format!("Program: {command}"),
                format!("Project: {}", project.title()),
                format!("Asked by: {}", job.name),
                format!("Registry: {registry}"),
                "It was not started through SafeDev's shim, so its lockfile and scripts are unchecked.".into(),
                "A snapshot is taken first, so it can be rolled back.".into(),
            ],
            choices: vec![('a', "Allow", true), ('d', "Deny", false)],
            remedy: BY_YES.into(),
        };
        let by = match project.state.mode {
            Mode::Trusted => "trusted mode",
            _ if job.yes => "--yes",
            _ if self.ask(&job.asker, question).await? => "the user",
            _ => bail!("the user denied it"),
        };
        self.begin_install(
            job,
            origin,
            &command,
            &project.workspace(),
            format!("at the registry, by {by}"),
        )
        .await
    }
}
