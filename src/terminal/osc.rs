//! What a program tells the world outside its screen: titles, status, notices and the clipboard.

use base64::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::text::printable;

const MAX_LABEL_CHARS: usize = 256;
/// A program that asks for more than this at once is not reading the answers.
const MAX_REPLY_BYTES: usize = 16 << 10;

/// What some output asks of the world outside the screen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    /// To write back to the PTY.
    pub replies: Vec<u8>,
    pub bell: bool,
    pub notification: Option<String>,
    pub status: Option<ProgramStatus>,
    pub title: Option<String>,
    /// Text that the program wants on the clipboard.
    pub clipboard: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProgramStatus {
    Idle,
    Working,
    Done,
    Blocked,
}

impl Effects {
    pub(super) fn reply(&mut self, answer: &str) {
        if self.replies.len() + answer.len() <= MAX_REPLY_BYTES {
            self.replies.extend(answer.bytes());
        }
    }

    /// Takes note of the string `code;text`, if it is a report.
    pub(super) fn report(&mut self, code: &str, text: &str) {
        match (code, text.split_once(';')) {
            // A number first makes it some other command, such as a progress bar.
            ("9", Some((command, _))) if command.parse::<u8>().is_ok() => {}
            ("9", _) => self.notification = Some(label(text)),
            ("777", Some(("notify", notice))) => {
                self.notification = Some(label(&notice.replacen(';', ": ", 1)));
            }
            ("52", Some((_, data))) => self.clipboard = clipboard(data).or(self.clipboard.take()),
            ("7501", _) => self.status = status(text).or(self.status),
            _ => {}
        }
    }
}

pub fn label(text: &str) -> String {
    printable(text.chars().take(MAX_LABEL_CHARS).collect::<String>())
}

/// The `?` that asks to read the clipboard is not base64, so it is ignored like any other junk.
fn clipboard(data: &str) -> Option<String> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('=')).ok()?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    (!text.is_empty()).then(|| text.split('\n').map(line).collect::<Vec<_>>().join("\n"))
}

fn status(report: &str) -> Option<ProgramStatus> {
    let field = |key| report.split(':').find_map(|field| field.strip_prefix(key));
    // A report with an id is about one of the program's tasks, not the program.
    if field("id=").is_some_and(|id| !id.is_empty()) {
        return None;
    }
    match field("state=")? {
        "idle" | "clear" => Some(ProgramStatus::Idle),
        "working" => Some(ProgramStatus::Working),
        "done" | "error" => Some(ProgramStatus::Done),
        "blocked" => Some(ProgramStatus::Blocked),
        _ => None,
    }
}
