//! Installs with the real npm, against a mock registry.
#![cfg(test)]

mod common;

use common::registry::{self, MARKER, TOKEN};
use common::{World, assert_has, assert_lacks, scenario, wait_until};

/// Answers the install's question on a terminal, and gives the question and the exit status.
fn answer(world: &World, args: &[&str], keys: &str) -> (String, i32) {
    let mut terminal = world.terminal(&[&["run"], args].concat());
    let question = terminal.wait_for("Choose, then Enter [d]:");
    terminal.press(keys);
    (question, terminal.exit_status())
}

/// Installs without scripts, and answers the question about the one that was skipped.
fn install_then(world: &World, args: &[&str], keys: &str) -> i32 {
    let mut terminal = world.terminal(&[&["run"], args].concat());
    terminal.wait_for("Choose, then Enter [d]:");
    terminal.press("w\r");
    let question = terminal.wait_for_screen("the second question", |text| {
        text.split_once("Run this script?").is_some_and(|(_, rest)| rest.contains("Choose, then"))
    });
    assert_has(&question, "marker@1.0.0: touch");
    terminal.press(keys);
    terminal.exit_status()
}

#[test]
fn a_skipped_script_is_offered_and_standing_answers_hold_until_forgotten() {
    scenario(|world| {
        let _server = registry::start(world);
        registry::depend_on(world, &["marker"]);
        let clean = || world.on_host(&format!("rm -rf node_modules {MARKER}")).ok();
        assert!(install_then(world, &["npm", "i"], "r\r") == 0 && world.has(MARKER));
        clean();
        assert!(
            answer(world, &["npm", "ci"], "e\r").1 == 0 && world.has(MARKER),
            "it is remembered"
        );

        assert_eq!(answer(world, &["npm", "ci", "--safedev-ask"], "f\r").1, 1);
        assert_has(&world.in_box("npm ci").failed(), "pass --yes");
        assert_eq!(answer(world, &["npm", "ci"], "e\r").1, 0);
        clean();
        assert_has(&world.in_box("npm ci 2>&1").ok(), "skipped the scripts of 1 package");
        assert!(world.has("node_modules/marker") && !world.has(MARKER));
    });
}

#[test]
fn a_dependency_folder_that_the_box_keeps_to_itself_is_looked_into() {
    scenario(|world| {
        let _server = registry::start(world);
        world.set_config("private_dependencies = true");
        registry::depend_on(world, &["marker"]);
        assert!(install_then(world, &["npm", "i"], "r\r") == 0 && world.has(MARKER));
        assert!(!world.has("node_modules/marker"));
        assert_eq!(world.in_box("npx marker").ok(), "this is marker\n");
    });
}

#[test]
fn a_projects_script_does_not_turn_scripts_on_for_a_nested_npm() {
    scenario(|world| {
        let script = "$(command -pv npm || echo /usr/local/bin/npm) config get ignore-scripts";
        world.write("package.json", &serde_json::json!({ "scripts": { "x": script } }).to_string());
        assert_eq!(world.in_box("npm run -s x").ok(), "true\n");
    });
}

#[test]
fn only_a_program_that_the_box_has_gets_a_shim() {
    scenario(|world| {
        let _server = registry::start(world);
        world.in_box("command -v pnx").failed();
        let script = "mkdir -p ~/.local/bin; ln -s /bin/true ~/.local/bin/pnx; npm i -g plain";
        world.safedev(&["run", "--yes", "sh", "-c", script]).ok();
        assert_has(&world.in_box("pnx other").failed(), "pass --yes");
    });
}

#[test]
fn an_install_asks_and_does_what_was_chosen() {
    scenario(|world| {
        let server = registry::start(world);
        registry::depend_on(world, &["marker"]);
        let (question, status) = answer(world, &["npm", "install"], "\r");
        assert_has(&question, "Command: npm install");
        assert_has(&question, "Lockfile: there is none");
        assert_eq!((status, server.requests().len()), (1, 0));

        // Neither a flag nor the repo's settings can turn the scripts back on.
        world.write(".npmrc", "ignore-scripts=false\n");
        assert_eq!(install_then(world, &["npm", "i", "--ignore-scripts=false"], "d\r"), 0);
        assert!(world.has("node_modules/marker") && !world.has(MARKER));

        let (question, status) = answer(world, &["sh", "-c", "npm ci"], "a\r");
        assert_has(&question, "marker@1.0.0");
        assert!(status == 0 && world.has(MARKER));
        server.requests().iter().for_each(|request| assert_lacks(&request.head, TOKEN));
    });
}

#[test]
fn an_install_has_a_snapshot_before_it_and_is_rolled_back_whole() {
    scenario(|world| {
        let _server = registry::start(world);
        registry::depend_on(world, &["marker"]);
        assert_has(&world.safedev(&["run", "npm", "install"]).failed(), "pass --yes");
        world.write("edited-just-before", "");
        world.safedev(&["run", "--yes", "npm", "install"]).ok();

        let action = world.json(&["inspect", "last"]);
        assert_eq!([&action["kind"], &action["command"]], ["install", "npm install"]);
        assert_eq!(action["hosts"], serde_json::json!(["registry.test:4873", "files.test:4873"]));
        assert_has(&action["outline"].to_string(), &format!("+ {MARKER}"));

        world.in_box("touch by-a-later-command").ok();
        world.safedev(&["rollback", "--yes"]).ok();
        assert_eq!(world.on_host("ls").ok(), "README\nedited-just-before\npackage.json\n");
    });
}

#[test]
fn an_install_does_not_start_if_its_snapshot_fails() {
    scenario(|world| {
        let server = registry::start(world);
        registry::depend_on(world, &["plain"]);
        world.in_box("true").ok();
        world.write(world.client().project().snapshots_dir().join("catalog.json"), "{");
        assert_has(
            &world.safedev(&["run", "--yes", "npm", "install"]).failed(),
            "it was not started",
        );
        assert!(!world.has("node_modules") && server.requests().is_empty());
    });
}

#[test]
fn npm_by_its_full_path_is_held_at_the_registry_and_runs_no_script() {
    scenario(|world| {
        let _server = registry::start(world);
        registry::depend_on(world, &["marker"]);
        world.write(".npmrc", "ignore-scripts=false\n");
        let script = "$(type -ap npm | sed -n 2p) install --fetch-retries=0";
        assert_has(
            &world.in_box(script).failed(),
            "it is a registry, and there is no terminal to ask on",
        );
        assert!(!world.has("node_modules"));

        let (question, status) = answer(world, &["bash", "-c", script], "a\r");
        assert_has(&question, "Registry: registry.test:4873");
        assert!(status == 0 && world.has("node_modules/marker") && !world.has(MARKER));
        world.safedev(&["rollback", "--yes"]).ok();
        assert!(!world.has("node_modules"));
    });
}

#[test]
fn what_installs_nothing_never_asks() {
    scenario(|world| {
        let _server = registry::start(world);
        let scripts = r#""pretest": "echo pre", "test": "npx plain", "postinstall": "npm install --no-save --ignore-scripts fresh""#;
        world.write(
            "package.json",
            &format!(r#"{{"dependencies": {{"plain": "1"}}, "scripts": {{{scripts}}}}}"#),
        );
        assert_eq!(answer(world, &["npm", "install"], "a\r").1, 0);
        assert!(world.has("node_modules/fresh"), "the nested install");
        assert_eq!(
            world.in_box("npm -s test; npm view plain version").ok(),
            "pre\nthis is plain\n1.0.0\n"
        );
    });
}

#[test]
fn each_mode_sets_its_own_terms() {
    scenario(|world| {
        let _server = registry::start(world);
        registry::depend_on(world, &["marker", "fresh"]);
        let install = |mode, args: &[&str]| {
            world.on_host(&format!("rm -rf node_modules {MARKER}")).ok();
            world.safedev(&["up", "--mode", mode, "--backend", &common::backend()]).ok();
            world.safedev(&[&["run"], args, &["npm", "install"]].concat())
        };
        let installed =
            || (world.read("node_modules/fresh/package.json").contains("1.1.0"), world.has(MARKER));

        assert_has(&install("locked", &["--yes"]).failed(), "only what a lockfile pins");
        install("normal", &["--yes"]).ok();
        assert_eq!(installed(), (false, true), "a version under a day old is held back");
        world.on_host("rm package-lock.json").ok();
        install("trusted", &[]).ok();
        assert_eq!(installed(), (true, true));
        install("locked", &["--yes"]).ok();
        assert_eq!(installed(), (true, false), "the lockfile's version, and no scripts");
    });
}

#[test]
fn rolling_an_install_back_ends_what_its_script_left_running() {
    scenario(|world| {
        let _server = registry::start(world);
        let script = "setsid sleep 100.003 >/dev/null 2>&1 & touch planted";
        world.write(
            "package.json",
            &serde_json::json!({ "scripts": { "postinstall": script } }).to_string(),
        );
        world.safedev(&["run", "--yes", "npm", "install"]).ok();
        assert_has(&world.safedev(&["rollback", "--yes"]).ok(), "Ends: sleep 100.003");
    });
}

#[test]
fn a_registry_that_could_not_be_learned_at_first_is_learned_while_the_box_runs() {
    scenario(|world| {
        let _server = registry::start(world);
        assert_has(&world.in_box("curl -s http://files.test:4873/").stdout, "it is a registry");
        world.safedev(&["stop"]).ok();
        let file = world.state.join("registries.json");
        let mut learned: serde_json::Value = serde_json::from_str(&world.read(&file)).unwrap();
        let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
        for lesson in learned["registries"].as_object_mut().unwrap().values_mut() {
            *lesson = serde_json::json!({ "rules": [], "expires": soon });
        }
        world.write(file, &learned.to_string());
        wait_until("the registry", || {
            world.in_box("curl -s http://files.test:4873/").stdout.contains("it is a registry")
        });
    });
}
