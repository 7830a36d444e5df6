//! Everything that a front end can ask of a keeper.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state::{ApprovalId, BoxState, Program, TabId};
use crate::agent::{self, Agent};
use crate::guard::review::Unreviewed;
use crate::guard::secrets::Visibility;
use crate::net::Rule;
use crate::project::journal::{Action, ActionId, ChangeCounts};
use crate::project::{Auth, Choices, Config, Project};
use crate::relay::protocol::{Environment, Process};
use crate::snapshot::{Change, EntryPath, Kept, Snapshot, SnapshotId};
use crate::terminal::Size;

pub trait Call: Into<Request> {
    type Output: Serialize + DeserializeOwned + Send + Sync;

    /// False where a stopped box has nothing to say, so that no keeper is started to say it.
    const STARTS_KEEPER: bool;
}

/// Hands the table of calls to another macro: each call, whether it starts a keeper, its output.
macro_rules! with_calls {
    ($consumer:ident) => {
        $consumer! {
            GetState, false => BoxState;
            Watch, false => ();
            Linger, true => ();
            Up, true => ();
            Stop, false => ();
            PlanDestroy, true => Vec<String>;
            Destroy, true => Vec<String>;
            Run, true => i32;
            OpenTab, true => TabId;
            Attach, false => ();
            RenameTab, false => ();
            CloseTab, false => ();
            SendFile, false => PathBuf;
            Answer, false => ();
            ListProcesses, false => Vec<Process>;
            KillProcess, false => ();
            ChangeRule, true => ();
            ChangePort, true => ();
            TakeSnapshot, true => Snapshot;
            ListSnapshots, true => Vec<Snapshot>;
            Inspect, true => Action;
            Diff, true => Vec<Change>;
            DiffFiles, true => Vec<Vec<String>>;
            PlanRollback, true => RollbackPlan;
            Rollback, true => RolledBack;
            RecoverRef, true => String;
            ListGuarded, true => Guarded;
            SetVisibility, true => ();
            DiffGuarded, true => Vec<String>;
            SettleReview, true => ();
            ChangeGrant, true => String;
            ChooseAuth, true => String;
            AllowEditors, true => ();
        }
    };
}

pub(super) use with_calls;

macro_rules! define_requests {
    ($($call:ident, $starts:literal => $output:ty;)+) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Request { $($call($call)),+ }

        $(
            impl From<$call> for Request {
                fn from(call: $call) -> Self {
                    Self::$call(call)
                }
            }

            impl Call for $call {
                type Output = $output;
                const STARTS_KEEPER: bool = $starts;
            }
        )+
    };
}
with_calls!(define_requests);

#[derive(Debug, Serialize, Deserialize)]
pub struct GetState;

/// Sends the state now and whenever it changes, until the keeper ends. It fails only on a crash.
#[derive(Debug, Serialize, Deserialize)]
pub struct Watch;

/// Keeps the keeper of a stopped box from leaving between one call and the next.
#[derive(Debug, Serialize, Deserialize)]
pub struct Linger;

/// Applies the choices and starts the box. A mode or network applies to a running box at once.
#[derive(Debug, Serialize, Deserialize)]
pub struct Up(pub Choices);

#[derive(Debug, Serialize, Deserialize)]
pub struct Stop;

/// Gives one line for each thing that [`Destroy`] would remove.
#[derive(Debug, Serialize, Deserialize)]
pub struct PlanDestroy;

/// Gives one line for each thing that had to be kept.
#[derive(Debug, Serialize, Deserialize)]
pub struct Destroy;

/// Runs a program whose input and output the caller takes over, and gives its exit status.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub launch: Launch,
    pub env: HostEnvironment,
    /// A PTY of this size; pipes without it.
    pub terminal: Option<Size>,
    /// Whether a person is there to answer questions.
    pub can_ask: bool,
}

/// Starts a program on a terminal that the keeper holds. Its questions wait in the box's state.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenTab {
    pub launch: Launch,
    pub env: HostEnvironment,
    pub size: Size,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub program: Program,
    /// Where it starts, below the project's folder.
    pub subfolder: PathBuf,
    /// Approves the program's installs and its login.
    pub yes: bool,
}

impl From<Program> for Launch {
    fn from(program: Program) -> Self {
        Self { program, subfolder: PathBuf::new(), yes: false }
    }
}

/// What a program is given from the environment of the front end that starts it.
#[derive(Default, Serialize, Deserialize)]
pub struct HostEnvironment {
    /// What the config adds to the program's own.
    pub passed: Environment,
    /// Those that may hold an agent's login. They stay on the host.
    pub logins: Environment,
}

impl HostEnvironment {
    pub fn of(project: &Project, program: &Program) -> color_eyre::Result<Self> {
        let config = Config::load(&project.home)?;
        let logins = match program {
            Program::Agent { name, .. } => Self::login_variables(&*agent::named(&config, name)?),
            _ => Vec::new(),
        };
        Ok(Self { passed: config.project(project.root()).environment(), logins })
    }

    pub fn login_variables(agent: &Agent) -> Environment {
        let variable = |name: &String| Some((name.clone(), std::env::var(name).ok()?));
        agent.login.variables.iter().filter_map(variable).collect()
    }
}

impl std::fmt::Debug for HostEnvironment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(secret)")
    }
}

/// Shows a tab and types into it, until it is closed. It takes the size of whoever typed last.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attach {
    pub tab: TabId,
    pub size: Size,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RenameTab {
    pub tab: TabId,
    pub name: String,
}

/// Ends the tab's processes and forgets it.
#[derive(Debug, Serialize, Deserialize)]
pub struct CloseTab(pub TabId);

/// Puts a copy of a host file in the box's home, and gives its path there.
#[derive(Debug, Serialize, Deserialize)]
pub struct SendFile {
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub approval: ApprovalId,
    pub choice: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListProcesses;

#[derive(Debug, Serialize, Deserialize)]
pub struct KillProcess(pub u32);

#[derive(Debug, Serialize, Deserialize)]
pub struct ChangeRule {
    pub rule: Rule,
    pub change: RuleChange,
    /// In config.toml, rather than for this project.
    pub for_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RuleChange {
    Allow,
    Deny,
    Forget,
}

/// Pins a port of the box to one of the host's or, without one, stops forwarding it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangePort {
    pub guest: u16,
    pub host: Option<u16>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TakeSnapshot;

/// The oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListSnapshots;

/// An action, or the last one, once its changes have been worked out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inspect(pub Option<ActionId>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Diff(pub Span);

/// The lines of a unified diff for each of the first few, and for one at least.
#[derive(Debug, Serialize, Deserialize)]
pub struct DiffFiles {
    pub span: Span,
    pub paths: Vec<EntryPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Span {
    /// From a snapshot, or from the one that a plain rollback restores, until now.
    Since(Option<SnapshotId>),
    Action(ActionId),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlanRollback(pub RollbackTarget);

/// Takes [`RollbackPlan::target`], so that what is restored is what was shown.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rollback(pub RollbackTarget);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RollbackTarget {
    /// The newest snapshot that was taken before an action or on request.
    Latest,
    Snapshot(SnapshotId),
    /// Only these, from a target that is a snapshot.
    Files(Box<Self>, Vec<EntryPath>),
    /// Only what this action changed.
    Action(ActionId),
    /// The backup that the last rollback made.
    Undo,
}

impl RollbackTarget {
    pub fn only(self, files: Vec<EntryPath>) -> Self {
        Self::Files(Box::new(self), files)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollbackPlan {
    pub target: RollbackTarget,
    /// Such as `Roll back to snapshot 3 (before npm install)`.
    pub title: String,
    /// What the rollback does: an added file is one that comes back.
    pub counts: ChangeCounts,
    /// The changes in a few lines, with dependency folders folded.
    pub outline: Vec<String>,
    pub kept: Vec<Kept>,
    /// The commands of the processes that it ends.
    pub ends: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolledBack {
    pub backup: SnapshotId,
    pub counts: ChangeCounts,
    pub kept: Vec<Kept>,
}

/// Names again what an action of the kind `git` lost, and says what it is called now.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecoverRef(pub ActionId);

#[derive(Debug, Serialize, Deserialize)]
pub struct ListGuarded;

#[derive(Debug, Serialize, Deserialize)]
pub struct Guarded {
    pub unreviewed: Vec<Unreviewed>,
    pub secrets: Vec<(OsString, Visibility)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SetVisibility {
    /// Below the project's folder.
    pub path: OsString,
    pub visibility: Visibility,
}

/// The lines of a unified diff, from what the user last saw.
#[derive(Debug, Serialize, Deserialize)]
pub struct DiffGuarded(pub Unreviewed);

/// Keeps these versions or, after a backup, puts back what the user last saw.
#[derive(Debug, Serialize, Deserialize)]
pub struct SettleReview {
    pub files: Vec<Unreviewed>,
    pub revert: bool,
}

/// Lends a secret or an agent's login to the project, or revokes it. Gives a sentence about that.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangeGrant {
    pub name: String,
    pub revoke: bool,
}

/// Gives a sentence about the outcome.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChooseAuth {
    pub agent: String,
    pub auth: Auth,
    pub for_all: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AllowEditors;
