//! Learning where the user's registries are, by watching each package manager make one fetch.
//!
//! The fetch runs in a throwaway box that has the user's registry settings and no repo. What it
//! shows is kept, for all projects, until those settings change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::Keeper;
use super::furnish::throwaway::Errand;
use super::live::LiveBox;
use crate::base::stored::Stored;
use crate::install::{MANAGERS, Manager};
use crate::net::{Rule, Target};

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
            let fetch = |it: &&Manager| {
                format!("cd \"$(mktemp -d)\" && {{ {}; }} >/dev/null 2>&1", it.probe)
            };
            let scripts = unknown.iter().map(fetch).collect();
            let errand = Errand { name: "probe", home: None, scripts, time_limit: TIME_TO_FETCH };
            let probed = self.run_errand(live, errand).await;
            let probed = probed.wrap_err("cannot learn where the registries are")?;
            for (manager, (succeeded, _)) in unknown.into_iter().zip(probed.results) {
                let rules = probed.reached.iter().map(Rule::for_target).collect();
                let expires = (!succeeded).then(|| Timestamp::now() + UNCONFIRMED_LIFE);
                learned.registries.insert(key(manager), Lesson { rules, expires });
            }
            learned.save(&file)?;
        }
        let known = MANAGERS.iter().filter_map(|manager| learned.registries.remove(&key(manager)));
        Ok(known.flat_map(|lesson| lesson.rules).collect())
    }
}
