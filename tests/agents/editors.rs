//! Editors, as the real OpenSSH client plays them.

use std::process::Command;

use crate::common::{Terminal, World, assert_has, assert_lacks, need, scenario, wait_until};

/// Gives the host's name.
fn allow(world: &World) -> String {
    assert_has(&world.safedev(&["ssh-config"]).failed(), "can drive the editor");
    world.write("../ssh-config", &world.safedev(&["ssh-config", "--yes"]).ok());
    world.client().project().name.clone()
}

#[test]
fn commands_a_terminal_sftp_and_ports_work_and_no_agent_is_forwarded() {
    scenario(|world| {
        need("ssh sshd");
        world.set_config("[project.'~/shop']\nenv = { ODD = 'a \"b\" \\c' }");
        let host = allow(world);
        let ssh = format!("ssh -F ~/ssh-config {host}");
        let facts = world.on_host(&format!(
            "echo in | {ssh} 'cat; id -un; command -v npm; printenv ODD; exit 3'"
        ));
        assert_eq!(
            (facts.status, &*facts.stdout),
            (Some(3), "in\ndev\n/run/safedev/provided/shims/npm\na \"b\" \\c\n"),
            "{facts:?}"
        );
        assert_eq!(
            world.on_host(&format!("ssh-agent {ssh} -A 'echo ${{SSH_AUTH_SOCK:-none}}'")).ok(),
            "none\n"
        );

        let mut command = Command::new("sh");
        command.args(["-c", &ssh]).env("SHELL", "/bin/sh");
        let terminal = Terminal::spawn(command, 24, 80);
        terminal.wait_for("~ $");
        terminal.press("stty size\r");
        terminal.wait_for("24 80");

        let transfer =
            "printf 'put ../ssh-config /tmp/up\\nget /workspaces/shop/README ../down\\n'";
        world.on_host(&format!("{transfer} | sftp -F ~/ssh-config -b - {host}")).ok();
        assert_eq!(world.read("../down"), "hello\n");
        assert_has(&world.in_box("cat /tmp/up").ok(), "ForwardAgent no");

        let serve = "node -e \\\"require('http').createServer((_, to) => to.end('inside', process.exit)).listen(5432)\\\"";
        let mut tunnel = Command::new("sh")
            .args(["-c", &format!("{ssh} -L 7777:localhost:5432 \"{serve}\"")])
            .spawn()
            .unwrap();
        wait_until("the forward", || world.on_host("curl -s localhost:7777").stdout == "inside");
        tunnel.wait().unwrap();
        assert_lacks(&world.in_box("cat /proc/net/tcp /proc/net/tcp6").stdout, ":0016 ");

        world.safedev(&["up", "--mode", "locked", "--backend", &crate::common::backend()]).ok();
        assert_has(&world.on_host(&format!("{ssh} true")).failed(), "locked mode refuses editors");
        assert_has(&world.safedev(&["ssh-config"]).failed(), "locked mode refuses editors");
    });
}

#[test]
fn open_asks_once_and_starts_the_editor_on_a_host_that_ssh_knows() {
    scenario(|world| {
        need("ssh sshd");
        world.write("../.ssh/config", "Host *\n  ForwardAgent yes\n");
        world.write("../bin/code", "#!/bin/sh\nssh -F ~/.ssh/config -G ${2#*+} > ~/options\nssh -F ~/.ssh/config ${2#*+} cat $3/README > ~/opened");
        let open = |more: &str| {
            world.on_host(&format!("chmod +x ~/bin/code; PATH=~/bin:$PATH safedev open {more}"))
        };
        assert_has(&open("").failed(), "pass --yes");
        assert_has(&open("--editor emacs").failed(), "safedev ssh-config");
        open("--yes").ok();
        open("--editor VSCode").ok();
        assert_eq!(world.read("../opened"), "hello\n");
        assert_has(&world.read("../options"), "forwardagent no");
        assert_eq!(
            world.read("../.ssh/config").lines().skip(1).collect::<Vec<_>>(),
            ["Host *", "  ForwardAgent yes"]
        );
    });
}
