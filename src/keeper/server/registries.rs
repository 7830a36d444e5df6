//! Learning where the user's registries are, by watching each package manager make one fetch.
//!
//! The fetch runs in a throwaway box that has the user's registry settings and no repo. What it
//! shows is kept, for all projects, until those settings change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::connections::{self, Source};
use super::link::{Arrival, Link};
use super::live::LiveBox;
use super::{Keeper, blocking};
use crate::backend::{self, Plan};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::base::stored::Stored;
use crate::install::{MANAGERS, Manager};
use crate::net::{Rule, Target};
use crate::project::Config;
use crate::relay::protocol::{GUEST_HOME, GUEST_SHIMS, PROXY_PORT, Task};

const TIME_TO_FETCH: Duration = Duration::from_secs(60);
const NOT_FOUND: i32 = 127;

#[derive(Default)]
pub struct Registries(OnceCell<Vec<Rule>>);

/// By manager and the hash of its settings.
#[derive(Default, Serialize, Deserialize)]
struct Learned {
    registries: BTreeMap<String, Vec<Rule>>,
}

impl Stored for Learned {
    const VERSION: u32 = 1;
}

impl LiveBox {
    /// Those that the settings spell out, such as one for a scope, which no trivial fetch shows.
    pub fn named_registries(&self) -> Vec<Rule> {
        self.furnishing
            .npmrc
            .registries()
            .filter_map(Target::of_url)
            .map(|at| Rule::for_target(&at))
            .collect()
    }
}

impl Keeper {
    /// The first call learns them, so that a box which never connects never pays for it.
    pub(super) async fn is_registry(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        target: &Target,
    ) -> bool {
        let rule = Rule::for_target(target);
        let learn = || async { self.report(self.learn(live).await).unwrap_or_default() };
        live.named_registries().contains(&rule)
            || live.registries.0.get_or_init(learn).await.contains(&rule)
    }

    async fn learn(self: &Arc<Self>, live: &Arc<LiveBox>) -> Result<Vec<Rule>> {
        let project = self.project();
        let file = project.home.data_dir().join("registries.json");
        let settings = blake3::hash(live.furnishing.npmrc.render().as_bytes()).to_hex();
        let key = |manager: &Manager| format!("{}-{}", manager.name, &settings[..16]);
        // It is only a cache, so a damaged one is learned again.
        let mut learned = Learned::load(&file).ok().flatten().unwrap_or_default();
        let can_run = |manager: &Manager| {
            live.furnishing
                .lent
                .as_ref()
                .is_none_or(|lent| lent.program(manager.probe[0]).is_some())
        };
        let unknown: Vec<_> = MANAGERS
            .iter()
            .filter(|manager| can_run(manager) && !learned.registries.contains_key(&key(manager)))
            .collect();

        let mut unconfirmed = Vec::new();
        if !unknown.is_empty() {
            let probed = self
                .probe(live, &unknown)
                .await
                .wrap_err("cannot learn where the registries are")?;
            for (manager, (succeeded, targets)) in unknown.into_iter().zip(probed) {
                let rules: Vec<_> = targets.iter().map(Rule::for_target).collect();
                // Offline, a fetch shows only its first host. That serves until the next start.
                match succeeded {
                    true => drop(learned.registries.insert(key(manager), rules)),
                    false => unconfirmed.extend(rules),
                }
            }
            learned.save(&file)?;
        }
        let known = MANAGERS.iter().filter_map(|manager| learned.registries.remove(&key(manager)));
        Ok(known.flatten().chain(unconfirmed).collect())
    }

    /// For each manager, whether its fetch worked and what it asked for.
    async fn probe(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        managers: &[&Manager],
    ) -> Result<Vec<(bool, BTreeSet<Target>)>> {
        let project = self.project();
        let (kind, scratch) = (project.state.backend, project.dir().join("probe"));
        let top = Dir::open(&project.dir())?;
        top.remove_tree("probe")?;
        ["probe/home", "probe/backend"]
            .iter()
            .try_for_each(|folder| top.make_dir(folder).map(drop))?;
        let plan =
            live.furnishing.plan(&project, &Config::load(&project.home)?, &scratch.join("home"))?;
        let plan =
            Plan { name: format!("{}-probe", plan.name), dir: scratch.join("backend"), ..plan };
        let (name, dir) = (plan.name.clone(), plan.dir.clone());

        let started = blocking(move || backend::of(kind)?.start(&plan, &|_| ())).await?;
        let (link, seen) = (Link::new(started.link)?, Arc::new(Mutex::default()));
        let serve = link.listen(|arrival| {
            if let Arrival::Connection { port, stream, permit, .. } = arrival {
                connections::accept(self, Source::Probe(seen.clone()), port, stream, permit);
            }
        });
        let fetch_all = async {
            for port in live
                .named_registries()
                .iter()
                .filter_map(Rule::host_port)
                .chain([PROXY_PORT])
                .collect::<BTreeSet<_>>()
            {
                link.request(Task::Listen { port }).await?;
            }
            let mut outcomes = Vec::new();
            for manager in managers {
                outcomes
                    .push((fetch(&link, live, manager).await?, std::mem::take(&mut *lock(&seen))));
            }
            Ok(outcomes)
        };
        let outcomes = tokio::select! {
            outcomes = fetch_all => outcomes,
            () = serve => Err(color_eyre::eyre::eyre!("the throwaway box ended")),
        };
        let mut running = started.running;
        blocking(move || {
            running.stop()?;
            backend::of(kind)?.destroy(&name, &dir)?;
            Ok(top.remove_tree("probe")?)
        })
        .await?;
        outcomes
    }
}

async fn fetch(link: &Link, live: &LiveBox, manager: &Manager) -> Result<bool> {
    let argv = manager.probe.iter().map(Into::into).collect();
    let mut spawn = live.furnishing.spawn(argv, GUEST_HOME.into(), None);
    for (_, path) in spawn.env.iter_mut().filter(|(name, _)| name == "PATH") {
        *path = path.replace(&format!("{GUEST_SHIMS}:"), "");
    }
    match link.spawn(link.next_id(), spawn).await {
        Ok(spawned) => {
            Ok(matches!(tokio::time::timeout(TIME_TO_FETCH, spawned.exit).await, Ok(Ok(0))))
        }
        Err(error) => match error.downcast_ref::<crate::keeper::protocol::Refusal>() {
            Some(refusal) if refusal.status == NOT_FOUND => Ok(false),
            _ => Err(error),
        },
    }
}
