//! A Lima that cannot be used. The tests that boot a VM are in `lima_vm`.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod common;

use common::{Outcome, World, assert_has, scenario};

fn refusal(world: &World, limactl: &str) -> String {
    let mut up = world.command(&["up", "--backend", "lima"]);
    let path = format!("{}:{}", world.project.display(), std::env::var("PATH").unwrap());
    Outcome::of(up.env("SAFEDEV_LIMACTL", limactl).env("PATH", path)).failed()
}

#[test]
fn root_and_an_old_lima_are_refused_with_the_fix() {
    scenario(|world| {
        world.write("../limactl", "#!/bin/sh\necho limactl version 2.1.2\n");
        world.on_host("chmod +x ../limactl").ok();
        let said = refusal(world, world.home.join("limactl").to_str().unwrap());
        match rustix::process::geteuid().is_root() {
            true => assert_has(&said, "run SafeDev as an ordinary user"),
            false => assert_has(&said, "is too old to keep a box in; install Lima 2.1.3"),
        }
    });
}

#[test]
fn a_limactl_that_a_box_could_have_planted_counts_as_missing() {
    scenario(|world| {
        world.safedev(&["up", "--backend", "native"]).ok();
        world.in_box("printf '#!/bin/sh\\ntouch $0.ran\\n' > planted; chmod +x planted").ok();
        world.safedev(&["stop"]).ok();
        assert_has(&refusal(world, "planted"), "cannot find planted; install Lima 2.1.3");
        assert!(!world.has("planted.ran"));
    });
}
