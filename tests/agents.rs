//! The real Codex, against a mock model, and how it comes by its login.
#![cfg(test)]

mod common;

use common::model::{self, ACCESS_TOKEN, API_KEY, LAST_WORDS, REFRESH_TOKEN};
use common::{CODEX, assert_has, assert_lacks, scenario_with};

#[test]
fn codex_edits_a_file_headless_and_the_edit_can_be_rolled_back() {
    scenario_with(&[CODEX], |world| {
        let server = model::start("echo by codex >> README");
        model::log_in_with_key(world);
        world.in_box(&model::settings_script()).ok();
        assert_has(
            &world.safedev(&["codex", "--", "exec", "edit"]).failed(),
            "pass --yes to copy it",
        );

        assert_has(&world.safedev(&["codex", "--yes", "--", "exec", "edit"]).ok(), LAST_WORDS);
        assert_eq!(world.read("README"), "hello\nby codex\n");
        assert_has(&server.requests().last().unwrap().head, API_KEY);
        assert_eq!(world.json(&["inspect", "last"])["kind"], "agent");
        world.safedev(&["rollback", "--yes"]).ok();
        assert_eq!(world.read("README"), "hello\n");
    });
}

#[test]
fn only_the_login_is_copied_and_never_its_refresh_token() {
    scenario_with(&[CODEX], |world| {
        model::log_in_with_subscription(world);
        world.write("../.codex/history.jsonl", "canary");
        let on_host = world.read("../.codex/auth.json");
        world.safedev(&["codex", "--yes", "--", "--version"]).ok();

        let in_box = world.in_box("cat ~/.codex/*.json*").ok();
        assert_has(&in_box, ACCESS_TOKEN);
        assert_lacks(&in_box, REFRESH_TOKEN);
        assert_lacks(&in_box, "canary");
        assert_eq!(world.read("../.codex/auth.json"), on_host);

        let login_at_next_launch = || {
            world.safedev(&["codex", "--", "--version"]).ok();
            world.in_box("cat ~/.codex/auth.json").ok()
        };
        model::log_in_with_key(world);
        assert_has(&login_at_next_launch(), API_KEY);
        world.in_box("echo '{}' > ~/.codex/auth.json").ok();
        assert_eq!(login_at_next_launch(), "{}\n", "a login made in the box stays");
    });
}
