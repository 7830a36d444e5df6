//! Keeping the two git folders in step. A ref that a box deletes or rewrites goes on the timeline.

use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result};

use super::caller::{Caller, Serve};
use super::live::LiveBox;
use super::{Keeper, blocking};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::base::text::printable;
use crate::git;
use crate::keeper::calls::RecoverRef;
use crate::keeper::protocol::Event;
use crate::project::journal::{ActionKind, ChangeCounts};

impl Keeper {
    /// Runs one step on the git folders, and tells the user what came of it.
    pub(super) async fn with_git(
        &self,
        live: &Arc<LiveBox>,
        caller: Option<&Caller>,
        step: impl FnOnce(&mut git::Shared) -> Result<Vec<git::Notice>> + Send + 'static,
    ) {
        let live = live.clone();
        match blocking(move || lock(&live.git).as_mut().map_or(Ok(Vec::new()), step)).await {
            Ok(notices) => self.tell_of_git(notices, caller),
            Err(error) => self.tell(printable(format!("git: {error:#}")), caller),
        }
    }

    /// The walk is long in a large project, so commands go on syncing meanwhile.
    pub(super) async fn scan_for_repositories(&self, live: &Arc<LiveBox>) {
        let project = self.project();
        let leads = blocking(move || git::Leads::in_workspace(&Dir::open(project.root())?)).await;
        self.with_git(live, None, |git| git.follow(leads?)).await;
    }

    fn tell(&self, line: String, caller: Option<&Caller>) {
        self.notify(&line);
        caller.inspect(|caller| caller.tell(Event::Notice(line)));
    }

    pub(super) fn tell_of_git(&self, notices: Vec<git::Notice>, caller: Option<&Caller>) {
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
        notices.iter().for_each(|notice| self.tell(line(notice), caller));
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
        Ok(format!("It is back as the {}", printable(recovered)))
    }
}
