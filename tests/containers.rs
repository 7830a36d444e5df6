//! What is particular to Docker and Podman. It needs an engine, so plain `cargo test` leaves it out:
//! see `.ci/containers`.
#![cfg(test)]

mod common;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use common::{Outcome, World, assert_has, assert_lacks, backend, registry, scenario, wait_until};
use rustix::process::{Pid, Signal, kill_process};

fn engine(args: &[&str]) -> String {
    Outcome::of(Command::new(backend()).args(args)).ok().trim().to_owned()
}

/// The containers of the box with this name, running or not.
fn containers(name: &str) -> String {
    engine(&["ps", "--all", "--quiet", "--filter", &format!("name={name}")])
}

fn up(world: &World) -> String {
    world.safedev(&["up"]).ok();
    world.client().project().name.clone()
}

#[test]
fn the_engine_keeps_no_log_of_the_link_and_gives_no_network() {
    scenario(|world| {
        let settings = r#"{"proxies":{"default":{"httpProxy":"http://ann:made-up@proxy.test"}}}"#;
        world.write("../.docker/config.json", settings);
        let container = containers(&up(world));
        let format = "{{.HostConfig.LogConfig.Type}} {{.HostConfig.NetworkMode}} \
                      {{.HostConfig.ReadonlyRootfs}} {{.HostConfig.Privileged}}";
        assert_eq!(engine(&["inspect", "--format", format, &container]), "none none true false");
        assert_lacks(&engine(&["inspect", &container]), "made-up");
        assert_has(&world.in_box("cat /proc/self/status").ok(), "CapBnd:\t0000000000000000");
        assert_eq!(
            world.in_box("cat /etc/resolv.conf; find /run -type s").ok(),
            "nameserver 127.0.0.53\n"
        );
    });
}

#[test]
fn limits_are_enforced_and_shown() {
    scenario(|world| {
        world.set_config("[box]\ncpus = 1\nmemory = '200M'\nprocesses = 60\n");
        up(world);
        let row = &world.json(&["ps"])[0];
        assert_eq!((&row["cpus"], &row["memory_bytes"]), (&1.into(), &(200 << 20).into()));

        let quota = "cd /sys/fs/cgroup; cat cpu.max || cat cpu/cpu.cfs_quota_us";
        assert!(world.in_box(quota).ok().starts_with("100000"));
        let hog = world.safedev(&["run", "node", "-e", "Buffer.alloc(400e6, 1)"]);
        assert_eq!(hog.status, Some(137));
        assert_has(&world.in_box("head -c 150M /dev/zero > /tmp/big").failed(), "No space left");
        let many = "for _ in $(seq 100); do sleep 60 >/dev/null 2>&1 & done";
        let many = format!("rm /tmp/big; sh -c '{many}'; failed=$?; kill -9 -1; exit $failed");
        assert_has(&world.in_box(&many).failed().to_lowercase(), "fork");
        wait_until("the box to work again", || world.in_box("true").status == Some(0));
    });
}

#[test]
fn every_byte_crosses_the_link_unchanged() {
    scenario(|world| {
        // Ctrl-P and Ctrl-Q are what an engine would detach on.
        let bytes: Vec<u8> = (0..=255).chain([0x10, 0x11]).cycle().take(4 << 20).collect();
        fs::write(world.home.join("bytes"), bytes).unwrap();
        world.on_host("set -o pipefail; safedev run cat <../bytes | cmp - ../bytes").ok();
    });
}

#[test]
fn the_container_ends_with_its_keeper() {
    scenario(|world| {
        for with_engines_client in [false, true] {
            let name = up(world);
            world.in_box("trap '' HUP TERM; kill -STOP 1; sleep 1000 >/dev/null 2>&1 &").ok();
            let keeper = world.keeper();
            let children = format!("cat /proc/{}/task/*/children", keeper.as_raw_pid());
            let children = world.on_host(&children).stdout;
            assert_ne!(children.trim(), "");
            kill_process(keeper, Signal::KILL).unwrap();
            for child in children.split_whitespace().filter(|_| with_engines_client) {
                let _ = kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), Signal::KILL);
            }
            let running = || engine(&["ps", "--quiet", "--filter", &format!("name={name}")]);
            wait_until("the container to end", || running().is_empty());
        }
    });
}

#[test]
fn a_container_that_was_removed_by_hand_comes_back_and_destroy_leaves_none() {
    scenario(|world| {
        let name = up(world);
        let first = containers(&name);
        engine(&["kill", &first]);
        wait_until("the keeper to notice", || world.json(&["ps"])[0]["status"] == "Stopped");
        assert_eq!(world.in_box("cat README").ok(), "hello\n");
        assert_ne!(containers(&name), first);
        world.safedev(&["destroy", "--yes"]).ok();
        assert_eq!(containers(&name), "");
    });
}

#[test]
fn any_folder_name_can_be_mounted() {
    scenario(|world| {
        let folder = world.add_repo("a \"b\",readonly=true é:c");
        let script = "echo made > file && git log -1 --format=%s";
        let mut run = world.command(&["run", "sh", "-c", script]);
        assert_eq!(Outcome::of(run.current_dir(&folder)).ok(), "first\n");
        assert_eq!(world.read(folder.join("file")), "made\n");
    });
}

#[test]
fn a_missing_or_stopped_engine_is_named_with_its_fix() {
    scenario(|world| {
        // A box could have written this one.
        let planted = world.project.join("bin").join(backend());
        world.write(&planted, "#!/bin/sh\necho > \"$0.ran\"\n");
        fs::set_permissions(&planted, PermissionsExt::from_mode(0o755)).unwrap();
        let up_with = |name: &str, value: &str| {
            let mut up = Command::new(env!("CARGO_BIN_EXE_safedev"));
            let said = Outcome::of(up.arg("up").current_dir(&world.project).env(name, value));
            world.safedev(&["destroy", "--yes"]).ok();
            said.failed()
        };
        let said = up_with("PATH", planted.parent().unwrap().to_str().unwrap());
        assert_has(&said, &format!("{} is not installed", backend()));
        assert!(!planted.with_extension("ran").exists());

        let variable = if backend() == "docker" { "DOCKER_HOST" } else { "CONTAINER_HOST" };
        let said = up_with(variable, &format!("unix://{}/stopped.sock", world.root.display()));
        assert_has(&said, &format!("{} does not answer", backend()));
        assert_has(&up_with("SAFEDEV_IMAGE", "--privileged"), "not the name of a container image");

        world.set_config("[container]\nimage = 'two words'\n");
        assert_has(&up_with("SAFEDEV_IMAGE", ""), "\"two words\" is not the name");
    });
}

/// In a process namespace of its own SafeDev cannot see the container's, as with an engine in a VM.
#[test]
fn a_box_is_measured_also_where_its_processes_are_hidden_on_docker() {
    scenario(|world| {
        let measure = r#"safedev run sh -c 'node -e "b = Buffer.alloc(2e8, 1); for (;;);" >/dev/null 2>&1 &'
            busy='select = ([box]) => box.rss_bytes > 2e8 && box.cpu_percent > 1'
            until node -e "$busy; process.exit(+!select($(safedev ps --json)))"; do sleep 0.2; done
            safedev destroy --yes"#;
        world.write("../measure", measure);
        world.on_host("bash -e ../measure").ok();
        world.on_host("unshare --pid --kill-child --mount-proc bash -e ../measure").ok();
    });
}

#[test]
fn an_ordinary_user_is_the_containers_user_on_docker() {
    scenario(|world| {
        let socket = std::env::var("DOCKER_HOST").unwrap_or("unix:///run/docker.sock".into());
        let (uid, gid) = (4242, fs::metadata(&socket["unix://".len()..]).unwrap().gid());
        let program = world.root.join("safedev");
        fs::copy(env!("CARGO_BIN_EXE_safedev"), &program).unwrap();
        world.on_host(&format!("chown -R {uid}:{gid} {}", world.root.display())).ok();
        let safedev = |args: &[&str]| {
            let mut command = Command::new(&program);
            Outcome::of(command.args(args).current_dir(&world.project).uid(uid).gid(gid)).ok()
        };

        let script = "id -un; id -u; touch made ~/made; git status --short; cat /proc/self/status";
        let said = safedev(&["run", "bash", "-ec", script]);
        assert!(said.starts_with("dev\n4242\n?? made\n"), "{said}");
        assert_has(&said, "CapBnd:\t0000000000000000");
        assert_has(&said, "Seccomp_filters:\t2");
        assert_eq!(fs::metadata(world.project.join("made")).unwrap().uid(), uid);
        safedev(&["destroy", "--yes"]);
    });
}

/// The way that a Mac gets its relay. Here the image lacks the program's loader, as with NixOS's.
#[test]
fn the_relay_is_compiled_in_an_image_that_cannot_run_this_program_on_docker() {
    const BASE: &str = "safedev-test-foreign";
    // The build needs the real network, which a scenario does not have.
    if std::env::var_os("SAFEDEV_TEST_ROOT").is_none() {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let (program, loader) = (scratch.path().join("safedev"), scratch.path().join("ld"));
        let mut bytes = fs::read(env!("CARGO_BIN_EXE_safedev")).unwrap();
        let start = bytes.windows(4).position(|window| window == b"/lib").unwrap();
        let usual = std::ffi::CStr::from_bytes_until_nul(&bytes[start..]).unwrap();
        symlink(usual.to_str().unwrap(), &loader).unwrap();
        let other = format!("{:\0<1$}", loader.display(), usual.count_bytes());
        bytes[start..][..other.len()].copy_from_slice(other.as_bytes());
        fs::write(&program, bytes).unwrap();
        fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();

        // Any built image will do as a base, and already has the tools.
        let built = engine(&["images", "--quiet", "safedev-box"]);
        engine(&["tag", built.lines().last().unwrap(), BASE]);
        let mut build = Command::new("env");
        build.arg(program).arg("build").env("SAFEDEV_IMAGE", BASE);
        let said = Outcome::of(build.env("SAFEDEV_HOME", scratch.path().join("home")));
        assert_has(&said.stderr, "compiling the relay inside the image");
        said.ok();
    }
    scenario(|world| {
        let _registry = registry::start(world);
        registry::depend_on(world, &["plain"]);
        Outcome::of(world.command(&["up"]).env("SAFEDEV_IMAGE", BASE)).ok();
        assert_lacks(&world.in_box("cat /proc/mounts").ok(), "/run/safedev/relay");
        world.in_box("command -v cargo").failed();

        assert_has(&world.in_box("npm install").failed(), "--yes");
        world.safedev(&["run", "--yes", "npm", "install"]).ok();
        let mut terminal = world.terminal(&["run", "sh", "-c", "tty; node node_modules/plain"]);
        assert_has(&terminal.wait_for("this is plain"), "/dev/pts/");
        assert_eq!(terminal.exit_status(), 0);
    });
}
