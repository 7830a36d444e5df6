//! One descriptor's two directions, each with its own flow control and its own end.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::net::{Shutdown, shutdown};

use super::{Event, WINDOW};
use crate::relay::wire::invalid;

pub struct Channel {
    fd: OwnedFd,
    reading: bool,
    /// What the peer has room for.
    credit: usize,
    writing: Writing,
    undelivered: VecDeque<u8>,
    /// Delivered, and not yet credited to the peer.
    delivered: usize,
}

#[derive(PartialEq)]
enum Writing {
    Open,
    /// The peer has finished, and what it sent is still being delivered.
    Draining,
    Closed,
}

/// Takes what a channel has to tell its other end.
pub type Tell<'a> = &'a mut dyn FnMut(Event);

impl Channel {
    pub fn new(fd: OwnedFd, tell: Tell) -> io::Result<Self> {
        ioctl_fionbio(&fd, true)?;
        let reading = fcntl_getfl(&fd)? & OFlags::RWMODE != OFlags::WRONLY;
        if !reading {
            tell(Event::Finished);
        }
        let (writing, undelivered) = (Writing::Open, VecDeque::new());
        Ok(Self { fd, reading, credit: WINDOW, writing, undelivered, delivered: 0 })
    }

    pub fn is_done(&self) -> bool {
        !self.reading && self.writing == Writing::Closed
    }

    pub fn interest(&self, may_read: bool) -> PollFlags {
        let mut interest = PollFlags::empty();
        interest.set(PollFlags::IN, may_read && self.reading && self.credit > 0);
        interest.set(PollFlags::OUT, !self.undelivered.is_empty());
        interest
    }

    /// Acts on what the other end said.
    pub fn hear(&mut self, event: Event) -> io::Result<()> {
        match event {
            Event::Data(bytes) if self.writing == Writing::Open => {
                if self.undelivered.len() + self.delivered + bytes.len() > WINDOW {
                    return Err(invalid("more data than a channel has room for"));
                }
                self.undelivered.extend(bytes);
            }
            Event::Finished if self.writing == Writing::Open => {
                self.writing = Writing::Draining;
                self.finish_if_drained();
            }
            // These crossed this end's refusal.
            Event::Data(_) | Event::Finished => {}
            Event::Credit(bytes) => self.credit = self.credit.saturating_add(bytes),
            Event::Refused => {
                self.reading = false;
                // Pipes and PTYs have no half to shut. They close when both directions are done.
                let _ = shutdown(&self.fd, Shutdown::Read);
            }
        }
        Ok(())
    }

    /// Moves what can be moved without waiting.
    pub fn serve(&mut self, may_read: bool, buffer: &mut [u8], tell: Tell) {
        let interest = self.interest(may_read);
        if interest.contains(PollFlags::OUT) {
            self.deliver(tell);
        }
        if interest.contains(PollFlags::IN) {
            self.collect(buffer, tell);
        }
    }

    fn deliver(&mut self, tell: Tell) {
        match write(&self.fd, self.undelivered.as_slices().0) {
            Ok(length) => {
                self.undelivered.drain(..length);
                self.delivered += length;
                if self.delivered >= WINDOW / 4 {
                    tell(Event::Credit(std::mem::take(&mut self.delivered)));
                }
                self.finish_if_drained();
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => self.refuse(tell),
        }
    }

    fn collect(&mut self, buffer: &mut [u8], tell: Tell) {
        let room = buffer.len().min(self.credit);
        match read(&self.fd, &mut buffer[..room]) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            // A PTY tells its end with an error.
            Ok(0) | Err(_) => {
                self.reading = false;
                tell(Event::Finished);
                // An empty write tells a close from a half-close, which poll cannot on a Mac.
                if !matches!(write(&self.fd, &[]), Ok(_) | Err(Errno::AGAIN | Errno::INTR)) {
                    self.refuse(tell);
                }
            }
            Ok(length) => {
                self.credit -= length;
                tell(Event::Data(buffer[..length].to_vec()));
            }
        }
    }

    fn finish_if_drained(&mut self) {
        if self.writing == Writing::Draining && self.undelivered.is_empty() {
            self.writing = Writing::Closed;
            let _ = shutdown(&self.fd, Shutdown::Write);
        }
    }

    fn refuse(&mut self, tell: Tell) {
        (self.writing, self.undelivered) = (Writing::Closed, VecDeque::new());
        tell(Event::Refused);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
