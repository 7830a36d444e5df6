//! What a container uses: read off its processes where the host can see them, as for a native box,
//! and otherwise from the engine's running report.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use bytesize::ByteSize;

use super::engine::Client;
use crate::backend::{Meter, Usage};
use crate::base::lock;
use crate::project::BackendKind;

pub enum Gauge {
    Processes(u32, Box<Meter>),
    Report(Child, Arc<Mutex<Usage>>),
    Broken,
}

impl Gauge {
    pub fn new(client: &Client, name: &str) -> Self {
        if let Some(pid) = first_process(client, name) {
            return Self::Processes(pid, Box::default());
        }
        follow_report(client, name).unwrap_or_else(|error| {
            tracing::warn!("cannot measure the container: {error}");
            Self::Broken
        })
    }

    pub fn read(&mut self) -> Usage {
        match self {
            Self::Processes(pid, meter) => meter.measure(*pid),
            Self::Report(_, latest) => *lock(latest),
            Self::Broken => Usage::default(),
        }
    }
}

impl Drop for Gauge {
    fn drop(&mut self) {
        if let Self::Report(reporter, _) = self {
            let _ = reporter.kill().and_then(|()| reporter.wait());
        }
    }
}

/// With an engine in a VM, the number names another process on the host, or none.
fn first_process(client: &Client, name: &str) -> Option<u32> {
    let pid = client.first_process(name).ok()?;
    let command = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
    command.ends_with(&format!("\0{name}\0")).then_some(pid)
}

fn follow_report(client: &Client, name: &str) -> io::Result<Gauge> {
    let (lines, stdout) = io::pipe()?;
    let latest = Arc::new(Mutex::default());
    let shared = Arc::clone(&latest);
    thread::Builder::new().spawn(move || {
        let lines = BufReader::new(lines).lines().map_while(Result::ok);
        lines.filter_map(|line| parse(&line)).for_each(|usage| *lock(&shared) = usage);
    })?;
    let reporter = (client.command().args(["stats", "--format", "|{{.CPUPerc}}|{{.MemUsage}}"]))
        .args((client.kind == BackendKind::Podman).then_some("--interval=1"))
        .arg(name)
        .stdout(stdout)
        .stderr(Stdio::null())
        .spawn()?;
    Ok(Gauge::Report(reporter, latest))
}

/// Before the first bar come the engine's attempts to clear a screen.
fn parse(line: &str) -> Option<Usage> {
    let (cpu, memory) = line.split_once('|')?.1.split_once("%|")?;
    let used: ByteSize = memory.split_once('/')?.0.trim().parse().ok()?;
    Some(Usage { cpu_percent: cpu.parse().ok()?, rss_bytes: used.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_engines_reports_are_read() {
        let usage = |cpu_percent, rss_bytes| Some(Usage { cpu_percent, rss_bytes });
        assert_eq!(parse("\x1b[2J\x1b[H|150.25%|1.5MiB / 4GiB"), usage(150.25, 1_572_864));
        assert_eq!(parse("|0.00%|405.5kB / 4.295GB"), usage(0.0, 405_500));
        assert_eq!(parse("|--|-- / --"), None);
    }
}
