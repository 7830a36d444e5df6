//! What a keeper does now and then while its box runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::caller::Hold;
use super::guard::Depth;
use super::live::LiveBox;
use super::{Keeper, blocking};
use crate::base::lock;
use crate::git;

const SYNC_INTERVAL: Duration = Duration::from_millis(500);
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
const LOGIN_INTERVAL: Duration = Duration::from_secs(5);
const FIRST_LOOK: Duration = Duration::from_millis(30);
const MOST_SAMPLES: usize = 240;
/// A scan walks the workspace, so it gets one part in this many of the time, and comes at least
/// once a minute.
const SCAN_SHARE: u32 = 200;
const FIRST_BASELINE_REFRESH: Duration = Duration::from_secs(2);
const BASELINE_INTERVAL: Duration = Duration::from_secs(300);

pub(super) fn begin(keeper: &Arc<Keeper>, live: &Arc<LiveBox>) {
    let upkeep = || Upkeep { keeper: keeper.clone(), live: live.clone() };
    tokio::spawn(upkeep().keep_in_step());
    tokio::spawn(upkeep().measure());
    tokio::spawn(upkeep().watch_ports());
    tokio::spawn(upkeep().watch_processes());
    tokio::spawn(upkeep().scan());
    tokio::spawn(upkeep().renew_logins());
    tokio::spawn(upkeep().refresh_baseline());
}

struct Upkeep {
    keeper: Arc<Keeper>,
    live: Arc<LiveBox>,
}

impl Upkeep {
    /// False once the box has stopped.
    async fn after(&self, pause: Duration) -> bool {
        sleep(pause).await;
        self.is_current()
    }

    fn is_current(&self) -> bool {
        self.keeper.is_current(&self.live)
    }

    async fn keep_in_step(self) {
        let Self { keeper, live } = &self;
        while self.after(SYNC_INTERVAL).await {
            if keeper.report(keeper.intact_project()).is_none() {
                let _hold = Hold::on(keeper);
                keeper.report(keeper.stop().await);
                return;
            }
            keeper.with_git(live, None, git::Shared::sync).await;
            keeper.report(keeper.apply_rules(live).await);
            self.guard(Depth::Glance).await;
        }
    }

    /// A box that goes on unguarded could read the next secret that the user saves.
    async fn guard(&self, depth: Depth) {
        if let Err(error) = self.keeper.guard(depth, None).await {
            self.live.doom.send_replace(Some(format!("its repo cannot be guarded: {error:#}")));
        }
    }

    async fn measure(self) {
        let mut pause = Duration::ZERO;
        while self.after(std::mem::replace(&mut pause, SAMPLE_INTERVAL)).await {
            let live = self.live.clone();
            let sample = blocking(move || Ok(lock(&live.running).measure())).await;
            if let (Ok(sample), true) = (sample, self.is_current()) {
                self.keeper.state.send_modify(|state| {
                    state.usage.push_back(sample);
                    state.usage.drain(..state.usage.len().saturating_sub(MOST_SAMPLES));
                });
            }
        }
    }

    async fn watch_ports(self) {
        while self.after(SYNC_INTERVAL).await {
            self.keeper.forward_ports(&self.live).await;
        }
    }

    /// Looks often while an action is young, and ever more seldom as it goes on.
    async fn watch_processes(self) {
        let mut pause = FIRST_LOOK;
        while self.is_current() {
            if tokio::time::timeout(pause, self.keeper.actions.begun.notified()).await.is_ok() {
                pause = FIRST_LOOK;
                continue;
            } else if self.keeper.actions.any_open() {
                self.keeper.sample_processes(&self.live).await;
            }
            pause = (pause + pause / 8).min(SAMPLE_INTERVAL * 2);
        }
    }

    async fn scan(self) {
        let mut pause = SAMPLE_INTERVAL;
        while self.after(pause).await {
            let start = Instant::now();
            self.keeper.report(self.keeper.offer_services().await);
            self.keeper.scan_for_repositories(&self.live).await;
            self.guard(Depth::Whole).await;
            pause = (start.elapsed() * SCAN_SHARE).clamp(SAMPLE_INTERVAL * 2, SAMPLE_INTERVAL * 60);
        }
    }

    async fn renew_logins(self) {
        while self.after(LOGIN_INTERVAL).await {
            let agents: Vec<_> =
                self.live.jobs.borrow().values().filter_map(|job| job.agent.clone()).collect();
            for agent in agents {
                self.keeper.report(self.keeper.renew_copied_login(&agent).await);
            }
        }
    }

    async fn refresh_baseline(self) {
        let mut pause = FIRST_BASELINE_REFRESH;
        while self.after(std::mem::replace(&mut pause, BASELINE_INTERVAL)).await {
            self.keeper.report(self.keeper.renew_baseline().await);
        }
    }
}
