//! A box for one errand. It has the user's registry settings, and nothing of the repo's.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{Result, eyre};
use tokio::time::{Instant, timeout_at};

use super::script::{Output, Script};
use crate::backend::{self, Plan};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::keeper::server::connections::{self, Source};
use crate::keeper::server::link::{Arrival, Link};
use crate::keeper::server::live::LiveBox;
use crate::keeper::server::{Keeper, blocking};
use crate::net::{Rule, Target};
use crate::project::Config;
use crate::relay::protocol::{PROXY_PORT, Task};

pub struct Errand {
    /// Names the box and its folder. Only one errand of a name may run at a time.
    pub name: &'static str,
    /// For a home that is to outlast the box.
    pub home: Option<PathBuf>,
    /// They run side by side.
    pub scripts: Vec<String>,
    pub time_limit: Duration,
}

pub struct Outcome {
    /// Whether each script worked, and what it printed.
    pub results: Vec<(bool, Output)>,
    pub reached: BTreeSet<Target>,
}

impl Keeper {
    /// Returns when no process of that box is left.
    pub(in crate::keeper::server) async fn run_errand(
        self: &Arc<Self>,
        live: &LiveBox,
        errand: Errand,
    ) -> Result<Outcome> {
        let project = self.project();
        let (kind, scratch) = (project.state.backend, project.dir().join(errand.name));
        let top = Dir::open(&project.dir())?;
        top.remove_tree(errand.name)?;
        top.make_dir(errand.name)?.make_dir("backend")?;
        let home = errand.home.unwrap_or_else(|| scratch.join("home"));
        let plan = live.furnishing.plan(&project, &Config::load(&project.home)?, &home)?;
        let (name, dir) = (format!("{}-{}", plan.name, errand.name), scratch.join("backend"));
        let plan = Plan { name: name.clone(), dir: dir.clone(), ..plan };

        let started = blocking(move || backend::of(kind)?.start(&plan, &|_| ())).await?;
        let (link, seen) = (Link::new(started.link)?, Arc::new(Mutex::default()));
        let serve = link.listen(|arrival| {
            if let Arrival::Connection { to, stream, permit, .. } = arrival {
                connections::accept(self, Source::Probe(seen.clone()), to, stream, permit);
            }
        });
        let run_all = async {
            let registries = live.named_registries();
            let ports = registries.iter().filter_map(Rule::host_port).chain([PROXY_PORT]);
            for port in ports.collect::<BTreeSet<_>>() {
                link.request(Task::Listen { port }).await?;
            }
            let (mut scripts, mut results) = (Vec::new(), Vec::new());
            for script in &errand.scripts {
                let spawn = live.furnishing.spawn_past_shims(&format!("exec 2>&1; {script}"));
                scripts.push(Script::watch(link.spawn(link.next_id(), spawn).await?));
            }
            let deadline = Instant::now() + errand.time_limit;
            for script in scripts {
                let output = script.output.clone();
                results.push((timeout_at(deadline, script.end()).await == Ok(Some(0)), output));
            }
            Ok(Outcome { results, reached: std::mem::take(&mut *lock(&seen)) })
        };
        let outcome = tokio::select! {
            outcome = run_all => outcome,
            () = serve => Err(eyre!("the throwaway box ended")),
        };
        let mut running = started.running;
        blocking(move || {
            running.stop()?;
            backend::of(kind)?.destroy(&name, &dir)?;
            Ok(top.remove_tree(errand.name)?)
        })
        .await?;
        outcome
    }
}
