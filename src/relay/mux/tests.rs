//! Both ends over real pipes, and the host's end against a guest that breaks the rules.

use std::fs::File;
use std::io::{PipeReader, PipeWriter, Read, Write, pipe};
use std::net::Shutdown;
use std::sync::mpsc::{Receiver, channel};

use proptest::prelude::*;

use super::*;
use crate::base::mutation::{Reads, mutated, seeded};
use crate::relay::wire::{self, BOX_FRAME_LIMIT, Inbox};

const PATIENCE: Duration = Duration::from_secs(60);

struct Link {
    keeper: UnixStream,
    relay: UnixStream,
    inbox: Inbox,
}

impl Link {
    fn new() -> Self {
        let ((from_guest, to_host), (from_host, to_guest)) = (pipe().unwrap(), pipe().unwrap());
        let (relay, carried) = UnixStream::pair().unwrap();
        thread::spawn(move || guest(from_host.into(), to_host.into(), carried));
        let keeper = host(from_guest, to_guest, PATIENCE, drop).unwrap();
        Self { keeper, relay, inbox: Inbox::new(BOX_FRAME_LIMIT) }
    }

    /// What the keeper gets for a descriptor that the relay passes.
    fn pass(&mut self, fd: impl Into<OwnedFd>) -> UnixStream {
        wire::send(&self.relay, &"here", &[fd.into()]).unwrap();
        let (word, mut fds) = self.inbox.receive::<String>(&self.keeper).unwrap().unwrap();
        assert_eq!((word.as_str(), fds.len()), ("here", 1));
        fds.remove(0).into()
    }

    /// The host's and the box's end of a connection.
    fn connect(&mut self) -> (UnixStream, UnixStream) {
        let (inside, passed) = UnixStream::pair().unwrap();
        (self.pass(passed), inside)
    }
}

fn all_of(mut source: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).unwrap();
    bytes
}

fn write_until_it_fails(mut sink: impl Write) -> ErrorKind {
    std::iter::repeat_with(|| sink.write_all(&[0; 1024])).find_map(Result::err).unwrap().kind()
}

#[test]
fn pipes_end_as_they_would_if_passed() {
    let mut link = Link::new();
    let (program_reads, stdin) = pipe().unwrap();
    link.pass(stdin).write_all(b"typed").unwrap();
    assert_eq!(all_of(program_reads), b"typed");

    let (stdout, mut program_writes) = pipe().unwrap();
    program_writes.write_all(b"printed").unwrap();
    drop(program_writes);
    assert_eq!(all_of(link.pass(stdout)), b"printed");

    let (stdout, program_writes) = pipe().unwrap();
    drop(link.pass(stdout));
    assert_eq!(write_until_it_fails(program_writes), ErrorKind::BrokenPipe);

    let (_, stdin) = pipe().unwrap();
    let failure = write_until_it_fails(link.pass(stdin));
    assert!(matches!(failure, ErrorKind::BrokenPipe | ErrorKind::ConnectionReset));
}

#[test]
fn a_channel_that_nobody_reads_holds_up_no_other() {
    let mut link = Link::new();
    let (_unread, mut flooding) = link.connect();
    flooding.set_nonblocking(true).unwrap();
    let mut accepted = 0;
    for _ in 0..200 {
        accepted += flooding.write(&[0; CHUNK]).unwrap_or(0);
        let (outside, mut inside) = link.connect();
        inside.write_all(b"through").unwrap();
        drop(inside);
        assert_eq!(all_of(outside), b"through");
    }
    assert!(accepted < 100 * CHUNK, "{accepted} bytes were taken in");
}

#[test]
fn closed_channels_make_room_for_new_ones() {
    let mut link = Link::new();
    for _ in 0..2 * MOST_CHANNELS {
        let (mut outside, inside) = link.connect();
        outside.write_all(b"x").unwrap();
        drop(outside);
        assert_eq!(all_of(inside), b"x");
    }
}

#[test]
fn either_end_of_the_link_ends_the_other() {
    let mut link = Link::new();
    let (_outside, inside) = link.connect();
    drop(link.keeper);
    assert_eq!((all_of(link.relay), all_of(inside)), (vec![], vec![]));

    let link = Link::new();
    drop(link.relay);
    assert_eq!(all_of(link.keeper), b"");
}

#[test]
fn only_a_relay_is_taken_for_one() {
    let answer = |words: &[u8], hang_up: bool| {
        let (from_guest, mut to_host) = pipe().unwrap();
        to_host.write_all(words).unwrap();
        let _open = (!hang_up).then_some(to_host);
        let null = File::open("/dev/null").unwrap();
        host(from_guest, null, Duration::ZERO, drop).unwrap_err().to_string()
    };
    assert_eq!(answer(b"", true), "the relay did not start");
    assert_eq!(answer(b"safe", false), "the relay did not answer in time");
    assert_eq!(answer(b"Hi\x1b", false), r"something other than the relay answered: Hi\x1b");
}

/// A guest that sends whatever the test likes.
struct Rogue {
    keeper: UnixStream,
    to_host: PipeWriter,
    from_host: PipeReader,
    fault: Receiver<io::Error>,
}

impl Rogue {
    fn new() -> Self {
        let ((from_guest, mut to_host), (from_host, to_guest)) = (pipe().unwrap(), pipe().unwrap());
        to_host.write_all(GREETING).unwrap();
        let (tell, fault) = channel();
        let keeper = host(from_guest, to_guest, PATIENCE, move |e| drop(tell.send(e))).unwrap();
        Self { keeper, to_host, from_host, fault }
    }

    fn send(&mut self, frame: &Frame) -> bool {
        self.to_host.write_all(&wire::encode(frame, 0).unwrap()).is_ok()
    }

    fn fault(&self) -> String {
        self.fault.recv_timeout(PATIENCE).unwrap().to_string()
    }
}

#[test]
fn a_guest_that_ignores_the_window_is_cut_off() {
    let mut rogue = Rogue::new();
    rogue.send(&Frame::Link(vec![0], 1));
    while rogue.send(&Frame::Channel(0, Event::Data(vec![0; CHUNK]))) {}
    assert_eq!(rogue.fault(), "more data than a channel has room for");
}

#[test]
fn a_guest_gets_no_more_channels_than_the_limit() {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let raised = rustix::process::Rlimit { current: Some(8192), ..limit };
    if limit.current < raised.current {
        rustix::process::setrlimit(rustix::process::Resource::Nofile, raised).unwrap();
    }
    let mut rogue = Rogue::new();
    let held: Vec<_> = (0..=MOST_CHANNELS)
        .map(|_| {
            rogue.send(&Frame::Link(vec![0], 1));
            wire::receive_part(&rogue.keeper, &mut [0]).unwrap().1.remove(0)
        })
        .collect();
    assert_eq!(rustix::io::write(&held[MOST_CHANNELS - 1], b"x"), Ok(1));
    assert_eq!(rustix::io::read(&held[MOST_CHANNELS], &mut [0]), Ok(0));

    rogue.send(&Frame::Link(vec![0], 200));
    assert_eq!(rogue.fault(), "descriptors that no message can carry");
}

fn pattern(length: usize, salt: usize) -> Vec<u8> {
    let cycle: Vec<u8> = (0..251).map(|index| ((index + salt) % 251) as u8).collect();
    cycle.repeat(length / cycle.len() + 1)[..length].to_vec()
}

fn any_frame() -> impl Strategy<Value = Frame> {
    let bytes = || prop::collection::vec(any::<u8>(), 0..20);
    prop_oneof![
        (bytes(), 0..5u8).prop_map(|(bytes, count)| Frame::Link(bytes, count)),
        (0..6u64, bytes()).prop_map(|(id, bytes)| Frame::Channel(id, Event::Data(bytes))),
        (0..6u64, any::<usize>()).prop_map(|(id, size)| Frame::Channel(id, Event::Credit(size))),
        (0..6u64).prop_map(|id| Frame::Channel(id, Event::Finished)),
        (0..6u64).prop_map(|id| Frame::Channel(id, Event::Refused)),
    ]
}

proptest! {
    #![proptest_config(seeded(24))]

    /// Each answer is sent only after its question has ended, so half-close is needed throughout.
    #[test]
    fn every_channel_carries_its_own_bytes_both_ways(
        talks in prop::collection::vec((0..3 * WINDOW, 0..3 * WINDOW, 100..2 * CHUNK), 1..6),
        order_length in 0..4 * WINDOW,
    ) {
        let mut link = Link::new();
        let ends: Vec<_> = talks.iter().map(|_| link.connect()).collect();
        thread::scope(|scope| {
            for (salt, (&(asked, answered, step), ends)) in talks.iter().zip(ends).enumerate() {
                let (mut asker, mut answerer) = if salt % 2 == 0 { ends } else { (ends.1, ends.0) };
                scope.spawn(move || {
                    pattern(asked, salt).chunks(step).for_each(|x| asker.write_all(x).unwrap());
                    asker.shutdown(Shutdown::Write).unwrap();
                    assert!(all_of(asker) == pattern(answered, salt + 7));
                });
                scope.spawn(move || {
                    assert!(all_of(&answerer) == pattern(asked, salt));
                    answerer.write_all(&pattern(answered, salt + 7)).unwrap();
                });
            }
            let order = "x".repeat(order_length);
            scope.spawn(|| wire::send(&link.keeper, &"x".repeat(order_length), &[]).unwrap());
            let heard = Inbox::new(BOX_FRAME_LIMIT).receive::<String>(&link.relay).unwrap();
            assert!(heard.unwrap().0 == order);
        });
    }

    #[test]
    fn no_frames_make_the_host_hang_or_panic(
        frames in prop::collection::vec(any_frame(), 0..60),
        noise: Vec<u8>,
    ) {
        let mut rogue = Rogue::new();
        frames.iter().for_each(|frame| _ = rogue.send(frame));
        // A last frame that is certain to be a fault, unless the noise is one already.
        let _ = rogue.to_host.write_all(&noise);
        while rogue.to_host.write_all(&[0xff; CHUNK]).is_ok() {}
        prop_assert!(!rogue.fault().is_empty());
        all_of(rogue.from_host);
    }
}

fn conversation() -> Vec<u8> {
    let frames = [
        Frame::Link(b"opens two".to_vec(), 2),
        Frame::Channel(0, Event::Data(b"data".to_vec())),
        Frame::Channel(1, Event::Credit(WINDOW)),
        Frame::Link(b"opens none".to_vec(), 0),
        Frame::Channel(0, Event::Finished),
        Frame::Channel(1, Event::Refused),
        Frame::Link(b"opens one".to_vec(), 1),
    ];
    frames.iter().flat_map(|frame| wire::encode(frame, 0).unwrap()).collect()
}

/// What reaches the keeper of a stream that ends in a fault, and that fault.
fn outcome(stream: &[u8], reads: &Reads) -> (Vec<u8>, String) {
    let mut rogue = Rogue::new();
    let keeper = rogue.keeper.try_clone().unwrap();
    let heard = thread::spawn(|| all_of(keeper));
    reads.split(stream).for_each(|piece| _ = rogue.to_host.write_all(piece));
    while rogue.to_host.write_all(&[0xff; CHUNK]).is_ok() {}
    (heard.join().unwrap(), rogue.fault())
}

#[test]
fn the_link_gets_its_own_bytes_and_no_channels() {
    let (heard, fault) = outcome(&conversation(), &Reads::of(3));
    assert_eq!(heard, b"opens twoopens noneopens one");
    assert!(fault.starts_with("a message over"), "{fault}");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_stream_ends_the_same_however_it_is_split(
        stream in mutated(&[conversation()]), reads in Reads::any()
    ) {
        prop_assert_eq!(outcome(&stream, &reads), outcome(&stream, &Reads::whole()));
    }
}
