//! What a restore changes, keeps and refuses.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::Ordering::Relaxed;

use safedev::snapshot::{ChangeKind, EntryPath, Progress, Reason, SnapshotId, Summary, Target};

use crate::fixture::{Project, chmod, listed, open};
use crate::random::Random;

fn files(id: SnapshotId, paths: &[&str]) -> Target {
    Target::Files(id, paths.iter().map(EntryPath::workspace).collect())
}

#[test]
fn only_what_differs_is_touched() {
    let mut project = Project::with(&["work/src/same", "work/src/edited", "work/other/same"]);
    let id = project.take();
    project.write("work/src/edited", "new");
    let stamps = |project: &Project| {
        ["work/src/same", "work/other", "work/other/same"].map(|path| {
            let found = project.path(path).metadata().unwrap();
            (found.ino(), found.ctime(), found.ctime_nsec())
        })
    };
    let before = stamps(&project);
    let restored = project.roll_back(id);
    assert_eq!(restored.summary, Summary { modified: 1, ..Summary::default() });
    assert_eq!(stamps(&project), before);
    assert_eq!(project.store.last_backup().unwrap().unwrap().id, restored.backup);
    assert_eq!(project.store.default_target().unwrap().unwrap().id, id);
}

#[test]
fn a_diff_names_each_kind_of_change() {
    let mut project = Project::with(&["work/gone", "work/mode", "work/text", "work/type"]);
    let before = project.take();
    ["work/gone", "work/type"].iter().for_each(|path| project.remove(path));
    ["home/.bashrc", "work/text", "work/type/inner"]
        .iter()
        .for_each(|path| project.write(path, "new"));
    chmod(&project.path("work/mode"), 0o711);
    let after = project.take();

    let changes = project.store.diff(before, after).unwrap();
    let found: Vec<_> =
        changes.iter().map(|change| (change.path.to_string(), change.kind)).collect();
    let expected = [
        ("gone", ChangeKind::Removed),
        ("mode", ChangeKind::Mode),
        ("text", ChangeKind::Modified),
        ("type", ChangeKind::Type),
        ("type/inner", ChangeKind::Added),
        ("~/.bashrc", ChangeKind::Added),
    ];
    assert_eq!(found, expected.map(|(path, kind)| (path.to_owned(), kind)));
    let start = project
        .store
        .reader()
        .unwrap()
        .read(before, &EntryPath::workspace("text"), 4)
        .unwrap()
        .unwrap();
    assert_eq!(start, b"work");
}

#[test]
fn undoing_an_action_keeps_and_lists_later_edits() {
    let mut project = Project::with(&["work/package.json", "work/lock", "work/main.js"]);
    let before = project.take();
    for path in ["package.json", "lock", "node_modules/a/index.js", "node_modules/b/index.js"] {
        project.write(format!("work/{path}"), "installed");
    }
    let after = project.take();
    for path in ["package.json", "main.js", "node_modules/b/index.js"] {
        project.write(format!("work/{path}"), "mine");
    }

    let restored = project.restore(Target::Action { before, after });
    assert_eq!(
        listed(&restored.kept),
        ["node_modules/b/index.js: edited since", "package.json: edited since"]
    );
    assert_eq!(project.text("work/lock"), "work/lock");
    assert!(!project.has("work/node_modules/a"));
    for path in ["work/package.json", "work/main.js", "work/node_modules/b/index.js"] {
        assert_eq!(project.text(path), "mine");
    }
}

#[test]
fn single_files_come_back_alone() {
    let mut project = Project::with(&["work/a/b/one", "work/a/b/two", "work/a.txt"]);
    let id = project.take();
    project.remove("work/a");
    ["work/a.txt", "work/new", "work/newer"].iter().for_each(|path| project.write(path, "new"));

    project.restore(files(id, &["a/b/one", "./new"]));
    assert_eq!(project.text("work/a/b/one"), "work/a/b/one");
    assert_eq!(["work/a/b/two", "work/new"].map(|path| project.has(path)), [false; 2]);
    assert_eq!(["work/a.txt", "work/newer"].map(|path| project.text(path)), ["new"; 2]);
}

#[test]
fn a_target_that_the_store_lacks_is_refused() {
    let mut project = Project::with(&["work/file", "work/.git/HEAD"]);
    let id = project.take();
    for path in ["typo", "../work/file", "/file", ".git", ".git/HEAD"] {
        assert!(project.refusal(files(id, &[path])).contains("does not hold"), "{path}");
    }
    assert!(project.refusal(Target::Snapshot(SnapshotId(9))).contains("9 does not exist"));
    assert_eq!(project.store.last_backup().unwrap(), None);
}

#[test]
fn a_protected_file_is_restored_only_when_named() {
    let mut project = Project::with(&["work/.env"]);
    let id = project.take();
    project.store.protect([".env", "new/.env"].map(EntryPath::workspace).into());
    ["work/.env", "work/new/.env"].iter().for_each(|path| project.write(path, "rotated"));

    assert_eq!(project.roll_back(id).kept.len(), 2);
    assert_eq!(["work/.env", "work/new/.env"].map(|path| project.text(path)), ["rotated"; 2]);
    project.restore(files(id, &[".env"]));
    assert_eq!(project.text("work/.env"), "work/.env");
}

#[test]
fn a_large_file_costs_only_its_changed_chunks_and_keeps_its_holes() {
    let mut project = Project::new();
    project.write("work/disk", Random::new(1).bytes(4 << 20));
    let file = fs::File::options().write(true).open(project.path("work/disk")).unwrap();
    file.set_len(1 << 36).unwrap();
    let id = project.take();
    file.write_all_at(b"edit", 3 << 20).unwrap();
    project.take();
    assert!(project.stored_bytes() < 6 << 20);

    project.roll_back(id);
    let restored = fs::File::open(project.path("work/disk")).unwrap();
    let (found, mut start) = (restored.metadata().unwrap(), vec![0; 4 << 20]);
    restored.read_exact_at(&mut start, 0).unwrap();
    assert!(start == Random::new(1).bytes(4 << 20));
    assert!(found.len() == 1 << 36 && found.blocks() * 512 < 8 << 20);
}

/// Flips a bit in the stored copy of `content`, which must be too random to compress.
fn damage(project: &Project, content: &[u8]) {
    let pack = &project.packs()[0];
    let mut bytes = fs::read(pack).unwrap();
    let at = bytes.windows(content.len()).position(|window| window == content).unwrap();
    bytes[at] ^= 1;
    fs::write(pack, bytes).unwrap();
}

#[test]
fn damaged_content_replaces_nothing() {
    let (mut project, content) = (Project::with(&["work/intact"]), Random::new(2).bytes(99));
    project.write("work/rotten", &content);
    let id = project.take();
    damage(&project, &content);
    ["work/intact", "work/rotten"].iter().for_each(|path| project.write(path, "new"));
    let present = project.state();

    let error = project.refusal(Target::Snapshot(id));
    assert!(error.contains("rotten: its stored copy is damaged"), "{error}");
    project.assert_is(&present, "after the refusal");
    project.restore(files(id, &["intact"]));
    assert_eq!(project.text("work/intact"), "work/intact");
}

#[test]
fn a_damaged_backup_is_stored_again_before_the_file_goes() {
    let (mut project, content) = (Project::new(), Random::new(3).bytes(99));
    project.write("work/precious", &content);
    project.take();
    project.remove("work/precious");
    let without = project.take();
    project.write("work/precious", &content);
    project.take_cached(0);
    damage(&project, &content);

    let backup = project.roll_back(without).backup;
    assert!(!project.has("work/precious"));
    project.roll_back(backup);
    assert_eq!(fs::read(project.path("work/precious")).unwrap(), content);
}

#[test]
fn a_cancelled_snapshot_leaves_nothing() {
    let (mut project, progress) = (Project::with(&["work/file"]), Progress::default());
    progress.cancel.store(true, Relaxed);
    assert!(project.store.take(Reason::Requested, "", &progress).is_err());
    assert!(project.store.list().unwrap().is_empty() && project.packs().is_empty());
}

#[test]
fn handles_on_one_store_take_turns() {
    let mut project = Project::with(&["work/file"]);
    let first = project.take();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let project = &project;
            scope.spawn(move || {
                let mut store = open(project.top.path());
                for round in 0..5 {
                    project.write(format!("work/{thread}-{round}"), format!("{thread}{round}"));
                    let id = store.take(Reason::Requested, "", &Progress::default()).unwrap().id;
                    assert!(Summary::of(&store.diff(first, id).unwrap()).added > round);
                }
            });
        }
    });
    assert_eq!(project.store.list().unwrap().len(), 21);
}
