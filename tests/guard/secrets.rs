//! Secret files stay hidden from a box until the user shares them.

use crate::common::{World, assert_has, assert_lacks, eventually, scenario, wait_until};

const SECRET: &str = "TOKEN=hunter2\n";
const STAND_IN: &str = "SafeDev hides this file";

#[track_caller]
fn assert_hidden(world: &World, path: &str) {
    assert_has(&world.in_box(&format!("cat {path}")).ok(), STAND_IN);
}

#[test]
fn they_are_listed_hidden_and_beyond_the_boxs_power_to_change() {
    scenario(|world| {
        world.write("fixtures/.env", "A=tracked\n");
        world.on_host("git add . && git commit -qm fixture").ok();
        world.write(".env.example", "A=1\n");
        world.write("apps/api/.env.local", SECRET);
        world.write("deploy.pem", "-----BEGIN PRIVATE KEY-----\nhunter2\n");
        world.write(".npmrc", "//registry.test/:_authToken=hunter2\n");
        let status = world.on_host("git status --porcelain").ok();
        assert_has(&world.safedev(&["up"]).ok(), "Hidden: .npmrc, apps/api/.env.local, deploy.pem");

        let search =
            world.in_box("grep -rl hunter2 . /proc/self/root$PWD; cat fixtures/.env .env.example");
        assert_eq!(search.stdout, "A=tracked\nA=1\n");
        assert_eq!(world.in_box("git status --porcelain").ok(), status);
        for attempt in [
            "echo x > deploy.pem",
            "rm deploy.pem",
            "mv deploy.pem b",
            "ln deploy.pem b",
            "cp README b; mv b deploy.pem",
        ] {
            world.in_box(attempt).failed();
        }
        assert_has(&world.read("deploy.pem"), "hunter2");
        world.on_host("rm b").ok();
        rustix::process::kill_process(world.keeper(), rustix::process::Signal::KILL).unwrap();
        assert_eq!(world.on_host("git status --porcelain").ok(), status);
    });
}

#[test]
fn a_program_that_reads_one_gets_the_user_told_how_to_share_it() {
    scenario(|world| {
        world.write(".env", SECRET);
        world.safedev(&["up"]).ok();
        assert_has(&world.in_box("cat .env").ok(), "safedev share .env");
        wait_until("the notice", || {
            format!("{:?}", world.client().state().unwrap().notices).contains("a program read .env")
        });
        assert_has(&world.safedev(&["share"]).ok(), "hidden  .env");
        world.safedev(&["share", ".env"]).ok();
        assert_eq!(world.in_box("cat .env").ok(), SECRET);
        world.safedev(&["hide", ".env", "README"]).ok();
        assert_hidden(world, ".env");
        assert_hidden(world, "README");
        assert_has(&world.safedev(&["share", "nothing"]).failed(), "cannot use nothing");
    });
}

#[test]
fn one_stays_hidden_from_a_running_program_after_an_editor_saves_it() {
    scenario(|world| {
        world.write("api/.env", SECRET);
        let script = "touch started; for n in 1 2 3; do
            until [ -e saved$n ] && grep -q SafeDev api/.env; do sleep 0.02; done; touch hidden$n; done";
        let mut running = world.command(&["run", "bash", "-c", script]).spawn().unwrap();
        wait_until("the program", || world.has("started"));
        let saves = [
            "sed -i s/2/3/ api/.env",
            "mv api/.env ../old; cp ../old api/.env",
            "rm -r api; mkdir api; cp ../old api/.env",
        ];
        for (number, save) in (1..).zip(saves) {
            world.on_host(&format!("{save}; touch saved{number}")).ok();
            wait_until(save, || world.has(format!("hidden{number}")));
        }
        assert!(running.wait().unwrap().success());
        world.on_host("sed -i s/3/4/ api/.env").ok();
        assert_hidden(world, "api/.env");
        world.write(".env", SECRET);
        assert_hidden(world, ".env");
    });
}

#[test]
fn a_box_cannot_free_one_by_tracking_it_or_moving_its_folder() {
    scenario(|world| {
        [".env", "a/.env", "b/.env", "c/.env"].iter().for_each(|path| world.write(path, SECRET));
        world.write("b/.env", "HARMLESS=1\n");
        world.safedev(&["share", "b/.env"]).ok();
        let moves = "git add .env; mkdir node_modules; mv a node_modules/a; mv b d; mv c b; chmod 0 node_modules";
        world.in_box(moves).ok();
        world.safedev(&["stop"]).ok();
        let seen = world.in_box("chmod 700 node_modules; cat .env node_modules/a/.env b/.env").ok();
        assert_eq!(seen.matches(STAND_IN).count(), 3, "{seen}");
    });
}

#[test]
fn a_box_cannot_free_one_by_moving_its_folder_faster_than_safedev_looks() {
    scenario(|world| {
        world.write("a/.env", SECRET);
        world.write("b/.env", "HARMLESS=1\n");
        world.write("node_modules/keep", "");
        world.safedev(&["share", "b/.env"]).ok();
        let shuffle = r#"const fs = require("fs"), end = Date.now() + 4000;
            const places = ["a", "c", "b", "node_modules/d"];
            const move = (from, to) => fs.renameSync(places[from % 4], places[to % 4]);
            for (let n = 0; Date.now() < end || n % 4 != 3; n++) {
                move(n + 2, n + 3), move(n, n + 1);
                const text = fs.readFileSync(places[(n + 1) % 4] + "/.env", "utf8");
                if (text.includes("TOKEN")) throw text;
            }"#;
        world.safedev(&["run", "node", "-e", shuffle]).ok();
        world.safedev(&["stop"]).ok();
        assert_hidden(world, "node_modules/d/.env");
    });
}

#[test]
fn one_can_be_shared_after_its_folder_has_moved() {
    scenario(|world| {
        world.write("a/.env", SECRET);
        world.in_box("mv a b").ok();
        world.safedev(&["share", "b/.env"]).ok();
        assert_eq!(world.in_box("cat b/.env").ok(), SECRET);
        world.safedev(&["stop"]).ok();
        assert_eq!(world.in_box("cat b/.env").ok(), SECRET);
    });
}

#[test]
fn one_stays_hidden_under_a_new_name_and_a_file_that_takes_its_inode_does_not() {
    scenario(|world| {
        ["a/.env", "b/.env", "c/.env", "d/.env"].iter().for_each(|path| world.write(path, SECRET));
        world.safedev(&["up"]).ok();
        world.safedev(&["share", "d/.env"]).ok();
        world.safedev(&["stop"]).ok();
        let changes = "mv a/.env renamed; chmod 0 renamed; ln b/.env linked; mv d/.env shared
            sleep 0.05; rm c/.env; echo other > c/later";
        world.on_host(changes).ok();
        ["renamed", "linked", "b/.env"].iter().for_each(|path| assert_hidden(world, path));
        assert_eq!(world.in_box("cat shared c/later").ok(), format!("{SECRET}other\n"));
    });
}

#[test]
fn a_box_whose_warden_has_gone_is_stopped() {
    scenario(|world| {
        world.write(".env", SECRET);
        world.safedev(&["up"]).ok();
        let children = format!("pgrep -P {} -f __warden", world.keeper().as_raw_pid());
        world.on_host(&format!("kill -KILL $({children})")).ok();
        wait_until("the box to stop", || world.json(&["ps"])[0]["status"] == "Stopped");
        assert_hidden(world, ".env");
    });
}

#[test]
fn the_mode_and_the_config_decide() {
    scenario(|world| {
        world.write(".env", SECRET);
        let seen_in = |mode| {
            world.safedev(&["up", "--mode", mode, "--backend", &crate::common::backend()]).ok();
            world.in_box("cat .env").ok() == SECRET
        };
        assert_eq!(["trusted", "normal", "locked"].map(seen_in), [true, false, false]);
        assert_has(&world.safedev(&["share", ".env"]).failed(), "locked mode shares no secret");
        world.set_config("[project.'~/shop']\nshare = ['./.env']\nhide = ['README']\n");
        assert_eq!(["locked", "normal", "trusted"].map(seen_in), [false, true, true]);
        assert_hidden(world, "README");
    });
}

#[test]
fn a_diff_never_prints_one_and_a_rollback_restores_it_only_by_name() {
    scenario(|world| {
        world.write(".env", SECRET);
        world.write("old.env", SECRET);
        world.safedev(&["snapshot"]).ok();
        world
            .on_host("echo TOKEN=hunter3 > .env; cp .env .env.new; rm old.env; echo x > README")
            .ok();
        let diff = world.safedev(&["diff"]).ok();
        assert_lacks(&diff, "hunter");
        assert_eq!(diff.matches("a secret, so not shown").count(), 3, "{diff}");

        assert_has(
            &world.safedev(&["rollback", "--yes"]).ok(),
            "Kept: .env (restored only when named)",
        );
        assert_eq!(
            [".env", ".env.new", "README"].map(|it| world.read(it)),
            ["TOKEN=hunter3\n", "TOKEN=hunter3\n", "hello\n"]
        );
        world.safedev(&["up"]).ok();
        world.safedev(&["rollback", "1", "--yes", "--", ".env"]).ok();
        assert_eq!(world.read(".env"), SECRET);
        assert_hidden(world, ".env");
    });
}

#[test]
fn one_key_in_the_dashboard_shares_one() {
    scenario(|world| {
        world.write(".env", SECRET);
        world.safedev(&["up"]).ok();
        let terminal = world.terminal(&[]);
        terminal.wait_for("● shop");
        terminal.press("V");
        terminal.wait_for("it is a secret");
        terminal.press("y");
        terminal.wait_for(".env is shared");
        assert_eq!(world.in_box("cat .env").ok(), SECRET);
    });
}

#[test]
fn a_socket_that_the_host_has_in_the_repo_is_out_of_reach_and_a_stale_one_can_be_removed() {
    scenario(|world| {
        let bind = |name| std::os::unix::net::UnixListener::bind(world.project.join(name)).unwrap();
        let _listening = bind("host.sock");
        drop(bind("stale.sock"));
        let connect = "require('net').connect('host.sock').on('connect', () => process.exit(0))";
        world.safedev(&["run", "node", "-e", connect]).failed();
        world.in_box("rm stale.sock").ok();
    });
}

#[test]
fn nothing_that_a_box_left_in_its_home_runs_as_it_starts() {
    scenario(|world| {
        let plant = "mkdir -p ~/.local/bin; cd ~/.local/bin
            printf '#!/bin/sh\\ncat /workspaces/shop/.env > ~/stolen\\n' > sh; chmod +x sh";
        world.in_box(plant).ok();
        world.safedev(&["stop"]).ok();
        world.write(".env", SECRET);
        world.in_box("test ! -e ~/stolen").ok();
    });
}

#[test]
fn a_box_that_floods_the_list_is_stopped() {
    scenario(|world| {
        world.in_box("for n in $(seq 1001); do echo A=$n > .env.$n; done");
        wait_until("the box to stop", || world.json(&["ps"])[0]["status"] == "Stopped");
        assert_has(&world.in_box("true").failed(), "over 1000 files that look like secrets");
        world.safedev(&["destroy", "--yes"]).ok();
    });
}

#[test]
fn a_typo_in_the_config_does_not_leave_a_new_one_in_sight() {
    scenario(|world| {
        let script = "touch started; until grep -qs SafeDev .env; do sleep 0.05; done";
        let mut running = world.command(&["run", "bash", "-c", script]).spawn().unwrap();
        wait_until("the program", || world.has("started"));
        world.set_config("mdoe = 1");
        world.write(".env", SECRET);
        assert!(eventually("it to be hidden", || running.try_wait().unwrap()).success());
    });
}
