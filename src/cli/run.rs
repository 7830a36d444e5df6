//! Running a program in the box as if it ran here: its streams, signals, questions and exit status.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use color_eyre::eyre::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use super::output::News;
use super::prompt;
use super::streams::Streams;
use crate::keeper::calls::{Answer, HostEnvironment, Launch, Run};
use crate::keeper::protocol::{Event, Input};
use crate::keeper::state::Approval;
use crate::keeper::{Client, Exchange, Step};
use crate::project::Project;
use crate::relay::protocol::Signal;
use crate::terminal::Size;

const FORWARDED: [(i32, Signal); 8] = [
    (SIGHUP, Signal::Hangup),
    (SIGINT, Signal::Interrupt),
    (SIGQUIT, Signal::Quit),
    (SIGTERM, Signal::Terminate),
    (SIGUSR1, Signal::User1),
    (SIGUSR2, Signal::User2),
    (SIGTSTP, Signal::Stop),
    (SIGCONT, Signal::Continue),
];

/// How often a background job looks whether it has been brought to the foreground.
const BACKGROUND_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub fn run(project: Project, launch: Launch) -> Result<i32> {
    let client = Client::new(project);
    let is_interactive = prompt::can_ask() && io::stdout().is_terminal() && may_read_stdin();
    let terminal = is_interactive.then(terminal_size);
    let env = HostEnvironment::of(client.project(), &launch.program)?;
    let exchange = client.begin(Run { launch, env, terminal, can_ask: prompt::can_ask() })?;
    let questions = VecDeque::new();
    Running { client, exchange, news: News::default(), questions, streams: None, signals: None }
        .until_done()
}

struct Running {
    client: Client,
    exchange: Exchange<Run>,
    news: News,
    /// The first is on the screen. While there is one, the program's streams wait.
    questions: VecDeque<Approval>,
    streams: Option<Streams>,
    /// Until the program has started, a signal ends this process, which cancels the call.
    signals: Option<SignalDelivery<UnixStream, SignalOnly>>,
}

#[derive(Clone, Copy)]
enum Ready {
    Keeper,
    Signal,
    Stdin,
    ProgramInput,
    ProgramOutput(usize),
}

impl Running {
    fn until_done(mut self) -> Result<i32> {
        loop {
            while let Some(step) = self.exchange.arrived()? {
                match step {
                    Step::Event(Event::Started { output_delay }, fds) => {
                        self.news.set_progress("");
                        self.signals = Some(catch_signals()?);
                        self.streams = Some(Streams::new(fds, output_delay)?);
                    }
                    Step::Event(event, _) => self.on_event(event),
                    Step::Done(status) => {
                        self.streams.into_iter().for_each(Streams::drain);
                        return Ok(status);
                    }
                }
            }
            for ready in self.wait()? {
                match (ready, &mut self.streams) {
                    (Ready::Keeper, _) => self.exchange.read()?,
                    (Ready::Signal, _) => self.forward_signals(),
                    (Ready::Stdin, _) if !self.questions.is_empty() => self.read_answer(),
                    (Ready::Stdin, Some(streams)) => streams.read_stdin(),
                    (Ready::ProgramInput, Some(streams)) => streams.feed_program(),
                    (Ready::ProgramOutput(index), Some(streams)) => {
                        streams.copy_output(index);
                    }
                    (_, None) => {}
                }
            }
        }
    }

    fn wait(&self) -> Result<Vec<Ready>> {
        let stdin = io::stdin();
        let mut watched = vec![(Ready::Keeper, self.exchange.as_fd(), PollFlags::IN)];
        watched.extend(
            self.signals
                .iter()
                .map(|signals| (Ready::Signal, signals.get_read().as_fd(), PollFlags::IN)),
        );
        let streams = self.streams.as_ref().filter(|_| self.questions.is_empty());
        if let Some(streams) = streams {
            watched.extend(
                streams.waiting_input().map(|fd| (Ready::ProgramInput, fd, PollFlags::OUT)),
            );
            watched.extend(
                streams
                    .outputs()
                    .map(|(index, fd)| (Ready::ProgramOutput(index), fd, PollFlags::IN)),
            );
        }
        let wants_stdin = !self.questions.is_empty() || streams.is_some_and(Streams::wants_stdin);
        let is_background = wants_stdin && !may_read_stdin();
        if wants_stdin && !is_background {
            watched.push((Ready::Stdin, stdin.as_fd(), PollFlags::IN));
        }
        let mut fds: Vec<_> =
            watched.iter().map(|(_, fd, flags)| PollFd::new(fd, *flags)).collect();
        rustix::io::retry_on_intr(|| poll(&mut fds, is_background.then_some(&BACKGROUND_CHECK)))?;
        Ok(watched
            .iter()
            .zip(&fds)
            .filter(|(_, fd)| !fd.revents().is_empty())
            .map(|(ready, _)| ready.0)
            .collect())
    }

    fn on_event(&mut self, event: Event) {
        let shown = self.questions.front().map(|approval| approval.id);
        match event {
            Event::Question(approval) => self.questions.push_back(approval),
            Event::Settled(id) => {
                if shown == Some(id) {
                    eprintln!("\nsafedev: that question no longer needs an answer");
                }
                self.questions.retain(|approval| approval.id != id);
            }
            event => self.news.show(&event),
        }
        if self.questions.front().map(|approval| approval.id) != shown {
            self.show_next_question();
        }
    }

    fn show_next_question(&mut self) {
        self.news.set_progress("");
        if let Some(streams) = &self.streams {
            streams.lend_terminal(!self.questions.is_empty());
        }
        self.questions.front().inspect(|approval| prompt::show(approval));
    }

    fn read_answer(&mut self) {
        let Some(choice) = self.questions.front().and_then(prompt::read_choice) else { return };
        let answers =
            self.questions.pop_front().map(|approval| Answer { approval: approval.id, choice });
        if let Some(Err(error)) = answers.map(|answer| self.client.call(answer)) {
            eprintln!("safedev: {error:#}");
        }
        self.show_next_question();
    }

    fn forward_signals(&mut self) {
        let sender = self.exchange.sender();
        for number in self.signals.iter_mut().flat_map(SignalDelivery::pending) {
            match FORWARDED.iter().find(|(local, _)| *local == number) {
                Some((_, signal)) => sender.send(&Input::Signal(*signal)),
                None => sender.send(&Input::Resize(terminal_size())),
            }
            if number == SIGTSTP {
                self.streams.iter().for_each(|streams| streams.lend_terminal(true));
                let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
                self.streams
                    .iter()
                    .for_each(|streams| streams.lend_terminal(!self.questions.is_empty()));
            }
        }
    }
}

fn catch_signals() -> io::Result<SignalDelivery<UnixStream, SignalOnly>> {
    let (read, write) = UnixStream::pair()?;
    let numbers = FORWARDED.iter().map(|(number, _)| *number).chain([SIGWINCH]);
    SignalDelivery::with_pipe(
        read,
        write,
        SignalOnly,
        numbers.filter(|number| !is_ignored(*number)),
    )
}

/// As under `nohup`, whose wish must reach the program too.
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid sigaction, and a null new action changes nothing.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0
            && present.sa_sigaction == libc::SIG_IGN
    }
}

/// A background job that reads its terminal gets stopped.
fn may_read_stdin() -> bool {
    rustix::termios::tcgetpgrp(io::stdin())
        .ok()
        .is_none_or(|group| group == rustix::process::getpgrp())
}

fn terminal_size() -> Size {
    let size = rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .filter(|size| size.ws_row > 0 && size.ws_col > 0);
    size.map_or_else(Size::default, |size| Size { rows: size.ws_row, cols: size.ws_col })
}
