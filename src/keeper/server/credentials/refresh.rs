//! Refreshing the host's login, on the host and once, however many boxes want it.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, WrapErr};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::agent::{Agent, HostLogin};
use crate::base::lock;
use crate::keeper::server::caller::Hold;
use crate::keeper::server::{Keeper, blocking};
use crate::net::secrets::tls;

/// The host's own agents refresh five minutes ahead. SafeDev waits longer, so as not to race them.
const AHEAD: SignedDuration = SignedDuration::from_mins(2);
/// Or each of a box's requests would become one to the provider.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(20);
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

impl Keeper {
    /// `None` when the host is not logged in. The work goes on even if nobody waits for it, since
    /// the new refresh token is the only one that is left.
    pub(in crate::keeper::server) async fn with_host_login<T: Send + 'static>(
        self: &Arc<Self>,
        agent: &Arc<Agent>,
        take: impl FnOnce(HostLogin) -> T + Send + 'static,
    ) -> Result<Option<T>> {
        let (keeper, agent, hold) = (self.clone(), agent.clone(), Hold::on(self));
        let runtime = tokio::runtime::Handle::current();
        blocking(move || {
            let (_hold, home) = (hold, keeper.project().home);
            let variables = lock(&keeper.credentials.variables).get(&agent.name).cloned().unwrap_or_default();
            let (read, soon) = (|| agent.host_login(&home, &variables), Timestamp::now() + AHEAD);
            let failed = || lock(&keeper.credentials.failed_refresh);
            let has_just_failed = failed().is_some_and(|time| time.elapsed() < PAUSE_AFTER_FAILURE);
            match read()? {
                Some(login) if login.due_by(soon).is_some() && !has_just_failed => {}
                fresh => return Ok(fresh.map(take)),
            }
            let turn = File::create(home.run_dir().join(format!("refresh-{}.lock", agent.name)))?;
            turn.lock()?;
            if let Some(login) = read()?
                && let Some((refresh, token)) = login.due_by(soon)
            {
                let request = json!({ "grant_type": "refresh_token", "refresh_token": token, "client_id": refresh.client });
                let asking = async { tokio::time::timeout(TIME_TO_ANSWER, tls::post(&refresh.url, &request, &keeper.upstreams)).await? };
                let refreshed = runtime.block_on(asking).and_then(|answer| login.store_refreshed(&answer));
                *failed() = refreshed.is_err().then(Instant::now);
                // The old token may have some life left, and otherwise the provider says that it has none.
                keeper.report(refreshed.wrap_err_with(|| format!("cannot refresh your {} login; log in again on the host", agent.title)));
            }
            Ok(read()?.map(take))
        })
        .await
    }
}
