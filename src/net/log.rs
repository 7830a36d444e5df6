//! The record of a box's connections. It holds hosts and ports, and never a path or a header.

use std::collections::HashMap;

use color_eyre::eyre::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Target;
use super::tunnel::Traffic;
use crate::base::log::Log;
use crate::base::stored::Stored;
use crate::project::Project;
use crate::project::journal::ActionId;

/// About 20,000 connections, and as many again in the older generation.
const SIZE_LIMIT: u64 = 8 << 20;

/// An allowed connection is written when it opens, and again with its bytes when it closes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When it was asked for. No two entries have the same.
    pub time: Timestamp,
    /// The newest action that was running.
    pub action: Option<ActionId>,
    pub host: String,
    pub port: u16,
    pub verdict: Outcome,
    /// Why, and for a refusal what would allow it.
    pub rule: String,
    /// `None` while it is open.
    pub bytes_sent: Option<u64>,
    pub bytes_received: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Allowed,
    Refused,
    /// Allowed, but the server could not be reached.
    Failed,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Entry {
    pub fn closed(self, traffic: Traffic) -> Self {
        Self { bytes_sent: Some(traffic.sent), bytes_received: Some(traffic.received), ..self }
    }
}

impl Stored for Entry {
    const VERSION: u32 = 1;
}

pub struct NetworkLog {
    log: Log<Entry>,
    last_time: Timestamp,
}

impl NetworkLog {
    pub fn of(project: &Project) -> Self {
        let log = Log::new(project.dir().join("network.jsonl"), SIZE_LIMIT);
        Self { log, last_time: Timestamp::MIN }
    }

    /// The entry for a connection that is asked for now. It is not recorded yet.
    pub fn begin(&mut self, target: &Target) -> Entry {
        self.last_time = Timestamp::now().max(self.last_time + jiff::SignedDuration::from_nanos(1));
        Entry {
            time: self.last_time,
            action: None,
            host: target.host.to_string(),
            port: target.port,
            verdict: Outcome::Allowed,
            rule: String::new(),
            bytes_sent: None,
            bytes_received: None,
        }
    }

    pub fn record(&mut self, entry: &Entry) -> Result<()> {
        self.log.append(entry)
    }

    /// The entries that were written last, newest first.
    pub fn recent(&self, limit: usize) -> Result<Vec<Entry>> {
        let mut entries = HashMap::new();
        self.log.read_backwards(|entry| {
            entries.entry(entry.time).or_insert(entry);
            entries.len() < limit
        })?;
        let mut entries: Vec<_> = entries.into_values().take(limit).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        Ok(entries)
    }
}
