//! Forwarding the box's listeners to the host's loopback, and nowhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::sync::{Arc, Mutex};

use color_eyre::eyre::{Result, bail};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::{AbortHandle, JoinSet};

use super::Keeper;
use super::approvals::{Asker, Question};
use super::caller::{Caller, Serve};
use super::live::{LiveBox, shown_command};
use crate::base::lock;
use crate::base::text::printable;
use crate::keeper::calls::ChangePort;
use crate::keeper::state::Port;
use crate::net::{Rule, tunnel};
use crate::project::{Mode, Network, Project};

const MOST_FORWARDS: usize = 64;
const MOST_CONNECTIONS: usize = 1024;
const MOST_PORTS_TRIED: u16 = 100;
/// Where programs on the host expect a database, engine, debugger, model server or login callback.
const SERVICE_PORTS: &[u16] = &[
    1080, 1433, 1455, 1521, 2375, 2376, 2379, 3128, 3306, 4873, 5432, 5672, 5900, 6379, 6443, 8200,
    9092, 9200, 9222, 9229, 11211, 11434, 27017,
];

#[derive(Default)]
pub struct Ports {
    /// By the port in the box.
    forwards: Mutex<BTreeMap<u16, Forward>>,
    /// Removed by hand, until the box stops.
    closed: Mutex<BTreeSet<u16>>,
}

struct Forward {
    /// It is judged again when these change.
    terms: (Mode, Option<u16>),
    task: AbortHandle,
}

impl Drop for Forward {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Ports {
    pub fn close_all(&self) {
        lock(&self.forwards).clear();
    }
}

impl Keeper {
    /// Brings the forwards in line with what listens in the box.
    pub(super) async fn forward_ports(self: &Arc<Self>, live: &Arc<LiveBox>) {
        let Ok(listeners) = live.link.listeners().await else { return };
        let state = self.project().state;
        let mut wanted: BTreeMap<_, _> =
            state.pinned_ports.keys().map(|port| (*port, Vec::new())).collect();
        // The repo names these, so they are judged like any listener, and never count as pinned.
        let named = live.furnishing.profile.devcontainer.ports.iter();
        let named = named.map(|port| (*port, vec!["devcontainer.json".to_owned()]));
        let listening = listeners.into_iter().take(MOST_FORWARDS).map(|it| (it.port, it.argv));
        for (port, argv) in named.chain(listening) {
            let is_automatic =
                state.network() != Network::None && !lock(&live.ports.closed).contains(&port);
            if is_automatic || wanted.contains_key(&port) {
                wanted.insert(port, argv);
            }
        }
        let terms = |port: &u16| (state.mode, state.pinned_ports.get(port).copied());
        let mut forwards = lock(&live.ports.forwards);
        let is_running = self.is_current(live);
        let had = forwards.len();
        forwards.retain(|port, forward| {
            is_running && wanted.contains_key(port) && forward.terms == terms(port)
        });
        // An ended forward frees its host port only when its task next runs.
        if forwards.len() < had || !is_running {
            return;
        }
        for (guest, argv) in wanted {
            forwards.entry(guest).or_insert_with(|| {
                let (keeper, live, terms) = (self.clone(), live.clone(), terms(&guest));
                let task = tokio::spawn(async move {
                    keeper.report(keeper.forward(live, guest, terms.1, argv).await)
                });
                Forward { terms, task: task.abort_handle() }
            });
        }
    }

    async fn forward(
        &self,
        live: Arc<LiveBox>,
        guest: u16,
        pinned: Option<u16>,
        argv: Vec<String>,
    ) -> Result<()> {
        let project = self.project();
        let guarded = self.guarded_ports(&project);
        let is_guarded = |port: u16| port < 1024 || guarded.contains(&port);
        if pinned.is_none() && (project.state.mode == Mode::Locked || is_guarded(guest)) {
            let question = question(guest, &argv, is_guarded(guest));
            if !self.ask(&Asker::Dashboard(None), question).await.unwrap_or(false) {
                return Ok(());
            }
        }
        let first = pinned.unwrap_or(guest);
        let others = (guest.max(1023)..=guest.max(1023).saturating_add(MOST_PORTS_TRIED)).skip(1);
        let others = others.filter(|port| pinned.is_none() && !is_guarded(*port));
        let bound =
            [first].into_iter().chain(others).find_map(|port| Some((port, listen(port).ok()?)));
        let Some((host, (v4, v6))) = bound else {
            bail!("port {first} is taken on this machine, so {guest} is not forwarded")
        };
        if host != first {
            self.notify(format!(
                "port {first} is taken on this machine, so the box's is at localhost:{host}"
            ));
        }
        let _shown = Shown::new(self, Port { guest, host, program: program_name(&argv) });

        let mut connections = JoinSet::new();
        loop {
            let on_v6 = async {
                match &v6 {
                    Some(listener) => listener.accept().await,
                    None => std::future::pending().await,
                }
            };
            let (stream, _) = tokio::select! {
                accepted = v4.accept() => accepted?,
                accepted = on_v6 => accepted?,
            };
            while connections.try_join_next().is_some() {}
            if connections.len() < MOST_CONNECTIONS {
                connections.spawn(carry(live.clone(), guest, stream));
            }
        }
    }

    /// A box that held one of these would get what was meant for a service of the host's.
    fn guarded_ports(&self, project: &Project) -> BTreeSet<u16> {
        let projects =
            Project::all(&project.home).map(|(projects, _)| projects).unwrap_or_default();
        let others = projects.iter().filter(|other| other.name != project.name);
        let pinned = others.flat_map(|other| other.state.pinned_ports.values().copied());
        let rules = projects
            .iter()
            .flat_map(|other| &other.state.allow)
            .filter_map(|rule| rule.parse().ok());
        let rules = rules.chain(self.policy.borrow().allow.clone());
        rules
            .filter_map(|rule: Rule| rule.host_port())
            .chain(pinned)
            .chain(SERVICE_PORTS.iter().copied())
            .collect()
    }
}

fn question(port: u16, argv: &[String], is_guarded: bool) -> Question<bool> {
    let why = match is_guarded {
        true => {
            "Programs on your machine expect a service of their own at this port, and would talk to the box."
        }
        false => "In locked mode every port asks first.",
    };
    Question {
        title: format!("Forward the box's port {port} to this machine?"),
        details: vec![format!("Program: {}", shown_command(argv)), why.into()],
        choices: vec![('f', "Forward it", true), ('d', "Deny", false)],
        remedy: format!("run safedev port add {port}"),
    }
}

/// Both loopbacks or neither, since `localhost` may mean either.
fn listen(port: u16) -> io::Result<(TcpListener, Option<TcpListener>)> {
    // macOS would let this listener take the place of one that is bound to every address.
    if cfg!(target_os = "macos")
        && std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
    {
        return Err(ErrorKind::AddrInUse.into());
    }
    let bind = |address: std::net::IpAddr| {
        let listener = std::net::TcpListener::bind((address, port))?;
        listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener))
    };
    let v4 = bind(Ipv4Addr::LOCALHOST.into())?;
    match bind(Ipv6Addr::LOCALHOST.into()) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
        v6 => Ok((v4, v6.ok())),
    }
}

async fn carry(live: Arc<LiveBox>, port: u16, client: TcpStream) -> Result<()> {
    let server = live.link.dial(port).await?;
    server.set_nonblocking(true)?;
    client.set_nodelay(true)?;
    tunnel::carry(client, UnixStream::from_std(server)?, &mut Default::default()).await;
    Ok(())
}

/// `vite` for `node /a/vite --open`.
fn program_name(argv: &[String]) -> String {
    let name = |word: &String| printable(Path::new(word).file_name().unwrap_or_default());
    let script = argv.get(1).filter(|word| word.starts_with('/'));
    format!("{:.30}", script.or(argv.first()).map_or("pinned".into(), name))
}

struct Shown<'a>(&'a Keeper, Port);

impl<'a> Shown<'a> {
    fn new(keeper: &'a Keeper, port: Port) -> Self {
        keeper.state.send_modify(|state| {
            state.ports.push(port.clone());
            state.ports.sort_by_key(|port| port.guest);
        });
        Self(keeper, port)
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.ports.retain(|port| *port != self.1));
    }
}

impl Serve for ChangePort {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        let Self { guest, host } = self;
        let shown = keeper.state.borrow().ports.clone();
        match host {
            Some(host) if !shown.iter().any(|port| (port.guest, port.host) == (guest, host)) => {
                listen(host)
                    .map(drop)
                    .or_else(|error| bail!("cannot use port {host} on this machine: {error}"))?;
            }
            None if !shown.iter().any(|port| port.guest == guest)
                && !keeper.project().state.pinned_ports.contains_key(&guest) =>
            {
                bail!("port {guest} is not forwarded; see `safedev port list`")
            }
            _ => {}
        }
        keeper.change_project(|state| {
            let _ = match host {
                Some(host) => state.pinned_ports.insert(guest, host),
                None => state.pinned_ports.remove(&guest),
            };
        })?;
        let Some(live) = keeper.live() else { return Ok(()) };
        lock(&live.ports.closed).insert(guest);
        // The first pass ends the old forward, and the second makes the new one.
        for _ in 0..2 {
            keeper.forward_ports(&live).await;
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}
