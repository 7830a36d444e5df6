//! Kills, full disks, damaged state and commands that collide. SafeDev recovers or says what to do,
//! no file or commit of the user's is lost, nothing is left running, and nothing runs unboxed.
#![cfg(test)]

mod common;

use std::fs;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use common::{Outcome, World, assert_has, assert_lacks, registry, scenario, wait_until};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

const COMMANDS: [&[&str]; 6] = [
    &["up"],
    &["run", "--yes", "npm", "install"],
    &["snapshot"],
    &["rollback", "--yes"],
    &["destroy", "--yes"],
    &["stop"],
];

fn random(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32])
}

/// A project with a secret, uncommitted work and a package to install.
fn furnish(world: &World) -> common::http::Server {
    registry::depend_on(world, &["plain"]);
    world.write(".env", "KEY=hunter2\n");
    (0..200).for_each(|number| world.write(format!("work/{number}"), &number.to_string()));
    registry::start(world)
}

#[track_caller]
fn assert_sound(world: &World, after: &str) {
    // What a kill has cut off may still be on its way out.
    let works = || world.in_box("echo $USER $(cat README) $(grep -c hunter2 .env)");
    let outcome = Some(works()).filter(|it| it.status == Some(0)).unwrap_or_else(works);
    assert_eq!(outcome.stdout, "dev hello 0\n", "after {after}: {outcome:?}");
    let on_host = world.on_host("git fsck --no-progress && cat .env && cat work/* | wc -c").ok();
    assert_eq!(on_host, "KEY=hunter2\n490\n", "after {after}");
}

/// Those in this test's network, which are all its own.
fn processes(world: &World, role: &str) -> Vec<String> {
    let found = world.on_host(&format!("pgrep --ns $$ --nslist net -f '^safedev {role}'")).stdout;
    found.lines().map(str::to_owned).collect()
}

fn assert_nothing_is_left(world: &World) {
    world.safedev(&["destroy", "--yes"]).ok();
    let with_its_mounts = || world.on_host("grep -ls $SAFEDEV_HOME /proc/[0-9]*/mountinfo").stdout;
    wait_until("every process to end", || {
        processes(world, "__").is_empty() && with_its_mounts().is_empty()
    });
    assert_eq!(world.state.join("boxes").read_dir().unwrap().count(), 0);
}

#[test]
fn any_part_can_be_killed_at_any_moment() {
    scenario(|world| {
        let (_registry, mut random) = (furnish(world), random(1));
        for command in &COMMANDS[..5] {
            let prepare = || {
                world.in_box("git commit -q --allow-empty -m box").ok();
                world.safedev(&["snapshot"]).ok();
                world.on_host("rm -rf node_modules; mkdir -p later; touch later/{1..50}").ok();
                world.safedev(if command[0] == "up" { &["stop"] } else { &["ps"] }).ok();
            };
            prepare();
            let start = Instant::now();
            world.safedev(command).ok();
            let usual = start.elapsed();
            for victim in ["command", "keeper", "first process", "dashboard"] {
                prepare();
                let dashboard = (victim == "dashboard").then(|| world.terminal(&[]));
                let mut running = world.command(command).stdout(Stdio::null()).spawn().unwrap();
                std::thread::sleep(usual.mul_f64(random.random()));
                let keepers = processes(world, "__keeper").join(",");
                match victim {
                    "command" => running.kill().unwrap(),
                    "keeper" => {
                        drop(world.on_host(&format!("kill -KILL {}", keepers.replace(',', " "))))
                    }
                    "dashboard" => drop(dashboard),
                    _ => drop(world.on_host(&format!(
                        "kill -KILL $(pgrep -P $(pgrep -d, -P {keepers} -f __box))"
                    ))),
                }
                running.wait().unwrap();
                assert_sound(world, &format!("the {victim} was killed in {command:?}"));
            }
        }
        assert_nothing_is_left(world);
        assert_eq!(world.on_host("git log --oneline | grep -c box").ok(), "25\n");
    });
}

#[test]
fn commands_can_run_against_each_other() {
    scenario(|world| {
        let (_registry, mut random) = (furnish(world), random(2));
        for _ in 0..8 {
            let chosen = [(); 4].map(|()| {
                (COMMANDS[random.random_range(..COMMANDS.len())], random.random_range(..40_u64))
            });
            std::thread::scope(|scope| {
                for (command, delay) in chosen {
                    scope.spawn(move || {
                        std::thread::sleep(Duration::from_millis(delay));
                        let outcome = world.safedev(command);
                        assert!(
                            outcome.status == Some(0)
                                || outcome.stderr.contains("safedev: ")
                                || outcome.stderr.contains("npm"),
                            "{outcome:?}"
                        );
                        assert_lacks(&outcome.stderr, "panicked");
                    });
                }
            });
            assert_sound(world, &format!("{chosen:?}"));
        }
        assert_nothing_is_left(world);
    });
}

#[test]
fn a_truncated_state_file_is_survived_or_named_with_what_to_do() {
    scenario(|world| {
        let _registry = furnish(world);
        world.write(".envrc", "use flake\n");
        for command in [
            COMMANDS[1],
            &["net", "allow", "a.test"],
            &["run", "git", "commit", "--allow-empty", "-m", "box"],
            &["stop"],
        ] {
            world.safedev(command).ok();
        }
        wait_until("the keeper to leave", || processes(world, "__").is_empty());
        // The box's home and git folder are its own to spoil, but refs that are gone would cross.
        let listed = world.on_host("cp -a $SAFEDEV_HOME ../whole; find $SAFEDEV_HOME -name home -prune -o -name provided -prune -o -path '*/git/*/git/*' ! -name packed-refs -o -type f -size +0 -print").ok();
        assert!(listed.lines().count() > 15, "{listed}");
        for file in listed.lines() {
            world.on_host(&format!("truncate -s $(($(stat -c %s {file:?}) / 2)) {file:?}")).ok();
            let outcome = world.safedev(&["run", "git", "log", "-1", "--format=%s"]);
            if outcome.status != Some(0) {
                let (_, advice) = outcome
                    .stderr
                    .split_once("delete ")
                    .unwrap_or_else(|| panic!("{file}: {outcome:?}"));
                let named = advice.split_whitespace().next().unwrap();
                assert!(file.starts_with(named), "{file}: {outcome:?}");
                world.on_host(&format!("rm -r {named:?}")).ok();
            }
            assert_sound(world, file);
            assert_eq!(world.in_box("git log -1 --format=%s").ok(), "box\n", "{file}");
            world.safedev(&["stop"]).ok();
            wait_until("the keeper to leave", || processes(world, "__").is_empty());
            world.on_host("rm -rf $SAFEDEV_HOME; cp -a ../whole $SAFEDEV_HOME").ok();
        }
    });
}

#[test]
fn on_a_full_disk_no_install_starts_and_all_is_well_once_there_is_room() {
    scenario(|world| {
        let _registry = furnish(world);
        let script = "safedev run true; cat /dev/zero > $SAFEDEV_HOME/filler; seq 99999 > new
            safedev run --yes npm install && exit 9; ls node_modules; safedev stop; safedev up && exit 9
            rm $SAFEDEV_HOME/filler; safedev run --yes npm install && safedev rollback --yes && safedev destroy --yes";
        fs::create_dir_all(&world.state).unwrap();
        let mut small = Command::new("bwrap");
        small.args(["--dev-bind", "/", "/", "--size", "16000000", "--tmpfs"]).arg(&world.state);
        let outcome = Outcome::of(small.args(["bash", "-c", script]).current_dir(&world.project));
        assert_has(&outcome.stderr, "No space left");
        assert_has(&outcome.stderr, "cannot access 'node_modules'");
        outcome.ok();
        assert_sound(world, "a full disk");
    });
}

#[test]
fn after_a_reboot_a_stale_socket_is_replaced_and_a_reused_pid_is_left_alone() {
    scenario(|world| {
        let _registry = furnish(world);
        world.safedev(&["up"]).ok();
        world.safedev(&["stop"]).ok();
        wait_until("the keeper to leave", || processes(world, "__").is_empty());
        let (project, mut bystander) =
            (world.client().project().clone(), Command::new("sleep").arg("60").spawn().unwrap());
        drop(UnixListener::bind(project.run_file("sock")).unwrap());
        fs::write(project.run_file("lock"), bystander.id().to_string()).unwrap();

        assert_eq!(world.json(&["ps"])[0]["status"], "Stopped");
        world.safedev(&["stop", "--all"]).ok();
        assert_sound(world, "a reboot");
        assert_nothing_is_left(world);
        assert!(bystander.try_wait().unwrap().is_none());
        bystander.kill().and_then(|()| bystander.wait()).unwrap();
    });
}

#[test]
fn the_program_can_be_replaced_and_the_folder_moved_while_a_box_runs() {
    scenario(|world| {
        let _registry = furnish(world);
        let upgrade = "cp $(command -v safedev) ../old; ../old up; cp ../old ../new; mv ../new ../old
            sed -i s/2/2/ .env; ../old run --yes npm install && ../old run git commit --allow-empty -m box";
        world.on_host(upgrade).ok();
        assert_sound(world, "an upgrade");

        let (client, moved) = (world.client(), world.home.join("moved"));
        fs::rename(&world.project, &moved).unwrap();
        wait_until("the box to stop", || {
            client.state().is_ok_and(|state| state == Default::default())
        });
        fs::rename(&moved, &world.project).unwrap();
        assert_sound(world, "a move");
        assert_eq!(world.on_host("git log -1 --format=%s").ok(), "box\n");
    });
}

#[test]
fn another_user_can_neither_read_the_state_nor_talk_to_a_keeper() {
    scenario(|world| {
        world.safedev(&["up"]).ok();
        assert_eq!(world.on_host("stat -c %a $SAFEDEV_HOME/{boxes,run}").ok(), "700\n700\n");
        if !rustix::process::geteuid().is_root() {
            return;
        }
        let socket = world.client().project().run_file("sock");
        let knock = "require('net').connect(process.argv[1]).on('data', () => { console.log('greeted'); process.exit() })
            .on('error', error => console.log(error.code)).on('end', () => console.log('dropped'))";
        let as_user = |user| {
            world
                .on_host(&format!("cd /; setpriv --reuid={user} node -e \"{knock}\" {socket:?}"))
                .ok()
        };
        world.on_host(&format!("chmod 755 {:?} $SAFEDEV_HOME", world.root)).ok();
        assert_eq!([as_user(0), as_user(65534)], ["greeted\n", "EACCES\n"]);
        // Even where the user has opened the folder by mistake.
        world.on_host(&format!("chmod 777 $SAFEDEV_HOME/run {socket:?}")).ok();
        assert_eq!(as_user(65534), "dropped\n");
    });
}
