//! Removing all that SafeDev keeps for a project. The project's files and commits stay.

use std::sync::Arc;

use color_eyre::eyre::{Result, WrapErr};

use super::caller::{Caller, Serve};
use super::{Keeper, blocking, shutdown};
use crate::base::dir::Dir;
use crate::base::text::{counted, printable};
use crate::keeper::calls::{Destroy, PlanDestroy};
use crate::project::Project;
use crate::{backend, git};

/// A folder of this name is no project any more, however far its removal came.
const DOOMED: &str = "destroyed-";

impl Serve for PlanDestroy {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<Vec<String>> {
        let project = keeper.project();
        let mut lines = vec![format!("the box {}", project.name)];
        if let Some(live) = keeper.live() {
            let jobs = live.jobs.borrow();
            lines.extend(jobs.values().map(|job| format!("{}, which is still running", job.name)));
        }
        lines.push("its home folder, with any logins, agent history and caches".into());
        lines.push(match keeper.list_snapshots(caller).await {
            Ok(snapshots) => {
                format!("{} and the timeline", counted(snapshots.len() as u64, "snapshot"))
            }
            Err(_) => "its snapshots and the timeline".into(),
        });
        let rules = (project.state.allow.len() + project.state.deny.len()) as u64;
        lines.push(format!("its settings, {} and the network log", counted(rules, "network rule")));
        Ok(lines)
    }
}

impl Serve for Destroy {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<Vec<String>> {
        let _turn = keeper.lifecycle.lock().await;
        // A failed hand-over of commits is tried again below.
        keeper.report(keeper.stop_now().await);
        let _no_snapshot_meanwhile = keeper.snapshots.exclude().await;
        let project = keeper.project();
        blocking(move || destroy(&project).wrap_err("cannot destroy the box")).await
    }
}

fn destroy(project: &Project) -> Result<Vec<String>> {
    if let Ok(backend) = backend::of(project.state.backend) {
        backend.destroy(&project.name, &project.backend_dir())?;
    }
    let kept = save_commits(project)?;
    let boxes = Dir::open(&project.home.boxes_dir())?;
    let doomed = format!("{DOOMED}{}", project.name);
    boxes.remove_tree(&doomed)?;
    rustix::fs::renameat(&boxes, &project.name, &boxes, &doomed)?;
    boxes.remove_tree(&doomed)?;
    // What an interrupted destroy left. Another one may be at it right now, so errors do not count.
    for name in boxes.names()?.iter().filter(|name| name.to_string_lossy().starts_with(DOOMED)) {
        let _ = boxes.remove_tree(name);
    }
    let _ = std::fs::remove_file(project.run_file("lock"));
    Ok(kept)
}

/// Brings the box's commits to the host or, where that fails, moves its git folder out of harm's way.
fn save_commits(project: &Project) -> Result<Vec<String>> {
    if !project.unsynced_mark().exists() || !project.git_dir().exists() {
        return Ok(Vec::new());
    }
    let open = || git::Shared::open(project.root(), &project.workspace(), &project.git_dir());
    let handed = project.ensure_present().and_then(|()| shutdown::hand_over(open()?, project));
    if let Ok(notices) = handed {
        return Ok(notices.iter().map(ToString::to_string).collect());
    }
    let rescued = project.home.data_dir().join("rescued");
    let place = rescued.join(format!("{}-{}", project.name, jiff::Timestamp::now().as_second()));
    std::fs::create_dir_all(&rescued)?;
    std::fs::rename(project.git_dir(), &place)?;
    Ok(vec![format!(
        "The box's git folder may hold commits that the host lacks, so it is kept in {}",
        printable(place)
    )])
}
