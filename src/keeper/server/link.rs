//! The keeper's end of the link to a relay. Whatever comes over it is a claim, not a fact.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{Report as Error, Result, bail, eyre};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::channel::Channel;
use crate::base::lock;
use crate::keeper::protocol::Refusal;
use crate::relay::protocol::{
    Answer, Failure, Listener, Order, Origin, Process, Report, RequestId, Spawn, Task,
};
use crate::relay::wire::BOX_FRAME_LIMIT;

const TIME_TO_REPLY: Duration = Duration::from_secs(60);
/// A box's connections beyond these are closed at once.
const MOST_CONNECTIONS: usize = 4096;
const MOST_SHIMS: usize = 64;
const MOST_QUERIES: usize = 2048;

type Outcome = (Result<Answer, Failure>, Vec<OwnedFd>);

pub struct Link {
    channel: Channel,
    last_id: AtomicU64,
    /// `None` once the link has closed.
    waiting: Mutex<Option<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    replies: HashMap<RequestId, oneshot::Sender<Outcome>>,
    exits: HashMap<RequestId, oneshot::Sender<i32>>,
}

/// Something in the box that wants the keeper. It counts against the limit while its permit lives.
pub enum Arrival {
    Connection { to: SocketAddr, from_port: u16, stream: UnixStream, permit: OwnedSemaphorePermit },
    Query { from: SocketAddr, packet: Vec<u8>, permit: OwnedSemaphorePermit },
    Shim { origin: Origin, stream: UnixStream, permit: OwnedSemaphorePermit },
}

pub struct Spawned {
    pub pid: u32,
    pub fds: Vec<OwnedFd>,
    /// Fails if the box stops first.
    pub exit: oneshot::Receiver<i32>,
}

impl Link {
    pub fn new(stream: UnixStream) -> Result<Self> {
        let channel = Channel::new(stream, BOX_FRAME_LIMIT)?;
        Ok(Self {
            channel,
            last_id: AtomicU64::new(0),
            waiting: Mutex::new(Some(Waiting::default())),
        })
    }

    /// Delivers replies and arrivals until the link closes or the relay talks nonsense.
    pub async fn listen(&self, mut on_arrival: impl FnMut(Arrival)) {
        let [connections, queries, shims] =
            [MOST_CONNECTIONS, MOST_QUERIES, MOST_SHIMS].map(|n| Arc::new(Semaphore::new(n)));
        while let Ok(Some((report, mut fds))) = self.channel.receive().await {
            let mut admit = |limit: &Arc<Semaphore>| {
                Some((UnixStream::from(fds.pop()?), limit.clone().try_acquire_owned().ok()?))
            };
            match report {
                Report::Reply { id, outcome } => {
                    let waiter = self.with_waiting(|waiting| waiting.replies.remove(&id));
                    waiter.map(|waiter| waiter.send((outcome, fds)));
                }
                Report::Exited { job, status } => {
                    let waiter = self.with_waiting(|waiting| waiting.exits.remove(&job));
                    waiter.map(|waiter| waiter.send(status));
                }
                Report::Connection { to, from_port } => {
                    if let Some((stream, permit)) = admit(&connections) {
                        on_arrival(Arrival::Connection { to, from_port, stream, permit });
                    }
                }
                Report::Query { from, packet } => {
                    if let Ok(permit) = queries.clone().try_acquire_owned() {
                        on_arrival(Arrival::Query { from, packet, permit });
                    }
                }
                Report::Shim(origin) => {
                    if let Some((stream, permit)) = admit(&shims) {
                        on_arrival(Arrival::Shim { origin, stream, permit });
                    }
                }
            }
        }
        *lock(&self.waiting) = None;
    }

    /// The id for a job, which its questions may name as soon as it has been spawned.
    pub fn next_id(&self) -> RequestId {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub async fn spawn(&self, job: RequestId, spawn: Spawn) -> Result<Spawned> {
        let expected = if spawn.terminal.is_some() { 1 } else { 3 };
        let (exited, exit) = oneshot::channel();
        self.with_waiting(|waiting| waiting.exits.insert(job, exited));
        let reply = self.timely(job, Task::Spawn(spawn)).await;
        if reply.is_err() {
            self.with_waiting(|waiting| waiting.exits.remove(&job));
        }
        match reply? {
            (Answer::Spawned { pid }, fds) if fds.len() == expected => {
                Ok(Spawned { pid, fds, exit })
            }
            _ => Err(nonsense()),
        }
    }

    pub async fn request(&self, task: Task) -> Result<Answer> {
        Ok(self.timely(self.next_id(), task).await?.0)
    }

    pub async fn processes(&self) -> Result<Vec<Process>> {
        match self.request(Task::Processes).await? {
            Answer::Processes(processes) => Ok(processes),
            _ => Err(nonsense()),
        }
    }

    pub async fn owner(&self, port: u16) -> Result<Origin> {
        match self.request(Task::Owner { port }).await? {
            Answer::Origin(origin) => Ok(origin),
            _ => Err(nonsense()),
        }
    }

    pub async fn listeners(&self) -> Result<Vec<Listener>> {
        match self.request(Task::Listeners).await? {
            Answer::Listeners(listeners) => Ok(listeners),
            _ => Err(nonsense()),
        }
    }

    pub async fn dial(&self, port: u16) -> Result<UnixStream> {
        let (_, mut fds) = self.timely(self.next_id(), Task::Dial { port }).await?;
        fds.pop().map(UnixStream::from).ok_or_else(nonsense)
    }

    /// Returns when the process or the whole box has ended.
    pub async fn await_exit(&self, pid: u32) {
        let _ = self.exchange(self.next_id(), Task::AwaitExit { pid }).await;
    }

    async fn timely(&self, id: RequestId, task: Task) -> Result<(Answer, Vec<OwnedFd>)> {
        tokio::time::timeout(TIME_TO_REPLY, self.exchange(id, task)).await.unwrap_or_else(|_| {
            self.with_waiting(|waiting| waiting.replies.remove(&id));
            bail!("the box does not answer; `safedev stop` ends it")
        })
    }

    async fn exchange(&self, id: RequestId, task: Task) -> Result<(Answer, Vec<OwnedFd>)> {
        let stopped = || eyre!("the box has stopped");
        let (replied, reply) = oneshot::channel();
        self.with_waiting(|waiting| waiting.replies.insert(id, replied));
        self.channel.send(&Order { id, task }, Vec::new()).await.map_err(|_| stopped())?;
        match reply.await.map_err(|_| stopped())? {
            (Ok(answer), fds) => Ok((answer, fds)),
            (Err(Failure { message, status }), _) => Err(Refusal { message, status }.into()),
        }
    }

    fn with_waiting<T>(&self, work: impl FnOnce(&mut Waiting) -> Option<T>) -> Option<T> {
        lock(&self.waiting).as_mut().and_then(work)
    }
}

pub fn nonsense() -> Error {
    eyre!("the box gave an answer that makes no sense; `safedev stop` ends it")
}
