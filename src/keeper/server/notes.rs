//! What the keeper knows about a snapshot beyond its files. A note goes when its snapshot does.

use std::path::PathBuf;

use color_eyre::eyre::Result;
use serde::{Deserialize, Serialize};

use crate::base::dir::{Dir, if_exists};
use crate::base::stored::Stored;
use crate::git;
use crate::project::Project;
use crate::project::journal::{Action, ActionId};
use crate::snapshot::{EntryPath, Snapshot, SnapshotId};

#[derive(Serialize, Deserialize)]
struct Head {
    commit: String,
}

/// What changed between an action's snapshots and was not its doing.
#[derive(Serialize, Deserialize)]
struct Bystanders {
    paths: Vec<EntryPath>,
}

impl Stored for Head {
    const VERSION: u32 = 1;
}

impl Stored for Bystanders {
    const VERSION: u32 = 1;
}

fn folder(project: &Project) -> PathBuf {
    project.dir().join("notes")
}

fn file(project: &Project, snapshot: SnapshotId, subject: &str) -> PathBuf {
    folder(project).join(format!("{snapshot}-{subject}.json"))
}

fn save(project: &Project, snapshot: SnapshotId, subject: &str, note: &impl Stored) -> Result<()> {
    Dir::open(&project.dir())?.make_dir("notes")?;
    note.save(&file(project, snapshot, subject))
}

pub fn save_head(project: &Project, snapshot: SnapshotId) -> Result<()> {
    git::head(project.root())
        .map_or(Ok(()), |commit| save(project, snapshot, "head", &Head { commit }))
}

/// A warning if another commit is checked out now than when the snapshot was taken.
pub fn moved_head(project: &Project, snapshot: SnapshotId) -> Option<String> {
    let then = Head::load(&file(project, snapshot, "head")).ok()??.commit;
    let now = git::head(project.root()).filter(|now| *now != then)?;
    Some(format!(
        "HEAD has moved from {then:.7} to {now:.7} since then. Commits stay, so git will show the \
         restored files as changed"
    ))
}

pub fn save_bystanders(
    project: &Project,
    action: ActionId,
    after: SnapshotId,
    paths: Vec<EntryPath>,
) -> Result<()> {
    match paths.is_empty() {
        true => Ok(()),
        false => save(project, after, &format!("bystanders-{action}"), &Bystanders { paths }),
    }
}

pub fn bystanders(project: &Project, action: &Action) -> Result<Vec<EntryPath>> {
    let Some(after) = action.snapshot_after.map(SnapshotId) else { return Ok(Vec::new()) };
    let note = Bystanders::load(&file(project, after, &format!("bystanders-{}", action.id)))?;
    Ok(note.map(|note| note.paths).unwrap_or_default())
}

pub fn keep_only(project: &Project, snapshots: &[Snapshot]) -> Result<()> {
    let Some(notes) = if_exists(Dir::open(&folder(project)))? else { return Ok(()) };
    for name in notes.names()? {
        let id = name.to_string_lossy().split('-').next().and_then(|id| id.parse().ok());
        if !snapshots.iter().any(|snapshot| Some(snapshot.id) == id) {
            notes.remove(name)?;
        }
    }
    Ok(())
}
