//! Kills and full disks lose nothing.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::process::{Signal, getpid, kill_process};
use safedev::snapshot::{Limits, Progress, Reason, Recovery, SnapshotId, Store, Target};

use crate::fixture::{Project, assert_passes, listed, open, this_test};
use crate::pruning::history;
use crate::random::Random;

/// A kill can leave other modes with the read permission that a scan lent them.
const READABLE_MODES: &[u32] = &[0o755, 0o700, 0o555, 0o1777];

/// When a child kills itself: so long after so many entries were restored.
struct Moment {
    restored: u64,
    then: Duration,
}

/// In a child that [`run_and_kill`] started, does `work` until its moment comes, and is true.
fn is_victim(work: impl FnOnce(&mut Store, &Progress) + Send) -> bool {
    let Some(top) = std::env::var_os("VICTIM_PROJECT") else { return false };
    let number = |name| std::env::var(name).unwrap().parse::<u64>().unwrap();
    let (restored, then) = (number("VICTIM_RESTORED"), number("VICTIM_MICROSECONDS"));
    let progress = Progress::default();
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| work(&mut open(Path::new(&top)), &progress));
        while progress.restored.load(Relaxed) < restored && !worker.is_finished() {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_micros(then));
        if !worker.is_finished() {
            kill_process(getpid(), Signal::KILL).unwrap();
        }
    });
    true
}

/// Runs the calling test's work in a child. False if that ended before its moment.
fn run_and_kill(project: &Project, moment: Moment) -> bool {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(this_test()).env("VICTIM_PROJECT", project.top.path());
    child.env("VICTIM_RESTORED", moment.restored.to_string());
    child.env("VICTIM_MICROSECONDS", moment.then.as_micros().to_string());
    let output = child.output().unwrap();
    assert!(output.status.success() || output.status.signal() == Some(9), "{output:?}");
    !output.status.success()
}

fn share(random: &mut Random, whole: Duration) -> Duration {
    whole * random.below(1000) as u32 / 1000
}

#[test]
fn a_killed_restore_never_began_or_is_finished_by_the_next_call() {
    let target = Target::Snapshot(SnapshotId(1));
    if is_victim(|store, progress| drop(store.restore(&target, progress).unwrap())) {
        return;
    }
    let (mut resumed, mut seed) = (0, 0);
    while seed < 20 || resumed < 10 {
        assert!(seed < 500, "only {resumed} kills came in the middle of a restore");
        seed += 1;
        let (mut project, mut random) = (Project::new(), Random::new(seed));
        random.mutate(&project, 150, READABLE_MODES);
        let start = Instant::now();
        project.take();
        let (pace, past) = (start.elapsed(), project.state());
        random.mutate(&project, 100, READABLE_MODES);
        let present = project.state();

        let restored = if seed % 3 == 0 { 0 } else { 1 + random.below(25) as u64 };
        let then = share(&mut random, if restored == 0 { pace * 2 } else { pace / 20 });
        run_and_kill(&project, Moment { restored, then });

        project.store = open(project.top.path());
        if let Some(recovery) = project.store.take_recovery() {
            assert!(matches!(recovery, Recovery::Finished(done) if done.kept.is_empty()));
            resumed += 1;
        }
        if let Some(backup) = project.store.last_backup().unwrap() {
            project.assert_is(&past, &format!("after the recovery with seed {seed}"));
            project.roll_back(backup.id);
        }
        project.assert_is(&present, &format!("in the end with seed {seed}"));
    }
}

#[test]
fn an_edit_made_after_a_kill_survives_the_recovery() {
    let target = Target::Snapshot(SnapshotId(1));
    if is_victim(|store, progress| drop(store.restore(&target, progress).unwrap())) {
        return;
    }
    let mut project = Project::new();
    let write_all = |project: &Project, text| {
        (0..300).for_each(|number| project.write(format!("work/{number}"), text));
    };
    write_all(&project, "old");
    project.take();
    let was_interrupted = (0..100).any(|_| {
        write_all(&project, "new");
        run_and_kill(&project, Moment { restored: 1, then: Duration::ZERO });
        project.has("store/restoring.json")
    });
    assert!(was_interrupted);
    project.write("work/99", "own");

    let Some(Recovery::Finished(done)) = open(project.top.path()).take_recovery() else {
        panic!("the restore was not finished");
    };
    assert_eq!(listed(&done.kept), ["99: edited since"]);
    assert_eq!(done.summary.modified, 299);
    assert_eq!(["work/98", "work/99"].map(|path| project.text(path)), ["old", "own"]);
}

#[test]
fn a_killed_snapshot_or_pruning_leaves_every_listed_snapshot_whole() {
    let work = |store: &mut Store, progress: &Progress| {
        store.take(Reason::AfterAction, "", progress).unwrap();
        store.prune(Limits { count: 1, ..Limits::default() }, &[]).unwrap();
    };
    if is_victim(work) {
        return;
    }
    let (mut killed, mut seed) = (0, 0);
    while killed < 12 {
        assert!(seed < 500, "only {killed} kills came in time");
        seed += 1;
        let mut project = Project::new();
        let start = Instant::now();
        let mut states: Vec<_> =
            history(&mut project, 4, 50_000).into_iter().map(|s| s.1).collect();
        let then = share(&mut Random::new(seed), start.elapsed() / 2);
        project.write("work/own", "last");
        states.push(project.state());
        killed += u32::from(run_and_kill(&project, Moment { restored: 0, then }));

        let listed = project.store.list().unwrap();
        assert!(listed.len() >= 3);
        for snapshot in listed {
            project.remove("work/shared");
            project.roll_back(snapshot.id);
            project.assert_is(&states[snapshot.id.0 as usize - 1], &format!("with seed {seed}"));
        }
    }
}

/// Runs the calling test again where it may mount, with a disk of 4 MiB at `folder`.
fn with_small_disk(folder: &str, test: impl FnOnce(&mut Project)) {
    if std::env::var_os("MAY_MOUNT").is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
        return assert_passes(again.args(this_test()).env("MAY_MOUNT", "1"));
    }
    let mut project = Project::new();
    let (disk, flags) = (project.path(folder), rustix::mount::MountFlags::empty());
    rustix::mount::mount("small", &disk, "tmpfs", flags, c"size=4m").unwrap();
    test(&mut project);
    rustix::mount::unmount(&disk, rustix::mount::UnmountFlags::DETACH).unwrap();
}

/// Fills the disk at `folder` but for `spare` bytes, until the result is dropped.
fn fill(folder: &Path, spare: u64) -> File {
    let mut ballast = tempfile::tempfile_in(folder).unwrap();
    while ballast.write_all(&[1; 4096]).is_ok() {}
    ballast.set_len(ballast.metadata().unwrap().len() - spare).unwrap();
    ballast
}

#[test]
fn a_full_store_fails_cleanly_at_every_point() {
    with_small_disk("store", |project| {
        project.write("work/file", "old");
        let (id, past) = (project.take(), project.state());
        project.write("work/file", Random::new(1).bytes(20_000));
        let present = project.state();

        let ballast = fill(&project.path("store"), 0);
        let error = project.store.take(Reason::BeforeAction, "", &Progress::default()).unwrap_err();
        assert!(format!("{error:#}").contains("free some disk space"), "{error:#}");
        drop(ballast);
        let restored = (0..20).find_map(|pages| {
            let _ballast = fill(&project.path("store"), pages * 4096);
            let restored = project.store.restore(&Target::Snapshot(id), &Progress::default()).ok();
            if restored.is_none() {
                project.assert_is(&present, &format!("with {pages} pages free"));
                assert_eq!(open(project.top.path()).list().unwrap().len(), 1);
            }
            restored
        });
        project.assert_is(&past, "once there is room");
        project.roll_back(restored.unwrap().backup);
        project.assert_is(&present, "after the undo");
    });
}

#[test]
fn a_restore_that_fills_the_disk_is_taken_back() {
    with_small_disk("work", |project| {
        let write = |project: &Project, folder: &str, count| {
            for seed in 0..count {
                project.write(format!("work/{folder}/{seed}"), Random::new(seed).bytes(100_000));
            }
        };
        write(project, "old", 20);
        let (id, past) = (project.take(), project.state());
        project.remove("work/old");
        write(project, "new", 10);
        let present = project.state();

        let ballast = fill(&project.path("work"), 0);
        let error = project.refusal(Target::Snapshot(id));
        assert!(error.contains("taken back") && error.contains("free some disk space"), "{error}");
        project.assert_is(&present, "after the failure");
        assert_eq!(project.store.last_backup().unwrap(), None, "there is nothing to undo");
        drop(ballast);
        project.roll_back(id);
        project.assert_is(&past, "once there is room");
    });
}

#[test]
fn a_restore_on_a_full_disk_uses_the_room_that_it_frees() {
    with_small_disk("work", |project| {
        project.write("work/package.json", "old");
        fs::create_dir(project.path("work/node_modules")).unwrap();
        let (id, past) = (project.take(), project.state());
        project.write("work/package.json", "new");
        project.write("work/node_modules/installed", Random::new(1).bytes(100_000));
        let _ballast = fill(&project.path("work"), 0);
        project.roll_back(id);
        project.assert_is(&past, "after the rollback");
    });
}
