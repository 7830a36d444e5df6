//! The main job from start to end, in the dashboard, with the real npm and the real Codex.
#![cfg(test)]

mod common;

use common::model::{self, API_KEY, LAST_WORDS};
use common::registry::{self, MARKER};
use common::{CODEX, Terminal, assert_has, scenario_with, wait_until};

const PREFIX: &str = "\x1d";
const PROMPT: &str = "/workspaces/shop $";

/// A question takes keys only once typing has paused, and says when.
fn answer(terminal: &Terminal, title: &str, key: char) -> String {
    let is_ready = |screen: &str| screen.contains(title) && screen.contains("Enter confirms");
    let question = terminal.wait_for_screen(title, is_ready);
    terminal.press(&format!("{key}\r"));
    question
}

#[test]
fn pick_a_project_install_use_codex_roll_back_and_destroy() {
    scenario_with(&[CODEX], |world| {
        let _registry = registry::start(world);
        let model = model::start(world, "echo by codex >> README");
        model::log_in_with_key(world);
        registry::depend_on(world, &["marker"]);

        let mut terminal = world.terminal(&[]);
        terminal.wait_for("Welcome to SafeDev");
        terminal.press("n");
        terminal.wait_for("Add a project");
        terminal.press("\r");
        terminal.wait_for("Mode for ~/shop");
        terminal.press("\r");
        let is_past_the_mode =
            |screen: &str| screen.contains("Backend") || screen.contains("Setup");
        if terminal.wait_for_screen("the start", is_past_the_mode).contains("Backend") {
            terminal.press("\r");
        }
        assert_has(&terminal.wait_for("✓ Ready"), "✓ Final checks");
        assert_eq!(world.json(&["ps"])[0]["backend"], common::backend());

        terminal.press("s");
        terminal.wait_for(PROMPT);
        terminal.press("npm install; echo status $?\r");
        assert_has(&answer(&terminal, "Allow this install?", 'a'), "the shell tab");
        terminal.wait_for("status 0");
        assert!(world.has("node_modules/marker/index.js") && world.has(MARKER));

        // The tab outlives its dashboard, and shows in the next one.
        terminal.press(&format!("{PREFIX}q"));
        assert_eq!(terminal.exit_status(), 0);
        terminal.assert_restored();
        let mut terminal = world.terminal(&[]);
        terminal.wait_for("2 shop:shell");
        terminal.press("2");
        terminal.wait_for("added 1 package");

        terminal.press(&format!("{PREFIX}c"));
        let warning = answer(&terminal, "How should Codex log in?", 'l');
        assert_has(&warning, "it stays on this machine");
        terminal.wait_for_screen("Codex", |screen| {
            screen.contains("OpenAI Codex") && !screen.contains("loading")
        });
        terminal.press("\x1b[200~add a line\x1b[201~");
        terminal.wait_for("add a line");
        terminal.press("\r");
        terminal.wait_for(LAST_WORDS);
        assert_eq!(world.read("README"), "hello\nby codex\n");
        assert_has(&model.heads("/v1/responses").pop().unwrap(), API_KEY);

        terminal.press(&format!("{PREFIX}m"));
        terminal.wait_for("Roll back");
        terminal.press("r");
        terminal.wait_for("Roll shop back");
        terminal.press("undo npm install\r");
        assert_has(&terminal.wait_for("backed up first"), "node_modules/");
        terminal.press("y");
        terminal.wait_for("Rolled shop back");
        assert_eq!(world.on_host("ls; cat README").ok(), "README\npackage.json\nhello\nby codex\n");

        terminal.press(&format!("{PREFIX}:destroy the box\r"));
        assert_has(&terminal.wait_for("Destroy the box of shop?"), "the codex tab");
        terminal.press("y");
        terminal.wait_for("Welcome to SafeDev");
        wait_until("the box to be gone", || {
            world.state.join("boxes").read_dir().unwrap().count() == 0
        });
        assert_eq!(world.on_host("git status --short").ok(), " M README\n?? package.json\n");
        terminal.press("q");
        assert_eq!(terminal.exit_status(), 0);
        terminal.assert_restored();
    });
}
