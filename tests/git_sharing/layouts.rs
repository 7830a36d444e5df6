//! Repositories that are not one plain `.git` folder.

use safedev::git::NoticeKind;

use crate::world::World;

const UPSTREAM: &str = "git init -q $SERVER/lib; (cd $SERVER/lib; save l1; save l2; save l3); ";

fn commits_cross(world: &mut World, folder: &str) {
    let name = world.host("date +%N");
    world.run(&format!("cd {folder}; save box{name}"));
    assert_eq!(
        world.host(&format!("cd {folder}; git log -1 --format=%s; save host{name}")),
        format!("box{name}")
    );
    world.sync();
    world.assert_agree_in(folder);
}

#[test]
fn commits_cross_in_every_kind_of_repository() {
    needs_a_box!();
    for setup in [
        "git init -q",
        "git init -q --object-format=sha256; save a",
        "git -C $SERVER/lib worktree add -qb linked \"$PWD\"",
        "git clone -q --depth 1 file://$SERVER/lib .",
        "git clone -q $SERVER/lib ../base; git clone -q --shared ../base .",
        "git -C $SERVER/lib config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$SERVER/lib .",
        "git clone -q $SERVER/lib .; mkdir d; save d/a; git sparse-checkout set --cone --sparse-index e",
        "here=$PWD; cd ..; rmdir \"$here\"; git init -q; git submodule -q add $SERVER/lib \"${here##*/}\"",
    ] {
        let mut world = World::after(&format!("{UPSTREAM}{setup}"));
        commits_cross(&mut world, ".");
        world.restart();
        commits_cross(&mut world, ".");
        world.destroy();
        assert!(world.notices.is_empty(), "{setup}: {:#?}", world.notices);
    }
}

#[test]
fn a_project_with_no_repository_gets_no_git_folder() {
    needs_a_box!();
    let mut world = World::after("true");
    world.run("test ! -e .git");
    world.destroy();
    assert_eq!(world.host("ls -A"), "");
}

#[test]
fn an_unreadable_repository_is_still_covered() {
    needs_a_box!();
    let mut world = World::after("git init -q; save a; git config extensions.refStorage reftable");
    assert_eq!(world.run("ls -A .git; ! touch .git/config"), "");
    world.assert_told(NoticeKind::Refused, "reftable");
}

#[test]
fn a_box_can_deepen_a_shallow_clone() {
    needs_a_box!();
    let mut world =
        World::after(&format!("{UPSTREAM} git clone -q --depth 1 file://$SERVER/lib ."));
    for (fetch, count) in [("--deepen 1", "2"), ("--unshallow", "3")] {
        world.run(&format!("git fetch -q {fetch}"));
        assert_eq!(world.host("git rev-list --count HEAD"), count);
        world.assert_agree();
    }
}

fn submodule_works(project: &str) {
    let add = "git submodule -q add $SERVER/lib deps/lib; git commit -qm lib";
    for place in ["before", "host", "box"] {
        let before = if place == "before" { add } else { "" };
        let mut world = World::after(&format!("{UPSTREAM} {project}; {before}"));
        match place {
            "host" => _ = world.host(add),
            "box" => _ = world.run(add),
            _ => {}
        }
        for _ in 0..2 {
            commits_cross(&mut world, "deps/lib");
            world.run("git commit -qam bump; git submodule -q update");
            world.scan();
            assert_eq!(world.host("git status --porcelain"), "");
            world.assert_agree();
            world.restart();
        }
        // The upstream here is a folder, which is no address that a box may give the host.
        world.notices.retain(|notice| !notice.to_string().contains("its value could"));
        world.assert_quiet();
    }
}

#[test]
fn a_submodule_works_wherever_it_was_set_up() {
    needs_a_box!();
    submodule_works("git init -q; save a");
}

#[test]
fn a_linked_worktrees_submodule_works_wherever_it_was_set_up() {
    needs_a_box!();
    submodule_works(
        "git clone -q $SERVER/lib ../main; git -C ../main worktree add -qb linked \"$PWD\"",
    );
}

#[test]
fn worktrees_inside_the_project_work() {
    needs_a_box!();
    let mut world =
        World::after("git init -q; save .gitignore .trees; git worktree add -q .trees/host");
    commits_cross(&mut world, ".trees/host");
    world.run("git worktree add -q .trees/box; cd .trees/box; save b");
    world.scan();
    world.run("cd .trees/box; save c");
    assert_eq!(world.host("git log -1 --format=%s box"), "c");
    world.assert_quiet();
}

#[test]
fn the_users_nested_repository_is_covered_even_after_a_move() {
    needs_a_box!();
    let mut world = World::new();
    world.stop();
    world.host("git init -q tools/a; cd tools/a; save a; git config alias.mine '!true'");
    world.start();
    commits_cross(&mut world, "tools/a");
    world.run("mv tools moved");
    world.start();
    world.run("rm -rf moved/a/.git || true");
    commits_cross(&mut world, "moved/a");
    world.host("git -C moved/a mine");
}

#[test]
fn a_clone_that_a_build_made_stays_ordinary_files() {
    needs_a_box!();
    let mut world = World::new();
    world.run(
        "git init -q build/dep; cd build/dep; save a; git remote add origin https://example.test/a",
    );
    world.scan();
    world.host("until [ -n \"$(touch ../now; find ../now -newer build/dep/.git)\" ]; do :; done");
    world.restart();
    world.run("rm -r build");
    world.assert_quiet();
}

#[test]
fn large_file_content_follows_its_pointer() {
    needs_a_box!();
    if !World::after("true").try_host("git lfs version").status.success() {
        return crate::common::cannot_run("it needs git-lfs");
    }
    let mut world = World::after(
        "git init -q; git lfs install --local; git lfs track '*.bin'; git add .; save a.bin",
    );
    assert_eq!(world.run("rm a.bin; git checkout -q a.bin; cat a.bin; save b.bin"), "a.bin");
    world.assert_agree();
    world.destroy();
    assert_eq!(
        world.host("git show :b.bin | head -c 7; rm b.bin; git checkout -q b.bin; cat b.bin"),
        "versionb.bin"
    );
}
