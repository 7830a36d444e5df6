//! Accepting connections and DNS queries in the box, to hand them to the keeper.

use std::io;
use std::net::{self, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::Arc;

use rustix::net::sockopt;

use super::{Relay, SHIM_SOCKET};
use crate::relay::protocol::{NAME_SERVER, Report};

/// The usual 128 would make a burst of connections wait a second for their next attempt.
const BACKLOG: i32 = 4096;

pub fn on_port(relay: &Arc<Relay>, port: u16) -> io::Result<()> {
    let v4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    // A kernel may have no IPv6, and then no program will dial it either.
    let v6 = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).ok();
    for listener in [Some(v4), v6].into_iter().flatten() {
        rustix::net::listen(&listener, BACKLOG)?;
        relay.in_background(move |relay| {
            loop {
                if let Ok((stream, peer)) = listener.accept().inspect_err(pause)
                    && let Ok(to) = destination(&stream)
                {
                    let report = Report::Connection { to, from_port: peer.port() };
                    relay.report(&report, &[stream.into()]);
                }
            }
        })?;
    }
    Ok(())
}

/// Without a free descriptor the connection stays queued, and the next attempt would fail at once.
fn pause(_: &io::Error) {
    std::thread::sleep(std::time::Duration::from_millis(50));
}

/// Where the program meant to connect to.
fn destination(stream: &TcpStream) -> io::Result<net::SocketAddr> {
    let own = stream.local_addr()?;
    let original = match own {
        net::SocketAddr::V4(_) => sockopt::ip_original_dst(stream).map(Into::into),
        net::SocketAddr::V6(_) => sockopt::ipv6_original_dst(stream).map(Into::into),
    };
    Ok(original.unwrap_or(own))
}

pub fn for_queries(relay: &Arc<Relay>) -> io::Result<()> {
    // This only looks for a route, which a box has once its connections are redirected.
    UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?.connect((Ipv4Addr::new(198, 18, 0, 1), 1))?;
    let socket = UdpSocket::bind((NAME_SERVER, 53))?;
    let _ = relay.name_server.set(socket.try_clone()?);
    relay.in_background(move |relay| {
        let mut packet = [0; 512];
        loop {
            if let Ok((length, from)) = socket.recv_from(&mut packet) {
                relay.report(&Report::Query { from, packet: packet[..length].to_vec() }, &[]);
            }
        }
    })
}

pub fn for_shims(relay: &Arc<Relay>) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(SHIM_SOCKET)?)?;
    relay.in_background(move |relay| {
        for stream in listener.incoming().flat_map(|stream| stream.inspect_err(pause)) {
            if let Ok(peer) = sockopt::socket_peercred(&stream) {
                let origin = relay.origin(peer.pid.as_raw_pid().unsigned_abs());
                relay.report(&Report::Shim(origin), &[stream.into()]);
            }
        }
    })
}
