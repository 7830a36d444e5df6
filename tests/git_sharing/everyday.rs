//! Ordinary work in a box, and on the host beside it.

use safedev::git::NoticeKind;

use crate::world::World;

#[test]
fn a_commit_on_either_side_shows_on_the_other() {
    needs_a_box!();
    let mut world = World::new();
    world.run("save from-box");
    assert_eq!(world.host("git log -1 --format=%s; git status --porcelain"), "from-box");
    world.host("save from-host");
    assert_eq!(world.run("git log -1 --format=%s; git status --porcelain"), "from-host");
    world.restart();
    world.sync();
    world.assert_agree();
    world.assert_quiet();
}

#[test]
fn everyday_commands_agree_from_either_side() {
    needs_a_box!();
    let steps = [
        "git switch -qc topic/one; save a; ln -s a link; echo 1 >tool; chmod +x tool; git add .",
        "git commit -qm more; git commit -q --amend -m amended; git tag light; git tag -am note full",
        "git switch -q main; save b; git merge -q --no-edit topic/one",
        "echo dirty >>a; git stash -q; echo other >>b; echo new >c; git stash -qu",
        "git stash pop -q; git add -N c; git rm -q first",
        "git add .; git commit -qm popped; git switch -q topic/one; save d; git rebase -q main",
        "git switch -q -; git branch -qD topic/one; git branch topic; git tag -d light",
        "git gc -q --prune=now; git switch -q --detach; save e",
        "git switch -qc last; git notes add -m note; git stash clear; git fsck",
    ];
    for in_box in [true, false] {
        let mut world = World::new();
        for step in steps {
            _ = if in_box { world.boxed(step) } else { world.host(step) };
            world.sync();
            world.assert_agree();
        }
        assert!(
            world.notices.iter().all(|notice| notice.kind == NoticeKind::Kept),
            "{:#?}",
            world.notices
        );
    }
}

#[test]
fn empty_folders_left_among_the_refs_are_in_no_ones_way() {
    needs_a_box!();
    let mut world = World::after("git init -q; save a; git branch old; git pack-refs --all");
    world.host("mkdir -p .git/refs/heads/old .git/refs/heads/new/a/b");
    world.run("git branch -D old; git branch new");
    assert_eq!(world.host("git branch --format='%(refname:short)'"), "main\nnew");
}

#[test]
fn a_merge_begun_on_one_side_ends_on_the_other() {
    needs_a_box!();
    let mut world = World::after(
        "git init -q; save a; git switch -qc side; save a 2; git switch -q main; save a 3",
    );
    world.run("! git merge side");
    world.assert_agree();
    world.host("git merge --abort");
    assert_eq!(world.run("git status --porcelain; test ! -e .git/MERGE_HEAD"), "");
    world.run("! git merge side");
    world.host("echo 4 >a; git commit -qa --no-edit");
    assert_eq!(
        world.run("git log -1 --format=%s; git rev-parse -q --verify HEAD^2 >/dev/null"),
        "Merge branch 'side'"
    );
    world.assert_agree();
}

#[test]
fn remotes_fetches_and_upstreams_cross() {
    needs_a_box!();
    let mut world = World::after("git init -q; save a; git init -q --bare $SERVER/a.git");
    let rewrite = "git -c url.$SERVER/.insteadOf=https://example.test/";
    world.run(&format!(
        "git remote add origin https://example.test/a.git; {rewrite} push -qu origin main"
    ));
    assert_eq!(world.host("git rev-parse --abbrev-ref @{u}"), "origin/main");
    world.assert_told(NoticeKind::Remote, "https://example.test/a.git");

    world.host("git clone -q $SERVER/a.git ../other; cd ../other; seq 150 | split -l1; git add .; save b; git push -q");
    world.run(&format!("{rewrite} pull -q; git remote rename origin upstream"));
    assert_eq!(
        world.host("git remote; git rev-parse --abbrev-ref @{u}"),
        "upstream\nupstream/main"
    );
    world.assert_agree();
    world.run("git remote remove upstream");
    assert!(!world.host("cat .git/config").contains("upstream"));
    world.host("git remote add mine git@example.test:b.git");
    assert_eq!(world.run("git remote get-url mine"), "git@example.test:b.git");
}

#[test]
fn hooks_set_up_in_a_box_run_there_and_last() {
    needs_a_box!();
    let mut world = World::new();
    world.run("mkdir .husky; echo 'echo ran >>log' >.husky/pre-commit; chmod +x .husky/*; git config core.hooksPath .husky");
    world.host("git config user.name Other; save a");
    world.restart();
    world.run("save b");
    assert_eq!(world.host("cat log; git log -1 --format=%an"), "ran\nOther");
}

#[test]
fn what_each_side_stages_is_kept() {
    needs_a_box!();
    let mut world = World::new();
    world.host("echo host >a; echo host >both; git add a both");
    world.boxed(
        "echo box >b; echo box >both; git add b both; echo b.log >>.git/info/exclude; touch b.log",
    );
    world.sync();
    assert_eq!(world.host("git status --porcelain"), "A  a\nA  b\nAM both");
    world.assert_told(NoticeKind::Conflict, "both sides staged both");
    world.assert_agree();
}

#[test]
fn every_form_of_index_is_read() {
    needs_a_box!();
    let forms = ["--index-version 4", "--split-index", "--untracked-cache"];
    for (form, in_box) in forms.iter().flat_map(|form| [(form, true), (form, false)]) {
        let mut world =
            World::after("git init -q; mkdir d; seq 20 | split -l1 - d/; git add .; save a");
        let script = format!(
            "git update-index {form}; git rm -q d/ab; echo 2 >d/ac; echo 3 >d/new; git add d"
        );
        _ = if in_box { world.boxed(&script) } else { world.host(&script) };
        world.sync();
        world.assert_agree();
        world.assert_quiet();
    }
}
