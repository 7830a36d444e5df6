//! The user's own agents, set-up and guardrails.

use crate::common::{Outcome, assert_has, assert_lacks, model, scenario, wait_until};
use crate::{add_shell_agent, as_agent};

#[test]
fn the_users_setup_comes_along_afresh_and_nothing_else_does() {
    scenario(|world| {
        model::log_in_with_key(world);
        add_shell_agent(world, "config_folder = '~/setup'");
        for (file, text) in [
            ("dotfiles/AGENTS.md", "be brief\n"),
            ("setup/skills/a/SKILL.md", "skill\n"),
            ("setup/skills/a/.env", "KEY=canary\n"),
            ("setup/sessions/1", "canary"),
            ("setup/history.jsonl", "canary"),
            (
                "setup/config.toml",
                "\u{feff}model = 'mine'\r\n[mcp_servers.a]\r\nenv.KEY = 'canary'\r\n",
            ),
            (".ssh/id", "canary"),
        ] {
            world.write(world.home.join(file), text);
        }
        world.on_host("ln -s ../dotfiles/AGENTS.md ../setup; ln -s ../shop/prompts ../setup; ln -s .. ../setup/skills/a/loop").ok();
        world
            .in_box(&format!(
                "mkdir prompts; echo prompt > prompts/p; ln -s {:?} prompts/planted",
                world.home.join(".ssh/id")
            ))
            .ok();

        let terminal = world.terminal(&["codex", "true"]);
        assert_has(
            &terminal.wait_for("Enter confirms"),
            "AGENTS.md; prompts (1 file); skills (1 file)",
        );
        drop(terminal);
        let seen = as_agent(world, "cd ~/.codex; grep -rh . . ; echo changed > AGENTS.md; mkdir skills/own; echo own > skills/own/a").ok();
        ["be brief", "skill", "prompt", "model = \"mine\""]
            .iter()
            .for_each(|text| assert_has(&seen, text));
        assert_lacks(&seen, "canary");
        world.on_host("rm -r ../setup/skills").ok();
        assert_eq!(
            as_agent(world, "cd ~/.codex; cat AGENTS.md skills/*/*").ok(),
            "be brief\nown\n"
        );

        world.safedev(&["up", "--mode", "locked", "--backend", &crate::common::backend()]).ok();
        let seen = as_agent(world, "grep -rh . ~/.codex").ok();
        assert!(!seen.contains("be brief") && !seen.contains("mine"), "{seen}");
    });
}

#[test]
fn an_agent_from_the_config_is_the_default_and_is_installed_on_first_use() {
    scenario(|world| {
        let install = "mkdir -p ~/.local/bin; ln -s /bin/echo ~/.local/bin/mine; echo installed";
        world.set_config(&format!(
            "agents.default = 'mine'\n[agent.mine]\ninstall = '{install}'\narguments = ['own']"
        ));
        let first = world.safedev(&["agent", "--", "a b"]);
        assert_has(&first.stderr, "installed");
        assert_eq!(first.ok(), "own a b\n");
        let second = world.safedev(&["agent", "mine", "a prompt", "--", "-x"]);
        assert_eq!((&*second.stdout, &*second.stderr), ("own -x a prompt\n", ""));
        assert_has(
            &world.safedev(&["agent", "nobody"]).failed(),
            "codex, claude, omp, cursor, mine",
        );
    });
}

#[test]
fn denied_commands_are_refused_to_agents_alone() {
    scenario(|world| {
        add_shell_agent(
            world,
            "[agents]\ndeny_commands = ['rm -rf', \"git commit -m 'a $(b)'\", 'npm publish']",
        );
        assert_has(
            &as_agent(world, "rm -v -rf README").failed(),
            "does not let agents run: rm -rf",
        );
        assert_has(
            &as_agent(world, "git commit --allow-empty -m 'a $(b)'").failed(),
            "does not let",
        );
        as_agent(world, "cp README a; rm a; git commit --allow-empty -m other; npm --version").ok();
        world.in_box("rm -rf README").ok();
    });
}

#[test]
fn the_doctor_names_each_fault_with_its_fix() {
    scenario(|world| {
        model::log_in_with_key(world);
        let healthy =
            Outcome::of(world.command(&["doctor"]).env("ANTHROPIC_API_KEY", "made-up")).ok();
        assert_has(&healthy, &format!("✓ {} works", crate::common::backend()));
        assert_has(&healthy, "login in $ANTHROPIC_API_KEY");
        assert_lacks(&healthy, "made-up");

        for config in ["dashboard.theme = 'drak'", "agents.default = 'drak'"] {
            world.set_config(config);
            let said = world.safedev(&["doctor"]).stdout;
            assert!(said.starts_with("Config     ✗") && said.contains("drak"), "{said}");
        }

        world.write("../.codex/auth.json", "{");
        world.set_config("\nmdoe = 1");
        let sick = Outcome::of(
            world
                .command(&["doctor"])
                .env("SAFEDEV_BACKEND", "lima")
                .env("SAFEDEV_LIMACTL", "/none"),
        );
        for fault in ["line 2: unknown field", "✗ lima", "✗ Codex: cannot read the login"] {
            assert_has(&sick.stdout, fault);
        }
        assert_eq!(sick.status, Some(1));
    });
}

#[test]
fn a_box_cannot_swap_a_link_into_the_setup_while_the_user_is_asked() {
    scenario(|world| {
        model::log_in_with_key(world);
        add_shell_agent(world, "config_folder = '~/shop/setup'");
        world.write("setup/AGENTS.md", "be brief\n");
        world.write("../private", "canary\n");
        let terminal = world.terminal(&["codex", "cp ~/.codex/AGENTS.md part; mv part seen"]);
        terminal.wait_for("Enter confirms");
        world.in_box("ln -sf ../../private setup/AGENTS.md").ok();
        terminal.press("l\r");
        wait_until("the agent", || world.has("seen"));
        assert_eq!(world.read("seen"), "be brief\n");
    });
}

#[test]
fn an_agent_that_makes_many_snapshots_can_still_be_undone() {
    scenario(|world| {
        add_shell_agent(world, "");
        as_agent(world, "rm README").ok();
        let id = world.json(&["inspect", "last"])["id"].to_string();
        for _ in 0..105 {
            world.safedev(&["snapshot"]).ok();
        }
        wait_until("pruning", || {
            world.safedev(&["snapshot"]).ok();
            world.json(&["snapshot", "list"])[3]["id"].as_u64() > Some(4)
        });
        world.safedev(&["rollback", "--action", &id, "--yes"]).ok();
        assert!(world.has("README"));
    });
}
