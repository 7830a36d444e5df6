//! What only the native backend does: namespaces of its own, and tools lent by the host.
#![cfg(test)]

mod common;

use std::os::unix::net::UnixListener;

use common::{Outcome, Tool, World, assert_has, scenario, scenario_with, wait_until};

fn up(world: &World, path: &[&str]) -> String {
    let folders = path.iter().map(|folder| format!("{}/{folder}:", world.home.display()));
    let path = folders.collect::<String>() + &std::env::var("PATH").unwrap();
    Outcome::of(world.command(&["up", "--backend", "native"]).env("PATH", path)).ok()
}

fn add_program(world: &World, path: &str) {
    world.write(world.home.join(path), &format!("#!/bin/sh\necho {path}\n"));
    world.on_host(&format!("chmod +x ../{path}")).ok();
}

#[test]
fn where_namespaces_are_not_allowed_the_error_has_the_fix_and_nothing_runs() {
    scenario(|world| {
        let forbid = "echo 0 > /proc/sys/user/max_user_namespaces";
        let attempt =
            format!("SAFEDEV_BACKEND=native unshare -r sh -c '{forbid} && safedev run touch ran'");
        let message = world.on_host(&attempt).failed();
        assert_has(&message, "nothing was run");
        assert_has(&message, "sudo sysctl -w user.max_user_namespaces=");
        assert!(!world.has("ran"));
    });
}

#[test]
fn version_managers_lend_their_tools_without_the_credentials_beside_them() {
    scenario(|world| {
        let wanted = [
            ".nvm/versions/node/v20.10.0/bin/node",
            ".cargo/bin/cargo",
            ".pyenv/versions/3.11.7/bin/python3",
            ".local/share/mise/installs/go/1.22.0/bin/go",
            ".asdf/installs/ruby/3.2.0/bin/ruby",
            ".local/bin/codex",
        ];
        let others = [
            ".nvm/versions/node/v22.1.0/bin/node",
            ".pyenv/versions/3.12.0/bin/python3",
            ".asdf/installs/ruby/3.3.0/bin/ruby",
        ];
        wanted.iter().chain(&others).for_each(|program| add_program(world, program));
        [".pyenv/shims/python3", ".local/share/mise/shims/go", ".asdf/shims/ruby"]
            .iter()
            .for_each(|shim| add_program(world, shim));
        world.write("../.pyenv/version", "3.11.7\n");
        world.write("../.tool-versions", "ruby 3.2.0\n");
        world.write("../.rustup/toolchains/stable/lib/file", "");
        for credential in [
            ".cargo/credentials.toml",
            ".nvm/versions/node/v20.10.0/etc/npmrc",
            ".pyenv/versions/3.11.7/pip.conf",
            ".local/share/mise/installs/go/1.22.0/etc/token",
            ".local/bin/deploy",
            ".codex/auth.json",
        ] {
            world.write(world.home.join(credential), "canary");
        }
        let path = [
            ".nvm/versions/node/v20.10.0/bin",
            ".cargo/bin",
            ".pyenv/shims",
            ".local/share/mise/shims",
            ".asdf/shims",
            ".local/bin",
        ];
        up(world, &path);

        assert_eq!(
            world.in_box("node; cargo; python3; go; ruby; codex").ok().lines().collect::<Vec<_>>(),
            wanted
        );
        assert_eq!(world.in_box(&format!("grep -rl canary {}", world.home.display())).stdout, "");
        assert_has(&world.in_box("touch $(type -ap cargo | sed -n 2p)").failed(), "Read-only");
    });
}

#[test]
fn the_real_rustup_runs_a_lent_toolchain() {
    scenario_with(&[Tool("rustup")], |world| {
        let toolchain = format!("stable-{}-unknown-linux-gnu", std::env::consts::ARCH);
        let cargo = format!(".rustup/toolchains/{toolchain}/bin/cargo");
        add_program(world, &cargo);
        let settings = format!("version = '12'\ndefault_toolchain = '{toolchain}'\n");
        world.write("../.rustup/settings.toml", &settings);
        let install = "mkdir -p ~/.cargo/bin && cp $(command -v rustup) ~/.cargo/bin/cargo";
        assert_has(&world.on_host(&format!("{install} && ~/.cargo/bin/cargo")).ok(), &cargo);
        up(world, &[".cargo/bin"]);
        // This home lies in the box's own /tmp. The folders of a real one are read-only there.
        assert_has(&world.in_box("chmod a-w $RUSTUP_HOME && cargo --version").ok(), &cargo);
    });
}

#[test]
fn a_box_cannot_choose_what_is_lent() {
    scenario(|world| {
        add_program(world, ".ssh/id_ed25519");
        world.on_host("mkdir bin && ln -s ~/.ssh/id_ed25519 bin/codex").ok();
        up(world, &["shop/bin"]);
        world.in_box(&format!("cat {}/.ssh/id_ed25519", world.home.display())).failed();
    });
}

#[test]
fn a_later_host_socket_in_the_workspace_is_out_of_reach_exactly_where_the_screen_says_so() {
    scenario(|world| {
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let release: Vec<u32> = release.split(['.', '-']).map_while(|it| it.parse().ok()).collect();
        let said = world.safedev(&["up", "--backend", "native"]);
        let _socket = UnixListener::bind(world.project.join("host.sock")).unwrap();
        let said = said.stdout + &said.stderr;
        let is_claimed = said.contains("Landlock with sockets");
        assert!(is_claimed || !said.contains("Landlock") || release < vec![7, 1], "{said}");
        let connect =
            "require('net').connect(process.argv[1]).on('connect', () => process.exit(0))";
        let attempt = world.safedev(&["run", "node", "-e", connect, "host.sock"]);
        assert_eq!(attempt.stderr.contains("EACCES"), is_claimed, "{attempt:?}");
        let own = format!("require('net').createServer().listen(process.argv[1], () => {connect})");
        world.safedev(&["run", "node", "-e", &own, "own.sock"]).ok();
    });
}

#[test]
fn a_pinned_version_that_a_version_manager_has_is_lent() {
    scenario(|world| {
        let wanted = [
            ".nvm/versions/node/v18.20.1/bin/node",
            ".local/share/mise/installs/python/3.9.2/bin/python3",
            ".rustup/toolchains/1.80.0-x86_64-unknown-linux-gnu/bin/cargo",
        ];
        let others = [".nvm/versions/node/v18.9.0/bin/node", ".nvm/versions/node/v22.1.0/bin/node"];
        let others = others.iter().chain(&[".cargo/bin/cargo"]);
        wanted.iter().chain(others).for_each(|program| add_program(world, program));
        world.write("web/.nvmrc", "18\r\n");
        world.write(".tool-versions", "python 3.9\nrust 1.80.0\n");
        let shown = up(world, &[".nvm/versions/node/v22.1.0/bin", ".cargo/bin"]);
        assert_eq!(Vec::from_iter(world.in_box("node; python3; cargo").ok().lines()), wanted);
        assert_has(&shown, "(18 in web/.nvmrc): 18.20.1 from nvm");

        // rustup would refuse to run for a toolchain that it lacks.
        world.write("../.rustup/settings.toml", "default_toolchain = \"stable-x\"\n");
        world.write("rust-toolchain.toml", "toolchain.channel = '1.2.3'\n");
        world.safedev(&["stop"]).ok();
        assert_has(&up(world, &[".cargo/bin"]), "stands in");
        assert_eq!(world.in_box("echo $RUSTUP_TOOLCHAIN").ok(), "stable-x\n");
    });
}

#[test]
fn asking_for_a_version_runs_nothing_that_another_box_could_write() {
    scenario(|world| {
        let other = world.add_repo("blog");
        Outcome::of(world.command(&["up"]).current_dir(other)).ok();
        add_program(world, "blog/bin/tilt");
        world.write("../blog/bin/tilt", &format!("#!/bin/sh\n: > {}/ran\n", world.root.display()));
        world.write(".tool-versions", "tilt 1\n");
        up(world, &["blog/bin"]);
        assert!(!world.root.join("ran").exists());
    });
}

#[test]
fn a_nix_shell_lends_its_tools_without_the_daemon() {
    scenario(|world| {
        let (store, daemon) = (world.home.join("nix/store"), world.home.join("nix/var/socket"));
        add_program(world, "nix/store/aaaa-library/say");
        add_program(world, "nix/store/bbbb-hello/bin/hello");
        let program = format!("#!/bin/sh\nexec {}/aaaa-library/say\n", store.display());
        world.write(store.join("bbbb-hello/bin/hello"), &program);
        std::fs::create_dir(daemon.parent().unwrap()).unwrap();
        let _daemon = UnixListener::bind(&daemon).unwrap();
        let shell = format!("NIX_STORE={0} PATH={0}/bbbb-hello/bin:$PATH", store.display());
        let shown = world.on_host(&format!("{shell} safedev up --backend native")).ok();
        assert_has(&shown, "the Nix store");
        assert_has(&world.in_box("hello").ok(), "aaaa-library");
        world.in_box(&format!("test -e {}", daemon.display())).failed();
    });
}

#[test]
fn a_baseline_that_is_being_renewed_does_not_take_in_a_commands_damage() {
    scenario(|world| {
        let mut shell = world.command(&["shell"]);
        Outcome::of(shell.stdin(std::process::Stdio::null())).ok();
        world.safedev(&["stop"]).ok();
        // Holding the store draws the renewal out.
        let store = std::fs::File::open(world.client().project().snapshots_dir()).unwrap();
        store.lock().unwrap();
        Outcome::of(&mut shell).ok();
        wait_until("the renewal", || world.client().state().unwrap().busy.is_some());
        world.in_box("rm README").ok();
        drop(store);
        world.safedev(&["rollback", "--yes"]).ok();
        assert_eq!(world.read("README"), "hello\n");
    });
}
