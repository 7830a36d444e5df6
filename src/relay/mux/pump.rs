//! The one loop that moves bytes between the stream, the link and the channels. It never blocks on
//! any of them, so a channel that nobody reads holds up no other.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};

use super::channel::Channel;
use super::{CHUNK, ChannelId, Event, Frame, MOST_CHANNELS};
use crate::relay::wire::{self, Inbox, MOST_DESCRIPTORS, READ_SIZE, invalid};

/// With this much waiting for the stream, nothing more is read for it.
const FULL: usize = 4 * CHUNK;
/// Answers still queue when it is full. Only a peer that talks and never listens gets them this far.
const OVERRUN: usize = 4 << 20;

#[derive(PartialEq)]
pub enum Side {
    Host,
    Guest,
}

#[derive(Clone, Copy)]
enum Ready {
    Channel(ChannelId),
    LinkIn,
    LinkOut,
    Input,
    Output,
}

pub struct Pump {
    side: Side,
    input: OwnedFd,
    inbox: Inbox,
    output: OwnedFd,
    outbox: Outbox,
    link: UnixStream,
    /// While it holds something, the stream waits: the link has no flow control of its own.
    for_link: Option<(Vec<u8>, Vec<OwnedFd>)>,
    channels: HashMap<ChannelId, Channel>,
    opened: ChannelId,
    round: usize,
}

#[derive(Default)]
struct Outbox(VecDeque<u8>);

impl Outbox {
    fn push(&mut self, frame: &Frame) {
        // Encoding fails only beyond 4 GiB.
        self.0.extend(&wire::encode(frame, 0).unwrap_or_default());
    }

    fn has_room(&self) -> bool {
        self.0.len() < FULL
    }
}

impl Pump {
    pub fn new(side: Side, input: OwnedFd, output: OwnedFd, link: UnixStream) -> io::Result<Self> {
        for fd in [input.as_fd(), output.as_fd(), link.as_fd()] {
            ioctl_fionbio(fd, true)?;
        }
        Ok(Self {
            side,
            input,
            inbox: Inbox::new(CHUNK + 32),
            output,
            outbox: Outbox::default(),
            link,
            for_link: None,
            channels: HashMap::new(),
            opened: 0,
            round: 0,
        })
    }

    /// Returns when the stream or the link has closed.
    pub fn run(mut self) -> io::Result<()> {
        let mut buffer = vec![0; CHUNK];
        loop {
            for ready in self.wait()? {
                let Err(error) = self.serve(ready, &mut buffer) else { continue };
                match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::Interrupted => {}
                    ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => return Ok(()),
                    _ => return Err(error),
                }
            }
            while self.for_link.is_none() {
                let Some((frame, _)) = self.inbox.take()? else { break };
                self.hear(frame)?;
            }
            if self.outbox.0.len() > OVERRUN {
                return Err(invalid("the other end does not read what it is sent"));
            }
        }
    }

    fn wait(&mut self) -> io::Result<Vec<Ready>> {
        self.round = self.round.wrapping_add(1);
        let has_room = self.outbox.has_room();
        let when = |wanted: bool, flags| if wanted { flags } else { PollFlags::empty() };
        let mut watched: Vec<(Ready, BorrowedFd, PollFlags)> = (self.channels.iter())
            .map(|(id, channel)| (Ready::Channel(*id), channel.as_fd(), channel.interest(has_room)))
            .collect();
        // Taking turns at going first, since the first may use up the room.
        watched.rotate_left(self.round.checked_rem(self.channels.len()).unwrap_or(0));
        // The link comes after the channels, so that a program's output tends to precede its end.
        watched.extend([
            (Ready::LinkIn, self.link.as_fd(), when(has_room, PollFlags::IN)),
            (Ready::LinkOut, self.link.as_fd(), when(self.for_link.is_some(), PollFlags::OUT)),
            (Ready::Output, self.output.as_fd(), when(!self.outbox.0.is_empty(), PollFlags::OUT)),
        ]);
        watched.retain(|(_, _, flags)| !flags.is_empty());
        // Watched even while it has to wait, for its hang-up.
        let input = when(self.for_link.is_none(), PollFlags::IN);
        watched.push((Ready::Input, self.input.as_fd(), input));

        let mut fds: Vec<_> =
            watched.iter().map(|(_, fd, flags)| PollFd::from_borrowed_fd(*fd, *flags)).collect();
        retry_on_intr(|| poll(&mut fds, None))?;
        let woken = watched.iter().zip(&fds).filter(|(_, fd)| !fd.revents().is_empty());
        Ok(woken.map(|((ready, ..), _)| *ready).collect())
    }

    fn serve(&mut self, ready: Ready, buffer: &mut [u8]) -> io::Result<()> {
        match ready {
            Ready::Channel(id) => self.with_channel(id, |channel, outbox| {
                let has_room = outbox.has_room();
                channel
                    .serve(has_room, buffer, &mut |event| outbox.push(&Frame::Channel(id, event)));
                Ok(())
            })?,
            Ready::LinkIn => {
                let (length, fds) = wire::receive_part(&self.link, &mut buffer[..READ_SIZE])?;
                let bytes = buffer[..unless_closed(length)?].to_vec();
                self.outbox.push(&Frame::Link(bytes, u8::try_from(fds.len()).map_err(invalid)?));
                fds.into_iter().try_for_each(|fd| self.open(fd))?;
            }
            Ready::LinkOut => {
                if let Some((bytes, fds)) = &mut self.for_link {
                    bytes.drain(..wire::send_part(&self.link, bytes, fds)?);
                    fds.clear();
                }
                self.for_link.take_if(|(bytes, _)| bytes.is_empty());
            }
            Ready::Input => {
                let length = unless_closed(rustix::io::read(&self.input, &mut *buffer)?)?;
                self.inbox.push(&buffer[..length]);
            }
            Ready::Output => {
                let length = rustix::io::write(&self.output, self.outbox.0.as_slices().0)?;
                self.outbox.0.drain(..length);
            }
        }
        Ok(())
    }

    fn hear(&mut self, frame: Frame) -> io::Result<()> {
        match frame {
            Frame::Channel(id, event) => self.with_channel(id, |channel, _| channel.hear(event)),
            Frame::Link(bytes, count) => {
                let most = if self.side == Side::Host { MOST_DESCRIPTORS } else { 0 };
                if bytes.is_empty() || usize::from(count) > most {
                    return Err(invalid("descriptors that no message can carry"));
                }
                let mut passed = Vec::new();
                for _ in 0..count {
                    let (ours, keepers) = UnixStream::pair()?;
                    self.open(ours.into())?;
                    passed.push(keepers.into());
                }
                self.for_link = Some((bytes, passed));
                Ok(())
            }
        }
    }

    fn open(&mut self, fd: OwnedFd) -> io::Result<()> {
        let id = self.opened;
        self.opened += 1;
        let mut tell = |event| self.outbox.push(&Frame::Channel(id, event));
        if self.channels.len() < MOST_CHANNELS {
            self.channels.insert(id, Channel::new(fd, &mut tell)?);
        } else {
            tell(Event::Finished);
            tell(Event::Refused);
        }
        Ok(())
    }

    /// A channel that is gone is passed over, since frames for it may still have been under way.
    fn with_channel(
        &mut self,
        id: ChannelId,
        work: impl FnOnce(&mut Channel, &mut Outbox) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(channel) = self.channels.get_mut(&id) else { return Ok(()) };
        work(channel, &mut self.outbox)?;
        if channel.is_done() {
            self.channels.remove(&id);
        }
        Ok(())
    }
}

fn unless_closed(length: usize) -> io::Result<usize> {
    if length == 0 { Err(ErrorKind::BrokenPipe.into()) } else { Ok(length) }
}
