//! The substitute for a memory cgroup: the keeper ends a box's largest process when the box as a
//! whole has passed its limit.

use std::fs;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::backend::usage::family;
use crate::base::text::size;

/// About as fast as programs can fill memory, so a box far from its limit is seldom looked at.
const BYTES_PER_MILLISECOND: u64 = 8 << 20;

/// Watches until it is dropped.
pub struct Watchdog {
    _stop: Sender<()>,
}

impl Watchdog {
    pub fn start(monitor: u32, limit: u64) -> io::Result<Self> {
        let (_stop, stopped) = mpsc::channel();
        let pause = move |used: u64| {
            let headroom = limit.saturating_sub(used);
            Duration::from_millis((headroom / BYTES_PER_MILLISECOND).clamp(100, 2000))
        };
        thread::Builder::new().spawn(move || {
            let mut used = 0;
            while stopped.recv_timeout(pause(used)) == Err(RecvTimeoutError::Timeout) {
                used = enforce(monitor, limit);
            }
        })?;
        Ok(Self { _stop })
    }
}

/// Tells what the box used.
fn enforce(monitor: u32, limit: u64) -> u64 {
    // The monitor and the relay come first, and the box would end with either.
    let programs = || family(monitor).into_iter().skip(2);
    let rough: u64 = programs().filter_map(resident).sum();
    if rough <= limit {
        return rough;
    }
    let mut sizes: Vec<_> =
        programs().filter_map(|pid| Some((share(pid).or_else(|| resident(pid))?, pid))).collect();
    sizes.sort_unstable();
    let mut used: u64 = sizes.iter().map(|(bytes, _)| bytes).sum();
    while used > limit
        && let Some((bytes, pid)) = sizes.pop()
    {
        // Checked once the handle is open, because the number may have passed to a host process.
        let handle =
            Pid::from_raw(pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        if let Some(handle) = handle.filter(|_| programs().any(|member| member == pid)) {
            tracing::warn!("ending process {pid}: the box is over its {} of memory", size(limit));
            let _ = pidfd_send_signal(handle, Signal::KILL);
        }
        used -= bytes;
    }
    rough
}

/// Quick to read, but it counts pages that a fork shares once for each process.
fn resident(pid: u32) -> Option<u64> {
    total(pid, "status", &["RssAnon", "RssShmem", "VmSwap"])
}

fn share(pid: u32) -> Option<u64> {
    total(pid, "smaps_rollup", &["Pss_Anon", "Pss_Shmem", "SwapPss"])
}

fn total(pid: u32, file: &str, fields: &[&str]) -> Option<u64> {
    // A process chooses its own name, which need not be text.
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let kibibytes = |line: &str| {
        let (_, value) = line.split_once(':').filter(|(name, _)| fields.contains(name))?;
        value.split_whitespace().next()?.parse::<u64>().ok()
    };
    Some(String::from_utf8_lossy(&bytes).lines().filter_map(kibibytes).sum::<u64>() * 1024)
}
