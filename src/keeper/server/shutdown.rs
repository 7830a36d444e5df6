//! Stopping a box, so that its commits are on the host and its journal is complete.

use std::sync::Arc;

use color_eyre::eyre::{Result, WrapErr};

use super::caller::{Caller, Serve};
use super::live::LiveBox;
use super::{Keeper, blocking};
use crate::base::lock;
use crate::git;
use crate::keeper::calls::Stop;
use crate::keeper::state::{BoxState, Status};
use crate::project::Project;

impl Serve for Stop {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        keeper.stop().await
    }
}

impl Keeper {
    pub(super) async fn stop(self: &Arc<Self>) -> Result<()> {
        let _turn = self.lifecycle.lock().await;
        self.stop_now().await
    }

    /// For whoever holds the lifecycle lock.
    pub(super) async fn stop_now(self: &Arc<Self>) -> Result<()> {
        let Some(live) = lock(&self.live).take() else { return Ok(()) };
        self.state.send_modify(|state| state.status = Status::Stopping);
        let ended = end(self, &live).await;
        live.tabs.close_all();
        live.ports.close_all();
        self.actions_cut_off();
        self.review().await;
        self.state.send_modify(|state| {
            let BoxState { notices, records_revision, network_revision, .. } =
                std::mem::take(state);
            *state =
                BoxState { notices, records_revision, network_revision, ..BoxState::default() };
        });
        ended
    }
}

pub(super) async fn end(keeper: &Arc<Keeper>, live: &Arc<LiveBox>) -> Result<()> {
    let stopping = live.clone();
    blocking(move || lock(&stopping.running).stop()).await?;
    keeper.report(keeper.end_guarding(live).await);
    let Ok(project) = keeper.intact_project() else { return Ok(()) };
    keeper.report(project.tidy_private_folders());
    let live = live.clone();
    let finish =
        move || lock(&live.git).take().map_or(Ok(Vec::new()), |git| hand_over(git, &project));
    keeper.tell_of_git(blocking(finish).await?, None);
    Ok(())
}

/// The last sync, with the box gone.
pub fn hand_over(mut git: git::Shared, project: &Project) -> Result<Vec<git::Notice>> {
    let finished =
        git.finish().wrap_err("the box has stopped, but not all of its commits are on the host");
    let notices = finished?;
    let _ = std::fs::remove_file(project.unsynced_mark());
    Ok(notices)
}
