//! What is in a snapshot, and that a restore leaves the rest alone.

use std::process::Command;

use safedev::snapshot::{Roots, Store};

use crate::fixture::{Project, listed, roots};

const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55";

#[test]
fn what_an_install_plants_in_the_home_goes_while_caches_and_history_stay() {
    let mut project = Project::with(&["home/.bashrc"]);
    let id = project.take();
    let planted = [".ssh/rc", ".local/bin/git", ".codex/config.toml", ".claude/settings.json"];
    let spared = [".npm/_cacache/x", ".bash_history", ".codex/sessions/1", ".claude/projects/1"];
    for path in planted.iter().chain(&spared).chain(&[".bashrc"]) {
        project.write(format!("home/{path}"), "new");
    }
    project.write("home/.local/bin/CACHEDIR.TAG", TAG);

    assert_eq!(project.roll_back(id).kept, []);
    assert_eq!(project.text("home/.bashrc"), "home/.bashrc");
    assert_eq!(planted.map(|path| project.has(&format!("home/{path}"))), [false; 4]);
    assert_eq!(spared.map(|path| project.has(&format!("home/{path}"))), [true; 4]);
}

#[test]
fn build_caches_are_named_and_left_alone_while_dependencies_are_covered() {
    let mut project = Project::with(&["work/target/old"]);
    for folder in ["target", ".venv", "node_modules/a", ".vscode"] {
        project.write(format!("work/{folder}/CACHEDIR.TAG"), TAG);
    }
    let id = project.take();
    let left_out = project.store.get(id).unwrap().left_out;
    let named: Vec<_> = left_out.iter().map(|out| format!("{}: {}", out.path, out.why)).collect();
    assert_eq!(named, ["target: build cache"]);

    let added = ["target", "new/out", ".venv", "node_modules/a", ".vscode"]
        .map(|folder| format!("work/{folder}/added"));
    added.iter().for_each(|path| project.write(path, "new"));
    project.write("work/new/out/CACHEDIR.TAG", TAG);
    assert_eq!(listed(&project.roll_back(id).kept), ["new/out: not in the snapshot: build cache"]);
    assert_eq!(added.map(|path| project.has(&path)), [true, true, false, false, false]);
}

#[test]
fn a_planted_cache_tag_hides_nothing() {
    let mut project = Project::with(&["work/src/main.rs"]);
    let (id, clean) = (project.take(), project.state());
    project.write("work/src/CACHEDIR.TAG", TAG);
    project.write("work/src/main.rs", "changed");
    let after = project.take();
    assert_eq!(project.store.diff(id, after).unwrap().len(), 2);
    project.roll_back(id);
    project.assert_is(&clean, "after the rollback");
}

#[test]
fn git_history_is_never_rewound_or_deleted() {
    let mut project = Project::with(&["work/file", "work/nested/file", "work/bare.git/note"]);
    let git = |project: &Project, folder: &str, arguments: &str| {
        let mut git = Command::new("git");
        git.current_dir(project.path(folder)).env_clear().env("HOME", project.path("none"));
        git.env("PATH", std::env::var_os("PATH").unwrap());
        let output = git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]);
        let output = output.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    ["work", "work/nested"].iter().for_each(|folder| drop(git(&project, folder, "init")));
    let id = project.take();
    project.write("work/later/file", "new");
    git(&project, "work/later", "init");
    for folder in ["work", "work/nested", "work/later"] {
        git(&project, folder, "commit --allow-empty -m kept");
    }
    git(&project, "work/bare.git", "init --bare");
    git(&project, "work", "push bare.git HEAD");

    let kept = listed(&project.roll_back(id).kept);
    let why = "not in the snapshot: git history";
    assert_eq!(kept, [format!("bare.git: {why}"), format!("later/.git: {why}")]);
    assert!(!project.has("work/later/file"));
    for folder in ["work", "work/nested", "work/later", "work/bare.git"] {
        assert_eq!(git(&project, folder, "log --all --format=%s"), "kept\n");
    }

    project.remove("work/nested");
    let kept = listed(&project.roll_back(id).kept);
    assert!(kept.contains(&format!("nested/.git: {why}")), "a history that is gone is named");
}

#[test]
fn a_repository_inside_a_package_comes_and_goes_only_as_a_whole() {
    let [old, new] = ["work/node_modules/old/.git/HEAD", "work/node_modules/new/.git/HEAD"];
    let mut project = Project::with(&[old]);
    let id = project.take();
    [old, new].iter().for_each(|path| project.write(path, "moved"));

    let backup = project.roll_back(id).backup;
    assert!(project.text(old) == "moved" && !project.has("work/node_modules/new"));
    project.roll_back(backup);
    assert_eq!(project.text(new), "moved");
}

#[test]
fn a_private_folder_is_covered_in_place_of_what_it_hides() {
    let mut project = Project::with(&["work/node_modules/host", "private/box"]);
    let private = vec![("node_modules".into(), project.path("private"))];
    let roots = Roots { private, ..roots(project.top.path()) };
    project.store = Store::open(&project.path("store"), roots).unwrap();
    let id = project.take();
    ["work/node_modules/host", "private/box"].iter().for_each(|path| project.write(path, "new"));

    project.roll_back(id);
    assert_eq!(project.text("private/box"), "private/box");
    assert_eq!(project.text("work/node_modules/host"), "new");
}
