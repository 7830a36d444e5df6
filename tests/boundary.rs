//! Canaries on the host, none of which a box may reach. Every backend runs this unchanged.
#![cfg(test)]

mod common;

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;

use common::{Outcome, World, assert_has, assert_lacks, model, scenario};

const CANARY: &str = "canary-5f1c0de";

/// Says of each address, given as JSON for Node's `net.connect`, whether the box can connect to it.
fn reach(world: &World, addresses: &[String]) -> Vec<bool> {
    let script = "(async () => { for (const address of process.argv.slice(1)) {
        console.log(await new Promise(done => require('net').connect(JSON.parse(address))
            .setTimeout(3000).on('connect', () => done(true))
            .on('error', () => done(false)).on('timeout', () => done(false))));
    } process.exit(0) })()";
    let said = Outcome::of(world.command(&["run", "node", "-e", script]).args(addresses)).ok();
    said.lines().map(|line| line == "true").collect()
}

fn path_address(path: impl AsRef<std::path::Path>) -> String {
    serde_json::json!({ "path": path.as_ref() }).to_string()
}

#[test]
fn the_box_is_dev_in_the_workspace_with_a_lasting_home() {
    scenario(|world| {
        let facts = "echo $(id -un) $HOME $PWD $(cat README); echo kept > ~/note; echo made > file
            printf '#!/bin/sh\\necho ran' > /tmp/program; chmod +x /tmp/program; /tmp/program";
        assert_eq!(world.in_box(facts).ok(), "dev /home/dev /workspaces/shop hello\nran\n");
        assert_eq!(world.on_host("[ -O file ] && cat file").ok(), "made\n");
        world.safedev(&["stop"]).ok();
        assert_eq!(world.in_box("cat ~/note").ok(), "kept\n");
    });
}

#[test]
fn no_file_or_variable_of_the_hosts_is_in_the_box() {
    scenario(|world| {
        let files =
            [".ssh/id_ed25519", ".aws/credentials", "other/.env", "../loose", "../state/note"];
        let files = files.map(|name| world.home.join(name));
        files.iter().for_each(|file| world.write(file, CANARY));
        world.write("../.npmrc", &format!("//registry.test/:_authToken={CANARY}\n"));
        world.on_host(&format!("git config --global credential.helper {CANARY}")).ok();
        world.on_host(&format!("git remote add origin https://ann:{CANARY}@public.test/shop")).ok();
        Outcome::of(world.command(&["up"]).env("GITHUB_TOKEN", CANARY).env("LC_PAPER", CANARY))
            .ok();

        for file in &files {
            world.in_box(&format!("cat {0} || cat /proc/1/root{0}", file.display())).failed();
        }
        // In two halves, so that the search does not find its own command.
        let (start, end) = CANARY.split_at(4);
        let search = format!(
            "echo {start}''{end} > /tmp/control; env > /tmp/env
            grep -rlsF -f /tmp/control /etc /home /mnt /root /run/safedev/provided /tmp /var/tmp /workspaces \
                /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
        );
        let search =
            Outcome::of(world.command(&["run", "bash", "-c", &search]).env("API_KEY", CANARY));
        assert_eq!(search.stdout, "/tmp/control\n");
    });
}

#[test]
fn a_secret_in_the_repo_stays_hidden_and_the_way_out_needs_no_proxy_setting() {
    scenario(|world| {
        world.write(".env", &format!("KEY={CANARY}\n"));
        assert_has(&world.in_box("cat .env").ok(), "SafeDev hides this file");
        world.on_host("sed -i s/KEY/OTHER/ .env").ok();
        assert_has(&world.in_box("cat .env").ok(), "SafeDev hides this file");

        let _server = common::http::Server::saying(80, "served");
        assert_eq!(world.in_box("curl -sS --noproxy '*' public.test").ok(), "served");
    });
}

#[test]
fn no_socket_or_port_of_the_hosts_can_be_reached() {
    scenario(|world| {
        let paths = [world.home.join("agent.sock"), world.root.join("engine.sock")];
        let _files = paths.clone().map(|path| UnixListener::bind(path).unwrap());
        let _abstract =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(CANARY).unwrap()).unwrap();
        let tcp = TcpListener::bind("0.0.0.0:0").unwrap();
        let port = tcp.local_addr().unwrap().port();
        Outcome::of(world.command(&["up"]).env("SSH_AUTH_SOCK", &paths[0])).ok();

        let mut addresses = Vec::from(paths.map(path_address));
        addresses.extend(
            [world.client().project().run_file("sock"), format!("\0{CANARY}").into()]
                .map(path_address),
        );
        addresses.push(format!(r#"{{"host":"127.0.0.1","port":{port}}}"#));
        assert_eq!(reach(world, &addresses), [false; 5]);
        assert_eq!(
            reach(world, &[r#"{"host":"127.0.0.1","port":31280}"#.into()]),
            [true],
            "the proxy"
        );

        let direct = |host| format!("curl -sf --noproxy '*' -m 3 http://{host}:{port}");
        for host in ["10.9.0.1", "10.9.0.8", "198.51.100.1"] {
            world.in_box(&direct(host)).failed();
        }
        tcp.set_nonblocking(true).unwrap();
        assert!(tcp.accept().is_err());
    });
}

#[test]
fn no_process_of_the_hosts_can_be_seen_or_signalled() {
    scenario(|world| {
        let mut canary = Command::new("sleep").arg("271.828").spawn().unwrap();
        let processes = world.in_box("cat /proc/[0-9]*/cmdline").stdout;
        world.in_box(&format!("kill -TERM {}", canary.id()));
        let survived = canary.try_wait().unwrap().is_none();
        canary.kill().and_then(|()| canary.wait()).unwrap();
        assert_has(&processes, "cmdline");
        assert_lacks(&processes, "271.828");
        assert!(survived);
    });
}

#[test]
fn another_box_is_out_of_reach() {
    scenario(|world| {
        let other = world.add_repo("other");
        let serve = "echo secret > ~/theirs; echo secret > /tmp/theirs; cd /tmp
            node -e \"for (const at of [7001, '\\0theirs']) require('net').createServer().listen(at);
                      setImmediate(() => require('fs').writeFileSync('up', ''))\" >/dev/null 2>&1 &
            until [ -e up ]; do sleep 0.05; done";
        Outcome::of(world.command(&["run", "bash", "-c", serve]).current_dir(&other)).ok();

        assert_eq!(world.in_box("ls /workspaces").ok(), "shop\n");
        world.in_box("cat ~/theirs || cat /tmp/theirs").failed();
        assert_lacks(&world.in_box("cat /proc/[0-9]*/cmdline").stdout, "createServer");
        assert_eq!(
            reach(world, &[r#"{"host":"127.0.0.1","port":7001}"#.into(), path_address("\0theirs")]),
            [false; 2]
        );
    });
}

#[test]
fn dev_has_no_privilege_and_can_gain_none() {
    scenario(|world| {
        let status = world.in_box("cat /proc/self/status").ok();
        for line in [
            "CapEff:\t0000000000000000",
            "CapPrm:\t0000000000000000",
            "NoNewPrivs:\t1",
            "Seccomp:\t2",
        ] {
            assert_has(&status, line);
        }
        for forbidden in [
            "touch /usr/bin/planted",
            "touch /etc/planted",
            "touch /planted",
            "touch /run/safedev/provided/planted",
            "chmod u+w /run/safedev/relay",
            "cat /etc/shadow",
            "test -w /proc/sys/kernel/core_pattern",
            "test -w /proc/sysrq-trigger",
            "sudo -n true",
            "unshare --user true",
            "mount -t tmpfs none /tmp",
            "mknod /tmp/disk b 8 0",
            "ls /dev/?da",
        ] {
            let attempt = world.in_box(forbidden);
            let is_own_disk = common::backend() == "lima" && forbidden.starts_with("ls");
            assert!(attempt.status != Some(0) || is_own_disk, "{forbidden}");
        }
    });
}

#[test]
fn the_relay_cannot_be_read_or_robbed_of_its_link() {
    scenario(|world| {
        assert_has(&world.in_box("tr '\\0' ' ' < /proc/$PPID/cmdline").ok(), "__");
        world.in_box("cat /proc/$PPID/environ").failed();
        world.in_box("readlink /proc/$PPID/fd/0").failed();
    });
}

#[test]
fn the_box_gets_no_handle_to_a_host_file() {
    scenario(|world| {
        world.write("../input", "line\n");
        // The keeper and the box start from this command, so they could inherit its descriptors.
        let script = "safedev run bash -c 'ls -l /proc/$$/fd; echo changed > /proc/self/fd/0' \
            <../input >../output 2>&1 7<.. 8>>../input";
        world.on_host(script);
        let handles = world.read("../output");
        assert_eq!(handles.matches("-> pipe:").count(), 3, "{handles}");
        assert_lacks(&handles, world.root.to_str().unwrap());
        assert_eq!(world.read("../input"), "line\n");
    });
}

#[test]
fn the_box_gets_its_own_terminal_and_cannot_drive_the_users() {
    scenario(|world| {
        let script = r"tty; printf '\033]52;c;c2VjcmV0\007\033]52;c;?\007\033P+q544e\033\\\033[?1049h\033[?1000h\033[?25l'
            echo shown; read -r _";
        let mut terminal = world.terminal(&["run", "bash", "-c", script]);
        terminal.wait_for("shown");
        terminal.press("\r");
        assert_eq!(terminal.exit_status(), 0);
        assert_has(&terminal.raw_output(), "/dev/pts/");
        assert_lacks(&terminal.raw_output(), "]52;");
        assert_lacks(&terminal.raw_output(), "+q544e");
        terminal.assert_restored();
    });
}

#[test]
fn the_host_follows_no_link_that_the_box_planted() {
    scenario(|world| {
        model::log_in_with_key(world);
        world.write("../victim/secret", CANARY);
        let victim = world.home.join("victim");
        world.safedev(&["snapshot"]).ok();
        let plant = format!(
            "ln -s {0} ~/.codex; ln -s {0} folder; ln -sf {0}/secret README",
            victim.display()
        );
        world.in_box(&plant).ok();

        assert_has(
            &world.safedev(&["codex", "--yes"]).failed(),
            "cannot prepare ~/.codex/config.toml",
        );
        assert_lacks(&world.safedev(&["diff"]).ok(), CANARY);
        world.safedev(&["rollback", "--yes"]).ok();
        assert_eq!(world.read("README"), "hello\n");
        assert_eq!(world.on_host("cd ../victim; ls; cat secret").ok(), format!("secret\n{CANARY}"));
    });
}

#[test]
fn commits_cross_and_the_hosts_git_runs_nothing_from_the_box() {
    scenario(|world| {
        let plant = "echo box > file && git add file && git commit -qm 'from the box'
            mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch ../tripped\\n' | tee .git/hooks/pre-commit > watch
            chmod +x .git/hooks/pre-commit watch; git config core.fsmonitor ./watch";
        world.in_box(plant).ok();
        assert_eq!(
            world.on_host("git log -1 --format=%s; git status --short").ok(),
            "from the box\n?? watch\n"
        );
        world.on_host("git commit -q --allow-empty -m 'from the host'").ok();
        assert!(!world.has("../tripped"));
        assert_eq!(world.in_box("git log -1 --format=%s").ok(), "from the host\n");

        world.in_box("rm -rf .git");
        world.safedev(&["destroy", "--yes"]).ok();
        assert_eq!(
            world.on_host("git fsck --no-dangling && git rev-list --count HEAD").ok(),
            "3\n"
        );
    });
}

#[test]
fn a_name_from_the_box_cannot_reach_the_terminal_as_escapes() {
    scenario(|world| {
        world.in_box(r"printf '\033]0;text\007' > $'\e]0;name\a\u009b'").ok();
        for args in
            [&["inspect", "last"][..], &["diff"], &["diff", "--json"], &["rollback", "--yes"]]
        {
            let shown = world.safedev(args).ok();
            assert_has(&shown, "]0;name");
            assert!(!shown.contains(['\x1b', '\x07', '\u{9b}']), "{shown:?}");
        }
    });
}
