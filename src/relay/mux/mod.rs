//! The relay's link over one byte stream, such as ssh's or a container's standard input and output.
//!
//! Each descriptor that the relay passes becomes a channel on the stream, and comes out on the host
//! as a socket. The keeper so gets the same link as from a native box.

mod channel;
mod pump;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use serde::{Deserialize, Serialize};

use self::pump::{Pump, Side};
use super::wire::invalid;

/// The guest's first bytes, by which the host knows that a relay runs.
const GREETING: &[u8] = b"safedev-relay-1\n";

/// The most data in one frame.
const CHUNK: usize = 32 << 10;
/// What one channel may have under way in one direction.
const WINDOW: usize = 128 << 10;
/// Further descriptors arrive closed. With the window, this bounds what a box can make the host hold.
const MOST_CHANNELS: usize = 2048;

/// Both ends count the descriptors that were passed, so a number is never used twice.
type ChannelId = u64;

#[derive(Debug, Serialize, Deserialize)]
enum Frame {
    /// Bytes of the link itself, and how many channels open with them.
    Link(#[serde(with = "serde_bytes")] Vec<u8>, u8),
    Channel(ChannelId, Event),
}

#[derive(Debug, Serialize, Deserialize)]
enum Event {
    Data(#[serde(with = "serde_bytes")] Vec<u8>),
    /// So many bytes were delivered, and may be sent anew.
    Credit(usize),
    /// The sender has no more to say.
    Finished,
    /// The sender can deliver no more.
    Refused,
}

/// The host's end. Waits up to `patience` for the relay's greeting, and gives the link.
///
/// When the link closes, so does the stream, and the other way round. A guest that breaks the
/// rules loses both, and `on_fault` is told why.
pub fn host(
    from_guest: impl Into<OwnedFd>,
    to_guest: impl Into<OwnedFd>,
    patience: Duration,
    on_fault: impl FnOnce(io::Error) + Send + 'static,
) -> io::Result<UnixStream> {
    let input = from_guest.into();
    await_greeting(&input, Instant::now() + patience)?;
    let (link, keepers_end) = UnixStream::pair()?;
    let pump = Pump::new(Side::Host, input, to_guest.into(), link)?;
    thread::Builder::new().name("mux".into()).spawn(move || pump.run().map_err(on_fault))?;
    Ok(keepers_end)
}

/// The guest's end. Carries `link`, whose other end the relay holds, until either side is gone.
pub fn guest(from_host: OwnedFd, to_host: OwnedFd, link: UnixStream) -> io::Result<()> {
    let mut output = std::fs::File::from(to_host);
    io::Write::write_all(&mut output, GREETING)?;
    Pump::new(Side::Guest, from_host, output.into(), link)?.run()
}

fn await_greeting(input: &OwnedFd, deadline: Instant) -> io::Result<()> {
    let mut heard = [0; GREETING.len()];
    let mut length = 0;
    while length < heard.len() {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        if retry_on_intr(|| poll(&mut [PollFd::new(input, PollFlags::IN)], left.as_ref()))? == 0 {
            return Err(io::Error::new(ErrorKind::TimedOut, "the relay did not answer in time"));
        }
        match retry_on_intr(|| rustix::io::read(input, &mut heard[length..]))? {
            0 => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the relay did not start")),
            more => length += more,
        }
        if !GREETING.starts_with(&heard[..length]) {
            let heard = heard[..length].escape_ascii();
            return Err(invalid(format!("something other than the relay answered: {heard}")));
        }
    }
    Ok(())
}
