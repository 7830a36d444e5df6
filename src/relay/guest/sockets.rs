//! The box's TCP sockets, as its /proc tells of them.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::time::{Duration, Instant};

use super::processes;
use crate::relay::protocol::Listener;

const MOST_LISTENERS: usize = 256;
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);
/// How long a change that leaves the number of sockets as it was can go unseen.
const LONGEST_REUSE: Duration = Duration::from_secs(5);

struct Socket {
    port: u16,
    is_listening: bool,
    /// As a link in /proc/PID/fd names it.
    handle: String,
}

fn all() -> impl Iterator<Item = Socket> {
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|table| File::open(table).ok());
    tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok)).filter_map(
        |line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let port = u16::from_str_radix(fields.get(1)?.rsplit_once(':')?.1, 16).ok()?;
            let inode = fields.get(9).filter(|inode| **inode != "0")?;
            Some(Socket {
                port,
                is_listening: fields[3] == "0A",
                handle: format!("socket:[{inode}]"),
            })
        },
    )
}

/// Every open handle in the box but the relay's own, with its process.
fn handles() -> impl Iterator<Item = (u32, String)> {
    processes::pids().filter(|pid| *pid != std::process::id()).flat_map(|pid| {
        let links = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        links.filter_map(move |fd| Some((pid, fs::read_link(fd.path()).ok()?.to_str()?.to_owned())))
    })
}

/// The process that holds the connected socket with this local port.
pub fn owner_of_port(port: u16) -> Option<u32> {
    let socket = all().find(|socket| socket.port == port && !socket.is_listening)?;
    handles().find(|(_, handle)| *handle == socket.handle).map(|(pid, _)| pid)
}

/// Reading a table of sockets walks the whole kernel's, so the last result serves while it can.
#[derive(Default)]
pub struct Listeners(Option<(Instant, String, Vec<Listener>)>);

impl Listeners {
    pub fn current(&mut self) -> Vec<Listener> {
        let count = |file| {
            let line = fs::read_to_string(file)
                .ok()?
                .lines()
                .find(|line| line.starts_with("TCP"))?
                .to_owned();
            Some(format!("{} ", line.split_whitespace().nth(2)?))
        };
        let counts: String =
            ["/proc/net/sockstat", "/proc/net/sockstat6"].into_iter().filter_map(count).collect();
        self.0.take_if(|(time, before, _)| *before != counts || time.elapsed() > LONGEST_REUSE);
        self.0.get_or_insert_with(|| (Instant::now(), counts, listeners())).2.clone()
    }
}

fn listeners() -> Vec<Listener> {
    let listening = all().filter(|socket| socket.is_listening).take(MOST_LISTENERS);
    let ports: HashMap<_, _> = listening.map(|socket| (socket.handle, socket.port)).collect();
    let owners: BTreeMap<_, _> =
        handles().filter_map(|(pid, handle)| Some((*ports.get(&handle)?, pid))).collect();
    let listener = |(port, pid)| Some(Listener { port, argv: processes::describe(pid)?.argv });
    owners.into_iter().filter_map(listener).collect()
}

pub fn dial(port: u16) -> io::Result<TcpStream> {
    let connect =
        |address: IpAddr| TcpStream::connect_timeout(&(address, port).into(), TIME_TO_CONNECT);
    let stream =
        connect(Ipv4Addr::LOCALHOST.into()).or_else(|_| connect(Ipv6Addr::LOCALHOST.into()))?;
    stream.set_nodelay(true).map(|()| stream)
}
