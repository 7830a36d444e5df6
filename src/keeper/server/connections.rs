//! A connection from a box: judged, held while the user decides, carried and logged.

use std::collections::{BTreeSet, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::OwnedSemaphorePermit;

use super::Keeper;
use super::approvals::{Asker, Question, SharedAnswers};
use super::live::{LiveBox, shown_command};
use crate::base::lock;
use crate::keeper::calls::RuleChange;
use crate::keeper::protocol::Event;
use crate::net::log::{Entry, Outcome};
use crate::net::request::{self, ESTABLISHED, ProxyRequest};
use crate::net::tunnel::{self, Traffic};
use crate::net::{Class, Host, Policy, Rule, Standing, Target, Verdict};
use crate::relay::protocol::{Origin, PROXY_PORT};

/// An answer also covers the program's next attempts for this long.
const ANSWER_LIFE: Duration = Duration::from_secs(10);
/// Of what a program sends while it is held.
const MOST_READ_AHEAD: usize = 64 * 1024;

#[derive(Default)]
pub struct Connections {
    /// The host's ports that the relay listens on in the box.
    pub host_ports: Mutex<HashSet<u16>>,
    answers: SharedAnswers<Rule, Result<String, String>>,
}

pub enum Source {
    Program {
        live: Arc<LiveBox>,
        from_port: u16,
    },
    /// A package manager's trivial fetch, in a box with no repo. What it asks for is a registry.
    Probe(Arc<Mutex<BTreeSet<Target>>>),
}

/// Why a connection was not made, in words for the program and the log.
struct Stopped(Outcome, String);

fn refused(reason: impl Into<String>) -> Stopped {
    Stopped(Outcome::Refused, reason.into())
}

struct Connection {
    keeper: Arc<Keeper>,
    source: Source,
    /// Any kind of stream socket: only reads, writes and shutdowns are used.
    stream: UnixStream,
    request: ProxyRequest,
    standing: Standing,
}

pub(super) fn accept(
    keeper: &Arc<Keeper>,
    source: Source,
    port: u16,
    stream: std::os::unix::net::UnixStream,
    permit: OwnedSemaphorePermit,
) {
    let keeper = keeper.clone();
    tokio::spawn(async move {
        let _permit = permit;
        let _ = rustix::net::sockopt::set_tcp_nodelay(&stream, true);
        stream.set_nonblocking(true)?;
        let mut stream = UnixStream::from_std(stream)?;
        let is_proxied = port == PROXY_PORT;
        let request = match is_proxied {
            true => request::read(&mut stream).await,
            false => Ok(ProxyRequest {
                target: Target { host: Host::localhost(), port },
                is_tunnel: false,
                opening: vec![],
            }),
        };
        match request {
            Ok(request) => {
                let connection =
                    Connection { keeper, source, stream, request, standing: Standing::Stranger };
                connection.serve(is_proxied).await
            }
            Err(reason) => stream.write_all(&request::failure(400, &reason)).await,
        }
    });
}

impl Connection {
    async fn serve(mut self, is_proxied: bool) -> std::io::Result<()> {
        let (keeper, target) = (self.keeper.clone(), self.request.target.clone());
        let mut entry = Entry {
            time: lock(&keeper.network_log).stamp(),
            action: None,
            host: target.host.to_string(),
            port: target.port,
            verdict: Outcome::Allowed,
            rule: String::new(),
            bytes_sent: None,
            bytes_received: None,
        };
        let opened = self.open().await;
        let is_probe = matches!(self.source, Source::Probe(_));
        if !is_probe {
            entry.action = keeper.actions.saw_host(opened.is_ok().then(|| target.to_string()));
        }
        let mut traffic = Traffic::default();
        let outcome = match opened {
            Ok((server, rule)) => {
                entry.rule = if is_probe { "learning where the registry is".into() } else { rule };
                keeper.log_connection(&entry);
                self.carry(server, &mut traffic).await
            }
            Err(Stopped(verdict, reason)) => {
                let code = if verdict == Outcome::Refused { 403 } else { 502 };
                let answer = request::failure(code, &format!("{target} {verdict}: {reason}"));
                (entry.verdict, entry.rule) = (verdict, reason);
                (entry.bytes_sent, entry.bytes_received) = (Some(0), Some(0));
                keeper.log_connection(&entry);
                return if is_proxied { self.stream.write_all(&answer).await } else { Ok(()) };
            }
        };
        (entry.bytes_sent, entry.bytes_received) = (Some(traffic.sent), Some(traffic.received));
        keeper.log_connection(&entry);
        outcome
    }

    /// Gives the server, and the reason that it may be reached.
    async fn open(&mut self) -> Result<(TcpStream, String), Stopped> {
        let target = self.request.target.clone();
        let failed = |error: std::io::Error| Stopped(Outcome::Failed, error.to_string());
        self.standing = self.standing(&target).await;
        let by_name = self.keeper.policy.borrow().judge_name(&target, self.standing);
        let name_was_asked = matches!(by_name, Verdict::Ask(_));
        let name_reason = self.settle(by_name).await?;

        let addresses = target.resolve().await.map_err(failed)?;
        let judge = |address: &SocketAddr| match self.judge(&self.keeper.policy.borrow(), *address)
        {
            Verdict::Ask(rule) if name_was_asked && rule == Rule::for_target(&target) => {
                Verdict::Allow(name_reason.clone())
            }
            verdict => verdict,
        };
        let verdicts: Vec<_> = addresses.iter().map(judge).collect();
        let best = verdicts.iter().min_by_key(|verdict| verdict.strictness());
        let best = best.ok_or_else(|| Stopped(Outcome::Failed, "it has no address".into()))?;
        let reason = self.settle(best.clone()).await?;
        // Only the very addresses that were judged are connected to.
        let passed = |verdict: &Verdict| verdict == best || matches!(verdict, Verdict::Allow(_));
        let addresses: Vec<_> = addresses
            .iter()
            .zip(&verdicts)
            .filter(|(_, verdict)| passed(verdict))
            .map(|(address, _)| *address)
            .collect();

        if let (Standing::Registry, Source::Program { live, .. }) = (self.standing, &self.source) {
            let (keeper, live, origin) = (self.keeper.clone(), live.clone(), self.origin().await);
            self.while_held(keeper.admit_to_registry(&live, &origin, &target)).await?;
        }
        Ok((tunnel::connect(&addresses).await.map_err(failed)?, reason))
    }

    fn judge(&self, policy: &Policy, address: SocketAddr) -> Verdict {
        policy.judge_address(&self.request.target, self.standing, address, Class::here(address))
    }

    async fn standing(&self, target: &Target) -> Standing {
        let live = match &self.source {
            Source::Program { live, .. } => live,
            Source::Probe(seen) => {
                lock(seen).insert(target.clone());
                return Standing::Registry;
            }
        };
        let name = target.to_string();
        if live
            .jobs
            .borrow()
            .values()
            .filter_map(|job| job.agent)
            .any(|agent| agent.provider.contains(&name))
        {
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

    async fn settle(&mut self, verdict: Verdict) -> Result<String, Stopped> {
        let (rule, live) = match (verdict, &self.source) {
            (Verdict::Allow(reason), _) => return Ok(reason),
            (Verdict::Refuse { reason, remedy: Some(rule) }, _) => {
                return Err(self.tell(format!("{reason}; {}", remedy(&rule))).await);
            }
            (Verdict::Refuse { reason, remedy: None }, _) => return Err(refused(reason)),
            (Verdict::Ask(rule), Source::Probe(_)) => return Err(refused(remedy(&rule))),
            (Verdict::Ask(rule), Source::Program { live, .. }) => (rule, live.clone()),
        };
        let (keeper, origin, target) =
            (self.keeper.clone(), self.origin().await, self.request.target.clone());
        let asking = ask(&keeper, &live, &origin, &target, &rule);
        if matches!(live.job_of(&origin).asker, Asker::Nobody) {
            return Err(self.tell(asking.await.err().unwrap_or_default()).await);
        }
        let once_for_all = live.connections.answers.get_or_ask(rule.clone(), async {
            let answer = asking.await;
            let (live, rule) = (live.clone(), rule.clone());
            tokio::spawn(async move {
                tokio::time::sleep(ANSWER_LIFE).await;
                live.connections.answers.forget(&rule);
            });
            answer
        });
        self.while_held(once_for_all).await
    }

    /// Many programs hide a proxy's reason, so whoever ran the command hears it as well.
    async fn tell(&self, reason: String) -> Stopped {
        if let Source::Program { live, .. } = &self.source
            && let Some(caller) = live.job_of(&self.origin().await).caller
        {
            caller.tell(Event::Notice(format!("{} refused: {reason}", self.request.target)));
        }
        refused(reason)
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

    async fn carry(mut self, mut server: TcpStream, traffic: &mut Traffic) -> std::io::Result<()> {
        if self.request.is_tunnel {
            self.stream.write_all(ESTABLISHED).await?;
        }
        server.write_all(&self.request.opening).await?;
        traffic.sent += std::mem::take(&mut self.request.opening).len() as u64;

        let (address, mut policies) = (server.peer_addr()?, self.keeper.policy.subscribe());
        let (target, standing, class) = (self.request.target, self.standing, Class::here(address));
        let strictness = |policy: &Policy| {
            policy
                .judge_address(&target, standing, address, class)
                .strictness()
                .max(policy.judge_name(&target, standing).strictness())
        };
        // One that the user let through by hand goes on until a rule speaks against it.
        let tolerated = strictness(&policies.borrow_and_update()).min(Verdict::ASKS);
        tokio::select! {
            () = tunnel::carry(self.stream, server, traffic) => {}
            _ = policies.wait_for(|policy| strictness(policy) > tolerated) => {}
        }
        Ok(())
    }
}

fn remedy(rule: &Rule) -> String {
    format!("allow it with: safedev net allow {rule}")
}

async fn ask(
    keeper: &Keeper,
    live: &LiveBox,
    origin: &Origin,
    target: &Target,
    rule: &Rule,
) -> Result<String, String> {
    enum Reply {
        Once,
        Always,
        Deny,
    }
    let job = live.job_of(origin);
    let program =
        origin.lineage.first().map_or("unknown".into(), |process| shown_command(&process.argv));
    let mut details = vec![format!("Program: {program}"), format!("Started from: {}", job.name)];
    if rule.is_localhost() {
        details.push("This is a port on your own machine, outside the box.".into());
    } else if *rule != Rule::for_target(target) {
        details.push(format!("The name leads to {rule}, on your private network."));
    }
    let question = Question {
        title: format!("Allow a connection to {target}?"),
        details,
        choices: vec![
            ('o', "Allow once", Reply::Once),
            ('p', "Allow for this project", Reply::Always),
            ('d', "Deny", Reply::Deny),
        ],
        remedy: remedy(rule),
    };
    match keeper.ask(&job.asker, question).await.map_err(|error| error.to_string())? {
        Reply::Once => Ok("allowed once".into()),
        Reply::Always => match keeper.change_rule(rule, RuleChange::Allow) {
            Ok(()) => Ok(format!("allow {rule}")),
            Err(error) => Err(format!("{error:#}")),
        },
        Reply::Deny => Err(format!("the user said no; {}", remedy(rule))),
    }
}

impl Keeper {
    fn log_connection(&self, entry: &Entry) {
        let recorded = lock(&self.network_log).record(entry);
        self.report(recorded);
        self.state.send_modify(|state| state.network_revision += 1);
    }
}
