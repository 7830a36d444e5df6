//! What the user is told about their repositories.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::text::{counted, printable};
use crate::project::journal::LostRef;

/// Of each kind, in one report. A box chooses how many refs it deletes.
const MOST_SHOWN: usize = 8;
const LONGEST: usize = 600;
const MOST_REMEMBERED: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NoticeKind {
    /// Something that the host's git might have run was set aside.
    Disarmed,
    /// Something stays on one side.
    Refused,
    /// Both sides changed one thing, and both versions are kept.
    Conflict,
    /// The box changed where the host fetches or pushes.
    Remote,
    /// The box deleted or rewrote something, and the text says where the old state is.
    Kept,
}

/// Displays as one printable line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    text: String,
    /// What the box deleted or rewrote, where that can be recovered.
    pub lost: Option<LostRef>,
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[derive(Default)]
pub struct Notices {
    waiting: Vec<Notice>,
    /// A refusal is met again on every pass, and is told once.
    refusals: HashSet<String>,
    prefix: String,
}

impl Notices {
    /// Names the repository, by its folder in the workspace, that the next notices are about.
    pub fn about(&mut self, folder: &Path) -> &mut Self {
        self.prefix = match folder.as_os_str().is_empty() {
            true => "git".to_owned(),
            false => format!("git ({})", folder.display()),
        };
        self
    }

    pub fn add(&mut self, kind: NoticeKind, text: impl fmt::Display) {
        self.add_with(kind, text, None);
    }

    pub fn add_with(&mut self, kind: NoticeKind, text: impl fmt::Display, lost: Option<LostRef>) {
        let text: String = format!("{}: {text}", self.prefix).chars().take(LONGEST).collect();
        if self.refusals.len() > MOST_REMEMBERED {
            self.refusals.clear();
        }
        if kind != NoticeKind::Refused || self.refusals.insert(text.clone()) {
            self.waiting.push(Notice { kind, text: printable(text), lost });
        }
    }

    pub fn take(&mut self) -> Vec<Notice> {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|notice| notice.kind);
        let mut shown = Vec::new();
        for group in waiting.chunk_by(|a, b| a.kind == b.kind) {
            // Its notice is all that stands between the user and a push to the wrong place.
            let most = if group[0].kind == NoticeKind::Remote { group.len() } else { MOST_SHOWN };
            shown.extend(group.iter().take(most).cloned());
            if let Some(first_hidden) = group.get(most) {
                let rest = counted((group.len() - most) as u64, "more notice");
                let text = format!("git: and {rest} of this kind");
                shown.push(Notice { kind: first_hidden.kind, text, lost: None });
            }
        }
        shown
    }
}
