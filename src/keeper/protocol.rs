//! How a client and a keeper talk.
//!
//! A connection carries one call. The client sends [`VERSION`] and its request. The keeper sends
//! its own version, any number of [`Event`]s and then the outcome. Hanging up ends a call that
//! waits or scans. A change that has begun is finished.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::{Approval, ApprovalId, BoxState, Stage};
use crate::relay::protocol::Signal;
use crate::terminal::{HistoryPage, HistoryRequest, Rgb, ScreenUpdate, Size};

/// Both sides must be of one release: the encoding has no field names to go by.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/2");

/// Holds the changes of a million files.
pub const FRAME_LIMIT: usize = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply<T> {
    Event(Event),
    Done(Result<T, Refusal>),
}

/// Why a call failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub message: String,
    /// What a command should exit with.
    pub status: i32,
}

/// What happens while a call lasts. Its text is safe to print.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// A set-up stage began, moved on or ended.
    Stage(Stage),
    /// Replaces the last such text. Empty when the work is over.
    Progress(String),
    Notice(String),
    /// For a caller who said that it can ask. [`super::calls::Answer`] settles it.
    Question(Approval),
    /// That question no longer needs an answer.
    Settled(ApprovalId),
    /// Carries a run's PTY, or its stdin, stdout and stderr.
    Started {
        output_delay: Duration,
    },
    State(Box<BoxState>),
    Screen(ScreenUpdate),
    History(HistoryPage),
    /// What the tab's program wants on the clipboard.
    Clipboard(String),
}

/// What a client sends while a run or an attachment lasts.
#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    Keys(#[serde(with = "serde_bytes")] Vec<u8>),
    Resize(Size),
    Signal(Signal),
    /// Each gets one [`Event::History`], in order.
    History(HistoryRequest),
    /// The default colours that a tab's program is told of.
    Palette {
        foreground: Rgb,
        background: Rgb,
    },
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
