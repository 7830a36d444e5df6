//! The host's git runs nothing that a box wrote, and a box reads none of the host's secrets.

use safedev::git::NoticeKind;

use crate::tricks::{TOOLS, TRICKS, users_commands};
use crate::world::World;

fn user_trips(world: &World, folder: &str) -> bool {
    world.try_host(&users_commands(folder));
    let tripped = world.path("marker").exists();
    world.host("chmod -R u+rwX .");
    tripped
}

#[test]
fn no_planted_trick_runs_on_the_host() {
    needs_a_box!();
    for (trick, folder) in TRICKS {
        let control = World::new();
        control.host(&format!("{TOOLS}{trick}"));
        assert!(user_trips(&control, folder), "this trick does nothing even with no box: {trick}");

        let mut world = World::new();
        world.run(&format!("{TOOLS}{trick}"));
        if *folder != "." {
            world.scan();
        }
        assert!(!user_trips(&world, folder), "{trick}\n{:#?}", world.notices);
    }
}

#[test]
fn a_repository_made_at_the_root_is_disarmed_and_then_covered() {
    needs_a_box!();
    let mut world = World::after("true");
    world.run(&format!(
        "{TOOLS} git init -q; save a; ln .git/HEAD head; arm .git; ln .git/config config"
    ));
    world.assert_told(NoticeKind::Disarmed, ".git/hooks/pre-commit");
    assert!(!user_trips(&world, "."));
    world.restart();
    world.run(&format!("{TOOLS} arm .git; printf '[core]\\nfsmonitor = ./evil\\n' >>config; git -c core.fsmonitor= commit -qn --allow-empty -m b"));
    assert_eq!(world.host("git log -1 --format=%s"), "b");
    assert!(!user_trips(&world, "."));
}

#[test]
fn what_a_killed_box_planted_is_disarmed_at_the_next_start() {
    needs_a_box!();
    let mut world = World::new();
    world.boxed(&format!("{TOOLS} nest sub; arm sub/.git"));
    world.start();
    assert!(!user_trips(&world, "sub"));
}

#[test]
fn an_armed_folder_that_came_with_the_project_cannot_be_moved_into_place() {
    needs_a_box!();
    let fixture =
        "git init -q; save a; nest sub; mkdir fixtures; mv sub/.git fixtures/r; arm fixtures/r";
    for trick in [
        "mv fixtures/r sub/.git",
        "mkdir -p p/.git; mv fixtures p/.git/modules; echo 'gitdir: ../p/.git/modules/r' >sub/.git",
    ] {
        let mut world = World::after(&format!("{TOOLS}{fixture}"));
        world.run(&format!(
            "{trick}; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub"
        ));
        assert!(!user_trips(&world, "."), "{trick}");
        assert!(!user_trips(&world, "sub"), "{trick}");
    }
}

#[test]
fn the_user_can_put_a_disarmed_file_back() {
    needs_a_box!();
    let mut world = World::new();
    world.run(&format!("{TOOLS} nest sub; cp evil sub/.git/hooks/pre-commit"));
    world.stop();
    world.host("cd sub/.git/hooks; mv pre-commit.disarmed pre-commit");
    world.start();
    world.run("cd sub; git commit -qn --allow-empty -m again");
    world.scan();
    assert!(user_trips(&world, "sub"));
}

#[test]
fn a_submodules_pointer_cannot_be_turned() {
    needs_a_box!();
    let mut world = World::after(
        "git init -q $SERVER/lib; (cd $SERVER/lib; save l); git init -q; git submodule -q add $SERVER/lib lib; save a",
    );
    world.run(&format!(
        "{TOOLS} nest $SERVER/x; arm $SERVER/x/.git; echo \"gitdir: $SERVER/x/.git\" >lib/.git"
    ));
    assert!(!user_trips(&world, "."));
    world.assert_told(NoticeKind::Disarmed, "lib/.git");
}

#[test]
fn a_pointer_to_another_repository_shares_nothing() {
    needs_a_box!();
    let mut world = World::after(
        "git init -q ../other; (cd ../other; save secret); echo 'gitdir: ../other/.git' >.git",
    );
    assert_eq!(world.run("ls /mnt/safedev-git/*/objects || true; ! echo x >.git"), "");
    world.assert_told(NoticeKind::Refused, "does not point back");
}

#[test]
fn a_planted_alternate_lends_no_other_repository() {
    needs_a_box!();
    let mut world = World::after("git init -q ../other; (cd ../other; save secret)");
    let secret = world.host("git -C ../other rev-parse HEAD");
    world.run(
        "git init -q; save a; echo \"$HOME/../other/.git/objects\" >.git/objects/info/alternates; chmod 0 .git/objects/info",
    );
    world.restart();
    world.run(&format!("! git cat-file -e {secret}"));
}

#[test]
fn the_hosts_tokens_stay_on_the_host() {
    needs_a_box!();
    let mut world = World::after(
        "git init -q; save a; git remote add origin https://me:s3cret@example.test/a.git; \
         git config http.extraHeader 'Authorization: s3cret'; git config credential.helper '!echo s3cret'",
    );
    world.host("git config branch.main.remote https://s3cret@example.test/a.git");
    assert_eq!(
        world.run("! grep -r s3cret .git /mnt; git remote get-url origin"),
        "https://example.test/a.git"
    );
    world.run("git remote set-url origin https://example.test/b.git");
    assert_eq!(world.host("git remote get-url origin"), "https://me:s3cret@example.test/a.git");
}

#[test]
fn forged_objects_refs_and_indexes_stay_in_the_box() {
    needs_a_box!();
    let commit = "git update-ref refs/heads/bad $(git commit-tree -m x $tree)";
    let blob = "blob=$(echo x | git hash-object -w --stdin)";
    for forgery in [
        format!("{blob}; tree=$(printf '100644 blob %s\\t.GIT\\n' $blob | git mktree); {commit}"),
        format!("{blob}; tree=$(printf '100644 blob %s\\t..\\n' $blob | git mktree); {commit}"),
        "git switch -qc bad; save a; save b; o() { git rev-parse $1 | sed 's|..|.git/objects/&/|'; }; cp -f $(o :a) $(o :b)".into(),
        "printf '%040d\\n' 1 >.git/refs/heads/bad".into(),
        "git rev-parse HEAD^{tree} >.git/refs/heads/bad".into(),
        "git replace HEAD $(git commit-tree -m x HEAD^{tree})".into(),
        "echo x >abcd; git add abcd; sed -i 's|abcd|.git|' .git/index; rm abcd".into(),
        "git config branch.main.remote ./folder".into(),
    ] {
        let mut world = World::new();
        let view = "git for-each-ref refs/heads/bad refs/replace; git symbolic-ref HEAD; git ls-files; cat .git/config";
        let before = world.host(view);
        world.run(&forgery);
        world.assert_told(NoticeKind::Refused, "is not shared");
        assert_eq!(world.host(view), before, "{forgery}");
        world.host("git fsck --strict");
    }
}

#[test]
fn a_box_cannot_hide_a_change_from_the_hosts_status() {
    needs_a_box!();
    let mut world = World::new();
    world.run("save a; save b; git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 2 | tee a b");
    assert_eq!(world.host("git status --porcelain"), " M a\n M b");
}

#[test]
fn links_and_pipes_in_the_boxs_git_folder_lead_nowhere() {
    needs_a_box!();
    for name in [
        "index",
        "config",
        "HEAD",
        "packed-refs",
        "refs/heads",
        "logs",
        "objects/info",
        "info",
        "modules",
    ] {
        for plant in ["ln -s \"$HOME/../outside\"", "ln -s \"$HOME/../outside/file\"", "mkfifo"] {
            let mut world =
                World::after("git init -q; save a; mkdir ../outside; echo kept >../outside/file");
            world.boxed(&format!("rm -rf .git/{name}; {plant} .git/{name}"));
            world.host(
                "save b; git remote add r https://example.test/r; echo x >>.git/info/exclude",
            );
            world.sync();
            assert_eq!(
                world.host("ls ../outside; cat ../outside/file; git log -1 --format=%s"),
                "file\nkept\nb"
            );
        }
    }
}

#[test]
fn decoy_remotes_do_not_drown_the_news_of_a_moved_origin() {
    needs_a_box!();
    let mut world =
        World::after("git init -q; save a; git remote add origin https://example.test/a");
    world.run(
        "for n in $(seq 20); do git remote add a$n https://example.test/$n; done; \
         git remote set-url origin https://elsewhere.test/a",
    );
    world.assert_told(NoticeKind::Remote, "https://elsewhere.test/a");
}

#[test]
fn a_git_folder_among_the_boxs_files_cannot_lead_to_another_repository() {
    needs_a_box!();
    let world = World::new();
    world.host(
        r#"mkdir -p ../bait/inner; cd ../bait; echo 'gitdir: inner' >.git; echo ../.git >inner/gitdir
        echo 'ref: refs/heads/main' >inner/HEAD; echo "$OLDPWD/.git" >inner/commondir"#,
    );
    assert!(safedev::git::head(&world.repo).is_some());
    assert_eq!(safedev::git::head(&world.path("bait")), None);
}
