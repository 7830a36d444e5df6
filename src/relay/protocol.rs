//! What the keeper and the relay say to each other.
//!
//! Descriptors only ever travel out of the box, so a box never holds a handle that the host made.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::wire::at_most;

/// Where a box finds the SafeDev program that is its relay and its shims.
pub const GUEST_PROGRAM: &str = "/run/safedev/relay";
/// The argument that makes it a relay on its standard input and output.
pub const STREAM_ROLE: &str = "__relay";
/// The argument that has it redirect its network's TCP to the relay. It needs `CAP_NET_ADMIN`.
pub const REDIRECT_ROLE: &str = "__redirect";
/// The argument that makes it a box's warden. It needs the power to join and change its mounts.
pub const WARDEN_ROLE: &str = "__warden";
/// The argument that makes it git's credential helper, which asks the proxy for this host.
pub const CREDENTIAL_ROLE: &str = "__credential";
pub const CREDENTIAL_HOST: &str = "credential.safedev.invalid";
/// A read-only folder of what the keeper prepares for the box.
pub const GUEST_PROVIDED: &str = "/run/safedev/provided";
pub const GUEST_SHIMS: &str = "/run/safedev/provided/shims";
/// First in an agent's PATH.
pub const GUEST_GUARDRAILS: &str = "/run/safedev/provided/guardrails";
pub const GUEST_HOME: &str = "/home/dev";
/// The user and group id of `dev`, where it is not simply the host user's.
pub const DEV_ID: u32 = 1000;
/// The port on the box's loopback of the HTTP proxy, and of every redirected connection.
pub const PROXY_PORT: u16 = 31280;
pub const NAME_SERVER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 53);

/// An empty word takes a byte or two in a frame and 24 in memory, so lists that the keeper holds on to
/// are bounded by their count too. The relay's own reports stay below these.
const MOST_REPORTED_WORDS: usize = 2048;
const MOST_ANCESTORS: usize = 128;
const MOST_SHIM_ARGUMENTS: usize = 100_000;

/// Names a request, and the program that a `Spawn` request started.
pub type RequestId = u64;

pub type Environment = Vec<(String, String)>;

/// From the keeper. Each gets one [`Report::Reply`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: RequestId,
    pub task: Task,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// Replies with the PTY, or with stdin, stdout and stderr.
    Spawn(Spawn),
    Resize {
        job: RequestId,
        rows: u16,
        cols: u16,
    },
    /// Signals the job's process group.
    Signal {
        job: RequestId,
        signal: Signal,
    },
    /// Hangs up on all of the job's processes, and kills those that stay.
    End {
        job: RequestId,
    },
    Kill {
        pid: u32,
    },
    /// Hands every connection to this loopback port to the keeper.
    Listen {
        port: u16,
    },
    /// Hands every DNS query to the keeper. It fails where connections are not redirected.
    ServeNames,
    AnswerQuery {
        to: SocketAddr,
        packet: Vec<u8>,
    },
    /// The ports that programs listen on.
    Listeners,
    /// Replies with a connection to this loopback port.
    Dial {
        port: u16,
    },
    Processes,
    /// Fails if any program is left. Unlike a list, this cannot be outrun by forking.
    ConfirmEmpty,
    /// Who made the connection that came from this port.
    Owner {
        port: u16,
    },
    /// Replies when the process has ended.
    AwaitExit {
        pid: u32,
    },
    /// Looks at the boundary from inside.
    Observe {
        paths: Vec<PathBuf>,
        host_port: u16,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Spawn {
    pub argv: Vec<OsString>,
    pub env: Environment,
    pub directory: PathBuf,
    /// Rows and columns of a PTY; pipes without it.
    pub terminal: Option<(u16, u16)>,
}

/// By name, since a Mac and its guest number them differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signal {
    Hangup,
    Interrupt,
    Quit,
    Terminate,
    User1,
    User2,
    Stop,
    Continue,
}

impl Signal {
    pub fn local(self) -> rustix::process::Signal {
        use rustix::process::Signal as Local;
        match self {
            Self::Hangup => Local::HUP,
            Self::Interrupt => Local::INT,
            Self::Quit => Local::QUIT,
            Self::Terminate => Local::TERM,
            Self::User1 => Local::USR1,
            Self::User2 => Local::USR2,
            Self::Stop => Local::STOP,
            Self::Continue => Local::CONT,
        }
    }
}

/// From the relay.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Reply {
        id: RequestId,
        outcome: Result<Answer, Failure>,
    },
    /// The status is a shell's: 128 plus the number of a fatal signal.
    Exited {
        job: RequestId,
        status: i32,
    },
    /// Carries a connection that was made, or redirected, to a port of [`Task::Listen`].
    Connection {
        to: SocketAddr,
        from_port: u16,
    },
    Query {
        from: SocketAddr,
        packet: Vec<u8>,
    },
    /// Carries a shim's connection.
    Shim(Origin),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Spawned { pid: u32 },
    Processes(Vec<Process>),
    Listeners(Vec<Listener>),
    Origin(Origin),
    Observed(Observation),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// What a shell would exit with, where a program could not be started.
    pub status: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
    #[serde(deserialize_with = "at_most::<MOST_REPORTED_WORDS, _, _>")]
    pub argv: Vec<String>,
    pub rss_bytes: u64,
    pub cpu_time_ms: u64,
    /// An age rather than a time, since a guest has a clock of its own.
    pub age_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listener {
    pub port: u16,
    #[serde(deserialize_with = "at_most::<MOST_REPORTED_WORDS, _, _>")]
    pub argv: Vec<String>,
}

/// Where a request came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The process, then its ancestors. Empty when it could not be found.
    #[serde(deserialize_with = "at_most::<MOST_ANCESTORS, _, _>")]
    pub lineage: Vec<Process>,
    pub job: Option<RequestId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub uid: u32,
    pub has_capabilities: bool,
    pub no_new_privileges: bool,
    pub seccomp: bool,
    /// Those that have a route, apart from the loopback.
    pub routed_interfaces: Vec<String>,
    pub reached_host_port: bool,
    /// Those of the paths asked about that exist.
    pub visible: Vec<PathBuf>,
    /// Each mount point, in order, and whether it can be written.
    pub mounts: Vec<(PathBuf, bool)>,
}

/// The keeper sends it to the warden, and gets [`WardenReport::Done`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Masks {
    /// All that are to be kept in place. One that is merely left out stays as it is, since its
    /// path may be the secret's again by now.
    pub on: Vec<Mask>,
    pub off: Vec<Mask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mask {
    pub path: OsString,
    pub stand_in: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WardenReport {
    Done,
    /// A program opened the stand-in for this path.
    Opened(OsString),
}

/// A shim's opening words to the keeper.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShimCall {
    pub program: String,
    #[serde(deserialize_with = "at_most::<MOST_SHIM_ARGUMENTS, _, _>")]
    pub args: Vec<OsString>,
    pub directory: PathBuf,
}

/// Among a step's variables, has the shim show none of the program's output.
pub const SHIM_QUIET: &str = "SAFEDEV_SHIM_QUIET";
/// Among a step's variables, names another program for the shim to run.
pub const SHIM_PROGRAM: &str = "SAFEDEV_SHIM_PROGRAM";

/// What the keeper has a shim do next. A variable that is empty is removed.
#[derive(Debug, Serialize, Deserialize)]
pub enum ShimStep {
    Say(String),
    /// Become the real program.
    Exec {
        args: Vec<OsString>,
        env: Environment,
    },
    /// Run the real program, send back its status and wait for the next step.
    Run {
        args: Vec<OsString>,
        env: Environment,
    },
    Exit(i32),
}
