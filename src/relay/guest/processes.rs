//! The box's processes, as its /proc tells of them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal};

use crate::relay::protocol::Process;

/// These keep a report below the frame limit, whatever runs.
const LONGEST_COMMAND: u64 = 1024;
const MOST_PROCESSES: usize = 4096;
const DEEPEST_LINEAGE: usize = 64;

/// The unit of CPU time in /proc on every architecture.
const TICK_MS: u64 = 10;

pub fn all() -> Vec<Process> {
    pids().filter_map(describe).take(MOST_PROCESSES).collect()
}

/// The process and its ancestors, without the relay.
pub fn lineage(pid: u32) -> Vec<Process> {
    std::iter::successors(describe(pid), |child| describe(child.parent))
        .take_while(|process| process.pid != std::process::id())
        .take(DEEPEST_LINEAGE)
        .collect()
}

/// The members of a session and what descends from them, which may have left it.
pub fn of_session(session: u32) -> Vec<u32> {
    let all: Vec<_> = pids().filter_map(describe).collect();
    let mut members = HashSet::new();
    loop {
        let known = members.len();
        for process in &all {
            if process.session == session || members.contains(&process.parent) {
                members.insert(process.pid);
            }
        }
        if members.len() == known {
            return members.into_iter().collect();
        }
    }
}

pub fn pid(number: u32) -> io::Result<Pid> {
    let valid = i32::try_from(number).ok().and_then(Pid::from_raw);
    valid.ok_or_else(|| io::Error::other(format!("there is no process {number}")))
}

pub fn signal(number: u32, signal: Signal) -> io::Result<()> {
    Ok(process::kill_process(pid(number)?, signal)?)
}

pub fn await_exit(number: u32, deadline: Option<Instant>) {
    let opened = pid(number).and_then(|pid| Ok(process::pidfd_open(pid, PidfdFlags::empty())?));
    let Ok(handle) = opened else { return };
    let _ = rustix::io::retry_on_intr(|| {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        poll(&mut [PollFd::new(&handle, PollFlags::IN)], timeout.as_ref())
    });
}

pub fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn describe(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name may itself hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    let number = |index: usize| fields.get(index)?.parse::<u64>().ok();

    let mut command = Vec::new();
    let file = File::open(format!("/proc/{pid}/cmdline")).ok()?;
    file.take(LONGEST_COMMAND).read_to_end(&mut command).ok()?;
    let command = String::from_utf8_lossy(&command);
    // Bytes that are no text have grown threefold.
    let command = &command[..command.floor_char_boundary(LONGEST_COMMAND as usize)];
    let command = Some(command.trim_end_matches('\0')).filter(|words| !words.is_empty());
    Some(Process {
        pid,
        parent: number(1)? as u32,
        session: number(3)? as u32,
        argv: command.unwrap_or(name).split('\0').map(str::to_owned).collect(),
        rss_bytes: number(21)? * rustix::param::page_size() as u64,
        cpu_time_ms: (number(11)? + number(12)?) * TICK_MS,
        age_ms: uptime_ms().saturating_sub(number(19)? * TICK_MS),
    })
}

fn uptime_ms() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    (now.tv_sec * 1000 + now.tv_nsec / 1_000_000).unsigned_abs()
}
