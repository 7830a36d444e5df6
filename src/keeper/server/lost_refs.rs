//! Refs that a box deleted or rewrote, as entries of the timeline.

use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result};

use super::caller::{Caller, Serve};
use super::{Keeper, blocking};
use crate::git;
use crate::keeper::calls::RecoverRef;
use crate::project::journal::{ActionKind, ChangeCounts};

impl Keeper {
    /// Gives the lines for the user.
    pub(super) fn note_git(&self, notices: &[git::Notice]) -> Vec<String> {
        let line = |notice: &git::Notice| {
            let Some(lost) = &notice.lost else { return notice.to_string() };
            let text = notice.to_string();
            let story = text.split(';').next().unwrap_or_default();
            let id = self.report(self.open_action(
                ActionKind::Git,
                story,
                &self.project().workspace(),
                None,
            ));
            id.inspect(|id| {
                self.amend_action(*id, |tracked| {
                    tracked.action.lost_ref = Some(lost.clone());
                    tracked.action.changes = Some(ChangeCounts::default());
                });
            });
            self.end_action(id, Some(0));
            id.map_or(text.clone(), |id| {
                format!("{text} (`safedev rollback --action {id}` recovers it)")
            })
        };
        notices.iter().map(line).inspect(|line| self.notify(line)).collect()
    }
}

impl Serve for RecoverRef {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<String> {
        let lost =
            keeper.action(Some(self.0)).await?.lost_ref.ok_or_eyre("that action lost no ref")?;
        let project = keeper.intact_project()?;
        let recovered = blocking(move || git::recover(project.root(), &lost)).await?;
        if let Some(live) = keeper.live() {
            keeper.with_git(&live, Some(caller), git::Shared::sync).await;
        }
        Ok(format!("It is back as the {}", crate::base::text::printable(recovered)))
    }
}
