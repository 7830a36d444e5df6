//! A restore from start to end: back up, plan, verify, note the intent, apply. The note outlives a
//! kill, and whoever finds it finishes the restore or takes it back.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use color_eyre::eyre::{Report, Result, WrapErr, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::apply::Apply;
use super::diff::{Change, Summary};
use super::errors::{advised, is_disk_full};
use super::model::{Kept, KeptBecause, Reason, SnapshotId, Target};
use super::objects::{Hash, Objects};
use super::path::EntryPath;
use super::plan::{Plan, Planner};
use super::scan::Scanned;
use super::store::{Loaded, Store};
use super::tree::{self, Node};
use super::work::{Progress, in_parallel};
use crate::base::dir::Dir;
use crate::base::stored::Stored;

const INTENT: &str = "restoring.json";
/// Each round stores again what the last one found damaged, and can then see one folder deeper.
const HEALING_ROUNDS: usize = 16;

/// What a restore would do now: `Added` comes back, `Removed` goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preview {
    pub summary: Summary,
    pub changes: Vec<Change>,
    pub kept: Vec<Kept>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    /// Restoring this snapshot undoes the restore.
    pub backup: SnapshotId,
    pub summary: Summary,
    pub kept: Vec<Kept>,
}

/// What became of a restore that had been interrupted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recovery {
    Finished(Restored),
    Reversed { cause: String },
}

#[derive(Serialize, Deserialize)]
struct Intent {
    backup: SnapshotId,
    target: Target,
    protected: Vec<EntryPath>,
    temporary: String,
}

impl Stored for Intent {
    const VERSION: u32 = 1;
}

impl Store {
    /// What [`Self::restore`] would do. It changes no file and adds no snapshot.
    pub fn preview(&mut self, target: &Target, progress: &Progress) -> Result<Preview> {
        let _turn = self.turn_to_write()?;
        let (_, plan) = self.prepare(&mut self.load()?, target, progress, |_, _| Ok(()))?;
        let mut changes = Vec::new();
        plan.changes(&mut |change| changes.push(change));
        Ok(Preview { summary: Summary::of(&changes), changes, kept: plan.kept })
    }

    /// Takes a backup, then changes what differs. If that fails, the changes are taken back.
    pub fn restore(&mut self, target: &Target, progress: &Progress) -> Result<Restored> {
        let _turn = self.turn_to_write()?;
        let mut loaded = self.load()?;
        let mut begin = || -> Result<_> {
            let check = |objects: &Objects, plan: &Plan| verify(objects, plan, progress);
            let (scanned, plan) = self.prepare(&mut loaded, target, progress, check)?;
            let label = format!("before restoring from snapshot {}", target.source());
            let backup = loaded.catalog.add(Reason::Backup, &label, scanned);
            let temporary = format!(".safedev-{:x}.tmp", backup.time.as_nanosecond());
            let intent = Intent {
                backup: backup.id,
                target: target.clone(),
                protected: self.protected.clone(),
                temporary,
            };
            // The restore counts as begun once the catalog names the intent's backup.
            intent.save(&self.intent_file())?;
            if let Err(error) = loaded.catalog.write(&self.dir) {
                self.forget_intent()?;
                return Err(error);
            }
            Ok((intent, plan))
        };
        let (intent, plan) = begin().wrap_err("nothing was restored")?;
        match self.carry_out(&mut loaded, &intent, plan, false, progress)? {
            Recovery::Finished(restored) => Ok(restored),
            Recovery::Reversed { cause } => bail!("the restore failed and was taken back: {cause}"),
        }
    }

    /// Settles a restore that was begun and not ended, if there is one.
    pub(super) fn recover(&mut self) -> Result<()> {
        let Some(intent) = Intent::load(&self.intent_file())? else { return Ok(()) };
        let mut loaded = self.load()?;
        let Ok(backup) = loaded.catalog.find(intent.backup) else { return self.forget_intent() };
        match plan(&loaded, backup.top, &intent.target, &intent.protected) {
            Ok(plan) => {
                self.recovery =
                    Some(self.carry_out(&mut loaded, &intent, plan, true, &Progress::default())?)
            }
            Err(error) => {
                self.forget_intent()?;
                return Err(stranded(error, &intent));
            }
        }
        Ok(())
    }

    /// Scans and plans. Damage to the stored copy of something that is still on disk is repaired.
    fn prepare(
        &self,
        loaded: &mut Loaded,
        target: &Target,
        progress: &Progress,
        check: impl Fn(&Objects, &Plan) -> io::Result<()>,
    ) -> Result<(Scanned, Plan)> {
        let source = loaded.catalog.find(target.source())?.top;
        let mut round = 1;
        loop {
            let scanned = self.scan(loaded, Some(source), progress).map_err(advised)?;
            let checked = plan(loaded, scanned.top, target, &self.protected).and_then(|plan| {
                check(&loaded.objects, &plan).map_err(advised)?;
                Ok(plan)
            });
            if checked.is_ok() || round == HEALING_ROUNDS || !loaded.objects.forget_damaged() {
                return Ok((scanned, checked?));
            }
            round += 1;
        }
    }

    fn carry_out(
        &self,
        loaded: &mut Loaded,
        intent: &Intent,
        mut plan: Plan,
        resuming: bool,
        progress: &Progress,
    ) -> Result<Recovery> {
        let Loaded { catalog, objects, cache } = loaded;
        let apply = Apply {
            roots: &self.roots,
            objects,
            cache,
            temporary: &intent.temporary,
            resuming,
            progress,
        };
        let outcome = match apply.run(&plan) {
            Ok(mut kept) => {
                let summary = summarise(&plan, &kept);
                kept.extend(plan.kept);
                kept.sort();
                Recovery::Finished(Restored { backup: intent.backup, summary, kept })
            }
            Err(cause) => {
                plan.reverse();
                match apply.run(&plan) {
                    Ok(_) => Recovery::Reversed { cause: advised(cause).to_string() },
                    // The intent stays, so that the next call tries again.
                    Err(error) if is_disk_full(&error) => {
                        return Err(stranded(advised(error), intent));
                    }
                    Err(error) => {
                        self.forget_intent()?;
                        return Err(stranded(error.into(), intent));
                    }
                }
            }
        };
        self.forget_intent()?;
        if matches!(outcome, Recovery::Reversed { .. }) {
            let mut records = catalog.records.iter_mut();
            if let Some(backup) = records.find(|record| record.snapshot.id == intent.backup) {
                backup.taken_back = true;
            }
            if let Err(error) = catalog.write(&self.dir) {
                tracing::warn!("cannot mark the backup of a failed restore: {error}");
            }
        }
        Ok(outcome)
    }

    pub(super) fn intent_file(&self) -> PathBuf {
        self.dir.join(INTENT)
    }

    fn forget_intent(&self) -> Result<()> {
        let forget = || -> io::Result<()> {
            let dir = Dir::open(&self.dir)?;
            dir.remove(INTENT)?;
            Ok(rustix::fs::fsync(&dir)?)
        };
        forget().wrap_err_with(|| format!("cannot remove {}", self.intent_file().display()))
    }
}

/// Counts the plan's changes, less those at or below an entry that the live files kept.
fn summarise(plan: &Plan, kept: &[Kept]) -> Summary {
    let kept: HashMap<_, _> =
        kept.iter().map(|Kept { path, why }| ((path.area, path.relative()), why)).collect();
    let mut summary = Summary::default();
    plan.changes(&mut |change| {
        let mut above = change.path.relative().ancestors().enumerate();
        let is_undone = above.any(|(steps_up, path)| {
            let why = kept.get(&(change.path.area, path));
            why.is_some_and(|why| steps_up == 0 || **why != KeptBecause::NotEmpty)
        });
        if !is_undone {
            summary.count(&change);
        }
    });
    summary
}

fn stranded(error: Report, intent: &Intent) -> Report {
    error.wrap_err(format!(
        "a restore stopped part way; snapshot {} holds the files as they were before it",
        intent.backup
    ))
}

fn plan(loaded: &Loaded, now: Hash, target: &Target, protected: &[EntryPath]) -> Result<Plan> {
    let Loaded { catalog, objects, .. } = loaded;
    let to = catalog.find(target.source())?.top;
    let (from, only) = match target {
        Target::Snapshot(_) => (now, None),
        Target::Files(_, paths) => (now, Some(paths.as_slice())),
        Target::Action { after, .. } => (catalog.find(*after)?.top, None),
    };
    for path in only.unwrap_or_default() {
        let [stored, present] = [to, now].map(|top| tree::lookup(objects, top, path));
        if stored?.or(present?).is_none_or(|node| node.left_out().is_some()) {
            bail!("snapshot {} does not hold {path}; see `safedev diff {0}`", target.source());
        }
    }
    Planner::new(objects, only, protected).plan([now, from, to]).map_err(advised)
}

/// Checks what will be written, and the backup's copy of what will go.
fn verify(objects: &Objects, plan: &Plan, progress: &Progress) -> io::Result<()> {
    let mut contents = Vec::new();
    plan.each(&mut |path, step| {
        for node in [&step.old, &step.new] {
            if let Some(Node::File { content, .. }) = node {
                contents.push((path.clone(), content));
            }
        }
    });
    // Two versions of a large file share most of their chunks.
    let seen = Default::default();
    in_parallel(|| {
        let checks = contents.par_iter().map(|(path, content)| {
            progress.check()?;
            content.verify(objects, &seen).map_err(|error| path.blame(error))
        });
        checks.reduce(|| Ok(()), Result::and)
    })
}
