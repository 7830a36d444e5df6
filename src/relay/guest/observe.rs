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
    let devices = fs::read_to_string("/proc/net/dev")?;
    let interfaces = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim().into()));
    let host = (Ipv4Addr::LOCALHOST, host_port).into();
    paths.retain(|path| path.symlink_metadata().is_ok());
    Ok(Observation {
        uid: rustix::process::geteuid().as_raw(),
        has_capabilities: !["CapEff:", "CapPrm:", "CapAmb:"].into_iter().all(is_empty_set),
        no_new_privileges: field("NoNewPrivs:") == Some("1"),
        seccomp: field("Seccomp:") == Some("2"),
        interfaces: interfaces.collect(),
        reached_host_port: TcpStream::connect_timeout(&host, Duration::from_secs(1)).is_ok(),
        visible: paths,
        mounts: fs::read("/proc/self/mountinfo")?
            .split(|b| *b == b'\n')
            .filter_map(mount)
            .collect(),
    })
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
