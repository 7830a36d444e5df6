//! The programs that the keeper started, each the leader of a session.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use rustix::fs::{Access, access};
use rustix::process::{self, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::{Relay, processes, shell_status};
use crate::base::lock;
use crate::relay::protocol::{Failure, Report, RequestId, Spawn};
use crate::terminal::pty::Pty;

const TIME_TO_HANG_UP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Jobs {
    table: Mutex<Table>,
    spawned: Condvar,
}

#[derive(Default)]
struct Table {
    /// By process id, which is also the session's id. An ended job stays while its session does.
    jobs: HashMap<u32, Job>,
    spawn_count: u64,
}

struct Job {
    id: RequestId,
    pty: Option<Pty>,
    running: bool,
}

impl Jobs {
    /// `announce` runs before the job can be reaped, so its start is reported before its end.
    pub fn spawn(
        &self,
        id: RequestId,
        spawn: &Spawn,
        announce: impl FnOnce(Result<(u32, Vec<OwnedFd>), Failure>),
    ) {
        let mut table = lock(&self.table);
        table.forget_empty_sessions();
        announce(start(spawn).map(|(pid, pty, fds)| {
            table.jobs.insert(pid, Job { id, pty, running: true });
            table.spawn_count += 1;
            self.spawned.notify_one();
            (pid, fds)
        }));
    }

    pub fn resize(&self, id: RequestId, rows: u16, cols: u16) -> io::Result<()> {
        let table = lock(&self.table);
        let pty = table.find(id).and_then(|(_, job)| job.pty.as_ref());
        pty.map_or(Ok(()), |pty| pty.resize(rows, cols))
    }

    pub fn signal(&self, id: RequestId, signal: Signal) -> io::Result<()> {
        match lock(&self.table).find(id) {
            Some((pid, job)) if job.running => {
                Ok(process::kill_process_group(processes::pid(pid)?, signal)?)
            }
            _ => Ok(()),
        }
    }

    pub fn end(&self, id: RequestId) {
        let Some((session, _)) = lock(&self.table).find(id) else { return };
        let members = processes::of_session(session);
        for signal in [Signal::HUP, Signal::CONT] {
            members.iter().for_each(|pid| drop(processes::signal(*pid, signal)));
        }
        let deadline = Instant::now() + TIME_TO_HANG_UP;
        members.iter().for_each(|pid| processes::await_exit(*pid, Some(deadline)));
        for pid in processes::of_session(session) {
            let _ = processes::signal(pid, Signal::KILL);
        }
    }

    pub fn of_session(&self, session: u32) -> Option<RequestId> {
        lock(&self.table).jobs.get(&session).map(|job| job.id)
    }
}

impl Table {
    fn find(&self, id: RequestId) -> Option<(u32, &Job)> {
        self.jobs.iter().find(|(_, job)| job.id == id).map(|(pid, job)| (*pid, job))
    }

    fn forget_empty_sessions(&mut self) {
        // Now and then, because it reads every process.
        if self.spawn_count % 64 == 63 {
            let all = processes::all();
            self.jobs.retain(|pid, job| job.running || all.iter().any(|p| p.session == *pid));
        }
    }
}

/// Every process of the box descends from the relay, and an orphan becomes its child.
pub fn confirm_none() -> io::Result<()> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    match process::waitid(WaitId::All, options) {
        Err(rustix::io::Errno::CHILD) => Ok(()),
        _ => Err(ErrorKind::ResourceBusy.into()),
    }
}

/// Collects every child, the orphans of the whole box among them.
pub fn reap(relay: &Relay) {
    let jobs = &relay.jobs;
    loop {
        let seen = lock(&jobs.table).spawn_count;
        // Only peek here: a spawn that fails waits for its own child, under the lock.
        let peeked = process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        let mut table = lock(&jobs.table);
        if matches!(peeked, Err(rustix::io::Errno::CHILD)) {
            drop(jobs.spawned.wait_while(table, |table| table.spawn_count == seen));
            continue;
        }
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let job = table.jobs.get_mut(&pid.as_raw_pid().unsigned_abs());
            if let Some(job) = job.filter(|job| job.running) {
                (job.running, job.pty) = (false, None);
                let status = shell_status(ExitStatus::from_raw(status.as_raw()));
                relay.report(&Report::Exited { job: job.id, status }, &[]);
            }
        }
    }
}

fn start(spawn: &Spawn) -> Result<(u32, Option<Pty>, Vec<OwnedFd>), Failure> {
    let fail = |status, message| Failure { message, status };
    let (program, args) = spawn.argv.split_first().ok_or_else(|| fail(1, "no command".into()))?;
    let name = program.to_string_lossy();
    if !spawn.directory.is_dir() {
        return Err(fail(1, format!("the box has no folder {}", spawn.directory.display())));
    }
    let cannot_run = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => fail(127, format!("{name}: command not found in the box")),
        _ => fail(126, format!("{name}: cannot be run in the box: {error}")),
    };
    let path = spawn.env.iter().rfind(|(name, _)| name == "PATH").map_or("", |(_, path)| path);
    let found =
        locate(program, std::env::split_paths(path), &spawn.directory).map_err(cannot_run)?;

    let mut command = Command::new(found);
    command.args(args).env_clear().envs(spawn.env.clone()).current_dir(&spawn.directory);
    match spawn.terminal {
        Some((rows, cols)) => Pty::spawn(&command, rows, cols)
            .and_then(|pty| pty.channel().map(|channel| (pty.pid, Some(pty), vec![channel]))),
        None => on_pipes(command.arg0(program)).map(|(pid, pipes)| (pid, None, pipes)),
    }
    .map_err(cannot_run)
}

#[allow(unsafe_code)]
fn on_pipes(command: &mut Command) -> io::Result<(u32, Vec<OwnedFd>)> {
    // SAFETY: setsid is a bare system call, which is allowed between fork and exec.
    unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) };
    let child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pid = child.id();
    let pipes =
        [child.stdin.map(Into::into), child.stdout.map(Into::into), child.stderr.map(Into::into)];
    Ok((pid, pipes.into_iter().flatten().collect()))
}

/// Finds a program as a shell in `directory` would.
pub fn locate(
    program: &OsStr,
    path: impl Iterator<Item = PathBuf>,
    directory: &Path,
) -> io::Result<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        let file = directory.join(program);
        access(&file, Access::EXEC_OK)?;
        return Ok(file);
    }
    path.map(|folder| directory.join(folder).join(program))
        .find(|file| access(file, Access::EXEC_OK).is_ok() && file.is_file())
        .ok_or_else(|| ErrorKind::NotFound.into())
}
