//! Lending, copying and refreshing an agent's login.

use crate::common::model::{self, ACCESS_TOKEN, API_KEY, FAR_AHEAD, REFRESH_TOKEN};
use crate::common::{
    CODEX, Outcome, assert_has, assert_lacks, scenario, scenario_with, wait_until,
};
use crate::{add_shell_agent, as_agent, assert_no_secret_in_the_box};

/// `ask PATH` sends the box's login to the provider.
const ASK: &str = r#"ask() { curl -sS -H "Authorization: Bearer $(grep -o 'safedev-pl[^"]*' ~/.codex/auth.json)" https://api.openai.com$1; };"#;

#[test]
fn a_lent_login_goes_only_to_the_paths_that_the_agent_needs() {
    scenario(|world| {
        let provider = model::start(world, "");
        model::log_in_with_key(world);
        add_shell_agent(world, "");
        as_agent(
            world,
            &format!(
                "{ASK} ask /v1/models; ask /v1/organization/keys; ask /v1/models/%2e%2e/files"
            ),
        )
        .ok();
        let has_key: Vec<_> =
            provider.heads("/v1/").iter().map(|head| head.contains(API_KEY)).collect();
        assert_eq!(has_key, [true, false, false]);
    });
}

#[test]
fn a_grant_lasts_while_its_agent_runs_then_expires_and_can_be_revoked_at_once() {
    scenario(|world| {
        let provider = model::start(world, "");
        model::log_in_with_key(world);
        crate::common::need("curl");
        add_shell_agent(world, "[secrets]\nlend_for = '1s'");
        let script = format!(
            "{ASK} sleep 1.2; ask /v1/models/late; touch asked; until [ -e revoked ]; do sleep 0.02; done; ask /v1/models/revoked"
        );
        std::thread::scope(|scope| {
            let agent = scope.spawn(|| as_agent(world, &script));
            wait_until("the first request", || world.has("asked"));
            let terminal = world.terminal(&[]);
            terminal.wait_for("● shop");
            terminal.press("K");
            terminal.wait_for("Revoke codex");
            terminal.press("\r");
            terminal.wait_for("can no longer use codex");
            world.write("revoked", "");
            assert_has(&agent.join().unwrap().stdout, "your Codex login is not lent");
        });
        assert_has(&provider.heads("/v1/models/late")[0], API_KEY);

        as_agent(world, "true").ok();
        wait_until("the grant to expire", || {
            world.safedev(&["secret", "list"]).ok().contains("expired")
        });
        assert_has(
            &world.in_box(&format!("{ASK} ask /v1/models/expired")).stderr,
            "safedev secret lend codex",
        );
        assert_eq!(provider.heads("/v1/models/").len(), 1);
    });
}

#[test]
fn an_expired_login_is_refreshed_on_the_host_and_once_for_all_boxes() {
    scenario(|world| {
        let provider = model::start(world, "");
        model::log_in_with_subscription(world, 1);
        add_shell_agent(world, "");
        let script = format!("{ASK} ask /v1/models & ask /v1/models; wait");
        std::thread::scope(|scope| {
            for repo in [world.project.clone(), world.add_repo("b"), world.add_repo("c")] {
                let mut command = world.command(&["codex", "--yes", &script]);
                scope.spawn(move || Outcome::of(command.current_dir(repo)).ok());
            }
        });
        assert_eq!(provider.heads("/oauth/token").len(), 1);
        assert_eq!(
            provider.heads("/v1/models").iter().filter(|it| it.contains("made-up-new")).count(),
            6
        );
        let on_host = world.read("../.codex/auth.json");
        assert!(
            on_host.contains("made-up-next") && on_host.contains("made-up-signature"),
            "{on_host}"
        );
        assert_no_secret_in_the_box(world);
    });
}

#[test]
fn claude_codes_login_is_refreshed_and_its_other_logins_are_kept_and_stay_behind() {
    scenario(|world| {
        let _provider = model::start(world, "");
        model::log_in_with_subscription(world, 1);
        world.set_config("[agent.claude]\nprogram = 'cat'\narguments = []\nauth = 'copy'");
        let copy = world.safedev(&["claude", "/home/dev/.claude/.credentials.json"]).ok();
        assert!(
            copy.contains("made-up-new")
                && !copy.contains("made-up-next")
                && !copy.contains("other"),
            "{copy}"
        );
        let on_host = world.read("../.claude/.credentials.json");
        assert!(on_host.contains("made-up-next") && on_host.contains("made-up-other"), "{on_host}");
    });
}

#[test]
fn a_copy_lacks_the_refresh_token_is_kept_fresh_and_never_replaces_the_boxs_own() {
    scenario(|world| {
        model::log_in_with_subscription(world, FAR_AHEAD);
        add_shell_agent(world, "");
        world.write("../.codex/history.jsonl", "canary");
        let (on_host, terminal) = (
            world.read("../.codex/auth.json"),
            world.terminal(&["codex", "cat ~/.codex/*.json* > seen"]),
        );
        let question = terminal.wait_for("Enter confirms");
        assert_has(&question, "Any code in the box can read a copy");
        terminal.press("c\r");
        wait_until("the copy", || world.has("seen") && world.read("seen").contains(ACCESS_TOKEN));
        assert_lacks(&world.read("seen"), REFRESH_TOKEN);
        assert_lacks(&world.read("seen"), "canary");
        assert_eq!(world.read("../.codex/auth.json"), on_host);

        let script = format!(
            "touch waiting; until grep -q {API_KEY} ~/.codex/auth.json; do sleep 0.1; done"
        );
        let mut running = world.command(&["codex", &script]).spawn().unwrap();
        wait_until("the agent", || world.has("waiting"));
        model::log_in_with_key(world);
        wait_until("the fresh copy", || running.try_wait().unwrap().is_some());

        world.safedev(&["auth", "codex", "lend", "--all-projects"]).ok();
        assert_has(&world.read(world.state.join("config.toml")), "auth = \"lend\"");
        world.in_box("cat ~/.codex/auth.json").failed();
        assert_has(&as_agent(world, "cat ~/.codex/auth.json").ok(), "safedev-placeholder");
        world.in_box("echo '{}' > ~/.codex/auth.json").ok();
        assert_eq!(as_agent(world, "cat ~/.codex/auth.json").ok(), "{}\n");
    });
}

#[test]
fn the_browsers_callback_reaches_a_login_inside_the_box() {
    scenario_with(&[CODEX], |world| {
        let provider = model::start(world, "");
        world.safedev(&["auth", "codex", "inside"]).ok();
        let terminal = world.terminal(&["codex", "--", "login"]);
        terminal.wait_for("Forward the box's port 1455");
        terminal.press("\x1d ");
        terminal.wait_for("Enter confirms");
        terminal.press("f\r");
        let screen = terminal.wait_for_screen("the link", |it| {
            it.contains("oauth/authorize") && !it.contains("Enter confirms")
        });
        let link: String = screen.chars().filter(|c| c.is_ascii_graphic()).collect();
        let state = &link.split_once("&state=").unwrap().1[..43];
        let callback = format!(
            "curl -s 'http://localhost:1455/auth/callback?code=from-browser&state={state}'"
        );
        wait_until("the callback", || world.on_host(&callback).status == Some(0));
        let exchange =
            provider.requests().into_iter().find(|it| it.path == "/oauth/token").unwrap();
        assert_has(&String::from_utf8_lossy(&exchange.body), "from-browser");
    });
}

#[test]
fn a_login_is_no_longer_lent_once_the_user_has_chosen_otherwise_for_all_projects() {
    scenario(|world| {
        let provider = model::start(world, "");
        model::log_in_with_key(world);
        add_shell_agent(world, "auth = 'lend'");
        as_agent(world, "cp ~/.codex/auth.json ~/kept").ok();
        Outcome::of(
            world
                .command(&["auth", "codex", "inside", "--all-projects"])
                .current_dir(world.add_repo("b")),
        )
        .ok();
        world.safedev(&[
            "codex",
            &format!("{} ask /v1/models", ASK.replace(".codex/auth.json", "kept")),
        ]);
        assert_eq!(provider.heads("/v1/models"), Vec::<String>::new());
    });
}
