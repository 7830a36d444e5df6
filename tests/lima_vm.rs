//! What is particular to a box in a VM. It boots real guests, so only `.ci/vm` builds it.
#![cfg(test)]

mod common;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use common::{Outcome, World, assert_has, assert_lacks, scenario, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run .ci/vm"))
}

/// The box's VM, as Lima lists it.
fn listed(world: &World) -> Option<Value> {
    let mut list = Command::new(variable("SAFEDEV_LIMACTL"));
    list.args(["list", "--json"]).env("LIMA_HOME", variable("SAFEDEV_LIMA_HOME"));
    let all = Outcome::of(&mut list).ok();
    all.lines().map(|line| serde_json::from_str(line).unwrap()).find(|vm| {
        let config = std::fs::read_to_string(folder(vm).join("lima.yaml"));
        config.is_ok_and(|config| config.contains(world.root.to_str().unwrap()))
    })
}

fn folder(vm: &Value) -> PathBuf {
    Path::new(&variable("SAFEDEV_LIMA_HOME")).join(vm["name"].as_str().unwrap())
}

fn as_root_in(vm: &Value, script: &str) -> Outcome {
    let mut ssh = Command::new("ssh");
    ssh.arg("-F").arg(folder(vm).join("ssh.config"));
    ssh.arg(format!("lima-{}", vm["name"].as_str().unwrap()));
    Outcome::of(ssh.arg(format!("sudo bash -c {}", shlex::try_quote(script).unwrap())))
}

/// Runs `touch ran` on a Lima that does this in place of starting a box's VM. There `start` is the
/// real thing, and `$yaml` the VM's config.
fn touch_with_start(world: &World, instead: &str) -> Outcome {
    let script = format!(
        r#"#!/bin/bash
        args=("$@") yaml=$LIMA_HOME/$4/lima.yaml
        start() {{ {} "${{args[@]}}"; }}
        if [[ $3 = start && $4 = box-* ]]; then {instead}; else start; fi"#,
        variable("SAFEDEV_LIMACTL")
    );
    world.write("../limactl", &script);
    world.on_host("chmod +x ../limactl").ok();
    let mut run = world.command(&["run", "touch", "ran"]);
    Outcome::of(run.env("SAFEDEV_LIMACTL", world.home.join("limactl")))
}

/// The same, with the VM's lima.yaml changed by a jq filter.
fn touch_with_config(world: &World, filter: &str) -> Outcome {
    let instead = format!(r#"changed=$(jq '{filter}' $yaml); echo "$changed" >$yaml; start"#);
    touch_with_start(world, &instead)
}

/// Why the box was refused.
fn up_with_fault(world: &World, filter: &str) -> String {
    let said = touch_with_config(world, filter).failed();
    assert!(!world.has("ran"));
    assert_eq!(listed(world).unwrap()["status"], "Stopped");
    said
}

/// The guest then has its folders as it does on a Mac.
fn up_on_virtiofs(world: &World) {
    let options = "--sandbox=none --inode-file-handles=never --cache=never --allow-mmap";
    let server = world.on_host("command -v virtiofsd").ok();
    world.write("../virtiofsd", &format!("#!/bin/sh\nexec {} {options} \"$@\"", server.trim()));
    world.on_host("chmod +x ../virtiofsd").ok();
    let entry = json!({ "type": "fs", "binary": world.home.join("virtiofsd") });
    world.write("../.local/share/qemu/vhost-user/fs.json", &entry.to_string());
    touch_with_config(world, r#".mountType = "virtiofs""#).ok();
}

/// Starts a script that tells of its progress in the file `log`, which it holds open.
fn spawn_logging(world: &World, script: &str) -> Child {
    world.write("log", "");
    let script = format!("exec >>log 2>&1; echo started; {script}");
    let child = world.command(&["run", "bash", "-c", &script]).spawn().unwrap();
    wait_for_log(world, "started");
    child
}

fn wait_for_log(world: &World, text: &str) {
    wait_until(text, || world.read("log").contains(text));
}

#[test]
fn the_vm_is_as_big_as_ps_says_is_fenced_in_and_goes_with_its_box() {
    scenario(|world| {
        world.set_config("[box]\ncpus = 1\nmemory = '768M'\nprocesses = 300\n");
        let facts = world.in_box("nproc; ulimit -u; grep MemTotal /proc/meminfo").ok();
        let facts: Vec<u64> = facts.split_whitespace().flat_map(str::parse).collect();
        assert!(matches!(facts[..], [1, 300, 600_000..786_432]), "{facts:?}");
        let row = || world.json(&["ps"])[0].take();
        assert_eq!(
            (row()["cpus"].as_u64(), row()["memory_bytes"].as_u64()),
            (Some(1), Some(768 << 20))
        );
        wait_until("the memory of the VM's process", || {
            row()["rss_bytes"].as_u64() > Some(100 << 20)
        });

        // Not even root gets through to the host's loopback, until the firewall is taken away.
        let (vm, canary) = (listed(world).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let port = canary.local_addr().unwrap().port();
        let connect = format!("timeout 10 bash -c ': </dev/tcp/192.168.5.2/{port}'");
        as_root_in(&vm, &connect).failed();
        as_root_in(&vm, &format!("nft delete table inet safedev && {connect}")).ok();
        canary.accept().unwrap();
        // In the box the relay takes every connection, so only the canary can tell where it ends.
        world.in_box(&format!("timeout 10 cat </dev/tcp/192.168.5.2/{port}"));
        canary.set_nonblocking(true).unwrap();
        assert!(canary.accept().is_err());

        world.safedev(&["destroy", "--yes"]).ok();
        assert!(!folder(&vm).exists());
        let command_line = std::fs::read(format!("/proc/{}/cmdline", vm["driverPID"]));
        assert!(command_line.unwrap_or_default().is_empty());
    });
}

#[test]
fn a_box_whose_firewall_failed_is_never_ready() {
    scenario(|world| {
        let said = up_with_fault(world, r#".provision[].script |= sub("nft -f"; "false")"#);
        assert_has(&said, "the VM's firewall is not in force");
    });
}

#[test]
fn a_box_whose_mount_failed_is_never_ready() {
    scenario(|world| {
        assert_has(&up_with_fault(world, "del(.mounts[-1])"), "the VM has not mounted");
    });
}

#[test]
fn a_box_comes_back_from_a_slow_lima_a_cut_link_a_dead_keeper_and_a_damaged_or_deleted_vm() {
    scenario(|world| {
        // As Lima does on a slow machine, where it gives up waiting for its guest agent.
        touch_with_start(world, "start; echo DEGRADED. The VM seems running >&2; false").ok();
        world.in_box("echo kept > ~/note").ok();
        let vm = listed(world).unwrap();
        let comes_back = || assert_eq!(world.in_box("cat ~/note").ok(), "kept\n");
        let switches_off = || {
            wait_until("the VM to stop", || listed(world).unwrap()["status"] == "Stopped");
            wait_until("the box to stop", || world.json(&["ps"])[0]["status"] == "Stopped");
        };

        let ssh = world.on_host(&format!("pgrep -x ssh -P {}", world.keeper().as_raw_pid())).ok();
        kill_process(Pid::from_raw(ssh.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        switches_off();
        std::fs::write(folder(&vm).join("disk"), "damaged").unwrap();
        comes_back();

        kill_process(world.keeper(), Signal::KILL).unwrap();
        switches_off();
        std::fs::remove_file(folder(&vm).join("lima.yaml")).unwrap();
        comes_back();
    });
}

#[test]
fn an_odd_path_works_and_the_box_ends_when_a_mount_falls_off() {
    scenario(|world| {
        let odd = world.add_repo("a, {{.Home}} 'é\"");
        let run =
            |script| Outcome::of(world.command(&["run", "sh", "-c", script]).current_dir(&odd));
        assert_eq!(run("cat README; git log --format=%s").ok(), "hello\nfirst\n");
        assert_lacks(&run("cat /proc/self/mountinfo").ok(), "/mnt/safedev/");

        let unmount = "nsenter --mount --target $(pgrep -x findmnt) \
            sh -c 'umount /run/safedev-anchor/root/workspaces/*/.git'";
        as_root_in(&listed(world).unwrap(), unmount);
        wait_until("the box to end", || world.json(&["ps"])[0]["status"] == "Stopped");
    });
}

#[test]
fn a_file_that_is_replaced_while_it_is_open_is_read_whole() {
    scenario(|world| {
        for new in ["", "a much longer text"] {
            let script = format!("echo old >f; exec <f; echo -n {new} >g; mv g f; cat | cat");
            assert_eq!(world.in_box(&script).ok(), "old\n");
        }
    });
}

#[test]
fn on_virtiofs_a_mount_that_falls_off_lays_bare_neither_a_secret_nor_the_hosts_git() {
    scenario(|world| {
        world.write(".env", "TOKEN=hunter2\n");
        up_on_virtiofs(world);

        let mut reader = spawn_logging(
            world,
            "until [ -e enough ]; do read -r line <.env; [[ $line != TOKEN* ]] || echo $line; done",
        );
        wait_until("a try at the uncovered secret", || {
            world.on_host("mv .env ../away; sleep 0.1; mv ../away .env; sleep 0.3").ok();
            ["not permitted", "hunter2"].iter().any(|it| world.read("log").contains(it))
        });
        world.write("enough", "");
        assert!(reader.wait().unwrap().success());
        assert_lacks(&world.read("log"), "hunter2");
        world.safedev(&["share", ".env"]).ok();
        assert_has(&world.in_box("cat .env").ok(), "hunter2");

        // The guard that ends such a box is held up, which stretches the moment before it does.
        let vm = listed(world).unwrap();
        let guard = as_root_in(&vm, "pgrep -x findmnt").ok();
        as_root_in(&vm, &format!("kill -STOP {guard}")).ok();
        let mut writer = spawn_logging(
            world,
            "while [ -e .git ]; do :; done; echo gone; until [ -e .git ]; do :; done
            echo >.git/planted; : <.git/config; echo tried",
        );
        world.on_host("mv .git ../away").ok();
        wait_for_log(world, "gone");
        world.on_host("mv ../away .git").ok();
        wait_for_log(world, "tried");
        assert!(!world.has(".git/planted"));
        assert_has(&world.read("log"), ".git/config: Permission denied");
        as_root_in(&vm, &format!("kill -CONT {guard}"));
        wait_until("the box to end", || world.json(&["ps"])[0]["status"] == "Stopped");
        writer.wait().unwrap();
    });
}
