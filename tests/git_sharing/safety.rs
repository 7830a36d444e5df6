//! Nothing is lost: not by a conflict, a kill, or a box that tries.

use safedev::git::NoticeKind;

use crate::world::World;

const RICH: &str = "git init -q; save a; git switch -qc side; save b; git tag -am t tag; \
    git switch -q main; save c; echo 1 >>a; git stash -q; echo 2 >>a; git stash -q";

#[test]
fn commits_on_both_sides_at_once_are_both_kept() {
    needs_a_box!();
    let mut world = World::new();
    let host = world.host("save a; git rev-parse HEAD");
    let boxed = world.boxed("save b; git rev-parse HEAD");
    world.sync();
    assert_eq!(world.host("git rev-parse main"), host);
    assert_eq!(world.host(&format!("git rev-parse main-box-{}", &boxed[..8])), boxed);
    world.assert_told(NoticeKind::Conflict, "branch main");
    world.assert_agree();
}

#[test]
fn no_side_is_left_on_a_branch_that_the_other_took_away() {
    needs_a_box!();
    for (on_host, in_box) in [
        ("git branch -D side", "git switch side"),
        ("git switch side", "git branch -D side"),
        ("git branch new/below", "git switch -c new; save d"),
    ] {
        let mut world = World::after(RICH);
        world.host(on_host);
        world.boxed(in_box);
        world.sync();
        world.host("git rev-parse --verify HEAD");
        world.assert_told(NoticeKind::Conflict, "both sides changed");
        world.assert_agree();
    }
}

#[test]
fn a_box_cannot_destroy_the_hosts_history() {
    needs_a_box!();
    for attack in [
        "rm -rf .git || true",
        "rm -rf .git || true; git init -q; save other",
        "rm -rf .git/refs/* .git/packed-refs .git/logs .git/index",
        "git stash clear; git branch -D side; git tag -d tag; git reset --hard HEAD~; git gc --prune=now",
        "git update-ref -d refs/heads/main; echo junk >.git/HEAD; echo junk >.git/index",
        "chmod -R u+w /mnt/safedev-git || true; rm -rf /mnt/safedev-git/*/objects/* || true",
        "mv .git moved || true; git rev-parse HEAD >.git/shallow",
    ] {
        let mut world = World::after(RICH);
        let before = world.commits();
        world.run(attack);
        world.sync();
        world.try_box(
            "git for-each-ref --format='delete %(refname)' refs/safedev | git update-ref --stdin",
        );
        world.destroy();
        world.host("git reflog expire --expire=now refs/heads/main HEAD || true; git gc -q --prune=now; git fsck");
        let after = world.commits();
        assert!(before.lines().all(|commit| after.contains(commit)), "{attack}");
    }
}

#[test]
fn a_wiped_git_folder_comes_back() {
    needs_a_box!();
    let mut world = World::after(RICH);
    let before = world.host("git for-each-ref; git stash list");
    world.run("rm -rf .git || true");
    assert_eq!(world.host("git for-each-ref; git stash list"), before);
    world.assert_told(NoticeKind::Kept, "wiped");
    world.assert_agree();
}

#[test]
fn a_killed_box_gives_up_its_commits() {
    needs_a_box!();
    let mut world = World::new();
    let made = world.boxed(
        "save a; git rev-parse HEAD; git switch -q --detach; save b; git rev-parse HEAD; \
         git switch -q main; echo 1 >>a; git stash -q; git rev-parse stash; \
         git worktree add -q --detach /tmp/w; (cd /tmp/w; save c; git rev-parse HEAD); \
         touch .git/index.lock .git/refs/heads/main.lock",
    );
    world.start();
    world.run("save d");
    world.destroy();
    let kept = world.commits();
    assert!(made.lines().all(|commit| kept.contains(commit)), "{made}\n{kept}");
}

#[test]
fn a_dead_keepers_lock_is_removed_and_gits_own_is_respected() {
    needs_a_box!();
    let mut world = World::new();
    world.boxed("save a");
    world.host("touch .git/refs/heads/main.lock");
    world.sync();
    let error = world.shared().finish().unwrap_err();
    assert!(format!("{error:#}").contains("lock file"), "{error:#}");
    assert_eq!(world.host("git log -1 --format=%s"), "first");

    world.host("printf 'safedev %s' $$ >.git/refs/heads/main.lock");
    world.stop();
    assert_eq!(world.host("git log -1 --format=%s"), "a");
}

#[test]
fn the_last_sync_fails_while_a_commit_cannot_reach_the_host() {
    needs_a_box!();
    let mut world = World::new();
    world.boxed("save a");
    world.host("mv .git ../gone");
    world.start();
    let error = world.shared().finish().unwrap_err();
    assert!(format!("{error:#}").contains("git folder is gone"), "{error:#}");
    world.host("mv ../gone .git");
    world.start();
    assert_eq!(world.host("git log -1 --format=%s"), "a");
}

#[test]
fn the_last_sync_fails_while_a_branch_is_refused() {
    needs_a_box!();
    let mut world = World::new();
    world.run(
        "git switch -qc odd; save a; save b; rm .git/objects/$(git rev-parse :b | sed 's|..|&/|')",
    );
    let error = world.shared().finish().unwrap_err();
    assert!(format!("{error:#}").contains("cannot save"), "{error:#}");
    world.start();
    world.run("git hash-object -w a b");
    world.destroy();
    assert_eq!(world.host("git log -1 --format=%s odd"), "b");
}

#[test]
fn commits_made_while_the_sides_meet_all_arrive() {
    needs_a_box!();
    // A git that meets a lock fails, and changes nothing. The user would try again.
    let work = |side: &str| {
        format!(
            "for n in $(seq 25); do id=$(git commit-tree -p HEAD -m {side}$n HEAD^{{tree}}); \
             ! git update-ref refs/heads/main $id $id~ || echo $id; git branch -f {side}/$((n % 3)) || true; \
             [ $((n % 8)) != 0 ] || git pack-refs --all || true; done"
        )
    };
    let mut world = World::new();
    let made = world.while_syncing(&work("host"), &work("box"));
    world.sync();
    world.assert_agree();
    world.destroy();
    let held = world.commits();
    assert!(
        made.lines().count() > 10 && made.lines().all(|commit| held.contains(commit)),
        "{made}"
    );
}

#[test]
fn the_hosts_gc_leaves_the_box_working() {
    needs_a_box!();
    let mut world = World::new();
    world.host("save a");
    world.sync();
    world.host("git reset -q --hard HEAD~; rm .git/ORIG_HEAD; git reflog expire --expire=now --all; git gc -q --prune=now");
    world.run("git gc -q; git fsck; save b");
    world.assert_agree();
}
