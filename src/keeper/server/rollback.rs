//! Rolling back: what it would do, and doing it.

use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result, bail};

use super::caller::{Caller, Serve};
use super::live::shown_command;
use super::{Keeper, notes};
use crate::keeper::calls::{PlanRollback, Rollback, RollbackPlan, RollbackTarget, RolledBack};
use crate::project::journal::{Action, ActionKind, Journal};
use crate::snapshot::{
    EntryPath, Folded, Kept, KeptBecause, Progress, Reason, Snapshot, SnapshotId, Store, Target,
};

/// How far back the journal is searched for the actions that a rollback undoes.
const MOST_UNDONE: usize = 1000;

struct Resolved {
    /// Means the same later, whatever has happened since.
    pinned: RollbackTarget,
    target: Target,
    title: String,
    undone: Vec<Action>,
    left_alone: Vec<EntryPath>,
    warnings: Vec<String>,
}

impl Keeper {
    /// Where no install, agent or request has made a snapshot, the one before the last change.
    pub(super) async fn default_target(self: &Arc<Self>, caller: &Caller) -> Result<SnapshotId> {
        self.review().await;
        let journal = Journal::of(&self.project());
        let find = move |store: &mut Store, _: &Progress| {
            if let Some(snapshot) = store.default_target()? {
                return Ok(snapshot.id);
            }
            let runs = journal
                .recent(MOST_UNDONE)?
                .into_iter()
                .filter(|action| action.kind == ActionKind::Run);
            let before_a_run = runs.filter_map(|run| run.snapshot_before).map(SnapshotId).next();
            let baseline =
                store.list()?.into_iter().rfind(|snapshot| snapshot.reason == Reason::Baseline);
            let found = before_a_run.or(baseline.map(|snapshot| snapshot.id));
            found.ok_or_eyre("there is no snapshot yet; take one with `safedev snapshot`")
        };
        self.with_store("Waiting for a snapshot", Some(caller), find).await
    }

    async fn resolve(
        self: &Arc<Self>,
        target: RollbackTarget,
        caller: &Caller,
    ) -> Result<Resolved> {
        self.review().await;
        let recent = Journal::of(&self.project()).recent(MOST_UNDONE)?;
        let (target, files) = match target {
            RollbackTarget::Files(from, files) => (*from, Some(files)),
            whole => (whole, None),
        };
        let id = match target {
            RollbackTarget::Action(id) if files.is_none() => {
                return self.resolve_action(self.action(Some(id)).await?, &recent);
            }
            RollbackTarget::Latest => Some(self.default_target(caller).await?),
            RollbackTarget::Snapshot(id) => Some(id),
            RollbackTarget::Undo => None,
            _ => bail!("single files are restored from a snapshot"),
        };
        let find = move |store: &mut Store, _: &Progress| match id {
            Some(id) => store.get(id),
            None => store.last_backup()?.ok_or_eyre("there has been no rollback to undo"),
        };
        let snapshot: Snapshot =
            self.with_store("Waiting for a snapshot", Some(caller), find).await?;
        let (id, name) =
            (snapshot.id, format!("snapshot {} ({})", snapshot.id, snapshot.description()));
        let (left_alone, warnings) = (Vec::new(), Vec::new());
        Ok(match files {
            Some(files) => Resolved {
                pinned: RollbackTarget::Snapshot(id).only(files.clone()),
                target: Target::Files(id, files),
                title: format!("Restore files from {name}"),
                undone: Vec::new(),
                left_alone,
                warnings,
            },
            None => Resolved {
                pinned: RollbackTarget::Snapshot(id),
                target: Target::Snapshot(id),
                title: format!("Roll back to {name}"),
                // A run that turns out to be an install has begun by the time of its snapshot.
                undone: (recent.into_iter())
                    .filter(|it| it.started >= snapshot.time || it.snapshot_before == Some(id.0))
                    .collect(),
                left_alone,
                warnings,
            },
        })
    }

    fn resolve_action(&self, action: Action, recent: &[Action]) -> Result<Resolved> {
        let id = action.id;
        let (before, after) = match (action.snapshot_before, action.snapshot_after) {
            (Some(before), Some(after)) => (SnapshotId(before), SnapshotId(after)),
            (Some(before), None) => {
                bail!(
                    "action {id} has not ended, or its end was not seen; roll back to snapshot {before} instead"
                )
            }
            (None, _) if action.changes.is_some() => bail!("action {id} changed no files"),
            (None, _) => bail!("the changes of action {id} are not known"),
        };
        let overlaps = |other: &&Action| {
            other.id != id && other.started < action.ended() && action.started < other.ended()
        };
        let warnings = recent.iter().filter(overlaps).take(3).map(|other| {
            format!(
                "`{}` ran at the same time, and what it changed meanwhile is undone too",
                other.command
            )
        });
        Ok(Resolved {
            pinned: RollbackTarget::Action(id),
            target: Target::Action { before, after },
            title: format!("Undo action {id} ({})", action.command),
            left_alone: notes::bystanders(&self.project(), &action)?,
            warnings: warnings.collect(),
            undone: vec![action],
        })
    }
}

/// To the user a bystander is a file that something else edited.
fn explained(mut kept: Vec<Kept>, hidden: &[EntryPath]) -> Vec<Kept> {
    let is_bystander =
        |kept: &&mut Kept| kept.why == KeptBecause::Protected && !hidden.contains(&kept.path);
    let bystanders = kept.iter_mut().filter(is_bystander);
    bystanders.for_each(|kept| kept.why = KeptBecause::EditedSince);
    kept
}

impl Serve for PlanRollback {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<RollbackPlan> {
        let Resolved { pinned, target, title, undone, mut left_alone, warnings } =
            keeper.resolve(self.0, caller).await?;
        let hidden = keeper.hidden_files().await?;
        left_alone.extend(hidden.clone());
        let project = keeper.project();
        let preview = move |store: &mut Store, progress: &Progress| {
            store.protect(left_alone);
            Ok((store.preview(&target, progress)?, notes::moved_head(&project, target.source())))
        };
        let (preview, moved_head) =
            keeper.with_store("Looking for changes", Some(caller), preview).await?;
        let leftovers = match keeper.live() {
            Some(live) => keeper.leftovers(&live, &undone).await?,
            None => Vec::new(),
        };
        Ok(RollbackPlan {
            target: pinned,
            title,
            counts: preview.summary.into(),
            outline: Folded::of(&preview.changes).outline(),
            kept: explained(preview.kept, &hidden),
            ends: leftovers.iter().map(|process| shown_command(&process.argv)).collect(),
            warnings: warnings.into_iter().chain(moved_head).collect(),
        })
    }
}

impl Serve for Rollback {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<RolledBack> {
        let Resolved { target, title, undone, mut left_alone, .. } =
            keeper.resolve(self.0, caller).await?;
        let hidden = keeper.hidden_files().await?;
        left_alone.extend(hidden.clone());
        keeper.end_leftovers(&undone).await?;
        let id = keeper
            .begin_action(ActionKind::Rollback, &title, &keeper.project().workspace(), None)
            .await?;
        let restore = move |store: &mut Store, progress: &Progress| {
            store.protect(left_alone);
            store.restore(&target, progress)
        };
        let restored = keeper.with_store("Rolling back", Some(caller), restore).await;
        keeper.amend_action(id, |tracked| match &restored {
            Ok(restored) => tracked.action.snapshot_before = Some(restored.backup.0),
            Err(_) => tracked.action.changes = Some(Default::default()),
        });
        keeper.end_action(Some(id), Some(restored.is_err().into()));
        keeper.report(keeper.guard(super::guard::Depth::Glance, None).await);
        let restored = restored?;
        let (keeper, hold) = (keeper.clone(), super::caller::Hold::on(keeper));
        tokio::spawn(async move {
            keeper.review().await;
            drop(hold);
        });
        Ok(RolledBack {
            backup: restored.backup,
            counts: restored.summary.into(),
            kept: explained(restored.kept, &hidden),
        })
    }
}
