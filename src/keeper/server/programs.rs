//! Starting a shell, command or agent, for a tab or for a caller who takes over its input and output.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result, bail};
use tokio::task::JoinHandle;

use super::Keeper;
use super::approvals::Asker;
use super::caller::{Caller, Hold, Serve};
use super::guard::Depth;
use super::link::Spawned;
use super::live::{Job, LiveBox, shown_command};
use crate::agent::Agent;
use crate::keeper::calls::{HostEnvironment, Launch, Run};
use crate::keeper::protocol::{Event, Input, Refusal};
use crate::keeper::state::Program;
use crate::project::Config;
use crate::project::journal::ActionKind;
use crate::relay::protocol::{RequestId, Task};
use crate::terminal::Size;
use crate::{agent, git};

const NOT_FOUND: i32 = 127;

pub struct Started {
    pub job: RequestId,
    pub pid: u32,
    pub fds: Vec<OwnedFd>,
    /// Gives the exit status once the journal has it, and none if the box stopped first.
    pub exit: JoinHandle<Option<i32>>,
}

impl Keeper {
    pub(super) async fn start_program(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        caller: &Caller,
        (launch, env): (&Launch, HostEnvironment),
        terminal: Option<Size>,
        asker: Asker,
    ) -> Result<Started> {
        let project = self.project();
        let (argv, kind, agent): (Vec<OsString>, _, _) = match &launch.program {
            Program::Shell => (vec!["bash".into(), "-l".into()], None, None),
            Program::Editor => (vec!["sshd".into()], None, None),
            Program::Command(argv) => (argv.clone(), Some(ActionKind::Run), None),
            Program::Agent { name, args } => {
                let agent = agent::named(&Config::load(&project.home)?, name)?;
                let argv = [agent.program.clone().into()].into_iter().chain(args.clone());
                (argv.collect(), Some(ActionKind::Agent), Some(agent))
            }
        };
        self.ensure_first_snapshot(caller).await?;
        self.guard(Depth::Glance, Some(caller)).await?;
        self.finish_setup(live, caller, &asker, launch.yes).await?;

        let directory = project.workspace().join(&launch.subfolder).components().collect();
        let mut spawn = live.furnishing.spawn(argv, directory, terminal);
        let command = shown_command(&spawn.argv);
        spawn.env.extend(env.passed);
        if let Some(agent) = &agent {
            self.prepare_agent((live, agent), &mut spawn, env.logins, (caller, &asker, launch.yes))
                .await?;
        }
        spawn.env.extend(self.provide_credentials()?);
        if launch.program == Program::Editor {
            self.prepare_editor(live, &mut spawn, caller).await?;
        }
        self.with_git(live, Some(caller), git::Shared::sync).await;
        let action = match kind {
            Some(kind) => {
                Some(self.begin_action(kind, &command, &spawn.directory, Some(caller)).await?)
            }
            None => None,
        };
        if caller.is_gone() {
            self.end_action(action, None);
            bail!("it was cancelled");
        }

        let name = match (&asker, &launch.program) {
            (Asker::Dashboard(_), program) => format!("the {} tab", program.name()),
            _ => format!("`{command}`"),
        };
        self.note_activity();
        live.connections.questions.forget_denials();
        let id = live.link.next_id();
        let caller = (!matches!(asker, Asker::Dashboard(_))).then(|| caller.clone());
        let job =
            Job { name, asker, caller, yes: launch.yes, action, agent: agent.clone(), pid: None };
        live.jobs.send_modify(|jobs| drop(jobs.insert(id, job)));
        let (keeper, ended, hold) = (self.clone(), live.clone(), Hold::on(self));
        let finish = move |status| {
            ended.jobs.send_modify(|jobs| drop(jobs.remove(&id)));
            keeper.end_action(action, status);
            drop(hold);
            status
        };
        match live.link.spawn(id, spawn).await {
            Ok(Spawned { pid, fds, exit }) => {
                live.jobs.send_modify(|jobs| {
                    jobs.entry(id).and_modify(|job| job.pid = Some(pid));
                });
                Ok(Started {
                    job: id,
                    pid,
                    fds,
                    exit: tokio::spawn(async { finish(exit.await.ok()) }),
                })
            }
            Err(error) => {
                let status = finish(error.downcast_ref::<Refusal>().map(|refusal| refusal.status));
                let message = match (agent.as_deref(), &launch.program) {
                    _ if status != Some(NOT_FOUND) => return Err(error),
                    (Some(Agent { title, name, .. }), _) => format!(
                        "{title} is not installed. Install it in the box, or give [agent.{name}] a \
                         `package` or an `install` command in config.toml"
                    ),
                    (_, Program::Command(argv)) if !argv[0].as_encoded_bytes().contains(&b'/') => {
                        format!("{error}; `safedev build PACKAGE` adds any tool from conda-forge")
                    }
                    _ => return Err(error),
                };
                Err(Refusal { message, status: NOT_FOUND }.into())
            }
        }
    }
}

impl Serve for Run {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<i32> {
        let live = keeper.ensure_up(caller).await?;
        let asker = match self.launch.program {
            Program::Editor => Asker::Dashboard(None),
            _ if self.can_ask => Asker::Terminal(caller.clone()),
            _ => Asker::Nobody,
        };
        let Started { job, fds, mut exit, .. } = keeper
            .start_program(&live, caller, (&self.launch, self.env), self.terminal, asker)
            .await?;
        // If the caller has gone, the loop below finds out.
        let _ = caller.send(Event::Started { output_delay: live.output_delay }, fds).await;
        let status = loop {
            let task = tokio::select! {
                status = &mut exit => break status?,
                input = caller.input() => match input {
                    Some(Input::Signal(signal)) => Task::Signal { job, signal },
                    Some(Input::Resize(size)) => resize(job, size),
                    Some(_) => continue,
                    None => return live.link.request(Task::End { job }).await.map(|_| 1),
                },
            };
            // It fails only when the program has just ended.
            let _ = live.link.request(task).await;
        };
        keeper.with_git(&live, Some(caller), git::Shared::sync).await;
        keeper.report(keeper.guard(Depth::Glance, Some(caller)).await);
        status.ok_or_eyre("the box stopped while the command was running")
    }
}

pub fn resize(job: RequestId, size: Size) -> Task {
    let Size { rows, cols } = size.clamped();
    Task::Resize { job, rows, cols }
}
