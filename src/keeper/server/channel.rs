//! A socket of framed messages, for async code. A wait on it can be cancelled at any point.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::relay::wire::{self, Inbox};

const MOST_QUEUED: usize = 64;

pub struct Channel {
    socket: Arc<AsyncFd<OwnedFd>>,
    inbox: Mutex<Inbox>,
    outbox: mpsc::Sender<Outgoing>,
}

struct Outgoing {
    frame: Vec<u8>,
    fds: Vec<OwnedFd>,
    written: Option<oneshot::Sender<()>>,
}

impl Channel {
    pub fn new(socket: UnixStream, frame_limit: usize) -> io::Result<Self> {
        let socket = Arc::new(watched(socket.into())?);
        let (outbox, queue) = mpsc::channel(MOST_QUEUED);
        tokio::spawn(write_queued(socket.clone(), queue));
        Ok(Self { socket, inbox: Mutex::new(Inbox::new(frame_limit)), outbox })
    }

    /// `None` when the peer has gone.
    pub async fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        let mut inbox = self.inbox.lock().await;
        loop {
            // A peer that never pauses must not starve the other tasks.
            tokio::task::coop::consume_budget().await;
            if let Some(message) = inbox.take()? {
                return Ok(Some(message));
            }
            if !self.socket.async_io(Interest::READABLE, |socket| inbox.fill(socket)).await? {
                return Ok(None);
            }
        }
    }

    /// Returns when the message is written.
    pub async fn send(
        &self,
        message: &(impl Serialize + Sync),
        fds: Vec<OwnedFd>,
    ) -> io::Result<()> {
        let (written, confirmed) = oneshot::channel();
        let frame = wire::encode(message, fds.len())?;
        let _ = self.outbox.send(Outgoing { frame, fds, written: Some(written) }).await;
        confirmed.await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Never waits: a peer that has stopped reading misses the message.
    pub fn post(&self, message: &impl Serialize) {
        if let Ok(frame) = wire::encode(message, 0) {
            let _ = self.outbox.try_send(Outgoing { frame, fds: Vec::new(), written: None });
        }
    }

    pub fn hang_up(&self) {
        let _ = rustix::net::shutdown(self.socket.get_ref(), rustix::net::Shutdown::Both);
    }

    pub fn is_closed(&self) -> bool {
        let mut socket = [PollFd::new(self.socket.get_ref(), PollFlags::IN)];
        let polled = poll(&mut socket, Some(&Timespec::default()));
        polled.is_ok() && socket[0].revents().contains(PollFlags::HUP)
    }
}

async fn write_queued(
    socket: Arc<AsyncFd<OwnedFd>>,
    mut queue: mpsc::Receiver<Outgoing>,
) -> io::Result<()> {
    while let Some(Outgoing { frame, mut fds, written }) = queue.recv().await {
        let mut rest = frame.as_slice();
        while !rest.is_empty() {
            let write = |socket: &OwnedFd| wire::send_part(socket, rest, &fds);
            rest = &rest[socket.async_io(Interest::WRITABLE, write).await?..];
            fds.clear();
        }
        written.map(|written| written.send(()));
    }
    Ok(())
}

/// Makes a descriptor non-blocking, and has the runtime watch it.
#[allow(unsafe_code)]
pub fn watched(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&fd, true)?;
    // SAFETY: the descriptor is owned, and nothing here takes it back or replaces it.
    Ok(unsafe { AsyncFd::register(fd) }?)
}
