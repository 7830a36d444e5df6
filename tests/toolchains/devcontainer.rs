//! What a repo's devcontainer.json can and cannot do.

use serde_json::json;

use crate::common::{World, assert_has, assert_lacks, eventually, registry, scenario};
use crate::{channel, restart};

const FILE: &str = ".devcontainer/devcontainer.json";

fn set_command(world: &World, command: &str) {
    world.write(FILE, &json!({ "postCreateCommand": command }).to_string());
}

#[test]
fn its_features_environment_and_ports_are_taken_and_the_rest_is_listed() {
    scenario(|world| {
        let _server = channel(world, &["gh 91.0.0 gh"]);
        let text = r#"{ // ours
            "features": { "features.test/github-cli:1": { "version": "91" } },
            "containerEnv": { "GREETING": "hello", "HTTPS_PROXY": "", "MINE": "${localEnv:HOME}" },
            "forwardPorts": [3000, 5432],
            "initializeCommand": "touch ran", "privileged": true,
        }"#;
        world.write(FILE, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
        let shown = restart(world);
        assert_has(&shown, "touch the host: localEnv in MINE, initializeCommand, privileged");
        assert_has(&shown, "guards rest on it: HTTPS_PROXY");
        let seen = world.in_box("gh; echo $GREETING ${MINE-unset} $HTTPS_PROXY").ok();
        assert_has(&seen, "gh 91.0.0");
        assert_has(&seen, "hello unset http://127.0.0.1");
        assert!(!world.has("ran"));

        let state = eventually("a forward and a question", || {
            let state = world.client().state().unwrap();
            (!state.ports.is_empty() && !state.approvals.is_empty()).then_some(state)
        });
        assert_eq!(Vec::from_iter(state.ports.iter().map(|port| port.host)), [3000]);
        assert_has(&state.approvals[0].title, "port 5432");
    });
}

#[test]
fn its_command_runs_once_when_approved_and_can_be_rolled_back() {
    scenario(|world| {
        let _registry = registry::start(world);
        registry::depend_on(world, &["plain"]);
        set_command(world, "echo once >> made && npm install");
        let unasked = world.safedev(&["run", "true"]);
        assert_has(&unasked.stderr, "postCreateCommand was not run: there is no terminal");
        unasked.ok();
        assert!(!world.has("made"));

        world.safedev(&["run", "--yes", "test", "-d", "node_modules/plain"]).ok();
        restart(world);
        assert_eq!(world.safedev(&["run", "--yes", "cat", "made"]).ok(), "once\n");
        let timeline = world.client().timeline(20).unwrap();
        let action = timeline.iter().find(|action| action.command.contains("echo once")).unwrap();
        assert_eq!(action.approval.as_deref(), Some("postCreateCommand, by --yes"));
        world.safedev(&["rollback", "--action", &action.id.to_string(), "--yes"]).ok();
        assert!(!world.has("made"));

        set_command(world, "echo the reason; exit 3");
        restart(world);
        let after_failure = world.safedev(&["run", "--yes", "true"]);
        assert_has(&after_failure.stderr, "safedev: the reason");
        assert_has(&after_failure.stderr, "failed with status 3");
        after_failure.ok();
    });
}

#[test]
fn its_command_asks_in_a_terminal_and_never_runs_in_locked_mode() {
    scenario(|world| {
        set_command(world, "touch made");
        world.safedev(&["up", "--mode", "locked"]).ok();
        assert_has(&world.safedev(&["run", "--yes", "true"]).stderr, "locked mode");
        world.safedev(&["up", "--mode", "normal"]).ok();
        for (key, is_made) in [("s\r", false), ("r\r", true)] {
            let terminal = world.terminal(&["run", "echo", "went-on"]);
            assert_has(&terminal.wait_for("Choose, then Enter [s]:"), "Command: touch made");
            terminal.press(key);
            terminal.wait_for("went-on");
            assert_eq!(world.has("made"), is_made);
            assert_lacks(&world.safedev(&["run", "true"]).stderr, "postCreateCommand");
            restart(world);
        }
    });
}
