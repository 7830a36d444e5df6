//! Trees that are built to fool a snapshot, or to steer a restore out of the project.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::process::Command;

use safedev::base::dir::Dir;
use safedev::snapshot::{EntryPath, KeptBecause, LeftOutBecause};

use crate::fixture::{Project, assert_passes, chmod, listed, this_test, unprivileged};

#[test]
fn a_forged_time_hides_no_edit() {
    let mut project = Project::with(&["work/file"]);
    let id = project.take_cached(0);
    let file = File::options().write(true).open(project.path("work/file")).unwrap();
    let time = file.metadata().unwrap().modified().unwrap();
    file.write_all_at(b"evil", 0).unwrap();
    file.set_modified(time).unwrap();

    assert_eq!(project.roll_back(id).summary.modified, 1);
    assert_eq!(project.text("work/file"), "work/file");
}

#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn a_write_through_a_memory_map_is_seen() {
    use std::os::fd::AsRawFd;
    let mut project = Project::new();
    project.write("work/mapped", "a");
    let file = File::options().read(true).write(true).open(project.path("work/mapped")).unwrap();
    let (fd, access) = (file.as_raw_fd(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: a new mapping, at an address that the kernel chooses.
    let page = unsafe { libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_SHARED, fd, 0) };
    assert_ne!(page, libc::MAP_FAILED);
    drop(file);
    // SAFETY: the byte is mapped until the process ends.
    let poke = |byte| unsafe { page.cast::<u8>().write_volatile(byte) };
    poke(b'a');
    project.write("work/younger", "trusted once the mapped file is old enough too");
    let id = project.take_cached(1);

    poke(b'b');
    project.roll_back(id);
    assert_eq!(project.text("work/mapped"), "a");
}

#[test]
fn links_in_place_of_files_and_folders_are_not_followed() {
    let mut project =
        Project::with(&["work/folder/file", "work/file", "work/twin", "outside/file"]);
    let (id, clean) = (project.take(), project.state());
    ["work/folder", "work/file", "work/twin"].iter().for_each(|path| project.remove(path));
    symlink(project.path("outside"), project.path("work/folder")).unwrap();
    symlink(project.path("outside/file"), project.path("work/file")).unwrap();
    fs::hard_link(project.path("outside/file"), project.path("work/twin")).unwrap();

    let backup = project.roll_back(id).backup;
    project.assert_is(&clean, "after the rollback");
    assert_eq!(project.text("outside/file"), "outside/file");
    assert_eq!(
        project
            .store
            .reader()
            .unwrap()
            .read(backup, &EntryPath::workspace("folder/file"), 99)
            .unwrap(),
        None
    );
}

#[test]
fn a_link_that_is_swapped_in_during_the_work_is_not_followed() {
    let mut project = Project::with(&["work/folder/file", "outside/file", "outside/secret"]);
    let id = project.take();
    let [folder, aside, outside] =
        ["work/folder", "aside", "outside"].map(|path| project.path(path));
    let moved = Dir::open(&folder).unwrap();
    std::thread::scope(|scope| {
        let restores = scope.spawn(|| {
            for _ in 0..30 {
                let backup = project.roll_back(id).backup;
                let secret = EntryPath::workspace("folder/secret");
                assert_eq!(
                    project.store.reader().unwrap().read(backup, &secret, 99).unwrap(),
                    None
                );
            }
        });
        while !restores.is_finished() {
            let _ = moved.write("file", b"changed", 0o644);
            let _ = fs::rename(&folder, &aside);
            let _ = symlink(&outside, &folder);
            std::thread::yield_now();
            let _ = fs::remove_file(&folder);
            let _ = fs::rename(&aside, &folder);
        }
    });
    assert_eq!(project.text("outside/file"), "outside/file");
    assert_eq!(project.path("outside").read_dir().unwrap().count(), 2);
}

#[test]
fn every_name_of_a_hard_linked_file_is_removed() {
    let mut project = Project::with(&["work/original"]);
    let (id, clean) = (project.take(), project.state());
    for number in 0..2000 {
        let folder = project.path(format!("work/{}", number % 8));
        fs::create_dir_all(&folder).unwrap();
        fs::hard_link(project.path("work/original"), folder.join(number.to_string())).unwrap();
    }
    assert_eq!(project.roll_back(id).kept, []);
    project.assert_is(&clean, "after the rollback");
}

#[test]
fn a_pipe_blocks_nothing_and_stays() {
    let mut project = Project::with(&["work/file"]);
    let id = project.take();
    project.write("work/new/file", "new");
    assert!(Command::new("mkfifo").arg(project.path("work/new/pipe")).status().unwrap().success());

    let kept = listed(&project.roll_back(id).kept);
    assert_eq!(kept, ["new/pipe: not in the snapshot: pipe, socket or device"]);
    assert!(project.has("work/new/pipe") && !project.has("work/new/file"));
}

#[test]
fn what_is_nested_too_deeply_is_named_and_stays() {
    let mut project = Project::with(&["work/file"]);
    let id = project.take();
    let (work, deep) = (Dir::open(&project.path("work")).unwrap(), "deep/".repeat(2000) + "file");
    work.write(&deep, b"deep", 0o644).unwrap();
    project.write("work/file", "new");

    let kept = project.roll_back(id).kept;
    let reasons: Vec<_> = kept.into_iter().map(|kept| kept.why).collect();
    assert_eq!(reasons, [KeptBecause::LeftOut(LeftOutBecause::TooDeep)]);
    assert_eq!(project.text("work/file"), "work/file");
    assert_eq!(work.read(&deep, 9).unwrap(), b"deep");
}

#[test]
fn many_deep_trees_need_few_descriptors() {
    if std::env::var_os("FEW_DESCRIPTORS").is_none() {
        let mut again = Command::new("sh");
        again.args(["-c", r#"ulimit -n 128 && exec "$0" "$@""#]);
        again.arg(std::env::current_exe().unwrap()).args(this_test());
        return assert_passes(again.env("FEW_DESCRIPTORS", "1"));
    }
    let mut project = Project::new();
    let id = project.take();
    for tree in 0..16 {
        project.write(format!("work/{tree}/{}file", "d/".repeat(95)), "deep");
    }
    assert_eq!(project.roll_back(id).summary.removed, 16);
}

#[test]
fn a_path_longer_than_the_system_takes_comes_back() {
    let mut project = Project::new();
    let work = Dir::open(&project.path("work")).unwrap();
    let folder = "n".repeat(255);
    let long = format!("{folder}/").repeat(90) + "file";
    work.write(&long, b"far", 0o644).unwrap();
    let id = project.take();
    work.remove_tree(folder).unwrap();
    project.roll_back(id);
    assert_eq!(work.read(&long, 9).unwrap(), b"far");
}

#[test]
fn taking_permissions_away_hides_nothing() {
    unprivileged(|| {
        let mut project = Project::with(&["work/src/main.rs"]);
        let (id, clean) = (project.take(), project.state());
        ["work/src/main.rs", "work/new/planted"].iter().for_each(|path| project.write(path, "new"));
        for path in ["work/src/main.rs", "work/new/planted", "work/src", "work/new"] {
            chmod(&project.path(path), 0);
        }
        let locked = project.state();

        let backup = project.roll_back(id).backup;
        project.assert_is(&clean, "after the rollback");
        project.roll_back(backup);
        project.assert_is(&locked, "after the undo");

        chmod(&project.path("work"), 0);
        project.roll_back(id);
        project.assert_is(&clean, "after a rollback of a project that was shut");
    });
}

#[test]
fn a_file_that_cannot_be_backed_up_stays() {
    unprivileged(|| {
        let mut project = Project::with(&["outside"]);
        let id = project.take();
        chmod(&project.path("outside"), 0);
        fs::hard_link(project.path("outside"), project.path("work/shut")).unwrap();
        assert_eq!(listed(&project.roll_back(id).kept), ["shut: not in the snapshot: unreadable"]);
        assert!(project.has("work/shut"));
    });
}

#[test]
fn a_restore_makes_no_set_uid_file() {
    let mut project = Project::with(&["work/tool"]);
    chmod(&project.path("work/tool"), 0o4755);
    let id = project.take();
    project.remove("work/tool");
    project.roll_back(id);
    assert_eq!(project.path("work/tool").metadata().unwrap().mode() & 0o7777, 0o755);
}
