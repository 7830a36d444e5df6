//! Making calls on a project's keeper. It blocks, and needs no runtime.

use std::io::Write;
use std::marker::PhantomData;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::{Report, Result, WrapErr, bail, eyre};

use super::calls::{Call, GetState, Request, Stop};
use super::launch;
use super::protocol::{Event, FRAME_LIMIT, Input, Reply, VERSION};
use super::state::BoxState;
use crate::base::lock;
use crate::net::log::{Entry, NetworkLog};
use crate::project::Project;
use crate::project::journal::{Action, Journal};
use crate::relay::wire::{self, Inbox};

/// A keeper greets at once, whatever else it is doing.
const TIME_TO_GREET: Duration = Duration::from_secs(10);
/// A keeper that has nothing left to do may leave just as a client arrives.
const ATTEMPTS: usize = 5;

#[derive(Clone, Debug)]
pub struct Client {
    project: Project,
}

impl Client {
    pub fn new(project: Project) -> Self {
        Self { project }
    }

    /// Does `work` for each project, so that no keeper waits for a slow one.
    pub fn side_by_side<T: Send>(projects: Vec<Project>, work: fn(Self) -> T) -> Vec<T> {
        std::thread::scope(|scope| {
            let clients = projects.into_iter().map(Self::new);
            let ask = |client: Self| {
                let thread = client.may_have_keeper().then(|| {
                    let client = client.clone();
                    scope.spawn(move || work(client))
                });
                move || match thread {
                    Some(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                    None => work(client),
                }
            };
            let answers: Vec<_> = clients.map(ask).collect();
            answers.into_iter().map(|answer| answer()).collect()
        })
    }

    pub fn may_have_keeper(&self) -> bool {
        self.project.run_file("sock").exists()
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Makes a call and waits for its outcome.
    pub fn call<C: Call>(&self, call: C) -> Result<C::Output> {
        self.begin(call)?.finish(drop)
    }

    pub fn begin<C: Call>(&self, call: C) -> Result<Exchange<C>> {
        self.try_begin(call)?.ok_or_else(|| eyre!("the box of {} is not running", self.title()))
    }

    /// `None` when there is no keeper and the call is not one that starts it.
    pub fn try_begin<C: Call>(&self, call: C) -> Result<Option<Exchange<C>>> {
        let request: Request = call.into();
        let opening = [wire::encode(&VERSION, 0)?, wire::encode(&request, 0)?].concat();
        for _ in 0..ATTEMPTS {
            let socket = match launch::connect(&self.project)? {
                Some(socket) => socket,
                None if C::STARTS_KEEPER => {
                    launch::spawn(&self.project)?;
                    continue;
                }
                None => return Ok(None),
            };
            if let Some(inbox) = self.greet(&socket, &opening)? {
                let sender = InputSender(Arc::new((socket, Mutex::default())));
                let title = self.title();
                return Ok(Some(Exchange { sender, inbox, title, call: PhantomData }));
            }
        }
        bail!("the keeper of {} ends as it starts; see {}", self.title(), self.log_path())
    }

    fn greet(&self, mut socket: &UnixStream, opening: &[u8]) -> Result<Option<Inbox>> {
        // If this fails the keeper has hung up, and the read below tells why.
        let _ = socket.write_all(opening);
        let mut inbox = Inbox::new(FRAME_LIMIT);
        // macOS refuses this on a socket whose peer has gone, where no read can wait anyway.
        let _ = socket.set_read_timeout(Some(TIME_TO_GREET));
        let greeting =
            inbox.receive::<String>(socket).map_err(|_| self.stranger("does not answer"));
        let _ = socket.set_read_timeout(None);
        match greeting? {
            Some((version, _)) if version == VERSION => Ok(Some(inbox)),
            Some(_) => Err(self.stranger("was started by another release of SafeDev")),
            None => Ok(None),
        }
    }

    fn stranger(&self, problem: &str) -> Report {
        let name = &self.project.name;
        Report::new(Stranger(format!(
            "the keeper of {} {problem}. Run `safedev stop --project {name}` and try again",
            self.title()
        )))
    }

    pub fn state(&self) -> Result<BoxState> {
        self.try_begin(GetState)?.map_or(Ok(BoxState::default()), |call| call.finish(drop))
    }

    /// Returns when the box has stopped, also where its keeper cannot be talked to.
    pub fn stop(&self) -> Result<()> {
        match self.try_begin(Stop) {
            Err(error) if error.is::<Stranger>() => launch::terminate(&self.project),
            begun => begun?.map_or(Ok(()), |call| call.finish(drop)),
        }
    }

    /// The newest actions, newest first. It needs no keeper.
    pub fn timeline(&self, limit: usize) -> Result<Vec<Action>> {
        Journal::of(&self.project).recent(limit)
    }

    /// The newest connections, newest first. It needs no keeper.
    pub fn network_log(&self, limit: usize) -> Result<Vec<Entry>> {
        NetworkLog::of(&self.project).recent(limit)
    }

    fn title(&self) -> String {
        self.project.title()
    }

    fn log_path(&self) -> String {
        launch::log_file(&self.project).display().to_string()
    }
}

/// A keeper that is there but cannot be talked to.
#[derive(Debug)]
struct Stranger(String);

impl std::fmt::Display for Stranger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Stranger {}

/// A call that is under way.
pub struct Exchange<C> {
    sender: InputSender,
    inbox: Inbox,
    title: String,
    call: PhantomData<fn() -> C>,
}

pub enum Step<T> {
    Event(Event, Vec<OwnedFd>),
    Done(T),
}

impl<C: Call> Exchange<C> {
    pub fn sender(&self) -> InputSender {
        self.sender.clone()
    }

    pub fn finish(mut self, mut on_event: impl FnMut(Event)) -> Result<C::Output> {
        loop {
            match self.step()? {
                Step::Event(event, _) => on_event(event),
                Step::Done(output) => return Ok(output),
            }
        }
    }

    /// Waits for the next event or the outcome.
    pub fn step(&mut self) -> Result<Step<C::Output>> {
        loop {
            match self.arrived()? {
                Some(step) => return Ok(step),
                None => self.read()?,
            }
        }
    }

    /// A step that [`Self::read`] has already brought in.
    pub fn arrived(&mut self) -> Result<Option<Step<C::Output>>> {
        Ok(match self.inbox.take().wrap_err("cannot understand the keeper")? {
            Some((Reply::Event(event), fds)) => Some(Step::Event(event, fds)),
            Some((Reply::Done(outcome), _)) => Some(Step::Done(outcome?)),
            None => None,
        })
    }

    /// One read, for a caller who polls.
    pub fn read(&mut self) -> Result<()> {
        if !self.inbox.fill(&self.sender.0.0).wrap_err("cannot hear the keeper")? {
            bail!(
                "the keeper of {} ended, and its box with it. The next command starts it again",
                self.title
            );
        }
        Ok(())
    }
}

impl<C> AsFd for Exchange<C> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.sender.0.0.as_fd()
    }
}

impl<C> Drop for Exchange<C> {
    fn drop(&mut self) {
        self.sender.hang_up();
    }
}

/// The way back into a call, for any thread.
#[derive(Clone, Debug)]
pub struct InputSender(Arc<(UnixStream, Mutex<()>)>);

impl InputSender {
    /// Blocks while the program is not reading. A call that has ended takes it silently.
    pub fn send(&self, input: &Input) {
        let (socket, turn) = &*self.0;
        let _turn = lock(turn);
        let _ = wire::send(socket, input, &[]);
    }

    /// Cancels the call, and wakes whoever waits on it with an error.
    pub fn hang_up(&self) {
        let _ = self.0.0.shutdown(Shutdown::Both);
    }
}
