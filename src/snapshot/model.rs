//! What callers ask for and get back. Every type here survives postcard and JSON.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::path::EntryPath;
use crate::base::text::printable;

/// Counts up from 1 and is never used twice in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SnapshotId(pub u32);

impl fmt::Display for SnapshotId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl FromStr for SnapshotId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().map(Self).map_err(|_| {
            format!("'{}' is not a snapshot number; see `safedev snapshot list`", printable(text))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A store has one: a new baseline replaces the last.
    Baseline,
    BeforeAction,
    /// A baseline that was kept because a command went on to change files.
    BeforeCommand,
    AfterAction,
    Requested,
    /// The state that a restore replaced.
    Backup,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Baseline => "baseline",
            Self::BeforeAction | Self::BeforeCommand => "before",
            Self::AfterAction => "after",
            Self::Requested => "requested",
            Self::Backup => "backup",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: SnapshotId,
    pub time: Timestamp,
    pub reason: Reason,
    pub label: String,
    /// Files and links.
    pub files: u64,
    /// The files' total length, not the room that they take in the store.
    pub bytes: u64,
    /// The first hundred things that a user might expect to be covered, build caches first.
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LeftOut {
    pub why: LeftOutBecause,
    pub path: EntryPath,
}

/// Trees store these by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOutBecause {
    BuildCache,
    Unreadable,
    TooDeep,
    GitHistory,
    Special,
    /// The workspace's `.git`, the home's caches and history, and what a private folder hides.
    /// Every project has these, so no list or diff names them.
    NeverCovered,
}

impl fmt::Display for LeftOutBecause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::BuildCache => "build cache",
            Self::Unreadable => "unreadable",
            Self::TooDeep => "nested too deeply",
            Self::GitHistory => "git history",
            Self::Special => "pipe, socket or device",
            Self::NeverCovered => "never covered",
        })
    }
}

/// What a restore brings back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Snapshot(SnapshotId),
    /// These files or folders, as the snapshot has them. One that it lacks is removed.
    Files(SnapshotId, Vec<EntryPath>),
    /// Reverts what changed between the two, except for what has been edited since.
    Action {
        before: SnapshotId,
        after: SnapshotId,
    },
}

impl Target {
    /// The snapshot that content comes back from.
    pub fn source(&self) -> SnapshotId {
        match self {
            Self::Snapshot(id) | Self::Files(id, _) | Self::Action { before: id, .. } => *id,
        }
    }
}

/// Something that differs from the target and stays as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kept {
    pub path: EntryPath,
    pub why: KeptBecause,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeptBecause {
    EditedSince,
    LeftOut(LeftOutBecause),
    /// See [`Store::protect`](super::Store::protect).
    Protected,
    /// A folder stands where a file should be, and something in it has to stay.
    NotEmpty,
    /// The system refused the change, in these words.
    Refused(String),
}

impl fmt::Display for KeptBecause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::EditedSince => formatter.write_str("edited since"),
            Self::LeftOut(why) => write!(formatter, "not in the snapshot: {why}"),
            Self::Protected => formatter.write_str("restored only when named"),
            Self::NotEmpty => formatter.write_str("holds files that stay"),
            Self::Refused(error) => write!(formatter, "cannot be changed: {error}"),
        }
    }
}
