//! A connection from a box: judged, held while the user decides, carried and logged.

pub mod lookups;
mod question;

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::OwnedSemaphorePermit;

use self::question::{Questions, remedy};
use super::Keeper;
use super::credentials::{Loan, answer_git};
use super::live::{Job, LiveBox};
use crate::base::lock;
use crate::net::dns::StandIns;
use crate::net::log::{Entry, Outcome};
use crate::net::request::{self, ESTABLISHED, Form, ProxyRequest};
use crate::net::secrets::{Authority, Scope, intercept};
use crate::net::tunnel::{self, Traffic};
use crate::net::upstream::Upstream;
use crate::net::{Class, Host, Policy, Standing, Target, Verdict};
use crate::relay::protocol::{CREDENTIAL_HOST, Origin, PROXY_PORT};

/// Of what a program sends while it is held.
const MOST_READ_AHEAD: usize = 64 * 1024;
/// For a refused program to show whether it speaks HTTP.
const TIME_TO_SPEAK: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Connections {
    /// The host's ports that the relay listens on in the box.
    pub host_ports: Mutex<HashSet<u16>>,
    stand_ins: Mutex<StandIns>,
    pub questions: Questions,
}

pub enum Source {
    Program {
        live: Arc<LiveBox>,
        from_port: u16,
    },
    /// A package manager's fetch for SafeDev, in a box with no repo. What it asks for is a registry.
    Probe(Arc<Mutex<BTreeSet<Target>>>),
}

/// Why a connection was not made, in words for the program and the log.
struct Stopped(Outcome, String);

fn refused(reason: impl Into<String>) -> Stopped {
    Stopped(Outcome::Refused, reason.into())
}

fn failed(error: io::Error) -> Stopped {
    Stopped(Outcome::Failed, error.to_string())
}

struct Connection {
    keeper: Arc<Keeper>,
    source: Source,
    /// Any kind of stream socket: only reads, writes and shutdowns are used.
    stream: UnixStream,
    request: ProxyRequest,
    standing: Standing,
}

struct Opened {
    server: TcpStream,
    /// `None` where only the host's proxy can resolve the name.
    address: Option<SocketAddr>,
    /// Why it may be reached.
    reason: String,
    /// How much more the program may send, where the host's proxy would obey a second request.
    allowance: Option<u64>,
}

pub(super) fn accept(
    keeper: &Arc<Keeper>,
    source: Source,
    to: SocketAddr,
    stream: std::os::unix::net::UnixStream,
    permit: OwnedSemaphorePermit,
) {
    let keeper = keeper.clone();
    tokio::spawn(async move {
        let _permit = permit;
        let _ = rustix::net::sockopt::set_tcp_nodelay(&stream, true);
        stream.set_nonblocking(true)?;
        let mut stream = UnixStream::from_std(stream)?;
        let direct = |host| {
            let target = Target { host, port: to.port() };
            Ok(ProxyRequest { target, form: Form::Direct, opening: Vec::new() })
        };
        let request = match &source {
            _ if to.ip().is_loopback() && to.port() == PROXY_PORT => {
                request::read(&mut stream).await
            }
            _ if to.ip().is_loopback() => direct(Host::localhost()),
            Source::Program { live, .. } => {
                direct(lock(&live.connections.stand_ins).host_at(to.ip()))
            }
            Source::Probe(_) => return Ok(()),
        };
        match request {
            Ok(request) => {
                let standing = Standing::Stranger;
                Connection { keeper, source, stream, request, standing }.serve().await
            }
            Err(reason) => stream.write_all(&request::failure(400, &reason)).await,
        }
    });
}

impl Connection {
    async fn serve(mut self) -> io::Result<()> {
        let (keeper, target) = (self.keeper.clone(), self.request.target.clone());
        if target.host.to_string() == CREDENTIAL_HOST {
            return self.serve_git().await;
        }
        let mut entry = lock(&keeper.network_log).begin(&target);
        let opened = self.open().await;
        let is_probe = matches!(self.source, Source::Probe(_));
        if !is_probe {
            entry.action = keeper.actions.saw_host(opened.is_ok().then(|| target.to_string()));
        }
        let opened = match opened {
            Ok(opened) => opened,
            Err(Stopped(verdict, reason)) => {
                (entry.verdict, entry.rule) = (verdict, reason.clone());
                keeper.log_connection(&entry.closed(Traffic::default()));
                return self.turn_away(verdict, &reason).await;
            }
        };
        entry.rule =
            if is_probe { "a fetch by SafeDev's throwaway box" } else { &opened.reason }.into();
        keeper.log_connection(&entry);
        let mut traffic = Traffic::default();
        let outcome = self.carry(opened, &mut traffic).await;
        keeper.log_connection(&entry.closed(traffic));
        outcome
    }

    async fn serve_git(mut self) -> io::Result<()> {
        let Source::Program { live, .. } = &self.source else { return Ok(()) };
        let (keeper, live, origin) = (self.keeper.clone(), live.clone(), self.origin().await);
        let line = String::from_utf8_lossy(&self.request.opening).into_owned();
        let host = line.split(' ').nth(1).unwrap_or_default().trim_start_matches('/');
        let answer = self.while_held(answer_git(&keeper, &live, &origin, host)).await;
        let answer = answer.map_or_else(|Stopped(_, why)| request::failure(403, &why), Into::into);
        self.stream.write_all(&answer).await
    }

    /// The way for secrets onto this connection, if it leads to a host of one that the box is lent.
    async fn loan(&self) -> Option<(Loan, Authority)> {
        let (Source::Program { live, .. }, target) = (&self.source, &self.request.target) else {
            return None;
        };
        let is_lent = !matches!(self.request.form, Form::Plain { .. })
            && self.keeper.report(self.keeper.lends_to(target))?;
        let authority =
            self.keeper.report(is_lent.then(|| Authority::of(&self.keeper.project()))?)?;
        Some((
            Loan::new(self.keeper.clone(), live.clone(), self.origin().await, target.clone()),
            authority,
        ))
    }

    async fn open(&mut self) -> Result<Opened, Stopped> {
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

    async fn origin(&self) -> Origin {
        match &self.source {
            Source::Program { live, from_port } => {
                live.link.owner(*from_port).await.unwrap_or_default()
            }
            Source::Probe(_) => Origin::default(),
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

    /// Many programs hide a proxy's reason, and most protocols have no place for one, so whoever
    /// started the program hears it as well.
    async fn turn_away(mut self, verdict: Outcome, reason: &str) -> io::Result<()> {
        let news = format!("{} {verdict}: {reason}", self.request.target);
        let is_direct = self.request.form == Form::Direct;
        if let Source::Program { live, .. } = &self.source
            && (is_direct || verdict == Outcome::Refused)
        {
            self.keeper.tell_starter(live, &self.origin().await, &news);
        }
        if is_direct {
            let opening = &mut self.request.opening;
            if opening.is_empty() {
                opening.reserve(MOST_READ_AHEAD);
                let _ = tokio::time::timeout(TIME_TO_SPEAK, self.stream.read_buf(opening)).await;
            }
            if !request::is_http(opening) {
                return Ok(());
            }
        }
        let code = if verdict == Outcome::Refused { 403 } else { 502 };
        self.stream.write_all(&request::failure(code, &news)).await
    }

    /// Stops waiting when the program hangs up.
    async fn while_held<T>(
        &mut self,
        decision: impl Future<Output = Result<T, String>>,
    ) -> Result<T, Stopped> {
        let hung_up = async {
            while self.request.opening.len() < MOST_READ_AHEAD {
                if !matches!(self.stream.read_buf(&mut self.request.opening).await, Ok(1..)) {
                    return;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            decision = decision => decision.map_err(refused),
            () = hung_up => Err(refused("the program gave up while it was held")),
        }
    }

    async fn carry(mut self, opened: Opened, traffic: &mut Traffic) -> io::Result<()> {
        let Opened { mut server, address, allowance, .. } = opened;
        if self.request.form == Form::Tunnel {
            self.stream.write_all(ESTABLISHED).await?;
        }
        let mut lendings = self.keeper.credentials.changes.subscribe();
        let (loan, opening) = (self.loan().await, std::mem::take(&mut self.request.opening));
        if loan.is_none() {
            server.write_all(&opening).await?;
            traffic.sent += opening.len() as u64;
        }

        let (target, standing) = (self.request.target, self.standing);
        let address = address.map(|address| (address, Class::here(address)));
        let strictness = |policy: &Policy| {
            let judge = |(address, class)| policy.judge_address(&target, standing, address, class);
            let by_address = address.map(judge).map_or(0, |verdict| verdict.strictness());
            policy.judge_name(&target, standing).strictness().max(by_address)
        };
        // One that the user let through by hand goes on until a rule speaks against it.
        let mut policies = self.keeper.policy.subscribe();
        let tolerated = strictness(&policies.borrow_and_update()).min(Verdict::ASKS);
        let carrying = async {
            match (loan, allowance) {
                (None, None) => tunnel::carry(self.stream, server, traffic).await,
                (None, Some(most)) => tunnel::carry_one(self.stream, most, server, traffic).await,
                (Some((loan, authority)), _) => {
                    let ((from, to), (near, far)) =
                        (self.stream.into_split(), tokio::io::duplex(MOST_READ_AHEAD));
                    let program = tokio::io::join(io::Cursor::new(opening).chain(from), to);
                    let serving =
                        intercept::serve(program, near, (target.clone(), &authority), loan);
                    let counting = async {
                        tunnel::carry(far, server, traffic).await;
                        std::future::pending().await
                    };
                    tokio::select! {
                        served = serving => served.unwrap_or_else(|error| tracing::debug!("{target}: {error}")),
                        () = counting => {}
                    }
                }
            }
        };
        let lending_changed =
            async { while lendings.recv().await.is_ok_and(|hosts| !hosts.has_host(&target)) {} };
        tokio::select! {
            () = carrying => {}
            () = lending_changed => {}
            _ = policies.wait_for(|policy| strictness(policy) > tolerated) => {}
        }
        Ok(())
    }
}

impl Keeper {
    /// An entry for something that is over as soon as it happens, such as the use of a secret.
    pub(super) fn log_use(&self, target: &Target, verdict: Outcome, rule: String) {
        let action =
            self.actions.saw_host((verdict != Outcome::Refused).then(|| target.to_string()));
        let entry = Entry { action, verdict, rule, ..lock(&self.network_log).begin(target) };
        self.log_connection(&entry.closed(Traffic::default()));
    }

    fn log_connection(&self, entry: &Entry) {
        let recorded = lock(&self.network_log).record(entry);
        self.report(recorded);
        self.state.send_modify(|state| state.network_revision += 1);
    }
}
