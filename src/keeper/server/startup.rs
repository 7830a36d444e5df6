//! Bringing a box up. No program runs in it until its final checks have passed.

use std::fs::File;
use std::sync::{Arc, Mutex};

use color_eyre::eyre::{Result, WrapErr, bail};

use super::caller::{Caller, Serve};
use super::furnish::{Furnishing, toolchains};
use super::guard::Depth;
use super::link::Link;
use super::live::LiveBox;
use super::stages::Stages;
use super::{Keeper, arrivals, blocking, checks, shutdown, upkeep};
use crate::backend::{self, Boundary, Plan, Started};
use crate::base::lock;
use crate::guard::mounts::{self, Lending};
use crate::keeper::calls::Up;
use crate::keeper::protocol::Event;
use crate::keeper::state::Status;
use crate::project::{Config, Network, Project};
use crate::relay::protocol::{PROXY_PORT, Task};
use crate::toolchain::Lent;
use crate::toolchain::profile::Profile;
use crate::{agent, git};

impl Serve for Up {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<()> {
        let _turn = keeper.lifecycle.lock().await;
        let before = keeper.intact_project()?;
        if let Some(kind) = self.0.backend.filter(|kind| *kind != before.state.backend) {
            if keeper.live().is_some() {
                bail!("the box is running on {}; run `safedev stop` first", before.state.backend);
            }
            blocking(move || {
                backend::of(kind)?.check()?;
                // The home, git folder and snapshots are on the host, and carry over.
                let old = backend::of(before.state.backend);
                old.map_or(Ok(()), |old| old.destroy(&before.name, &before.backend_dir()))
            })
            .await?;
        }
        keeper.change_project(|state| state.apply(self.0))?;
        let Some(live) = keeper.live() else { return keeper.start(caller).await.map(drop) };
        keeper.apply_rules(&live).await?;
        keeper.guard(Depth::Glance, Some(caller)).await?;
        let policy = policy_line(&keeper.project());
        keeper.state.send_modify(|state| {
            if let Some(ready) = state.stages.last_mut() {
                ready.details.pop();
                ready.details.push(policy);
                caller.tell(Event::Stage(ready.clone()));
            }
        });
        Ok(())
    }
}

/// What the blocking part of a start gives.
struct Built {
    started: Started,
    boundary: Boundary,
    plan: Plan,
    furnishing: Furnishing,
    git: git::Shared,
    lending: Lending,
}

impl Keeper {
    pub(super) async fn ensure_up(self: &Arc<Self>, caller: &Caller) -> Result<Arc<LiveBox>> {
        let _turn = self.lifecycle.lock().await;
        match self.live() {
            Some(live) => self.apply_rules(&live).await.map(|()| live),
            None => self.start(caller).await,
        }
    }

    async fn start(self: &Arc<Self>, caller: &Caller) -> Result<Arc<LiveBox>> {
        let stages = Stages { keeper: self.clone(), caller: caller.clone() };
        self.state
            .send_modify(|state| (state.status, state.stages) = (Status::Starting, Vec::new()));
        let outcome = self.build_and_check(&stages).await;
        let status = if outcome.is_ok() { Status::Running } else { Status::Stopped };
        *lock(&self.live) =
            outcome.as_ref().inspect_err(|error| stages.failed(error)).ok().cloned();
        self.state.send_modify(|state| state.status = status);
        outcome.inspect(|live| upkeep::begin(self, live))
    }

    async fn build_and_check(self: &Arc<Self>, stages: &Stages) -> Result<Arc<LiveBox>> {
        stages.begin("Workspace");
        let (project, config) = (self.intact_project()?, self.reload_policy()?);
        let Built { started, boundary, plan, furnishing, git, lending } = {
            let (project, stages) = (project.clone(), stages.clone());
            blocking(move || build(&project, &config, &stages)).await?
        };
        let live = Arc::new(LiveBox {
            link: Link::new(started.link)?,
            output_delay: started.output_delay,
            furnishing,
            running: Mutex::new(started.running),
            git: Mutex::new(Some(git)),
            jobs: Default::default(),
            backend_command: Default::default(),
            ports: Default::default(),
            tabs: Default::default(),
            passes: Default::default(),
            registries: Default::default(),
            connections: Default::default(),
            guard: Default::default(),
            doom: Default::default(),
        });
        tokio::spawn(arrivals::attend(self.clone(), live.clone()));

        stages.begin("Final checks");
        let checked = async {
            let passed = checks::boundary(&live.link, &project, &plan, boundary).await?;
            let hidden = self.begin_guarding(&live, lending.hidden, &stages.caller).await?;
            live.link.request(Task::Listen { port: PROXY_PORT }).await?;
            if live.furnishing.lent.is_none() {
                live.refresh_shims().await?;
            }
            self.apply_rules(&live).await?;
            stages.done(passed);
            toolchains::after_start(&project, &live, stages).await.map(|()| hidden)
        };
        let hidden = match checked.await {
            Ok(lines) => lines,
            Err(error) => return shutdown::end(self, &live).await.and(Err(error)),
        };

        stages.begin("Ready");
        let lent = live.furnishing.lent.as_ref().map(|lent| {
            let sources = ["system folders".to_owned()].into_iter().chain(lent.sources.clone());
            format!("Lent read-only: {}", sources.collect::<Vec<_>>().join(", "))
        });
        let mut shared = vec![format!("Shared: {}, to read and write", project.root().display())];
        shared.extend(lending.mounts.iter().map(|backend::Mount { host, guest, .. }| {
            format!("Shared: {}, read-only, at {}", host.display(), guest.display())
        }));
        let unredirected = live.link.request(Task::ServeNames).await.err().map(|_| {
            "Network: this kernel cannot redirect connections (it needs nftables with NAT), so only \
             programs that honour HTTPS_PROXY have one"
                .to_owned()
        });
        let rest = [
            "Not shared: your home folder, environment, keys, tokens, sockets and processes".into(),
            format!("Boundary: {boundary} ({})", started.protections.join(", ")),
            policy_line(&project),
        ];
        stages.done(
            shared.into_iter().chain(hidden).chain(lent).chain(unredirected).chain(rest).collect(),
        );
        self.state.send_modify(|state| {
            (state.boundary, state.allocation) = (Some(boundary), started.allocation);
        });
        Ok(live)
    }
}

fn build(project: &Project, config: &Config, stages: &Stages) -> Result<Built> {
    let mut backend = backend::of(project.state.backend)?;
    backend.foresee(&Plan::without_mounts(project, config)?)?;
    let git = git::Shared::open(project.root(), &project.workspace(), &project.git_dir())?;
    stages.done(vec![format!("{} at {}", project.root().display(), project.workspace().display())]);

    stages.begin("Project profile");
    let agents = agent::all(config)?;
    let mut lent = backend.runs_host_tools().then(|| {
        let agents = agents.iter().map(|agent| agent.program.as_str());
        Lent::from_host(project.root(), &project.home.private_paths(), agents)
    });
    let profile = Profile::of(Some(project), config)?;
    let supplied = toolchains::before_start(project, &profile, lent.as_mut(), stages)?;

    stages.begin("Sandbox config");
    let furnishing = Furnishing::prepare(project, lent, profile, supplied)
        .wrap_err("cannot prepare the box's settings")?;
    let mut plan = furnishing.plan(project, config, &project.box_home())?;
    let lending = mounts::of(project, config)?;
    plan.mounts.extend(lending.mounts.clone());
    plan.mounts.push(backend::Mount::read_write(project.root(), project.workspace()));
    plan.mounts.extend(git.mounts());
    project.choose_private_folders(config)?;
    for (path, folder) in project.private_folders()? {
        plan.mounts.push(backend::Mount::read_write(folder, project.workspace().join(path)));
    }
    let state = &project.state;
    stages.done(vec![format!(
        "{} mode, {} network, {}",
        state.mode,
        state.network(),
        state.backend
    )]);

    let boundary = backend.boundary();
    stages.begin(if boundary == Boundary::VirtualMachine { "VM startup" } else { "Box startup" });
    File::create(project.unsynced_mark())?;
    let started = backend.start(&plan, &|text| stages.progress(text))?;
    stages.done(vec![plan.name.clone()]);
    Ok(Built { started, boundary, plan, furnishing, git, lending })
}

fn policy_line(project: &Project) -> String {
    let mode = project.state.mode;
    let network = match project.state.network() {
        network if network == mode.network() => {
            return format!("Mode: {mode} ({})", mode.summary());
        }
        Network::None => "no network but your own rules",
        Network::Restricted => "only registries and the agent's provider are open",
        Network::Monitored => "public hosts are open, and logged",
    };
    format!("Mode: {mode} ({network})")
}
