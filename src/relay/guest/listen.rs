//! Accepting connections in the box, to hand them to the keeper.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::Arc;

use super::{Relay, SHIM_SOCKET};
use crate::relay::protocol::Report;

pub fn on_port(relay: &Arc<Relay>, port: u16) -> io::Result<()> {
    let v4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    // A kernel may have no IPv6, and then no program will dial it either.
    let v6 = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).ok();
    for listener in [Some(v4), v6].into_iter().flatten() {
        relay.in_background(move |relay| {
            loop {
                if let Ok((stream, peer)) = listener.accept() {
                    let report = Report::Connection { port, from_port: peer.port() };
                    relay.report(&report, &[stream.into()]);
                }
            }
        })?;
    }
    Ok(())
}

pub fn for_shims(relay: &Arc<Relay>) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(SHIM_SOCKET)?)?;
    relay.in_background(move |relay| {
        for stream in listener.incoming().flatten() {
            if let Ok(peer) = rustix::net::sockopt::socket_peercred(&stream) {
                let origin = relay.origin(peer.pid.as_raw_pid().unsigned_abs());
                relay.report(&Report::Shim(origin), &[stream.into()]);
            }
        }
    })
}
