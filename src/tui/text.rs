//! Text for the screen. It names roles rather than colours, and is made printable on the way in.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use unicode_width::UnicodeWidthStr;

use super::theme::Role;
use crate::base::text::{counted, printable};
use crate::project::journal::ChangeCounts;
use crate::project::user_home;

const LONGEST_LABEL: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub text: String,
    pub role: Role,
    pub bold: bool,
}

/// One line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phrase(Vec<Piece>);

impl Phrase {
    pub fn new(role: Role, text: impl AsRef<str>) -> Self {
        Self::default().and(role, text)
    }

    pub fn and(mut self, role: Role, text: impl AsRef<str>) -> Self {
        self.0.push(Piece { text: printable(text.as_ref()), role, bold: false });
        self
    }

    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn bold(mut self) -> Self {
        self.0.iter_mut().for_each(|piece| piece.bold = true);
        self
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn width(&self) -> u16 {
        let width: usize = self.0.iter().map(|piece| piece.text.width()).sum();
        // Far beyond any screen, and small enough to add to.
        width.min(4096) as u16
    }
}

pub fn plain(text: impl AsRef<str>) -> Phrase {
    Phrase::new(Role::Text, text)
}

pub fn muted(text: impl AsRef<str>) -> Phrase {
    Phrase::new(Role::Muted, text)
}

/// Text that wraps, and hangs beside its lead.
#[derive(Clone, Debug, PartialEq)]
pub struct Paragraph {
    lead: Phrase,
    role: Role,
    text: String,
}

impl Paragraph {
    pub fn new(role: Role, text: impl AsRef<str>) -> Self {
        Self { lead: Phrase::default(), role, text: printable(text.as_ref()) }
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(Role::Text, text)
    }

    pub fn blank() -> Self {
        Self::plain("")
    }

    pub fn heading(text: impl AsRef<str>) -> Self {
        Self::blank().after(Phrase::new(Role::Accent, text).bold())
    }

    pub fn field(name: &str, value: impl AsRef<str>) -> Self {
        Self::plain(value).after(muted(format!("{name:<10}")))
    }

    /// Sets the label of `Label: text` apart.
    pub fn labelled(line: &str) -> Self {
        match line.split_once(": ").filter(|(label, _)| label.len() <= LONGEST_LABEL) {
            Some((label, text)) => Self::plain(text).after(muted(format!("{label}: "))),
            None => Self::plain(line),
        }
    }

    pub fn bullet(role: Role, text: impl AsRef<str>) -> Self {
        Self::new(role, text).after(muted("• "))
    }

    pub fn after(self, lead: Phrase) -> Self {
        Self { lead, ..self }
    }
}

pub fn wrap(paragraphs: &[Paragraph], width: u16) -> Vec<Phrase> {
    let mut lines = Vec::new();
    for Paragraph { lead, role, text } in paragraphs {
        let room = width.saturating_sub(lead.width()).max(1);
        let indent = plain(" ".repeat(lead.width().into()));
        // Paths and package names are full of hyphens.
        let options = textwrap::Options::new(room.into())
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(text, options).into_iter().enumerate() {
            lines.push(if index == 0 { lead } else { &indent }.clone().and(*role, line));
        }
    }
    lines
}

/// The indices of the texts that match, the best first.
pub fn fuzzy<'a>(query: &str, texts: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let pattern = Pattern::parse(query, CaseMatching::Smart, Normalization::Smart);
    let (mut matcher, mut buffer) = (Matcher::default(), Vec::new());
    let mut score = |text| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
    let mut found: Vec<_> = (texts.enumerate())
        .filter_map(|(index, text)| Some((std::cmp::Reverse(score(text)?), index)))
        .collect();
    found.sort_unstable();
    found.into_iter().map(|(_, index)| index).collect()
}

/// `412M`, in powers of 1,024.
pub fn short_size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes}B"),
        1024..0x10_0000 => format!("{}K", bytes >> 10),
        0x10_0000..0x4000_0000 => format!("{}M", bytes >> 20),
        _ => format!("{:.1}G", bytes as f64 / f64::from(1 << 30)),
    }
}

/// `+1,204 ~3 -1`.
pub fn change_counts(counts: ChangeCounts) -> Phrase {
    let kinds = [
        (counts.added, Role::Good, '+'),
        (counts.modified, Role::Warning, '~'),
        (counts.removed, Role::Danger, '-'),
    ];
    let changed = kinds.into_iter().filter(|(count, ..)| *count > 0);
    changed.fold(Phrase::default(), |phrase, (count, role, sign)| {
        let gap = if phrase.0.is_empty() { "" } else { " " };
        let number = counted(count, "");
        phrase.and(role, format!("{gap}{sign}{}", number.trim_end_matches([' ', 's'])))
    })
}

/// With `~` for the user's home.
pub fn short_path(path: &Path) -> String {
    static HOME: std::sync::LazyLock<Option<std::path::PathBuf>> =
        std::sync::LazyLock::new(user_home);
    match HOME.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => printable(Path::new("~").join(rest)),
        None => printable(path),
    }
}

#[derive(Clone)]
pub struct Clock {
    pub now: Timestamp,
    pub zone: TimeZone,
}

impl Clock {
    pub fn format(&self, time: Timestamp, format: &str) -> String {
        self.zone.to_datetime(time).strftime(format).to_string()
    }

    /// The time of day, or the date if it is not today.
    pub fn short(&self, time: Timestamp, today: &str) -> String {
        let date = |time: Timestamp| self.zone.to_datetime(time).date();
        self.format(time, if date(time) == date(self.now) { today } else { "%b %-d" })
    }
}
