//! Learning where the user's registries are, by watching each package manager make one fetch.
//!
//! The fetch runs in a throwaway box that has the user's registry settings and no repo. What it
//! shows is kept, for all projects, until those settings change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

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
use crate::relay::protocol::{PROXY_PORT, Task};

const TIME_TO_FETCH: Duration = Duration::from_secs(30);
/// Offline, a fetch shows only its first host. That serves for this long, over restarts too.
const UNCONFIRMED_LIFE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Registries(OnceCell<Vec<Rule>>);

/// By manager and the hash of its settings.
#[derive(Default, Serialize, Deserialize)]
struct Learned {
    registries: BTreeMap<String, Lesson>,
}

#[derive(Serialize, Deserialize)]
struct Lesson {
    rules: Vec<Rule>,
    /// `None` if the fetch worked.
    expires: Option<Timestamp>,
}

impl Stored for Learned {
    const VERSION: u32 = 2;
}

impl LiveBox {
    /// Those that the settings spell out, such as one for a scope, which no trivial fetch shows.
    pub fn named_registries(&self) -> Vec<Rule> {
        self.furnishing
            .settings
            .registries
            .iter()
            .filter_map(|url| Target::of_url(url))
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
        let settings = live.furnishing.settings.digest();
        let key = |manager: &Manager| format!("{}-{}", manager.name, &settings[..16]);
        // It is only a cache, so a damaged one is learned again.
        let mut learned = Learned::load(&file).ok().flatten().unwrap_or_default();
        learned
            .registries
            .retain(|_, lesson| lesson.expires.is_none_or(|at| at > Timestamp::now()));
        live.refresh_shims().await?;
        let can_run = |manager: &Manager| live.furnishing.has_shim(manager.name);
        let unknown: Vec<_> = MANAGERS
            .iter()
            .filter(|manager| can_run(manager) && !learned.registries.contains_key(&key(manager)))
            .collect();

        if !unknown.is_empty() {
            let probed = self.probe(live, &unknown).await;
            let (successes, targets) = probed.wrap_err("cannot learn where the registries are")?;
            for (manager, succeeded) in unknown.into_iter().zip(successes) {
                let rules = targets.iter().map(Rule::for_target).collect();
                let expires = (!succeeded).then(|| Timestamp::now() + UNCONFIRMED_LIFE);
                learned.registries.insert(key(manager), Lesson { rules, expires });
            }
            learned.save(&file)?;
        }
        let known = MANAGERS.iter().filter_map(|manager| learned.registries.remove(&key(manager)));
        Ok(known.flat_map(|lesson| lesson.rules).collect())
    }

    /// Whether each manager's fetch worked, and what they asked for. They run side by side.
    async fn probe(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        managers: &[&Manager],
    ) -> Result<(Vec<bool>, BTreeSet<Target>)> {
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
            if let Arrival::Connection { to, stream, permit, .. } = arrival {
                connections::accept(self, Source::Probe(seen.clone()), to, stream, permit);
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
            let (mut fetches, mut successes) = (Vec::new(), Vec::new());
            for manager in managers {
                let script =
                    format!("cd \"$(mktemp -d)\" && {{ {}; }} >/dev/null 2>&1", manager.probe);
                let fetch = live.furnishing.spawn_past_shims(&script);
                fetches.push(link.spawn(link.next_id(), fetch).await?);
            }
            let deadline = Instant::now() + TIME_TO_FETCH;
            for fetch in fetches {
                successes.push(matches!(timeout_at(deadline, fetch.exit).await, Ok(Ok(0))));
            }
            Ok((successes, std::mem::take(&mut *lock(&seen))))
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
