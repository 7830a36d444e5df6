//! The overview, its panes and the menu.

use crate::common::{assert_has, assert_lacks, scenario, wait_until};
use crate::{DOWN, Dashboard, RIGHT, overview, shell};

#[test]
fn a_project_is_added_started_changed_stopped_and_destroyed() {
    scenario(|world| {
        let terminal = world.terminal(&[]);
        terminal.wait_for("such as ~/shop");
        terminal.press("n~/nowhere\r");
        terminal.wait_for("there is no folder");
        terminal.press("\x15~/sh\t\r");
        terminal.wait_for("Mode for ~/shop");
        terminal.press("\r");
        if terminal
            .wait_for_screen("the start", |it| it.contains("Backend") || it.contains("Setup"))
            .contains("Backend")
        {
            terminal.press("\r");
        }
        assert_has(&terminal.wait_for("✓ Ready"), "✓ Final checks");

        terminal.press(&format!("M{DOWN}\r"));
        terminal.wait_for("shop · trusted");
        assert_eq!(world.json(&["ps"])[0]["mode"], "trusted");
        terminal.press(":stop the box\ry");
        terminal.wait_for("○ shop");
        terminal.press("m");
        terminal.click("Destroy the box");
        terminal.wait_for("Destroy the box of shop?");
        terminal.press("y");
        terminal.wait_for("Welcome to SafeDev");
        assert_eq!(
            (world.json(&["ps"]), world.read("README")),
            (serde_json::json!([]), "hello\n".into())
        );
    });
}

#[test]
fn an_action_is_inspected_compared_and_undone_after_later_work() {
    scenario(|world| {
        world.in_box("echo changed > README").ok();
        world.safedev(&["inspect", "last"]).ok();
        world.in_box("echo later > notes").ok();
        world.safedev(&["inspect", "last"]).ok();
        let terminal = overview(world);
        terminal.click("echo changed");
        terminal.press("\r");
        terminal.wait_for("exit status 0");
        terminal.press("d");
        terminal.wait_for("type to filter");
        terminal.press("\r");
        assert_has(&terminal.wait_for("+changed"), "-hello");
        terminal.press("\x03\x03r");
        terminal.wait_for("Roll shop back");
        terminal.press("undo changed\r");
        terminal.wait_for("backed up first");
        terminal.press("y");
        terminal.wait_for("Rolled shop back");
        assert_eq!([world.read("README"), world.read("notes")], ["hello\n", "later\n"]);
    });
}

#[test]
fn one_changed_file_is_restored() {
    scenario(|world| {
        let terminal = overview(world);
        terminal.press("t");
        terminal.wait_for("Took snapshot");
        for file in ["README", "notes", "node_modules/a/index.js"] {
            world.write(file, "new");
        }
        terminal.press("d");
        assert_lacks(&terminal.wait_for("▸ node_modules/"), "index.js");
        terminal.click("~ README");
        terminal.press("z");
        terminal.wait_for("Restore files from");
        terminal.press("y");
        terminal.wait_for("Rolled shop back");
        assert_eq!([world.read("README"), world.read("notes")], ["hello\n", "new"]);
    });
}

#[test]
fn a_busy_process_shows_in_the_figures_and_can_be_killed() {
    scenario(|world| {
        let terminal = shell(world);
        terminal.press("sha1sum /dev/zero; echo status $?\r");
        terminal.command("1");
        terminal.wait_for_screen("some CPU use", |screen| {
            screen.contains("│ CPU ") && !screen.contains("CPU 0%") && !screen.contains("CPU …")
        });
        terminal.click("Processes");
        terminal.click("└ sha1sum");
        terminal.press("x");
        terminal.wait_for("Kill process");
        terminal.press("y2");
        terminal.wait_for("status 137");
    });
}

#[test]
fn a_held_connection_is_answered_and_its_host_blocked_from_the_log() {
    scenario(|world| {
        let server = crate::common::http::Server::saying(0, "from the server");
        let terminal = shell(world);
        terminal.press(&format!("curl -s http://private.test:{}\r", server.port));
        terminal.wait_for("Enter confirms");
        assert!(server.requests().is_empty());
        terminal.press("o\r");
        terminal.wait_for("from the server");

        terminal.command(&format!("1{RIGHT}{RIGHT}"));
        terminal.wait_for("VERDICT");
        // SafeDev's own look for registries may add a row above it at any moment.
        wait_until("the connection's details", || {
            terminal.click("private.test");
            terminal.press("\r");
            let is_it = terminal.wait_for("Verdict").contains("╭ private.test");
            terminal.press(if is_it { "b" } else { "c" });
            terminal.wait_until_gone("Verdict");
            is_it
        });
        let rule = [format!("private.test:{}", server.port)];
        wait_until("the rule", || world.client().project().state.deny == rule);
        terminal.wait_for("1 rule");
        terminal.press("A");
        terminal.click("forget");
        wait_until("the rule to go", || world.client().project().state.deny.is_empty());
    });
}

#[test]
fn a_port_is_pinned_and_closed_from_the_palette() {
    scenario(|world| {
        let terminal = overview(world);
        terminal.press(":forwarded ports\r");
        terminal.click("Forward a port");
        terminal.wait_for("3000, or 3000 4000");
        terminal.press("3000 0\r");
        terminal.wait_for("from 1 to 65535");
        terminal.press("\x7f4000\r");
        terminal.wait_for("3000 → localhost:4000");
        terminal.press(":forwarded ports\r");
        terminal.click("stop forwarding");
        terminal.wait_for("no longer forwarded");
        assert!(world.client().project().state.pinned_ports.is_empty());
    });
}
