//! A restore from start to end: back up, plan, verify, note the intent, apply. The note outlives a
//! kill, and whoever finds it finishes the restore or takes it back.

use std::io;
use std::path::PathBuf;

use color_eyre::eyre::{Report, Result, WrapErr, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::apply::Apply;
use super::diff::Summary;
use super::model::{Preview, Reason, Recovery, Restored, SnapshotId, Target};
use super::objects::{Hash, Objects};
use super::path::EntryPath;
use super::plan::{Plan, Planner};
use super::scan::Scanned;
use super::store::{Loaded, Store, advised, is_disk_full};
use super::tree::{self, Node};
use super::work::{Progress, in_parallel};
use crate::base::dir::Dir;
use crate::base::stored::Stored;

const INTENT: &str = "restoring.json";
/// Each round stores again what the last one found damaged, and can then see one folder deeper.
const HEALING_ROUNDS: usize = 16;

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
        self.recover()?;
        let (_, plan) = self.prepare(&mut self.load()?, target, progress, |_, _| Ok(()))?;
        let mut changes = Vec::new();
        plan.changes(&mut |change| changes.push(change));
        Ok(Preview { summary: Summary::of(&changes), changes, kept: plan.kept })
    }

    /// Takes a backup, then changes what differs. If that fails, the changes are taken back.
    pub fn restore(&mut self, target: &Target, progress: &Progress) -> Result<Restored> {
        self.recover()?;
        let mut loaded = self.load()?;
        let mut begin = || -> Result<_> {
            let check = |objects: &Objects, plan: &Plan| verify(objects, plan, progress);
            let (scanned, plan) = self.prepare(&mut loaded, target, progress, check)?;
            let label = format!("before restoring from snapshot {}", target.source());
            let backup = loaded.catalog.add(Reason::Backup, &label, scanned);
            loaded.catalog.write(&self.dir)?;
            let temporary = format!(".safedev-{:x}.tmp", backup.time.as_nanosecond());
            let intent = Intent {
                backup: backup.id,
                target: target.clone(),
                protected: self.protected.clone(),
                temporary,
            };
            intent.save(&self.intent_file())?;
            Ok((intent, plan))
        };
        let (intent, plan) = begin().wrap_err("nothing was restored")?;
        match self.carry_out(&loaded, &intent, plan, false, progress)? {
            Recovery::Finished(restored) => Ok(restored),
            Recovery::Reversed { cause } => bail!("the restore failed and was taken back: {cause}"),
        }
    }

    /// Settles a restore that was begun and not ended, if there is one.
    pub(super) fn recover(&mut self) -> Result<()> {
        let Some(intent) = Intent::load(&self.intent_file())? else { return Ok(()) };
        let loaded = self.load()?;
        let backup = loaded.catalog.find(intent.backup)?.top;
        match plan(&loaded, backup, &intent.target, &intent.protected) {
            Ok(plan) => {
                self.recovery =
                    Some(self.carry_out(&loaded, &intent, plan, true, &Progress::default())?)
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
        loaded: &Loaded,
        intent: &Intent,
        mut plan: Plan,
        resuming: bool,
        progress: &Progress,
    ) -> Result<Recovery> {
        let Loaded { objects, cache, .. } = loaded;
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
                kept.sort();
                let mut summary = Summary::default();
                plan.changes(&mut |change| {
                    if kept.binary_search_by(|kept| kept.path.cmp(&change.path)).is_err() {
                        summary.count(&change);
                    }
                });
                kept.extend(plan.kept);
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
        Ok(outcome)
    }

    fn intent_file(&self) -> PathBuf {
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
        if tree::lookup(objects, to, path)?.is_none() && tree::lookup(objects, now, path)?.is_none()
        {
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
    in_parallel(|| {
        let checks = contents.par_iter().map(|(path, content)| {
            progress.check()?;
            content.verify(objects).map_err(|error| path.blame(error))
        });
        checks.reduce(|| Ok(()), Result::and)
    })
}
