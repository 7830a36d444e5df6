//! Copying between this process's streams and a program's. The box never holds the user's own.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use crate::terminal::Sanitizer;

const CHUNK: usize = 64 * 1024;
/// More than every buffer between a program and here: beyond it, something else is writing.
const MOST_AFTER_EXIT: usize = 16 << 20;

pub struct Streams {
    input: Option<OwnedFd>,
    unsent: Vec<u8>,
    outputs: Vec<Output>,
    output_delay: Duration,
    /// The terminal's settings as they were, if it has been made raw.
    cooked: Option<Termios>,
    buffer: Vec<u8>,
}

struct Output {
    from: Option<OwnedFd>,
    to: File,
    /// Only on the way to a terminal; a pipe or file gets every byte.
    sanitizer: Option<Sanitizer>,
}

impl Output {
    fn new(from: OwnedFd, to: BorrowedFd) -> io::Result<Self> {
        ioctl_fionbio(&from, true)?;
        let sanitizer = to.is_terminal().then(Sanitizer::default);
        Ok(Self { from: Some(from), to: to.try_clone_to_owned()?.into(), sanitizer })
    }

    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match write(&self.to, bytes) {
                Ok(length) => bytes = &bytes[length..],
                // Whoever shares the stream may have made it non-blocking.
                Err(Errno::AGAIN | Errno::INTR) => {
                    let _ = poll(&mut [PollFd::new(&self.to, PollFlags::OUT)], None);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl Streams {
    pub fn new(fds: Vec<OwnedFd>, output_delay: Duration) -> Result<Self> {
        let (stdout, stderr, mut fds) = (io::stdout(), io::stderr(), fds.into_iter());
        let (input, outputs, cooked) = match [fds.next(), fds.next(), fds.next()] {
            [Some(pty), None, None] => (
                pty.try_clone()?,
                vec![Output::new(pty, stdout.as_fd())?],
                Some(tcgetattr(io::stdin())?),
            ),
            [Some(input), Some(out), Some(err)] => (
                input,
                vec![Output::new(out, stdout.as_fd())?, Output::new(err, stderr.as_fd())?],
                None,
            ),
            _ => bail!("the keeper sent no streams"),
        };
        ioctl_fionbio(&input, true)?;
        let streams = Self {
            input: Some(input),
            unsent: Vec::new(),
            outputs,
            output_delay,
            cooked,
            buffer: vec![0; CHUNK],
        };
        streams.lend_terminal(false);
        Ok(streams)
    }

    /// Gives the terminal its usual settings for a while, or takes it back for the program.
    pub fn lend_terminal(&self, lent: bool) {
        if let Some(mut settings) = self.cooked.clone() {
            if !lent {
                settings.make_raw();
            }
            let _ = tcsetattr(io::stdin(), OptionalActions::Drain, &settings);
        }
    }

    pub fn wants_stdin(&self) -> bool {
        self.input.is_some() && self.unsent.is_empty()
    }

    pub fn waiting_input(&self) -> Option<BorrowedFd<'_>> {
        self.input.as_ref().filter(|_| !self.unsent.is_empty()).map(AsFd::as_fd)
    }

    pub fn outputs(&self) -> impl Iterator<Item = (usize, BorrowedFd<'_>)> {
        self.outputs
            .iter()
            .enumerate()
            .filter_map(|(index, output)| Some((index, output.from.as_ref()?.as_fd())))
    }

    pub fn read_stdin(&mut self) {
        match read(io::stdin(), &mut self.buffer[..]) {
            Ok(length @ 1..) => self.unsent.extend_from_slice(&self.buffer[..length]),
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.input = None,
        }
    }

    pub fn feed_program(&mut self) {
        match self.input.as_ref().map(|input| write(input, &self.unsent)) {
            Some(Ok(length)) => drop(self.unsent.drain(..length)),
            Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            _ => self.input = None,
        }
    }

    /// Gives the number of bytes that it took.
    pub fn copy_output(&mut self, index: usize) -> usize {
        let output = &mut self.outputs[index];
        let length = match output.from.as_ref().map(|from| read(from, &mut self.buffer[..])) {
            Some(Err(Errno::AGAIN | Errno::INTR)) => return 0,
            read => read.and_then(Result::ok).unwrap_or(0),
        };
        let mut filtered = Vec::new();
        let bytes = output.sanitizer.as_mut().map_or(&self.buffer[..length], |sanitizer| {
            sanitizer.filter(&self.buffer[..length], &mut filtered);
            &filtered
        });
        // Closing it passes a reader's leaving on to the program, as a pipe would.
        if length == 0 || output.write(bytes).is_err() {
            output.from = None;
        }
        length
    }

    /// Copies what the program wrote before it ended, without waiting for what it left running.
    pub fn drain(mut self) {
        let (mut patience, mut copied) = (self.output_delay, 0);
        while copied < MOST_AFTER_EXIT {
            let (indices, mut fds): (Vec<_>, Vec<_>) = self
                .outputs()
                .map(|(index, fd)| (index, PollFd::from_borrowed_fd(fd, PollFlags::IN)))
                .unzip();
            let (timeout, start) =
                (Timespec::try_from(patience).unwrap_or_default(), Instant::now());
            if fds.is_empty()
                || !matches!(poll(&mut fds, Some(&timeout)), Ok(1..) | Err(Errno::INTR))
            {
                return;
            }
            patience = patience.saturating_sub(start.elapsed());
            copied += indices.into_iter().map(|index| self.copy_output(index)).sum::<usize>();
        }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        for Output { to, sanitizer, .. } in &mut self.outputs {
            let _ = to.write_all(&sanitizer.as_ref().map(Sanitizer::restore).unwrap_or_default());
        }
        self.lend_terminal(true);
    }
}
