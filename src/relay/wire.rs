//! Messages, with descriptors attached, over a unix socket.
//!
//! A frame is the payload's length (four bytes, little-endian), the number of descriptors (one
//! byte) and a postcard payload.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

const HEADER: usize = 5;
pub const MOST_DESCRIPTORS: usize = 3;
pub const READ_SIZE: usize = 16 * 1024;
const CONTROL_SPACE: usize = rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS));

/// The largest frame taken from a box. Linux allows a command line a quarter of this.
pub const BOX_FRAME_LIMIT: usize = 8 << 20;

pub fn encode(message: &impl Serialize, descriptors: usize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, vec![0; HEADER]).map_err(invalid)?;
    let length = u32::try_from(frame.len() - HEADER).map_err(invalid)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    frame[4] = u8::try_from(descriptors).map_err(invalid)?;
    Ok(frame)
}

/// One write. The descriptors go with its first byte.
pub fn send_part(socket: impl AsFd, bytes: &[u8], fds: &[OwnedFd]) -> io::Result<usize> {
    let borrowed: Vec<BorrowedFd> = fds.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); CONTROL_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(&borrowed)) {
        return Err(invalid("too many descriptors"));
    }
    let parts = [IoSlice::new(bytes)];
    Ok(retry_on_intr(|| sendmsg(&socket, &parts, &mut control, SendFlags::empty()))?)
}

/// One read: how many bytes came, none when the peer has gone, and the descriptors with them.
pub fn receive_part(socket: impl AsFd, buffer: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    #[cfg(target_os = "linux")]
    const FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    const FLAGS: RecvFlags = RecvFlags::empty();

    let mut space = [MaybeUninit::uninit(); CONTROL_SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut parts = [IoSliceMut::new(buffer)];
    let length = match retry_on_intr(|| recvmsg(&socket, &mut parts, &mut control, FLAGS)) {
        Err(rustix::io::Errno::CONNRESET) => 0,
        received => received?.bytes,
    };
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(passed) = message {
            fds.extend(passed);
        }
    }
    #[cfg(not(target_os = "linux"))]
    for fd in &fds {
        rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC)?;
    }
    Ok((length, fds))
}

/// Sends a whole message on a blocking socket.
pub fn send(socket: impl AsFd, message: &impl Serialize, fds: &[OwnedFd]) -> io::Result<()> {
    let frame = encode(message, fds.len())?;
    let mut sent = send_part(&socket, &frame, fds)?;
    while sent < frame.len() {
        sent += send_part(&socket, &frame[sent..], &[])?;
    }
    Ok(())
}

/// What has arrived on a socket and has not been taken yet.
pub struct Inbox {
    bytes: Vec<u8>,
    taken: usize,
    fds: VecDeque<OwnedFd>,
    frame_limit: usize,
}

impl Inbox {
    pub fn new(frame_limit: usize) -> Self {
        Self { bytes: Vec::new(), taken: 0, fds: VecDeque::new(), frame_limit }
    }

    /// Waits for the next message on a blocking socket. `None` when the peer has gone.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        socket: impl AsFd,
    ) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        loop {
            if let Some(message) = self.take()? {
                return Ok(Some(message));
            }
            if !self.fill(&socket)? {
                return Ok(None);
            }
        }
    }

    /// One read, once [`Self::take`] has nothing more. False when the peer has gone.
    pub fn fill(&mut self, socket: impl AsFd) -> io::Result<bool> {
        let mut buffer = [0; READ_SIZE];
        let (length, fds) = receive_part(socket, &mut buffer)?;
        self.fds.extend(fds);
        if self.fds.len() > 2 * MOST_DESCRIPTORS {
            return Err(invalid("descriptors that no message claims"));
        }
        self.push(&buffer[..length]);
        Ok(length > 0)
    }

    /// Adds bytes that were read from something other than a socket.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        self.bytes.extend_from_slice(bytes);
    }

    /// The next message, if all of it has arrived.
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        let Some((&[a, b, c, d, count], rest)) = self.bytes[self.taken..].split_first_chunk()
        else {
            return Ok(None);
        };
        let (length, count) = (u32::from_le_bytes([a, b, c, d]) as usize, usize::from(count));
        if length > self.frame_limit {
            return Err(invalid(format!("a message over {} bytes", self.frame_limit)));
        }
        let Some(payload) = rest.get(..length) else { return Ok(None) };
        if count > self.fds.len() {
            return Err(invalid("a message without its descriptors"));
        }
        let message = postcard::from_bytes(payload).map_err(invalid)?;
        self.taken += HEADER + length;
        Ok(Some((message, self.fds.drain(..count).collect())))
    }
}

/// Reads a list, and gives up as soon as it is too long.
pub(super) fn at_most<'de, const MOST: usize, D: Deserializer<'de>, T: Deserialize<'de>>(
    list: D,
) -> Result<Vec<T>, D::Error> {
    struct Bounded<T>(usize, PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "at most {} items", self.0)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element()? {
                if items.len() == self.0 {
                    return Err(de::Error::invalid_length(self.0 + 1, &self));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    list.deserialize_seq(Bounded(MOST, PhantomData))
}

pub(super) fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use proptest::prelude::*;

    use super::*;
    use crate::base::mutation::{Reads, mutated, seeded};
    use crate::relay::protocol::{Answer, Failure, Listener, Origin, Process, Report, ShimCall};

    #[test]
    fn descriptors_stay_with_their_message() {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let null = || OwnedFd::from(std::fs::File::open("/dev/null").unwrap());
        for count in [0usize, 3, 0, 1] {
            send(&theirs, &count, &(0..count).map(|_| null()).collect::<Vec<_>>()).unwrap();
        }
        drop(theirs);
        let mut inbox = Inbox::new(100);
        let mut seen = Vec::new();
        while let Some((count, fds)) = inbox.receive::<usize>(&ours).unwrap() {
            seen.push((count, fds.len()));
        }
        assert_eq!(seen, [(0, 0), (3, 3), (0, 0), (1, 1)]);
    }

    #[test]
    fn an_oversized_frame_is_refused_by_its_header() {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        theirs.write_all(&[0xff, 0xff, 0xff, 0xff, 0]).unwrap();
        let error = Inbox::new(100).receive::<u8>(&ours).unwrap_err();
        assert_eq!(error.to_string(), "a message over 100 bytes");
    }

    /// Each message, encoded anew, and whether the stream broke the rules after them.
    fn heard<T: Serialize + DeserializeOwned>(
        stream: &[u8],
        reads: &Reads,
    ) -> (Vec<Vec<u8>>, bool) {
        let (mut inbox, mut messages) = (Inbox::new(BOX_FRAME_LIMIT), Vec::new());
        for piece in reads.split(stream) {
            inbox.push(piece);
            loop {
                match inbox.take::<T>() {
                    Ok(Some((message, _))) => messages.push(encode(&message, 0).unwrap()),
                    Ok(None) => break,
                    Err(_) => return (messages, true),
                }
            }
        }
        (messages, false)
    }

    fn process(words: usize) -> Process {
        let argv = vec!["npm".into(); words];
        Process {
            pid: 9,
            parent: 1,
            session: 9,
            argv,
            rss_bytes: 1 << 30,
            cpu_time_ms: 5,
            age_ms: 7,
        }
    }

    fn shim_call(words: usize) -> Vec<u8> {
        let (program, directory) = ("npm".into(), "/workspaces/shop".into());
        encode(&ShimCall { program, args: vec!["i".into(); words], directory }, 0).unwrap()
    }

    fn reports() -> Vec<Vec<u8>> {
        let reply = |outcome| Report::Reply { id: 300, outcome };
        let reports = [
            reply(Ok(Answer::Processes(vec![process(1), process(3)]))),
            reply(Ok(Answer::Listeners(vec![Listener { port: 80, argv: process(2).argv }]))),
            reply(Err(Failure { message: "no é".into(), status: 127 })),
            Report::Exited { job: 1, status: -1 },
            Report::Connection { to: "[2001:db8::1]:443".parse().unwrap(), from_port: 40_000 },
            Report::Query { from: "192.0.2.1:53".parse().unwrap(), packet: vec![7; 20] },
            Report::Shim(Origin { lineage: vec![process(2)], job: Some(4) }),
        ];
        reports.iter().map(|report| encode(report, 0).unwrap()).collect()
    }

    /// The header is made to fit, so that the damage reaches the decoder.
    fn damaged_frame(frames: &[Vec<u8>]) -> impl Strategy<Value = Vec<u8>> + use<> {
        let payloads: Vec<_> = frames.iter().map(|frame| frame[HEADER..].to_vec()).collect();
        mutated(&payloads).prop_map(|payload| {
            [&(payload.len() as u32).to_le_bytes()[..], &[0], &payload].concat()
        })
    }

    fn is_refused_or_reads_back<T: Serialize + DeserializeOwned>(frame: &[u8]) -> bool {
        match heard::<T>(frame, &Reads::whole()) {
            (messages, true) => messages.is_empty(),
            (messages, false) => {
                messages[0].len() <= frame.len()
                    && heard::<T>(&messages[0], &Reads::whole()) == (messages, false)
            }
        }
    }

    #[test]
    fn lists_that_would_swell_in_memory_are_refused() {
        let is_refused = |words, ancestors| {
            let report =
                Report::Shim(Origin { lineage: vec![process(words); ancestors], job: None });
            heard::<Report>(&encode(&report, 0).unwrap(), &Reads::whole()).1
        };
        assert_eq!(
            [is_refused(1025, 64), is_refused(2049, 1), is_refused(1, 129)],
            [false, true, true]
        );
        let is_refused = |words| heard::<ShimCall>(&shim_call(words), &Reads::whole()).1;
        assert_eq!([100_000, 100_001].map(is_refused), [false, true]);
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn any_split_gives_the_same_messages(messages: Vec<u64>, reads in Reads::any()) {
            let frames: Vec<_> = messages.iter().map(|it| encode(it, 0).unwrap()).collect();
            prop_assert_eq!(heard::<u64>(&frames.concat(), &reads), (frames, false));
        }

        #[test]
        fn a_damaged_stream_ends_the_same_however_it_is_split(
            stream in mutated(&[reports().concat()]), reads in Reads::any()
        ) {
            let whole = heard::<Report>(&stream, &Reads::whole());
            prop_assert_eq!(heard::<Report>(&stream, &reads), whole);
        }

        #[test]
        fn a_damaged_message_is_refused_or_reads_back(
            report in damaged_frame(&reports()), call in damaged_frame(&[shim_call(3)])
        ) {
            prop_assert!(is_refused_or_reads_back::<Report>(&report));
            prop_assert!(is_refused_or_reads_back::<ShimCall>(&call));
        }
    }
}
