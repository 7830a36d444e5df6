//! What the boundary looks like from inside, for the keeper's final checks.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::relay::protocol::Observation;

pub fn boundary(mut paths: Vec<PathBuf>, host_port: u16) -> io::Result<Observation> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let is_empty_set = |name| field(name).is_some_and(|set| set.bytes().all(|digit| digit == b'0'));
    let host = (Ipv4Addr::LOCALHOST, host_port).into();
    paths.retain(|path| path.symlink_metadata().is_ok());
    Ok(Observation {
        uid: rustix::process::geteuid().as_raw(),
        has_capabilities: !["CapEff:", "CapPrm:", "CapAmb:"].into_iter().all(is_empty_set),
        no_new_privileges: field("NoNewPrivs:") == Some("1"),
        seccomp: field("Seccomp:") == Some("2"),
        routed_interfaces: routed_interfaces()?,
        reached_host_port: TcpStream::connect_timeout(&host, Duration::from_secs(1)).is_ok(),
        visible: paths,
        mounts: fs::read("/proc/self/mountinfo")?
            .split(|b| *b == b'\n')
            .filter_map(mount)
            .collect(),
    })
}

fn routed_interfaces() -> io::Result<Vec<String>> {
    let v4 = fs::read_to_string("/proc/net/route")?;
    // A kernel may have no IPv6.
    let v6 = fs::read_to_string("/proc/net/ipv6_route").unwrap_or_default();
    let v4 = v4.lines().skip(1).filter_map(|route| route.split_whitespace().next());
    let v6 = v6.lines().filter_map(|route| route.split_whitespace().last());
    Ok(v4.chain(v6).filter(|name| *name != "lo").map(str::to_owned).collect())
}

fn mount(line: &[u8]) -> Option<(PathBuf, bool)> {
    let mut fields = line.split(|byte| *byte == b' ').skip(4);
    let (mut escaped, options) = (fields.next()?.split(|byte| *byte == b'\\'), fields.next()?);
    let mut path = escaped.next()?.to_vec();
    for part in escaped {
        let (octal, rest) = part.split_at_checked(3)?;
        path.push(u8::from_str_radix(std::str::from_utf8(octal).ok()?, 8).ok()?);
        path.extend_from_slice(rest);
    }
    Some((OsString::from_vec(path).into(), options.starts_with(b"rw")))
}
