//! The native backend's limits, set small and met with bounded loads. Run as root, this covers both
//! cgroups and the substitutes that an unprivileged user gets.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod common;

use common::{World, assert_has, cannot_run, scenario, wait_until};
use serde_json::Value;

/// Gives what `up` said.
fn up_with(world: &World, limits: &str) -> String {
    world.set_config(&format!("[box]\n{limits}\n"));
    let up = world.safedev(&["up", "--backend", "native"]);
    up.stderr.clone() + &up.ok()
}

fn row(world: &World) -> Value {
    world.json(&["ps"])[0].take()
}

#[test]
fn programs_that_together_pass_the_memory_limit_are_ended_and_the_box_lives() {
    scenario(|world| {
        let said = up_with(world, "memory = '128M'");
        let shown = row(world)["memory_bytes"].as_u64();
        assert_eq!(shown, (!said.contains("memory watchdog at 128")).then_some(128 << 20));

        let hogs = "exec 2>/dev/null; mkfifo /tmp/full
            for _ in 1 2 3 4; do timeout 60 dd if=/dev/zero bs=48M count=1 1<>/tmp/full & done
            wait -n; status=$?; kill $(jobs -p); wait; exit $status";
        assert_eq!(world.in_box(hogs).status, Some(137));
        world.in_box("dd if=/dev/zero of=/dev/null bs=48M count=1").ok();
    });
}

#[test]
fn scratch_files_cannot_take_the_boxs_memory() {
    scenario(|world| {
        up_with(world, "memory = '128M'");
        for folder in ["/tmp", "/var/tmp", "/dev/shm"] {
            let fill = format!("head -c 100M /dev/zero > {folder}/big");
            assert_has(&world.in_box(&fill).failed(), "No space left");
        }
    });
}

#[test]
fn a_box_cannot_start_more_processes_than_it_is_given() {
    scenario(|world| {
        if !up_with(world, "processes = 40").contains("40 tasks at most") {
            return cannot_run("this user has neither cgroups nor a process limit that holds");
        }
        let flood = "ulimit -u 1000 2>/dev/null; exec node -e \"
            const all = Array.from({ length: 80 }, () =>
                require('child_process').spawn('sleep', ['60'], { stdio: 'ignore' }).on('error', () => {}));
            const started = all.filter(child => child.pid);
            started.forEach(child => child.kill());
            console.log(started.length)\"";
        let started: u32 = world.in_box(flood).ok().trim().parse().unwrap();
        assert!((1..40).contains(&started), "{started}");
        world.in_box("true").ok();
    });
}

#[test]
fn a_box_gets_no_more_cpu_than_it_is_given() {
    scenario(|world| {
        up_with(world, "cpus = 1");
        assert_eq!(row(world)["cpus"], 1);
        let cores = world.in_box("taskset -pc 0-1023 $$ &>/dev/null; nproc").ok();
        let quotas = "cat $group/cpu.max $group/cpu.cfs_quota_us 2>/dev/null";
        let quotas = world.on_host(&format!("for group in $({}); do {quotas}; done", find(world)));
        assert!(cores == "1\n" || quotas.stdout.starts_with("100000"), "{cores} {quotas:?}");
    });
}

#[test]
fn no_cgroup_outlives_its_box_even_when_the_keeper_is_killed() {
    scenario(|world| {
        up_with(world, "");
        let (find, kernel_holds_it) = (find(world), row(world)["memory_bytes"].is_u64());
        assert!(!kernel_holds_it || !world.on_host(&find).stdout.is_empty());
        rustix::process::kill_process(world.keeper(), rustix::process::Signal::KILL).unwrap();
        wait_until("the cgroups to go", || world.on_host(&find).stdout.is_empty());
    });
}

/// A command that lists the box's cgroups.
fn find(world: &World) -> String {
    format!("find /sys/fs/cgroup -name '{}-*'", row(world)["name"].as_str().unwrap())
}
