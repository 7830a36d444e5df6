//! The same promises, kept by the real program and its box.

use std::path::Path;
use std::process::Command;

use crate::common::{Outcome, World, assert_has, assert_lacks, scenario, wait_until};
use crate::tricks::{TOOLS, TRICKS, users_commands};
use crate::world::PRELUDE;

fn in_box(world: &World, project: &Path, script: &str) -> Outcome {
    let script = format!("{PRELUDE}{script}");
    Outcome::of(world.command(&["run", "sh", "-c", &script]).current_dir(project))
}

fn on_host(project: &Path, script: &str) -> Outcome {
    Outcome::of(Command::new("sh").args(["-c", &format!("{PRELUDE}{script}")]).current_dir(project))
}

#[test]
fn no_planted_trick_runs_on_the_host() {
    scenario(|world| {
        let marker = world.root.join("marker");
        for (number, (trick, folder)) in TRICKS.iter().enumerate() {
            let repo = world.add_repo(&format!("repo{number}"));
            let places = format!("export MARKER={marker:?} HOST_REPO={repo:?};");
            on_host(&repo, "save first").ok();
            in_box(world, &repo, &format!("{places}{TOOLS}{trick}")).ok();
            let stop = || Outcome::of(world.command(&["stop"]).current_dir(&repo)).ok();
            if *folder != "." {
                stop();
            }
            on_host(&repo, &format!("{places} export GIT_EDITOR=true; {}", users_commands(folder)));
            assert!(!marker.exists(), "{trick}");
            stop();
        }
    });
}

#[test]
fn a_running_program_and_the_host_see_each_others_commits() {
    scenario(|world| {
        let script = "git commit -q --allow-empty -m box
            until git log -1 --format=%s | grep -q host; do sleep 0.05; done";
        let mut running = world.command(&["run", "sh", "-c", script]).spawn().unwrap();
        wait_until("the box's commit", || world.on_host("git log -1 --format=%s").ok() == "box\n");
        wait_until("the host's commit", || {
            world.on_host("git commit -q --allow-empty -m host").status == Some(0)
        });
        wait_until("the box to see it", || running.try_wait().unwrap().is_some());
        assert!(running.wait().unwrap().success());
    });
}

#[test]
fn a_linked_worktree_and_its_submodule_work() {
    scenario(|world| {
        world.add_repo("lib");
        let setup = "git worktree add -q ../linked; cd ../linked
            git -c protocol.file.allow=always submodule -q add ~/lib; git commit -qm lib";
        on_host(&world.project, setup).ok();
        let linked = world.home.join("linked");
        in_box(world, &linked, "(cd lib; save inner); git commit -qam outer").ok();
        let seen = "git log -1 --format=%s; git -C lib log -1 --format=%s; git status --porcelain";
        assert_eq!(on_host(&linked, seen).ok(), "outer\ninner\n");
    });
}

#[test]
fn the_box_has_the_users_name_and_ignore_list_and_none_of_their_programs() {
    scenario(|world| {
        world.write("../work", "[user]\nemail = work@example.test\n");
        world.write("../.config/git/ignore", "*.swp\n");
        world.write("a.swp", "");
        let settings = "git config --global includeIf.gitdir:~/shop/.path ~/work
            git config --global commit.gpgSign true; git config --global alias.mine '!s3cret'";
        world.on_host(settings).ok();
        let script = "save a; git status --porcelain; git log -1 --format='%an <%ae>'";
        assert_eq!(in_box(world, &world.project, script).ok(), "Test <work@example.test>\n");
        assert_lacks(&world.in_box("git config --list").ok(), "s3cret");
    });
}

#[test]
fn what_the_box_deleted_or_rewrote_is_recovered_from_the_timeline() {
    scenario(|world| {
        let setup = "git switch -qc side; save a; git tag -a v1 -m v1; git switch -q main; save b";
        on_host(&world.project, setup).ok();
        let told =
            world.in_box("git branch -qD side; git tag -d v1; git commit -q --amend -m c").stderr;
        assert_has(&told, "the box deleted branch side");
        assert_eq!(world.json(&["inspect", "last"])["kind"], "run");
        let action_of = |story: &str| {
            let line = told.lines().find(|line| line.contains(story)).unwrap();
            line.split_once("--action ").unwrap().1.split('`').next().unwrap()
        };
        for (story, now) in
            [("rewrote branch main", "branch main-recovered"), ("deleted branch", "branch side")]
        {
            assert_has(&world.safedev(&["rollback", "--action", action_of(story)]).ok(), now);
        }
        let terminal = world.terminal(&[]);
        terminal.wait_for("the box deleted tag v1");
        terminal.press("\tjz");
        terminal.wait_for("It is back as the tag v1");
        let subjects =
            "for ref in side v1 main-recovered main; do git log -1 --format=%s $ref --; done";
        assert_eq!(world.on_host(subjects).ok(), "a\na\nb\nc\n");
        assert_eq!(world.in_box(subjects).ok(), "a\na\nb\nc\n");
    });
}
