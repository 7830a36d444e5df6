//! What a keeper tells about its box. All text in it is safe to print.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backend::{Allocation, Boundary, Usage};
use crate::base::text::printable;
use crate::net::Rule;
use crate::terminal::ProgramStatus;

pub type TabId = u64;
pub type ApprovalId = u64;

/// The default describes a box that has no keeper.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BoxState {
    pub status: Status,
    /// The stages of the last start, as far as it has come.
    pub stages: Vec<Stage>,
    pub boundary: Option<Boundary>,
    pub allocation: Allocation,
    /// One sample a second, the newest last.
    pub usage: VecDeque<Usage>,
    pub ports: Vec<Port>,
    pub offers: Vec<Offer>,
    pub tabs: Vec<TabInfo>,
    /// The oldest first.
    pub approvals: Vec<Approval>,
    /// The latest few, the newest last.
    pub notices: VecDeque<Notice>,
    /// Slow work that is under way, such as a snapshot.
    pub busy: Option<String>,
    /// Grows when the project's settings, journal or snapshots change.
    pub records_revision: u64,
    /// Grows when the network log does.
    pub network_revision: u64,
}

impl BoxState {
    pub fn current_usage(&self) -> Option<Usage> {
        self.usage.back().copied()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    #[default]
    Stopped,
    Starting,
    Running,
    Stopping,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub title: String,
    pub outcome: StageOutcome,
    /// What it is doing, what it found, or why it failed.
    pub details: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StageOutcome {
    Underway,
    Done,
    Failed,
}

/// A listener in the box that the host can reach on its loopback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub guest: u16,
    pub host: u16,
    pub program: String,
}

/// A service on the host that the project's files name, and that no rule speaks of yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub rule: Rule,
    /// Such as `db in compose.yaml`.
    pub named_by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TabInfo {
    pub id: TabId,
    /// `shell`, the agent's name, or what the user renamed it to.
    pub name: String,
    pub program: Program,
    /// Its first process, by the box's numbering.
    pub pid: u32,
    /// What the program calls itself.
    pub title: String,
    pub exit_status: Option<i32>,
    pub activity: Option<ProgramStatus>,
    /// A bell or notification since the user last typed here.
    pub alert: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Program {
    Shell,
    Command(Vec<OsString>),
    Agent {
        name: String,
        args: Vec<OsString>,
    },
    /// An SSH server for an editor.
    Editor,
}

impl Program {
    /// For its tab.
    pub fn name(&self) -> String {
        match self {
            Self::Shell => "shell".into(),
            Self::Editor => "editor".into(),
            Self::Agent { name, .. } => printable(name.to_lowercase()),
            Self::Command(argv) => printable(
                argv.first().and_then(|program| Path::new(program).file_name()).unwrap_or_default(),
            ),
        }
    }
}

/// A question that only the host side can answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub title: String,
    pub details: Vec<String>,
    pub choices: Vec<Choice>,
    /// The index of the choice that grants nothing.
    pub safe: usize,
    /// The tab that waits for it.
    pub tab: Option<TabId>,
    pub expires: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub key: char,
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub time: Timestamp,
    pub text: String,
}
