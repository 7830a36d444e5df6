//! Installs: asked about, snapshotted and recorded, whether a shim or the proxy caught them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use tokio::sync::OwnedSemaphorePermit;

use super::approvals::{Asker, Question, SharedAnswers};
use super::channel::Channel;
use super::live::{Job, LiveBox, shown_command};
use super::{Keeper, blocking};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::base::text::{counted, printable};
use crate::install::{self, Call, Install, Intent, Invocation, Lockfile, Site, Terms};
use crate::keeper::protocol::Event;
use crate::net::Target;
use crate::project::Mode;
use crate::project::journal::{ActionId, ActionKind};
use crate::relay::protocol::{Origin, Process, ShimCall, ShimStep};
use crate::relay::wire::BOX_FRAME_LIMIT;

const TIME_TO_SPEAK: Duration = Duration::from_secs(30);
const MOST_SCRIPTS_SHOWN: usize = 6;
const LONGEST_SCRIPT_SHOWN: usize = 150;

/// The processes that may reach a registry, with all that descends from them.
#[derive(Default)]
pub struct Passes {
    /// An install has terms, and a lookup has none.
    by_shim: Mutex<HashMap<u32, Option<Terms>>>,
    by_proxy: SharedAnswers<u32, Result<(), String>>,
}

impl Passes {
    fn covering(&self, origin: &Origin) -> Option<Option<Terms>> {
        let passes = lock(&self.by_shim);
        origin.lineage.iter().find_map(|process| passes.get(&process.pid).copied())
    }
}

struct Shim {
    keeper: Arc<Keeper>,
    live: Arc<LiveBox>,
    origin: Origin,
    channel: Channel,
}

pub(super) fn accept(
    keeper: &Arc<Keeper>,
    live: &Arc<LiveBox>,
    origin: Origin,
    stream: UnixStream,
    permit: OwnedSemaphorePermit,
) {
    let Ok(channel) = Channel::new(stream, BOX_FRAME_LIMIT) else { return };
    let shim = Shim { keeper: keeper.clone(), live: live.clone(), origin, channel };
    tokio::spawn(async move {
        let last_step = shim.serve().await.unwrap_or_else(|error| {
            shim.channel.post(&ShimStep::Say(printable(format!("{error:#}"))));
            ShimStep::Exit(1)
        });
        let _ = shim.channel.send(&last_step, Vec::new()).await;
        drop(permit);
    });
}

impl Shim {
    async fn serve(&self) -> Result<ShimStep> {
        let heard = tokio::time::timeout(TIME_TO_SPEAK, self.channel.receive()).await??;
        let (ShimCall { program, args, directory }, _) = heard.ok_or_eyre("no command")?;
        let manager = install::manager_of(&program).ok_or_eyre("that is no package manager")?;
        let (call, project) = (Call { program, args }, self.keeper.project());
        let site = Site {
            workspace: Dir::open(project.root())?,
            home: Dir::open(&project.box_home())?,
            folder: directory.strip_prefix(project.workspace()).ok().map(Path::to_owned),
        };
        let classified = call.clone();
        let exec = |Invocation { args, env }| Ok(ShimStep::Exec { args, env });
        let install = match blocking(move || Ok((manager.classify)(&classified, &site))).await? {
            Intent::Local(invocation) => return exec(invocation),
            Intent::Lookup(invocation) => {
                return self.run(invocation, None).await.map(ShimStep::Exit);
            }
            Intent::Install(install) => install,
        };
        if let Some(Some(terms)) = self.live.passes.covering(&self.origin) {
            return exec((manager.on_terms)(&call, terms));
        }

        let argv: Vec<OsString> =
            [call.program.clone().into()].into_iter().chain(call.args.clone()).collect();
        let (command, job) = (shown_command(&argv), self.live.job_of(&self.origin));
        let (terms, approval) = tokio::select! {
            agreed = self.agree(&job, &command, &directory, &install) => agreed,
            _ = self.channel.receive::<i32>() => bail!("the install was cancelled"),
        }
        .wrap_err_with(|| format!("`{command}` was not run"))?;
        let action =
            self.keeper.begin_install(&job, &self.origin, &command, &directory, approval).await?;
        let status = self.run((manager.on_terms)(&call, terms), Some(terms)).await;
        self.keeper.end_action(action, status.as_ref().ok().copied());
        status.map(ShimStep::Exit)
    }

    /// The terms, and how they came to be agreed.
    async fn agree(
        &self,
        job: &Job,
        command: &str,
        directory: &Path,
        install: &Install,
    ) -> Result<(Terms, String)> {
        let project = self.keeper.project();
        let mode = project.state.mode;
        let is_pinned = matches!(install.lockfile, Lockfile::Current(_));
        let terms = |scripts, hold: bool| Terms { scripts, hold_new_versions: hold && !is_pinned };
        let described = |terms: Terms, by: &str| {
            let scripts = if terms.scripts { "scripts allowed" } else { "without scripts" };
            Ok((terms, format!("{scripts}, {by}")))
        };
        match mode {
            Mode::Trusted => return described(terms(true, false), "by trusted mode"),
            Mode::Locked if !is_pinned => {
                bail!(
                    "locked mode installs only what a lockfile pins. Lockfile: {}",
                    install.lockfile
                )
            }
            _ if job.yes => {
                if !is_pinned {
                    self.channel.post(&ShimStep::Say(format!("lockfile: {}", install.lockfile)));
                }
                return described(terms(mode == Mode::Normal, true), "by --yes");
            }
            _ => {}
        }

        let mut details = vec![
            format!("Command: {command}"),
            format!("Project: {} ({})", project.title(), printable(directory)),
            format!("Asked by: {}", job.name),
            format!("Lockfile: {}", install.lockfile),
        ];
        details.extend(script_lines(&install.scripts, is_pinned));
        details.push("A snapshot is taken first, so it can be rolled back.".into());
        let mut choices = vec![('w', "Install without scripts", Some(terms(false, true)))];
        if mode == Mode::Normal {
            choices.push(('a', "Install and allow scripts", Some(terms(true, true))));
            if !is_pinned {
                choices.push((
                    'n',
                    "Without scripts, and take versions under a day old",
                    Some(terms(false, false)),
                ));
            }
        }
        choices.push(('d', "Deny", None));
        if matches!(job.asker, Asker::Dashboard(_)) {
            self.channel
                .post(&ShimStep::Say("waiting for approval in the SafeDev dashboard".into()));
        }
        let question = Question {
            title: "Allow this install?".into(),
            details,
            choices,
            remedy: BY_YES.into(),
        };
        described(
            self.keeper.ask(&job.asker, question).await?.ok_or_eyre("the user denied it")?,
            "by the user",
        )
    }

    /// Has the shim run the real program, which may reach a registry meanwhile.
    async fn run(&self, Invocation { args, env }: Invocation, terms: Option<Terms>) -> Result<i32> {
        let pid = self.origin.lineage.first().ok_or_eyre("cannot tell who is asking")?.pid;
        lock(&self.live.passes.by_shim).insert(pid, terms);
        let ran = async {
            self.channel.send(&ShimStep::Run { args, env }, Vec::new()).await?;
            self.channel.receive().await
        };
        let ran = ran.await;
        lock(&self.live.passes.by_shim).remove(&pid);
        Ok(ran?.ok_or_eyre("the shim ended")?.0)
    }
}

const BY_YES: &str = "pass --yes to safedev to approve the install";

fn script_lines(scripts: &[String], is_complete: bool) -> Vec<String> {
    let more = if is_complete { "" } else { " (packages that are not pinned may bring more)" };
    let known =
        if scripts.is_empty() { "none".into() } else { counted(scripts.len() as u64, "script") };
    let shown = scripts.iter().take(MOST_SCRIPTS_SHOWN).map(|script| {
        let cut = if script.chars().count() > LONGEST_SCRIPT_SHOWN { "…" } else { "" };
        format!("  {script:.LONGEST_SCRIPT_SHOWN$}{cut}")
    });
    [format!("Known scripts: {known}{more}")].into_iter().chain(shown).collect()
}

impl Keeper {
    /// Gives the action for the caller to end. Where the install is all that a `safedev run` does,
    /// that run's action becomes the install's, and ends with the run.
    async fn begin_install(
        self: &Arc<Self>,
        job: &Job,
        origin: &Origin,
        command: &str,
        directory: &Path,
        approval: String,
    ) -> Result<Option<ActionId>> {
        let is_the_job = matches!(&origin.lineage[..], [only] if only.pid == only.session);
        let caller = job.caller.as_ref();
        if let Some(run) = job.action.filter(|_| is_the_job && job.agent.is_none()) {
            let before = self.snapshot_before(command, caller).await?;
            self.amend_action(run, |tracked| {
                let action = &mut tracked.action;
                (action.kind, action.approval) = (ActionKind::Install, Some(approval));
                action.snapshot_before.get_or_insert(before.0);
            });
            return Ok(None);
        }
        let id = self.begin_action(ActionKind::Install, command, directory, caller).await?;
        self.amend_action(id, |tracked| {
            tracked.action.approval = Some(approval);
            tracked.process = origin.lineage.first().map(|process| process.pid);
        });
        Ok(Some(id))
    }

    /// The backstop: a program that no shim has seen is held for approval and a snapshot.
    pub(super) async fn admit_to_registry(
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
