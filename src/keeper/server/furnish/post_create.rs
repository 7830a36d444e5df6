//! The dev container's postCreateCommand: the repo's code, so it is treated like an install.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, bail};
use serde::{Deserialize, Serialize};

use super::script::Script;
use crate::base::stored::Stored;
use crate::base::text::printable;
use crate::git;
use crate::keeper::protocol::Event;
use crate::keeper::server::Keeper;
use crate::keeper::server::approvals::{Asker, Question};
use crate::keeper::server::caller::Caller;
use crate::keeper::server::guard::Depth;
use crate::keeper::server::live::{Job, LiveBox};
use crate::project::Mode;
use crate::project::journal::{ActionId, ActionKind};
use crate::relay::protocol::{Origin, Task};

const NAME: &str = "postCreateCommand";
const BETWEEN_REPORTS: Duration = Duration::from_millis(200);
/// More would not fit in the question, and what cannot be read cannot be approved.
const MOST_LINES: usize = 8;

/// How far it has come since the box started.
#[derive(Default, PartialEq)]
pub enum Standing {
    #[default]
    Open,
    /// It could not be asked about, and that has been said.
    Mentioned,
    Settled,
}

/// The hashes of the commands that have worked in this box.
#[derive(Default, Serialize, Deserialize)]
struct Finished {
    commands: BTreeSet<String>,
}

impl Stored for Finished {
    const VERSION: u32 = 1;
}

impl Keeper {
    /// A refusal or a failure is told, and does not keep the user's program from starting.
    pub(super) async fn post_create(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        command: &str,
        caller: &Caller,
        asker: &Asker,
        yes: bool,
    ) -> Result<()> {
        let mut standing = live.furnishing.post_create.lock().await;
        if *standing == Standing::Settled {
            return Ok(());
        }
        let project = self.project();
        let (file, hash) = (project.dir().join("setup.json"), blake3::hash(command.as_bytes()));
        let mut finished = Finished::load(&file)?.unwrap_or_default();
        if !finished.commands.insert(hash.to_string()) {
            *standing = Standing::Settled;
            return Ok(());
        }
        let say = |news: &str| {
            let news = format!("the dev container's {NAME} {news}");
            self.notify(&news);
            caller.tell(Event::Notice(news));
        };
        let by = match self.approve_setup(command, caller, asker, yes).await {
            Ok(Some(by)) => by,
            Ok(None) => {
                *standing = Standing::Settled;
                say("was not run, since you declined; the next start asks again");
                return Ok(());
            }
            Err(error) => {
                if std::mem::replace(&mut *standing, Standing::Mentioned) == Standing::Open {
                    say(&format!("was not run: {error:#}"));
                }
                return Ok(());
            }
        };

        self.with_git(live, Some(caller), git::Shared::sync).await;
        self.guard(Depth::Glance, Some(caller)).await?;
        let (shown, workspace) = (printable(command), project.workspace());
        let action =
            self.begin_action(ActionKind::Install, &shown, &workspace, Some(caller)).await?;
        self.amend_action(action, |it| it.action.approval = Some(format!("{NAME}, by {by}")));
        let outcome = self.run_setup(live, command, action, (caller, asker, yes)).await;
        caller.tell(Event::Progress(String::new()));
        self.end_action(Some(action), outcome.as_ref().ok().map(|(status, _)| *status));
        let (status, last_lines) = outcome?;
        *standing = Standing::Settled;
        if status == 0 {
            return finished.save(&file);
        }
        last_lines.into_iter().for_each(|line| caller.tell(Event::Notice(line)));
        say(&format!("failed with status {status}; the next start offers it again"));
        Ok(())
    }

    /// Who approved it, and nobody if the user declined.
    async fn approve_setup(
        &self,
        command: &str,
        caller: &Caller,
        asker: &Asker,
        yes: bool,
    ) -> Result<Option<&'static str>> {
        let project = self.project();
        match project.state.mode {
            Mode::Locked => bail!("locked mode runs none of a repo's scripts"),
            Mode::Trusted => return Ok(Some("trusted mode")),
            Mode::Normal if yes => return Ok(Some("--yes")),
            Mode::Normal if command.lines().count() > MOST_LINES => {
                bail!("it has too many lines to show; read it, and pass --yes to safedev to run it")
            }
            Mode::Normal => {}
        }
        let mut details: Vec<_> = command.lines().map(|line| format!("Command: {line}")).collect();
        details.extend([
            format!("Project: {}", project.title()),
            "It comes from the repo's devcontainer.json, and runs once, in the box.".into(),
            "A snapshot is taken first, so it can be rolled back.".into(),
        ]);
        let question = Question {
            title: format!("Run this repo's {NAME}?"),
            details,
            choices: vec![('r', "Run it", true), ('s', "Skip it", false)],
            remedy: "pass --yes to safedev to run it".into(),
        };
        // Other programs wait behind this question, so it must not outlast its caller.
        let gone = async {
            while !caller.is_gone() {
                tokio::time::sleep(BETWEEN_REPORTS).await;
            }
        };
        tokio::select! {
            answer = self.ask(asker, question) => Ok(answer?.then_some("the user")),
            () = gone => bail!("it was cancelled"),
        }
    }

    /// As a job of the caller's, so that an install inside it asks where this one did.
    async fn run_setup(
        &self,
        live: &LiveBox,
        command: &str,
        action: ActionId,
        (caller, asker, yes): (&Caller, &Asker, bool),
    ) -> Result<(i32, Vec<String>)> {
        let argv = vec!["sh".into(), "-c".into(), format!("exec 2>&1\n{command}").into()];
        let spawn = live.furnishing.spawn(argv, self.project().workspace(), None);
        let (id, mut job): (_, Job) = (live.link.next_id(), live.job_of(&Origin::default()));
        (job.name, job.action) = (format!("the {NAME}"), Some(action));
        (job.asker, job.caller, job.yes) = (asker.clone(), Some(caller.clone()), yes);
        live.jobs.send_modify(|jobs| drop(jobs.insert(id, job)));
        let run = async {
            let spawned = live.link.spawn(id, spawn).await?;
            self.amend_action(action, |tracked| tracked.process = Some(spawned.pid));
            let script = Script::watch(spawned);
            let output = script.output.clone();
            let report = async {
                while !caller.is_gone() {
                    // Progress would be drawn over a question.
                    if self.state.borrow().approvals.is_empty() {
                        let line = output.lines().pop().unwrap_or_default();
                        caller.tell(Event::Progress(format!("Running the {NAME}: {line}")));
                    }
                    tokio::time::sleep(BETWEEN_REPORTS).await;
                }
            };
            tokio::select! {
                status = script.end() => Ok((status.ok_or_eyre("the box stopped")?, output.lines())),
                () = report => {
                    live.link.request(Task::End { job: id }).await?;
                    bail!("it was cancelled")
                }
            }
        };
        let outcome = run.await;
        live.jobs.send_modify(|jobs| drop(jobs.remove(&id)));
        outcome
    }
}
