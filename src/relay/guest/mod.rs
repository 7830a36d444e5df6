//! The relay: it does what the keeper asks, and decides nothing.

mod bars;
mod credential;
mod jobs;
mod listen;
mod observe;
pub mod privileges;
mod processes;
pub mod redirect;
pub mod seccomp;
mod shim;
mod sockets;
mod stream;
mod tether;
mod warden;

use std::io;
use std::net::UdpSocket;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use rustix::process::DumpableBehavior;

use self::jobs::Jobs;
use super::protocol::{self, Answer, Failure, Order, Origin, Report, RequestId, Task};
use super::wire::{self, Inbox};
use crate::base::lock;

/// Abstract, so that it exists only in the box's network namespace and needs no writable folder.
const SHIM_SOCKET: &str = "safedev-relay";

struct Relay {
    link: Mutex<UnixStream>,
    jobs: Jobs,
    listeners: Mutex<sockets::Listeners>,
    name_server: OnceLock<UdpSocket>,
}

/// Plays the part that this process was started for, if it is one of a guest's. Gives its status.
pub fn play_role() -> Option<io::Result<i32>> {
    if let Some(status) = shim::run_if_called() {
        return Some(Ok(status));
    }
    let played = match std::env::args_os().nth(1)?.to_str()? {
        protocol::STREAM_ROLE => stream::main(),
        protocol::REDIRECT_ROLE => redirect::install(),
        protocol::WARDEN_ROLE => warden::main(),
        protocol::CREDENTIAL_ROLE => credential::main(),
        _ => return None,
    };
    Some(played.map(|()| 0))
}

/// Serves the keeper until the link closes.
pub fn serve(link: UnixStream, mut inbox: Inbox) -> io::Result<()> {
    // Otherwise programs in the box, which share the relay's user, could trace it or take its link.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let relay = Arc::new(Relay {
        link: Mutex::new(link.try_clone()?),
        jobs: Jobs::default(),
        listeners: Mutex::default(),
        name_server: OnceLock::new(),
    });
    listen::for_shims(&relay)?;
    relay.in_background(jobs::reap)?;
    while let Some((Order { id, task }, _)) = inbox.receive(&link)? {
        relay.perform(id, task);
    }
    Ok(())
}

impl Relay {
    fn perform(self: &Arc<Self>, id: RequestId, task: Task) {
        let done = |result: io::Result<()>| self.reply(id, result.map(|()| Answer::Done));
        match task {
            Task::Spawn(spawn) => self.jobs.spawn(id, &spawn, |started| match started {
                Ok((pid, fds)) => {
                    self.report(&Report::Reply { id, outcome: Ok(Answer::Spawned { pid }) }, &fds)
                }
                Err(failure) => self.report(&Report::Reply { id, outcome: Err(failure) }, &[]),
            }),
            Task::Resize { job, rows, cols } => done(self.jobs.resize(job, rows, cols)),
            Task::Signal { job, signal } => done(self.jobs.signal(job, signal.local())),
            Task::Kill { pid } => done(processes::signal(pid, rustix::process::Signal::KILL)),
            Task::Listen { port } => done(listen::on_port(self, port)),
            Task::ServeNames => done(listen::for_queries(self)),
            Task::AnswerQuery { to, packet } => {
                done(self.name_server.get().map_or(Ok(0), |it| it.send_to(&packet, to)).map(drop))
            }
            Task::End { job } => self.reply_later(id, move |relay| {
                relay.jobs.end(job);
                Ok(Answer::Done)
            }),
            Task::Listeners => {
                self.reply(id, Ok(Answer::Listeners(lock(&self.listeners).current())))
            }
            Task::Dial { port } => {
                let dial = move |relay: &Self| match sockets::dial(port) {
                    Ok(stream) => relay
                        .report(&Report::Reply { id, outcome: Ok(Answer::Done) }, &[stream.into()]),
                    Err(error) => relay.reply(id, Err(error)),
                };
                self.in_background(dial).unwrap_or_else(|error| self.reply(id, Err(error)));
            }
            Task::Processes => self.reply(id, Ok(Answer::Processes(processes::all()))),
            Task::ConfirmEmpty => done(jobs::confirm_none()),
            Task::Owner { port } => {
                let origin = sockets::owner_of_port(port).map(|pid| self.origin(pid));
                self.reply(id, Ok(Answer::Origin(origin.unwrap_or_default())));
            }
            Task::AwaitExit { pid } => self.reply_later(id, move |_| {
                processes::await_exit(pid, None);
                Ok(Answer::Done)
            }),
            Task::Observe { paths, host_port } => {
                self.reply(id, observe::boundary(paths, host_port).map(Answer::Observed));
            }
        }
    }

    fn origin(&self, pid: u32) -> Origin {
        let lineage = processes::lineage(pid);
        let job = lineage.iter().find_map(|process| self.jobs.of_session(process.session));
        Origin { lineage, job }
    }

    fn reply(&self, id: RequestId, result: io::Result<Answer>) {
        let outcome = result.map_err(|error| Failure { message: error.to_string(), status: 1 });
        self.report(&Report::Reply { id, outcome }, &[]);
    }

    fn reply_later(
        self: &Arc<Self>,
        id: RequestId,
        work: impl FnOnce(&Self) -> io::Result<Answer> + Send + 'static,
    ) {
        if let Err(error) = self.in_background(move |relay| relay.reply(id, work(relay))) {
            self.reply(id, Err(error));
        }
    }

    fn in_background(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) + Send + 'static,
    ) -> io::Result<()> {
        let relay = Arc::clone(self);
        thread::Builder::new().spawn(move || work(&relay)).map(drop)
    }

    fn report(&self, report: &Report, fds: &[OwnedFd]) {
        // A broken link ends `serve`, which ends the box.
        let _ = wire::send(&*lock(&self.link), report, fds);
    }
}

fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
