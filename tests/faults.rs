//! What goes wrong in ordinary use gets a clear message, or is recovered from.
#![cfg(test)]

mod common;

use std::process::Stdio;

use common::{Outcome, assert_has, scenario, wait_until};
use rustix::process::{Signal, kill_process};
use safedev::keeper::calls::Watch;
use safedev::keeper::protocol::Event;
use safedev::keeper::state::Status;

#[test]
fn a_folder_that_cannot_be_a_project_is_named_with_the_reason() {
    scenario(|world| {
        for (folder, reason) in [
            ("/no/such", "there is no folder /no/such"),
            ("README", "is a file"),
            ("/", "every file on this machine"),
            ("..", "your whole home folder"),
            (world.state.to_str().unwrap(), "SafeDev's own settings"),
        ] {
            assert_has(&world.safedev(&["up", "--project", folder]).failed(), reason);
        }
        assert_has(&world.safedev(&["rollback"]).failed(), "has no box");
        assert_eq!(world.json(&["ps"]), serde_json::json!([]));
    });
}

#[test]
fn an_unknown_command_is_named() {
    scenario(|world| {
        assert_has(&world.safedev(&["rolback"]).failed(), "'rollback'");
        assert_has(&world.safedev(&["up", "--mode", "lax"]).failed(), "locked, normal, trusted");
        assert_has(
            &world.safedev(&["agent", "nobody"]).failed(),
            "there is no agent called nobody",
        );
        let missing = world.safedev(&["run", "no-such-program"]);
        assert_eq!(missing.status, Some(127));
        assert_has(
            &missing.stderr,
            "no-such-program: command not found in the box; `safedev build",
        );
        assert_eq!(world.safedev(&["run", "./README"]).status, Some(126));
    });
}

#[test]
fn a_broken_config_names_its_line_and_does_not_trap_a_box() {
    scenario(|world| {
        world.safedev(&["up"]).ok();
        for (config, cause) in [
            ("mode = 'normal'\n[netwrk]\n", "line 2: unknown field `netwrk`"),
            ("[network]\n\ndeny = ['*example.test']\n", "line 3: *example.test"),
        ] {
            world.set_config(config);
            assert_has(
                &world.safedev(&["run", "touch", "ran"]).failed(),
                &format!("config.toml, {cause}"),
            );
        }
        world.safedev(&["stop"]).ok();
        assert_has(&world.safedev(&["up"]).failed(), "config.toml, line 3");
        assert!(!world.has("ran"));
        world.safedev(&["destroy", "--yes"]).ok();
    });
}

#[test]
fn a_config_that_safedev_edits_keeps_its_line_ends_and_mode() {
    scenario(|world| {
        world.set_config("# mine\r\nmode = 'normal'\r\n");
        world.on_host("chmod 640 $SAFEDEV_HOME/config.toml").ok();
        world.safedev(&["net", "allow", "a.test", "--all-projects"]).ok();
        let text = world.read(world.state.join("config.toml"));
        assert!(text.contains("a.test") && !text.replace("\r\n", "").contains('\n'), "{text:?}");
        assert_eq!(world.on_host("stat -c %a $SAFEDEV_HOME/config.toml").ok(), "640\n");
    });
}

#[test]
fn a_dead_keeper_takes_its_box_along_and_loses_no_commit() {
    scenario(|world| {
        let other = world.add_repo("other");
        Outcome::of(world.command(&["up"]).current_dir(&other)).ok();
        let script = "touch ready; until [ -e go ]; do sleep 0.02; done
            git commit -q --allow-empty -m unsynced; mv go committed; exec sleep 161.803";
        let running =
            world.command(&["run", "bash", "-c", script]).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the script", || world.has("ready"));
        let keeper = world.keeper();
        kill_process(keeper, Signal::STOP).unwrap();
        world.write("go", "");
        wait_until("the commit", || world.has("committed"));
        kill_process(keeper, Signal::KILL).unwrap();

        let output = running.wait_with_output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stderr), "the keeper of shop ended");
        wait_until("the box to end", || {
            !world.on_host("cat /proc/[0-9]*/cmdline").stdout.contains("sleep\x00161.803")
        });
        let statuses = world.json(&["ps"]);
        assert_eq!([&statuses[0]["status"], &statuses[1]["status"]], ["Running", "Stopped"]);
        world.safedev(&["destroy", "--yes"]).ok();
        assert_eq!(world.on_host("git log -1 --format=%s").ok(), "unsynced\n");
    });
}

#[test]
fn the_next_command_recovers_from_a_dead_keeper() {
    scenario(|world| {
        world.in_box("echo kept > ~/note").ok();
        kill_process(world.keeper(), Signal::KILL).unwrap();
        assert_eq!(world.in_box("cat ~/note").ok(), "kept\n");
        assert_eq!(world.json(&["inspect", "last"])["id"], 2);
    });
}

#[test]
fn a_watcher_hears_the_last_state_and_no_crash_when_a_keeper_ends_in_order() {
    scenario(|world| {
        let ends: [&dyn Fn(); 3] = [
            &|| drop(world.safedev(&["stop"]).ok()),
            &|| kill_process(world.keeper(), Signal::TERM).unwrap(),
            &|| drop(world.safedev(&["destroy", "--yes"]).ok()),
        ];
        for end in ends {
            world.safedev(&["up"]).ok();
            let (mut watch, mut last) = (world.client().begin(Watch).unwrap(), None);
            watch.step().unwrap();
            end();
            let heard = watch.finish(|event| {
                if let Event::State(state) = event {
                    last = Some(state.status);
                }
            });
            assert_eq!((heard.ok(), last), (Some(()), Some(Status::Stopped)));
        }
    });
}

#[test]
fn commands_that_start_at_once_share_one_box() {
    scenario(|world| {
        let start = |_| world.command(&["run", "sh", "-c", "echo >> /tmp/count"]).spawn().unwrap();
        let commands: Vec<_> = (0..8).map(start).collect();
        commands.into_iter().for_each(|mut command| assert!(command.wait().unwrap().success()));
        assert_eq!(world.in_box("wc -l < /tmp/count").ok(), "8\n");
    });
}

#[test]
fn the_box_of_a_deleted_folder_stops_and_can_be_destroyed() {
    scenario(|world| {
        world.safedev(&["up"]).ok();
        let client = world.client();
        std::fs::remove_dir_all(&world.project).unwrap();
        wait_until("the box to stop", || {
            client.state().is_ok_and(|state| state == Default::default())
        });

        let from_home = |args: &[&str]| Outcome::of(world.command(args).current_dir(&world.home));
        assert_has(&from_home(&["ps"]).ok(), "Missing");
        assert_has(
            &from_home(&["up", "--project", &client.project().name]).failed(),
            "moved, deleted or replaced",
        );
        from_home(&["destroy", "--yes", "--project", "shop"]).ok();
        assert_eq!(from_home(&["ps", "--json"]).ok(), "[]\n");
    });
}

#[test]
fn a_state_folder_with_a_long_path_works() {
    scenario(|world| {
        let long = world.root.join("long".repeat(40));
        let with_it =
            |args: &[&str]| Outcome::of(world.command(args).env("SAFEDEV_HOME", &long)).ok();
        assert_has(&with_it(&["snapshot"]), "Took snapshot 1");
        with_it(&["destroy", "--yes"]);
    });
}
