//! Changes as people want to read them, with dependency folders folded.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::{Change, ChangeKind, EntryKind, EntryPath, Reason, Snapshot, Summary};
use crate::base::text::{counted, printable};
use crate::project::journal::ChangeCounts;

const DEPENDENCY_FOLDERS: &[&str] =
    &["node_modules", ".venv", "venv", "site-packages", "vendor", "__pycache__"];
const LONGEST_OUTLINE: usize = 20;

pub struct Folded<'a> {
    pub folders: BTreeMap<EntryPath, Summary>,
    /// Those that the host runs by itself come first.
    pub others: Vec<&'a Change>,
}

impl<'a> Folded<'a> {
    pub fn of(changes: &'a [Change]) -> Self {
        let mut folded = Self { folders: BTreeMap::new(), others: Vec::new() };
        for change in changes {
            match change.path.dependency_folder() {
                Some(folder) => folded.folders.entry(folder).or_default().count(change),
                None => folded.others.push(change),
            }
        }
        folded.others.sort_by_cached_key(|change| !change.path.runs_on_host());
        folded
    }

    /// The changes to show before the folders, and those to show after them.
    pub fn split(&self) -> (&[&'a Change], &[&'a Change]) {
        self.others.split_at(self.others.partition_point(|change| change.path.runs_on_host()))
    }

    /// A line for each folder and each other change, as far as they fit in a few.
    pub fn outline(&self) -> Vec<String> {
        let folders = self
            .folders
            .iter()
            .map(|(folder, summary)| format!("  {folder}/  {}", ChangeCounts::from(*summary)));
        let line = |change: &&Change| {
            let left_out = change.after.or(change.before).and_then(|entry| match entry.kind {
                EntryKind::LeftOut(why) => Some(format!(" ({why})")),
                _ => None,
            });
            let (sign, path) = (change.kind.sign(), &change.path);
            format!("{sign} {path}{}{}", left_out.unwrap_or_default(), path.warning())
        };
        let (first, rest) = self.split();
        let lines = first.iter().map(line).chain(folders).chain(rest.iter().map(line));
        let mut lines: Vec<_> = lines.take(LONGEST_OUTLINE).collect();
        match self.folders.len() + self.others.len() - lines.len() {
            0 => {}
            more => lines.push(format!("  and {}", counted(more as u64, "other"))),
        }
        lines
    }
}

impl EntryPath {
    pub fn runs_on_host(&self) -> bool {
        self.area == super::Area::Workspace && crate::guard::runs_on_host(self.relative())
    }

    /// What follows its name in a list of changes.
    pub fn warning(&self) -> &'static str {
        if self.runs_on_host() { "  ▲ your machine runs this" } else { "" }
    }

    /// The outermost folder of installed packages or bytecode that this is, or lies in.
    pub fn dependency_folder(&self) -> Option<Self> {
        let names = self.relative().iter();
        let depth = names
            .clone()
            .position(|name| DEPENDENCY_FOLDERS.iter().any(|folder| name == *folder))?;
        Some(Self::new(self.area, names.take(depth + 1).collect::<PathBuf>()))
    }
}

impl Change {
    pub fn reversed(self) -> Self {
        let kind = match self.kind {
            ChangeKind::Added => ChangeKind::Removed,
            ChangeKind::Removed => ChangeKind::Added,
            other => other,
        };
        Self { kind, before: self.after, after: self.before, ..self }
    }
}

impl ChangeKind {
    pub fn sign(self) -> char {
        match self {
            Self::Added => '+',
            Self::Removed => '-',
            Self::Modified | Self::Mode | Self::Type => '~',
        }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Modified => "changed",
            Self::Mode => "permissions changed",
            Self::Type => "type changed",
        })
    }
}

impl From<Summary> for ChangeCounts {
    fn from(Summary { added, removed, modified }: Summary) -> Self {
        Self { added, modified, removed }
    }
}

impl Snapshot {
    /// Such as `before npm install`.
    pub fn description(&self) -> String {
        match self.reason {
            Reason::Backup => "backup before a rollback".into(),
            reason => printable(format!("{reason} {}", self.label).trim_end()),
        }
    }
}
