//! What differs between two snapshots. Equal trees are never opened.

use std::io;

use serde::{Deserialize, Serialize};

use super::model::LeftOutBecause;
use super::objects::{Hash, Objects};
use super::path::EntryPath;
use super::tree::{self, Node};

/// A folder is a change of its own only if it is empty, or changed its mode or type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: EntryPath,
    pub kind: ChangeKind,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Removed,
    Modified,
    Mode,
    Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: EntryKind,
    pub mode: u32,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    File,
    Link,
    Folder,
    LeftOut(LeftOutBecause),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub added: u64,
    pub removed: u64,
    /// In content, mode or type.
    pub modified: u64,
}

impl Summary {
    pub fn of(changes: &[Change]) -> Self {
        let mut summary = Self::default();
        changes.iter().for_each(|change| summary.count(change));
        summary
    }

    pub(super) fn count(&mut self, change: &Change) {
        *match change.kind {
            ChangeKind::Added => &mut self.added,
            ChangeKind::Removed => &mut self.removed,
            ChangeKind::Modified | ChangeKind::Mode | ChangeKind::Type => &mut self.modified,
        } += 1;
    }
}

impl Entry {
    fn of(node: &Node) -> Self {
        let (kind, mode, size) = match node {
            Node::File { mode, content } => (EntryKind::File, *mode, content.size),
            Node::Link { target } => (EntryKind::Link, 0o777, target.len() as u64),
            Node::Folder { mode, .. } => (EntryKind::Folder, *mode, 0),
            Node::LeftOut(why) => (EntryKind::LeftOut(*why), 0, 0),
        };
        Self { kind, mode, size }
    }
}

impl Change {
    /// False where either side is something that snapshots leave out.
    pub fn is_restorable(&self) -> bool {
        let mut sides = self.before.iter().chain(&self.after);
        !sides.any(|entry| matches!(entry.kind, EntryKind::LeftOut(_)))
    }

    /// The change to an entry itself. `has_inside` says that entries below it speak for it.
    pub(super) fn between(
        path: EntryPath,
        [old, new]: [Option<&Node>; 2],
        has_inside: bool,
    ) -> Option<Self> {
        use Node::{File, Folder, LeftOut, Link};
        let kind = match (old, new) {
            _ if old == new => return None,
            (Some(LeftOut(LeftOutBecause::NeverCovered)), _)
            | (_, Some(LeftOut(LeftOutBecause::NeverCovered))) => return None,
            (None, _) | (_, None) if has_inside => return None,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            (Some(Folder { mode: a, .. }), Some(Folder { mode: b, .. })) => {
                (a != b).then_some(ChangeKind::Mode)?
            }
            (Some(File { content: a, .. }), Some(File { content: b, .. })) if a == b => {
                ChangeKind::Mode
            }
            (Some(File { .. }), Some(File { .. })) | (Some(Link { .. }), Some(Link { .. })) => {
                ChangeKind::Modified
            }
            _ => ChangeKind::Type,
        };
        Some(Self { path, kind, before: old.map(Entry::of), after: new.map(Entry::of) })
    }
}

/// A folder comes before what is in it.
pub fn between(objects: &Objects, [from, to]: [Hash; 2]) -> io::Result<Vec<Change>> {
    let (tops, mut changes) = ([tree::load(objects, from)?, tree::load(objects, to)?], Vec::new());
    for (key, nodes) in tree::align(&tops).filter(|(_, [old, new])| old != new) {
        compare(objects, EntryPath::from_key(key), nodes, &mut changes)?;
    }
    Ok(changes)
}

fn compare(
    objects: &Objects,
    path: EntryPath,
    nodes: [Option<&Node>; 2],
    changes: &mut Vec<Change>,
) -> io::Result<()> {
    // What was inside something left out is unknown, which is not the same as absent.
    let is_known = nodes.iter().flatten().all(|node| node.left_out().is_none());
    let inside = |node| {
        tree::children(objects, is_known.then_some(node).flatten())
            .map_err(|error| path.blame(error))
    };
    let trees = [inside(nodes[0])?, inside(nodes[1])?];
    let has_inside = trees.iter().any(|tree| !tree.is_empty());
    changes.extend(Change::between(path.clone(), nodes, has_inside));
    let mut differing = tree::align(&trees).filter(|(_, [old, new])| old != new);
    differing.try_for_each(|(name, nodes)| compare(objects, path.join(name), nodes, changes))
}
