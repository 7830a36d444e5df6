//! An agent that the host lacks is installed on first use.

use serde_json::json;

use crate::common::{Outcome, World, assert_has, assert_lacks, cannot_run, need, scenario};
use crate::mirrors;

/// Its program is made by its install script, and tells what that script could see.
fn publish(world: &World, version: &str) {
    let report = format!("echo echo agent {version} saw $(ls /workspaces) $GREETING. >> cli");
    let manifest = json!({
        "name": "@openai/codex", "version": version, "bin": { "codex": "cli" },
        "scripts": { "postinstall": report },
    });
    world.write("../package/package.json", &manifest.to_string());
    world.write("../package/cli", "#!/bin/sh\n");
    world.on_host(&format!("mkdir -p ../npm && tar -C .. -czf ../npm/{version}.tgz package")).ok();
}

#[test]
fn an_agent_is_installed_away_from_the_repo_shared_and_updated() {
    scenario(|world| {
        need("npm");
        if world.on_host("command -v codex").status == Some(0) {
            return cannot_run("this machine has a codex to lend");
        }
        let server = mirrors::npm(world, world.home.join("npm"));
        world.write(".devcontainer.json", r#"{"containerEnv": {"GREETING": "hello"}}"#);
        let launch = || world.safedev(&["codex", "--yes"]);
        let refusal = launch().failed();
        assert_has(&refusal, "codex is not installed, and installing it failed");
        assert_has(&refusal, "404");

        publish(world, "1.0.0");
        let first = launch();
        assert_has(&first.stderr, "Installing @openai/codex");
        assert_has(&first.ok(), "agent 1.0.0 saw .");
        assert_has(&world.in_box("touch $(readlink -f $(which codex))").failed(), "Read-only");

        let asked = server.requests().len();
        let mut elsewhere = world.command(&["codex", "--yes"]);
        let elsewhere = Outcome::of(elsewhere.current_dir(world.add_repo("blog")));
        assert_has(&elsewhere.ok(), "agent 1.0.0");
        assert_eq!(server.requests().len(), asked);

        publish(world, "1.1.0");
        assert_has(&world.safedev(&["build"]).ok(), "updated at its next launch");
        assert_has(&launch().ok(), "agent 1.1.0");

        world.on_host("rm ../npm/*").ok();
        world.safedev(&["build"]).ok();
        let not_updated = launch();
        assert_has(&not_updated.stderr, "cannot update codex");
        assert_has(&not_updated.ok(), "agent 1.1.0");
        assert_lacks(&launch().stderr, "cannot update");
    });
}
