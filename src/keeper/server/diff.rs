//! Showing changes: as a list, and as one file's text.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail};

use super::caller::{Caller, Serve};
use super::{Keeper, notes};
use crate::base::dir::Dir;
use crate::base::text::{printable, size};
use crate::keeper::calls::{Diff, DiffFiles, Span};
use crate::project::Project;
use crate::project::journal::Action;
use crate::snapshot::{Area, Change, EntryPath, Progress, SnapshotId, Store, Target};

const LARGEST_TEXT: u64 = 2 << 20;
const MOST_COMPARED_AT_ONCE: usize = 16 << 20;
/// After this the diff is still right, though it may not be the shortest.
const TIME_TO_DIFF: Duration = Duration::from_secs(1);

/// The files as they are now.
pub struct Present {
    /// By their paths in the workspace.
    private: HashMap<PathBuf, Dir>,
    workspace: Dir,
    home: Dir,
}

impl Present {
    pub fn of(project: &Project) -> Result<Self> {
        let private = project.private_folders()?.into_iter();
        let private =
            private.map(|(at, folder)| Ok((at, Dir::open(&folder)?))).collect::<Result<_>>()?;
        let (workspace, home) = (Dir::open(project.root())?, Dir::open(&project.box_home())?);
        Ok(Self { private, workspace, home })
    }

    /// The host folder that holds a path, and the path below it.
    pub fn locate<'a>(&self, area: Area, path: &'a Path) -> (&Dir, &'a Path) {
        let private = |at| Some((self.private.get(at)?, path.strip_prefix(at).ok()?));
        match area {
            Area::Home => (&self.home, path),
            Area::Workspace => {
                path.ancestors().find_map(private).unwrap_or((&self.workspace, path))
            }
        }
    }

    /// The start of a file, or the target of a link.
    fn read(&self, path: &EntryPath, limit: u64) -> Vec<u8> {
        let (root, path) = self.locate(path.area, path.relative());
        root.read_start(path, limit).or_else(|_| root.read_link(path)).unwrap_or_default()
    }
}

/// The snapshots on either side of a span; the second is missing where that is now.
struct Sides {
    from: SnapshotId,
    to: Option<SnapshotId>,
    bystanders: Vec<EntryPath>,
}

impl Keeper {
    /// `None` for an action that changed nothing.
    async fn sides(self: &Arc<Self>, span: Span, caller: &Caller) -> Result<Option<Sides>> {
        let action: Action = match span {
            Span::Action(id) => self.action(Some(id)).await?,
            Span::Since(given) => {
                let from =
                    if let Some(id) = given { id } else { self.default_target(caller).await? };
                return Ok(Some(Sides { from, to: None, bystanders: Vec::new() }));
            }
        };
        let Some(from) = action.snapshot_before.map(SnapshotId) else {
            if action.changes.is_none() {
                bail!("the changes of action {} are not known", action.id);
            }
            return Ok(None);
        };
        let bystanders = notes::bystanders(&self.project(), &action)?;
        Ok(Some(Sides { from, to: action.snapshot_after.map(SnapshotId), bystanders }))
    }
}

impl Serve for Diff {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<Vec<Change>> {
        let Some(Sides { from, to, bystanders }) = keeper.sides(self.0, caller).await? else {
            return Ok(Vec::new());
        };
        let compare = move |store: &mut Store, progress: &Progress| {
            let bystanders: HashSet<_> = bystanders.into_iter().collect();
            let mut changes = match to {
                Some(to) => store.diff(from, to)?,
                None => store
                    .preview(&Target::Snapshot(from), progress)?
                    .changes
                    .into_iter()
                    .map(Change::reversed)
                    .collect(),
            };
            changes.retain(|change| !bystanders.contains(&change.path));
            Ok(changes)
        };
        keeper.with_store("Looking for changes", Some(caller), compare).await
    }
}

impl Serve for DiffFiles {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<Vec<Vec<String>>> {
        let Some(Sides { from, to, .. }) = keeper.sides(self.span, caller).await? else {
            return Ok(vec![Vec::new(); self.paths.len()]);
        };
        let (present, judge) = (Present::of(&keeper.project())?, keeper.clone());
        let compare = move |store: &mut Store, _: &Progress| {
            let (reader, limit) = (store.reader()?, LARGEST_TEXT + 1);
            let (mut texts, mut bytes, start) = (Vec::new(), 0, Instant::now());
            for path in &self.paths {
                let stored = |id| reader.read(id, path, limit).map(Option::unwrap_or_default);
                let (old, new) =
                    (stored(from)?, to.map_or_else(|| Ok(present.read(path, limit)), stored)?);
                let is_secret = path.area == Area::Workspace
                    && judge.is_secret(path.relative(), [&old, &new])?;
                texts.push(match is_secret {
                    true => vec!["(a secret, so not shown)".into()],
                    false => unified(&old, &new),
                });
                bytes += old.len() + new.len();
                if bytes > MOST_COMPARED_AT_ONCE || start.elapsed() > TIME_TO_DIFF {
                    break;
                }
            }
            Ok(texts)
        };
        keeper.with_store("Comparing files", Some(caller), compare).await
    }
}

pub fn unified(old: &[u8], new: &[u8]) -> Vec<String> {
    if old.len().max(new.len()) as u64 > LARGEST_TEXT {
        return vec![format!("(over {}, so not compared)", size(LARGEST_TEXT))];
    } else if old.contains(&0) || new.contains(&0) {
        return vec!["(a binary file)".into()];
    }
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let diff = similar::TextDiff::configure().timeout(TIME_TO_DIFF).diff_lines(&*old, &*new);
    diff.unified_diff()
        .to_string()
        .lines()
        .map(|line| printable(line.replace('\t', "    ")))
        .collect()
}
