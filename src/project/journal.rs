//! The record of what ran in a box. An action is written again as it changes; its last line counts.

use std::collections::BTreeMap;
use std::fmt;

use color_eyre::eyre::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{BackendKind, Mode, Network, Project};
use crate::base::log::Log;
use crate::base::stored::Stored;
use crate::base::text::{counted, duration};

/// As much again is kept in the older generation.
const SIZE_LIMIT: u64 = 32 << 20;

pub type ActionId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    Run,
    Install,
    Agent,
    Rollback,
    /// The box deleted or rewrote a ref.
    Git,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub id: ActionId,
    pub kind: ActionKind,
    /// Printable, as all text here is.
    pub command: String,
    pub directory: String,
    pub started: Timestamp,
    /// `None` while it runs, and when its keeper died first.
    pub duration_ms: Option<u64>,
    /// `None` where the end was not observed.
    pub status: Option<i32>,
    pub mode: Mode,
    pub network: Network,
    pub backend: BackendKind,
    /// The host process through which the box was reached.
    pub backend_command: Option<String>,
    /// Those that were seen, each indented below its parent.
    pub processes: Vec<String>,
    /// What was approved, and by whom.
    pub approval: Option<String>,
    pub snapshot_before: Option<u32>,
    pub snapshot_after: Option<u32>,
    /// `None` until they have been worked out.
    pub changes: Option<ChangeCounts>,
    /// The changes in a few lines, which outlast the snapshots.
    pub outline: Vec<String>,
    /// Reached from the box while the action ran, as `host:port`.
    pub hosts: Vec<String>,
    /// The files among its changes that the host runs by itself.
    pub run_by_host: Vec<String>,
    pub lost_ref: Option<LostRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostRef {
    /// Its work tree, below the project's folder.
    pub repository: String,
    pub name: String,
    /// What it pointed to.
    pub id: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeCounts {
    pub added: u64,
    pub modified: u64,
    pub removed: u64,
}

impl Action {
    /// The end of time for one that is still running.
    pub fn ended(&self) -> Timestamp {
        let duration = self.duration_ms.map(|ms| SignedDuration::from_millis(ms as i64 + 1));
        duration.map_or(Timestamp::MAX, |duration| self.started + duration)
    }

    /// What a front end shows of it, by name, apart from its processes and its outline.
    pub fn facts(&self, started: String) -> Vec<(&'static str, String)> {
        let outcome = match (self.status, self.duration_ms.map(duration)) {
            (Some(status), Some(took)) => format!("exit status {status} after {took}"),
            (None, Some(took)) => format!("ended after {took}; its status was not seen"),
            (_, None) => "still running, or its end was not seen".into(),
        };
        let sides = [("before", self.snapshot_before), ("after", self.snapshot_after)];
        let sides = sides.into_iter().filter_map(|(side, id)| Some(format!("{} {side}", id?)));
        let facts = [
            ("Command", self.command.clone()),
            ("Folder", self.directory.clone()),
            ("Started", started),
            ("Outcome", outcome),
            ("Policy", format!("{} mode, {} network, {}", self.mode, self.network, self.backend)),
            ("Backend", self.backend_command.clone().unwrap_or_default()),
            ("Approval", self.approval.clone().unwrap_or_default()),
            ("Hosts", if self.hosts.is_empty() { "none".into() } else { self.hosts.join(", ") }),
            ("Snapshots", sides.collect::<Vec<_>>().join(", ")),
            ("Host runs", self.run_by_host.join(", ")),
            ("Changes", self.changes.map_or("not known".into(), |counts| counts.to_string())),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Line {
    /// Whether this is the action's first line.
    opening: bool,
    #[serde(flatten)]
    action: Action,
}

impl Stored for Line {
    const VERSION: u32 = 1;
}

pub struct Journal {
    log: Log<Line>,
}

impl Journal {
    pub fn of(project: &Project) -> Self {
        Self { log: Log::new(project.dir().join("journal.jsonl"), SIZE_LIMIT) }
    }

    pub fn begin(&mut self, action: &Action) -> Result<()> {
        self.log.append(&Line { opening: true, action: action.clone() })
    }

    pub fn record(&mut self, action: &Action) -> Result<()> {
        self.log.append(&Line { opening: false, action: action.clone() })
    }

    /// The newest actions, newest first.
    pub fn recent(&self, limit: usize) -> Result<Vec<Action>> {
        // Actions begin in the order of their ids, so once enough opening lines have been passed,
        // nothing further back can be newer.
        let (mut actions, mut begun) = (BTreeMap::new(), 0);
        self.log.read_backwards(|Line { opening, action }| {
            begun += usize::from(opening);
            actions.entry(action.id).or_insert(action);
            begun < limit
        })?;
        Ok(actions.into_values().rev().take(limit).collect())
    }

    pub fn find(&self, id: ActionId) -> Result<Option<Action>> {
        let mut found = None;
        self.log.read_backwards(|Line { action, .. }| {
            found = (action.id == id).then_some(action);
            found.is_none()
        })?;
        Ok(found)
    }
}

impl fmt::Display for ActionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Run => "run",
            Self::Install => "install",
            Self::Agent => "agent",
            Self::Rollback => "rollback",
            Self::Git => "git",
        })
    }
}

impl fmt::Display for ChangeCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [(self.added, "added"), (self.modified, "changed"), (self.removed, "removed")];
        let parts: Vec<_> = (counts.iter().filter(|(count, _)| *count > 0))
            .map(|(count, verb)| format!("{} {verb}", counted(*count, "file")))
            .collect();
        f.pad(&if parts.is_empty() { "no files changed".to_owned() } else { parts.join(", ") })
    }
}
