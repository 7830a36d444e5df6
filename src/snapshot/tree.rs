//! A folder as it is stored: its entries, sorted by name. A snapshot's top tree lists its roots.

use std::io;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::content::Content;
use super::model::LeftOutBecause;
use super::objects::{Hash, Kind, Objects};
use super::path::EntryPath;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Node {
    File {
        mode: u32,
        content: Content,
    },
    Link {
        target: ByteBuf,
    },
    Folder {
        mode: u32,
        tree: Hash,
    },
    /// Something stood here that the snapshot does not hold, so no restore may judge it.
    LeftOut(LeftOutBecause),
}

pub type Tree = Vec<(ByteBuf, Node)>;

impl Node {
    pub fn folder_mode(&self) -> Option<u32> {
        match self {
            Self::Folder { mode, .. } => Some(*mode),
            _ => None,
        }
    }

    pub fn left_out(&self) -> Option<LeftOutBecause> {
        match self {
            Self::LeftOut(why) => Some(*why),
            _ => None,
        }
    }

    /// This entry as a restore makes it: never set-uid, and set-gid only on a folder, where it
    /// grants nothing.
    pub fn disarmed(&self) -> Self {
        match *self {
            Self::File { mode, content } => Self::File { mode: mode & 0o1777, content },
            Self::Folder { mode, tree } => Self::Folder { mode: mode & 0o3777, tree },
            _ => self.clone(),
        }
    }
}

pub fn load(objects: &Objects, tree: Hash) -> io::Result<Tree> {
    objects.get_value(Kind::Tree, tree)
}

/// Empty for anything but a folder.
pub fn children(objects: &Objects, node: Option<&Node>) -> io::Result<Tree> {
    match node {
        Some(Node::Folder { tree, .. }) => load(objects, *tree),
        _ => Ok(Tree::new()),
    }
}

/// Walks trees side by side: each name once, with what each tree has under it.
pub fn align<const N: usize>(
    trees: &[Tree; N],
) -> impl Iterator<Item = (&[u8], [Option<&Node>; N])> {
    let mut rests = trees.each_ref().map(|tree| tree.iter().peekable());
    std::iter::from_fn(move || {
        let name =
            rests.iter_mut().filter_map(|rest| Some(rest.peek().copied()?.0.as_slice())).min()?;
        let nodes = rests.each_mut().map(|rest| Some(&rest.next_if(|entry| entry.0 == name)?.1));
        Some((name, nodes))
    })
}

/// What a snapshot has at `path`.
pub fn lookup(objects: &Objects, top: Hash, path: &EntryPath) -> io::Result<Option<Node>> {
    // Sorted by name, so a private folder comes after the workspace that it lies in.
    let mut roots =
        load(objects, top)?.into_iter().map(|(key, node)| (EntryPath::from_key(&key), node));
    let Some((root, mut node)) = roots.rfind(|(root, _)| path.is_within(root)) else {
        return Ok(None);
    };
    for name in path.names().skip(root.names().count()) {
        match children(objects, Some(&node))?.into_iter().find(|entry| entry.0 == name) {
            Some((_, child)) => node = child,
            None => return Ok(None),
        }
    }
    Ok(Some(node))
}
