//! Which snapshots go, and that the others stay whole.

use jiff::{SignedDuration, Timestamp};
use safedev::snapshot::{Limits, Progress, Reason, SnapshotId, Target};

use crate::fixture::{Project, State};
use crate::random::Random;

/// Snapshots that share one file and each have `size` bytes of their own.
pub fn history(project: &mut Project, count: u64, size: usize) -> Vec<(SnapshotId, State)> {
    project.write("work/shared", "in every snapshot");
    let snapshot = |seed| {
        project.write("work/own", Random::new(seed).bytes(size));
        (project.take(), project.state())
    };
    (0..count).map(snapshot).collect()
}

fn ids(project: &Project) -> Vec<u32> {
    project.store.list().unwrap().iter().map(|snapshot| snapshot.id.0).collect()
}

#[test]
fn the_oldest_go_by_count_and_by_size_and_free_their_room() {
    let mut project = Project::new();
    let history = history(&mut project, 8, 100_000);
    project.store.prune(Limits { count: 4, ..Limits::default() }, &[history[1].0]).unwrap();
    assert_eq!(ids(&project), [2, 4, 5, 6, 7, 8]);
    project.store.prune(Limits { bytes: 250_000, ..Limits::default() }, &[]).unwrap();
    assert_eq!(ids(&project), [6, 7, 8]);
    assert!(project.stored_bytes() < 310_000);

    assert!(project.refusal(Target::Snapshot(history[0].0)).contains("no longer kept"));
    for (id, state) in &history[5..] {
        project.remove("work/shared");
        project.roll_back(*id);
        project.assert_is(state, "after pruning");
    }
}

#[test]
fn a_backup_stays_for_thirty_days() {
    let mut project = Project::new();
    let id = project.take();
    let backup = project.roll_back(id).backup;
    project.store.take(Reason::AfterAction, "", &Progress::default()).unwrap();
    for (days, left) in [(29, vec![1, 2, 3]), (31, vec![1, 3])] {
        let time = project.store.get(backup).unwrap().time.to_string();
        let earlier = Timestamp::now() - SignedDuration::from_hours(24 * days);
        let catalog = project.text("store/catalog.json").replace(&time, &earlier.to_string());
        project.write("store/catalog.json", catalog);
        project.store.prune(Limits { count: 0, bytes: 0 }, &[]).unwrap();
        assert_eq!(ids(&project), left);
    }
}

#[test]
fn small_packs_are_merged() {
    let mut project = Project::new();
    let history = history(&mut project, 32, 10);
    project.store.prune(Limits::default(), &[]).unwrap();
    assert_eq!(ids(&project).len(), 32);
    assert_eq!(project.packs().len(), 1);
    project.roll_back(history[0].0);
    project.assert_is(&history[0].1, "after merging");
}
