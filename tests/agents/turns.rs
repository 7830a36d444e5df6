//! Each agent finishes a turn, headless and in a tab, with a key and with a subscription.

use crate::assert_no_secret_in_the_box;
use crate::common::model::{self, ACCESS_TOKEN, API_KEY, FAR_AHEAD, LAST_WORDS};
use crate::common::{CLAUDE, CODEX, Outcome, Terminal, World, assert_has, scenario_with};

/// `key` is a variable on the host. The box is locked, so only the provider is open.
fn finishes_turns(world: &World, agent: &str, headless: &str, key: Option<&str>, secret: &str) {
    let provider = model::start(world, "echo by agent >> README; env > ~/seen");
    world.safedev(&["up", "--network", "restricted"]).ok();
    let command = |args: &[&str]| {
        let mut command = world.command(&[&[agent], args].concat());
        command.envs(key.map(|name| (name, API_KEY)));
        command
    };
    assert_has(
        &Outcome::of(&mut command(&["--", headless, "edit"])).failed(),
        "pass --yes to lend it",
    );
    assert_has(&Outcome::of(&mut command(&["--yes", "--", headless, "edit"])).ok(), LAST_WORDS);
    assert_eq!(world.read("README"), "hello\nby agent\n");
    assert_eq!(world.json(&["inspect", "last"])["kind"], "agent");
    world.safedev(&["rollback", "--yes"]).ok();
    assert_eq!(world.read("README"), "hello\n");

    world.safedev(&["up", "--network", "monitored"]).ok();
    let terminal = Terminal::spawn(command(&["add a line"]), 40, 120);
    terminal.wait_for(LAST_WORDS);
    assert_eq!(world.read("README"), "hello\nby agent\n");
    let turns = provider
        .requests()
        .into_iter()
        .filter(|it| it.path.contains("/responses") || it.path.starts_with("/v1/messages"));
    let turns: Vec<_> = turns.inspect(|turn| assert_has(&turn.head, secret)).collect();
    assert!(turns.len() >= 4);
    assert_no_secret_in_the_box(world);
    assert_has(&world.safedev(&["net", "log"]).ok(), "used your");
}

#[test]
fn codex_with_a_key() {
    scenario_with(&[CODEX], |world| {
        finishes_turns(world, "codex", "exec", Some("OPENAI_API_KEY"), API_KEY)
    });
}

#[test]
fn codex_with_a_subscription() {
    scenario_with(&[CODEX], |world| {
        model::log_in_with_subscription(world, FAR_AHEAD);
        finishes_turns(world, "codex", "exec", None, ACCESS_TOKEN);
    });
}

#[test]
fn claude_with_a_key() {
    scenario_with(&[CLAUDE], |world| {
        finishes_turns(world, "claude", "-p", Some("ANTHROPIC_API_KEY"), API_KEY)
    });
}

#[test]
fn claude_with_a_subscription() {
    scenario_with(&[CLAUDE], |world| {
        model::log_in_with_subscription(world, FAR_AHEAD);
        finishes_turns(world, "claude", "-p", None, ACCESS_TOKEN);
    });
}
