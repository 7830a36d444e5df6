//! A connection from a box: judged, held while the user decides, carried and logged.

mod carry;
pub mod lookups;
mod open;
mod question;

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::OwnedSemaphorePermit;

use self::question::Questions;
use super::Keeper;
use super::credentials::answer_git;
use super::live::LiveBox;
use crate::base::lock;
use crate::net::dns::StandIns;
use crate::net::log::{Entry, Outcome};
use crate::net::request::{self, Form, ProxyRequest};
use crate::net::tunnel::Traffic;
use crate::net::{Host, Standing, Target};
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

    async fn origin(&self) -> Origin {
        match &self.source {
            Source::Program { live, from_port } => {
                live.link.owner(*from_port).await.unwrap_or_default()
            }
            Source::Probe(_) => Origin::default(),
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
