//! Learning where the user's registries are, by watching each package manager make one fetch.
//!
//! The fetch runs in a throwaway box that has the user's registry settings and no repo. What it
//! shows is kept, for all projects, until those settings change.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Keeper;
use super::furnish::throwaway::Errand;
use super::live::LiveBox;
use crate::base::lock;
use crate::base::stored::Stored;
use crate::install::{MANAGERS, Manager};
use crate::net::{Rule, Target};

const TIME_TO_FETCH: Duration = Duration::from_secs(30);
/// Offline, a fetch shows only its first host. That serves for this long, over restarts too.
const UNCONFIRMED_LIFE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Registries {
    known: Mutex<Option<Known>>,
    /// Only one probe may run at a time.
    learning: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Known {
    rules: Vec<Rule>,
    /// Those that the box had at the time.
    managers: Vec<&'static str>,
    /// When to try again, unless every fetch worked.
    expires: Option<Timestamp>,
}

impl Known {
    fn is_due(&self) -> bool {
        self.expires.is_some_and(|at| at <= Timestamp::now())
    }
}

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
    fn managers(&self) -> Vec<&'static str> {
        let names = MANAGERS.iter().map(|manager| manager.name);
        names.filter(|name| self.furnishing.has_shim(name)).collect()
    }

    fn known_registries(&self) -> Option<Known> {
        lock(&self.registries.known).clone().filter(|known| known.managers == self.managers())
    }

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
        if live.named_registries().contains(&rule) {
            return true;
        }
        let known = match live.known_registries() {
            Some(known) => known,
            None => self.renew_registries(live).await,
        };
        if known.is_due() && live.registries.learning.try_lock().is_ok() {
            // Offline a fetch takes long to fail, so no connection waits for a second attempt.
            let (keeper, live) = (self.clone(), live.clone());
            tokio::spawn(async move { keeper.renew_registries(&live).await });
        }
        known.rules.contains(&rule)
    }

    async fn renew_registries(self: &Arc<Self>, live: &Arc<LiveBox>) -> Known {
        let _turn = live.registries.learning.lock().await;
        if let Some(known) = live.known_registries().filter(|known| !known.is_due()) {
            return known;
        }
        let lessons = self.report(self.learn(live).await);
        let expires = Some(Timestamp::now() + UNCONFIRMED_LIFE);
        let lessons = lessons.unwrap_or_else(|| vec![Lesson { rules: Vec::new(), expires }]);
        let expires = lessons.iter().filter_map(|lesson| lesson.expires).min();
        let mut slot = lock(&live.registries.known);
        let mut rules = slot.take().map(|earlier| earlier.rules).unwrap_or_default();
        for rule in lessons.into_iter().flat_map(|lesson| lesson.rules) {
            rules.extend((!rules.contains(&rule)).then_some(rule));
        }
        slot.insert(Known { rules, managers: live.managers(), expires }).clone()
    }

    async fn learn(self: &Arc<Self>, live: &Arc<LiveBox>) -> Result<Vec<Lesson>> {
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
        Ok(known.collect())
    }
}
