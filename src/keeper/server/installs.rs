//! Installs: asked about, snapshotted and recorded, whether a shim or the proxy caught them.

mod backstop;
mod question;
mod skipped;
mod standing;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, ensure};
use jiff::Timestamp;
use tokio::sync::OwnedSemaphorePermit;

use super::approvals::SharedAnswers;
use super::channel::Channel;
use super::live::{Job, LiveBox, shown_command};
use super::{Keeper, blocking};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::base::text::printable;
use crate::base::walk::LONGEST_PATH;
use crate::install::{
    self, Call, Detour, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms,
};
use crate::project::journal::{ActionId, ActionKind};
use crate::relay::protocol::{Origin, SHIM_PROGRAM, SHIM_QUIET, ShimCall, ShimStep};
use crate::relay::wire::BOX_FRAME_LIMIT;

const TIME_TO_SPEAK: Duration = Duration::from_secs(30);
const BY_YES: &str = "pass --yes to safedev to approve the install";
/// Taken off a command line, it brings up the question even after "always".
const ASK_FLAG: &str = "--safedev-ask";
/// File times come from a coarser clock.
const CLOCK_TICK: Duration = Duration::from_millis(20);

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

/// An install that a shim has announced.
struct Request {
    manager: &'static Manager,
    call: Call,
    site: Arc<Site>,
    directory: PathBuf,
    /// Safe to print.
    command: String,
    job: Job,
    install: Install,
    must_ask: bool,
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
            shim.say(format!("{error:#}"));
            ShimStep::Exit(1)
        });
        let _ = shim.channel.send(&last_step, Vec::new()).await;
        drop(permit);
    });
}

impl Shim {
    async fn serve(&self) -> Result<ShimStep> {
        let heard = tokio::time::timeout(TIME_TO_SPEAK, self.channel.receive()).await??;
        let (ShimCall { program, mut args, directory }, _) = heard.ok_or_eyre("no command")?;
        ensure!(directory.as_os_str().len() <= LONGEST_PATH, "its folder's path is too long");
        let manager = install::manager_of(&program).ok_or_eyre("that is no package manager")?;
        let must_ask = args.extract_if(.., |arg| arg == ASK_FLAG).count() > 0;
        let (call, project) = (Call { program, args }, self.keeper.project());
        let site = Arc::new(Site {
            workspace: Dir::open(project.root())?,
            private: project.private_folders()?,
            home: Dir::open(&project.box_home())?,
            folder: directory.strip_prefix(project.workspace()).ok().map(Path::to_owned),
        });
        let (asked, at) = (call.clone(), site.clone());
        let mut install = match blocking(move || Ok((manager.classify)(&asked, &at))).await? {
            Intent::Local(invocation) => return Ok(exec(invocation)),
            Intent::Lookup(invocation) => {
                return self.run(invocation, None).await.map(ShimStep::Exit);
            }
            Intent::Install(install) => install,
        };
        let sequel = match install.detour.take() {
            Some(Detour { needless_if, sequel }) => match self.passes(needless_if).await? {
                true => return Ok(exec(sequel)),
                false => Some(exec(sequel)),
            },
            None => None,
        };
        if let (Some(check), &Lockfile::Current(name)) =
            (install.lockfile_check.take(), &install.lockfile)
            && !self.passes(check).await?
        {
            install.lockfile = Lockfile::OutOfDate(name);
        }

        let argv: Vec<OsString> =
            [call.program.clone().into()].into_iter().chain(call.args.clone()).collect();
        let (command, job) = (shown_command(&argv), self.live.job_of(&self.origin));
        let request = Request { manager, call, site, directory, command, job, install, must_ask };
        let status = match self.live.passes.covering(&self.origin) {
            Some(Some(terms)) => self.run_on_terms(&request, terms).await?,
            _ => self.install(&request).await?,
        };
        Ok(sequel.filter(|_| status == 0).unwrap_or(ShimStep::Exit(status)))
    }

    async fn install(&self, request: &Request) -> Result<i32> {
        let Request { job, command, directory, .. } = request;
        let agreed = self.unless_cancelled(self.agree(request)).await;
        let agreed = agreed.wrap_err_with(|| format!("`{command}` was not run"))?;
        let action = self
            .keeper
            .begin_install(job, &self.origin, command, directory, agreed.to_string())
            .await?;
        let start = Timestamp::now() - CLOCK_TICK;
        let status = async {
            match self.run_on_terms(request, agreed.terms).await? {
                0 if request.manager.scripts == Scripts::Lifecycle => {
                    self.see_to_scripts(request, &agreed, start).await
                }
                status => Ok(status),
            }
        };
        let status = status.await;
        self.keeper.end_action(action, status.as_ref().ok().copied());
        self.keeper.report(self.live.refresh_shims().await);
        status
    }

    async fn run_on_terms(&self, request: &Request, terms: Terms) -> Result<i32> {
        let (manager, call, site) = (request.manager, request.call.clone(), request.site.clone());
        let invocation = blocking(move || Ok((manager.on_terms)(&call, &site, terms))).await?;
        let status = self.run(invocation, Some(terms)).await?;
        if terms.hold_new_versions {
            let site = request.site.clone();
            blocking(move || Ok((manager.tidy)(&site)?)).await?;
        }
        Ok(status)
    }

    async fn unless_cancelled<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = wait => outcome,
            _ = self.channel.receive::<i32>() => bail!("the install was cancelled"),
        }
    }

    fn say(&self, text: impl AsRef<std::ffi::OsStr>) {
        self.channel.post(&ShimStep::Say(printable(text)));
    }

    async fn passes(&self, check: Invocation) -> Result<bool> {
        Ok(self.step(check.set(SHIM_QUIET, 1)).await? == 0)
    }

    async fn step(&self, Invocation { args, env }: Invocation) -> Result<i32> {
        self.channel.send(&ShimStep::Run { args, env }, Vec::new()).await?;
        Ok(self.channel.receive().await?.ok_or_eyre("the shim ended")?.0)
    }

    /// Has the shim run the real program, which may reach a registry meanwhile.
    async fn run(&self, invocation: Invocation, terms: Option<Terms>) -> Result<i32> {
        let pid = self.origin.lineage.first().ok_or_eyre("cannot tell who is asking")?.pid;
        lock(&self.live.passes.by_shim).insert(pid, terms);
        let status = self.step(invocation).await;
        lock(&self.live.passes.by_shim).remove(&pid);
        status
    }
}

fn exec(Invocation { args, env }: Invocation) -> ShimStep {
    ShimStep::Exec { args, env }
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
}
