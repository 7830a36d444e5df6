//! Judging a connection by name and by address, asking where need be, and dialling it.

use std::net::SocketAddr;

use super::question::{self, remedy};
use super::{Connection, Opened, Source, Stopped, failed, refused};
use crate::base::lock;
use crate::keeper::server::Keeper;
use crate::keeper::server::live::Job;
use crate::net::request::{Form, ProxyRequest};
use crate::net::secrets::Scope;
use crate::net::upstream::Upstream;
use crate::net::{Class, Policy, Standing, Target, Verdict, tunnel};

impl Connection {
    pub(super) async fn open(&mut self) -> Result<Opened, Stopped> {
        let (keeper, target) = (self.keeper.clone(), self.request.target.clone());
        self.standing = self.standing(&target).await;
        let standing = self.standing;
        let by_name = |policy: &Policy| policy.judge_name(&target, standing);
        let mut reason = self.settle(by_name).await?;

        let resolved = target.resolve().await;
        let upstream = self.upstream(&keeper, resolved.as_deref().unwrap_or_default());
        let mut addresses = match resolved {
            Err(error) if upstream.is_none() => return Err(failed(error)),
            resolved => resolved.unwrap_or_default(),
        };
        let by_address = |policy: &Policy, address: SocketAddr| {
            match policy.judge_address(&target, standing, address, Class::here(address)) {
                // That question has just been answered.
                verdict @ Verdict::Ask(_) if verdict == by_name(policy) => {
                    Verdict::Allow(reason.clone())
                }
                verdict => verdict,
            }
        };
        let policy = keeper.policy.borrow().clone();
        addresses.sort_by_cached_key(|address| by_address(&policy, *address).strictness());
        // The host's proxy may pick any of them, so there the worst one counts.
        if let Some(&judged) = if upstream.is_some() { addresses.last() } else { addresses.first() }
        {
            let verdict = by_address(&policy, judged);
            // Only the very addresses that were judged are connected to.
            addresses.retain(|address| match by_address(&policy, *address) {
                Verdict::Allow(_) => true,
                other => other == verdict,
            });
            reason = self.settle(|policy| by_address(policy, judged)).await?;
        }

        if let (Standing::Registry, Source::Program { live, .. }) = (standing, &self.source) {
            let (live, origin) = (live.clone(), self.origin().await);
            self.while_held(keeper.admit_to_registry(&live, &origin, &target)).await?;
        }
        let mut allowance = None;
        let server = match (upstream, self.request.form) {
            (None, _) => tunnel::connect(&addresses).await,
            (Some(upstream), Form::Plain { length: Some(length) })
                if upstream.takes_plain_requests() =>
            {
                self.request.opening.truncate(length.try_into().unwrap_or(usize::MAX));
                allowance = Some(length - self.request.opening.len() as u64);
                self.request.readdress();
                upstream.connect().await
            }
            (Some(upstream), _) => upstream.tunnel_to(&target).await,
        };
        let server = server.map_err(failed)?;
        let address = if upstream.is_some() { addresses.pop() } else { server.peer_addr().ok() };
        Ok(Opened { server, address, reason, allowance })
    }

    /// Outside a box ssh and database clients go straight to a host that they can find, and a
    /// company's proxy is apt to refuse their ports.
    fn upstream<'a>(&self, keeper: &'a Keeper, addresses: &[SocketAddr]) -> Option<&'a Upstream> {
        let ProxyRequest { target, form, .. } = &self.request;
        let is_plain_http = match (form, target.port) {
            (Form::Plain { .. }, _) | (Form::Direct, 80) => true,
            (Form::Direct, port) if port != 443 && !addresses.is_empty() => return None,
            _ => false,
        };
        keeper.upstreams.serving(target, addresses, is_plain_http)
    }

    async fn standing(&self, target: &Target) -> Standing {
        let live = match &self.source {
            Source::Program { live, .. } => live,
            Source::Probe(seen) => {
                lock(seen).insert(target.clone());
                return Standing::Registry;
            }
        };
        let is_provider = |job: &Job| {
            let hosts = job.agent.as_ref().and_then(|agent| Scope::parse(&agent.provider).ok());
            hosts.is_some_and(|hosts| hosts.has_host(target))
        };
        if live.jobs.borrow().values().any(is_provider) {
            Standing::Provider
        } else if self.keeper.is_registry(live, target).await {
            Standing::Registry
        } else {
            Standing::Stranger
        }
    }

    /// Gives the reason that it is allowed. A rule that is made meanwhile answers the question.
    async fn settle(&mut self, judge: impl Fn(&Policy) -> Verdict) -> Result<String, Stopped> {
        let (keeper, target) = (self.keeper.clone(), self.request.target.clone());
        let mut policies = keeper.policy.subscribe();
        loop {
            let verdict = judge(&policies.borrow_and_update());
            let (rule, live) = match (verdict.clone(), &self.source) {
                (Verdict::Allow(reason), _) => return Ok(reason),
                (Verdict::Refuse { reason, remedy: Some(rule) }, _) => {
                    return Err(refused(format!("{reason}; {}", remedy(&rule))));
                }
                (Verdict::Refuse { reason, remedy: None }, _) => return Err(refused(reason)),
                (Verdict::Ask(rule), Source::Probe(_)) => return Err(refused(remedy(&rule))),
                (Verdict::Ask(rule), Source::Program { live, .. }) => (rule, live.clone()),
            };
            let origin = self.origin().await;
            let decision = async {
                tokio::select! {
                    biased;
                    _ = policies.wait_for(|policy| judge(policy) != verdict) => Ok(None),
                    answer = question::ask(&keeper, &live, &origin, &target, &rule) => answer.map(Some),
                }
            };
            if let Some(reason) = self.while_held(decision).await? {
                return Ok(reason);
            }
        }
    }
}
