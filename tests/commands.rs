//! The command line's contract.
#![cfg(test)]

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use common::{Outcome, Terminal, World, assert_has, assert_lacks, scenario, wait_until};
use rustix::process::{Pid, Signal, kill_process};

/// Returns when the script has printed its first line.
fn started(world: &World, script: &str) -> Child {
    let mut child =
        world.command(&["run", "bash", "-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

#[test]
fn up_shows_its_stages_and_what_is_shared() {
    scenario(|world| {
        world.write("package.json", "{}");
        let shown = world.safedev(&["up"]).ok();
        let startup = if common::backend() == "lima" { "VM startup" } else { "Box startup" };
        let stages =
            ["Workspace", "Project profile", "Sandbox config", startup, "Final checks", "Ready"];
        assert!(
            stages.map(|stage| shown.find(&format!("✓ {stage}")).unwrap()).is_sorted(),
            "{shown}"
        );
        for fact in ["JavaScript (package.json)", "Not shared: your home folder", "Mode: normal"] {
            assert_has(&shown, fact);
        }
        assert_has(&world.safedev(&["up", "--mode", "Locked"]).ok(), "Mode: locked");
    });
}

#[test]
fn ps_lists_each_box_with_its_settings_and_use() {
    scenario(|world| {
        assert_eq!(world.json(&["ps"]), serde_json::json!([]));
        world.safedev(&["up", "--mode", "locked", "--backend", &common::backend()]).ok();
        wait_until("a measurement", || world.json(&["ps"])[0]["rss_bytes"].as_u64() > Some(0));
        let listed = &world.json(&["list"])[0];
        let name = listed["name"].as_str().unwrap();
        assert!(name.strip_prefix("safedev-shop-").is_some_and(|hex| hex.len() == 8), "{name}");
        assert_eq!(
            [&listed["status"], &listed["mode"], &listed["network"]],
            ["Running", "locked", "restricted"]
        );
        assert_eq!(listed["project"], world.project.to_str().unwrap());

        world.safedev(&["stop", "--all"]).ok();
        let table = world.safedev(&["ps"]).ok();
        let rows: Vec<Vec<_>> =
            table.lines().map(|line| line.split_whitespace().collect()).collect();
        assert_eq!(rows[0].join(" "), "STATUS VM MODE CPU% RSS ALLOC DISK NETWORK PROJECT");
        assert_eq!(rows[1][..5], ["Stopped", name, "locked", "-", "-"]);
    });
}

#[test]
fn run_passes_streams_status_and_folder() {
    scenario(|world| {
        world.write("a b/file", "");
        let mut command =
            world.command(&["run", "bash", "-c", "pwd; echo \"$1\" >&2; exit 7", "-", "--yes $x"]);
        let outcome = Outcome::of(command.current_dir(world.project.join("a b")));
        assert_eq!(
            (outcome.status, &*outcome.stdout, &*outcome.stderr),
            (Some(7), "/workspaces/shop/a b\n", "--yes $x\n")
        );

        world
            .on_host(
                "head -c 5000000 /dev/urandom > ../data; safedev run cat < ../data | cmp - ../data",
            )
            .ok();
        assert_eq!(world.on_host("safedev run yes | head -1").ok(), "y\n");
        assert_eq!(world.in_box("kill -KILL $$").status, Some(137));
        assert_eq!(world.in_box("sleep 600 & echo returned").ok(), "returned\n");
    });
}

#[test]
fn run_passes_signals_and_ends_its_program_when_it_is_killed() {
    scenario(|world| {
        let mut trapping = started(world, "trap 'exit 42' TERM; echo ready; sleep 600 & wait");
        kill_process(Pid::from_child(&trapping), Signal::TERM).unwrap();
        assert_eq!(trapping.wait().unwrap().code(), Some(42));

        let mut abandoned = started(world, "echo ready; exec sleep 314.159");
        abandoned.kill().and_then(|()| abandoned.wait()).unwrap();
        wait_until("the program to end", || {
            !world.in_box("cat /proc/[0-9]*/cmdline").stdout.contains("314.159")
        });
    });
}

#[test]
fn a_plain_shell_works_on_a_pipe_and_on_a_terminal() {
    scenario(|world| {
        let mut shell =
            world.command(&["shell"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        shell.stdin.take().unwrap().write_all(b"echo $USER; exit 3").unwrap();
        let output = shell.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(3), &b"dev\n"[..]));

        let mut command = world.command(&["shell"]);
        command.env("SAFEDEV_NO_TUI", "1");
        let mut terminal = Terminal::spawn(command, 24, 80);
        terminal.wait_for("/workspaces/shop $");
        terminal.resize(33, 111);
        terminal.press("until [ \"$(stty size)\" = '33 111' ]; do sleep 0.05; done; echo $((6*7)); sleep 600\r");
        terminal.wait_for("42");
        terminal.signal(Signal::HUP);
        assert_eq!(terminal.exit_status(), 129);
        terminal.assert_restored();
    });
}

#[test]
fn inspect_shows_only_what_changed_during_the_action() {
    scenario(|world| {
        world.in_box("mkdir -p old/deep; echo 1 > old/deep/file").ok();
        world.safedev(&["inspect", "last"]).ok();
        world.write("by-the-host", "before");
        assert_eq!(world.in_box("echo more >> README; mv old new; exit 2").status, Some(2));
        world.write("later", "after");

        let action = world.json(&["inspect", "last"]);
        assert_eq!(
            (&action["id"], &action["status"], &action["kind"]),
            (&2.into(), &2.into(), &"run".into())
        );
        assert_eq!(
            action["outline"],
            serde_json::json!(["~ README", "+ new/deep/file", "- old/deep/file"])
        );
        assert_has(&world.safedev(&["diff", "--action", "2"]).ok(), "+more");

        world.safedev(&["rollback", "--action", "2", "--yes"]).ok();
        assert_eq!(world.read("README"), "hello\n");
        assert!(
            world.has("old/deep/file")
                && !world.has("new")
                && world.has("by-the-host")
                && world.has("later")
        );
    });
}

#[test]
fn rollback_previews_backs_up_and_can_be_undone() {
    scenario(|world| {
        world.write(".gitignore", "ignored\n");
        world.write("ignored/file", "one");
        let id = world.json(&["snapshot"])["id"].to_string();
        world.in_box("rm -r ignored; echo planted >> ~/.bashrc").ok();
        world.in_box("echo new > new").ok();

        let asked = world.safedev(&["rollback"]);
        assert_has(
            &asked.stdout,
            &format!("Roll back to snapshot {id} (requested): 1 file added, 2 files removed"),
        );
        assert_has(&asked.failed(), "pass --yes");
        assert!(world.has("new"));

        let mut terminal = world.terminal(&["rollback"]);
        terminal.wait_for("[y/N]");
        terminal.press("y\r");
        assert_eq!(terminal.exit_status(), 0);
        assert_eq!((&*world.read("ignored/file"), world.has("new")), ("one", false));
        world.in_box("test -e ~/.bashrc").failed();

        world.safedev(&["stop"]).ok();
        world.safedev(&["rollback", "--undo", "--yes"]).ok();
        assert!(world.has("new") && !world.has("ignored"));
        world.safedev(&["rollback", &id, "--yes", "--", "ignored/file"]).ok();
        assert!(world.has("new") && world.has("ignored/file"));
    });
}

#[test]
fn the_very_first_command_can_be_rolled_back() {
    scenario(|world| {
        world.write("unsaved", "work");
        world.in_box("rm unsaved").ok();
        world.in_box("true").ok();
        world.safedev(&["rollback", "--yes"]).ok();
        assert_eq!(world.read("unsaved"), "work");
    });
}

#[test]
fn rollback_ends_what_the_undone_action_left_running_and_nothing_else() {
    scenario(|world| {
        world.in_box("setsid sleep 100.001 >/dev/null 2>&1 & sleep 0.1").ok();
        world.safedev(&["snapshot"]).ok();
        world
            .in_box("sleep 0.1; touch planted; setsid sleep 100.002 >/dev/null 2>&1 & sleep 0.1")
            .ok();
        assert_has(&world.safedev(&["rollback", "--yes"]).ok(), "Ends: sleep 100.002");
        let processes = world.in_box("cat /proc/[0-9]*/cmdline").stdout;
        assert_has(&processes, "100.001");
        assert_lacks(&processes, "100.002");
    });
}

#[test]
fn destroy_says_what_goes_and_keeps_files_and_commits() {
    scenario(|world| {
        world.in_box("echo token > ~/login; echo a > a; git add a; git commit -qm 'made in the box'; echo b > b").ok();
        let asked = world.safedev(&["destroy"]);
        assert_has(&asked.stdout, "its home folder");
        assert_has(&asked.failed(), "pass --yes");
        assert_eq!(world.json(&["ps"])[0]["status"], "Running");

        world.safedev(&["destroy", "--yes"]).ok();
        assert_eq!(
            world.on_host("git log -1 --format=%s; git status --short; cat a b").ok(),
            "made in the box\n?? b\na\nb\n"
        );
        assert_eq!(world.state.join("boxes").read_dir().unwrap().count(), 0);
        world.in_box("cat ~/login").failed();
    });
}

#[test]
fn odd_paths_and_twin_names_each_get_their_own_box() {
    scenario(|world| {
        let (odd, twin) =
            (world.add_repo("it's a, \"café\" $(x)"), world.add_repo("elsewhere/shop"));
        world.on_host("ln -s shop ../link").ok();
        let name_at = |folder: &std::path::Path| {
            let script = "cat README >&2 && echo $SAFEDEV_BOX";
            world.safedev(&["--project", folder.to_str().unwrap(), "run", "sh", "-c", script]).ok()
        };
        assert_has(&name_at(&odd), "safedev-it-s-a-caf-x-");
        assert_ne!(name_at(&twin), name_at(&world.project));
        assert_eq!(name_at(&world.home.join("link")), name_at(&world.project));
    });
}

#[test]
fn trust_is_never_inherited() {
    scenario(|world| {
        world.safedev(&["net", "allow", "private.test"]).ok();
        let inner = world.add_repo("shop/inner");
        assert_has(
            &Outcome::of(world.command(&["run", "true"]).current_dir(inner)).failed(),
            "inside the project",
        );

        world.on_host("mv ../shop ../old; mkdir ../shop").ok();
        assert_has(&world.safedev(&["run", "true"]).failed(), "not the folder that SafeDev knew");
        world.safedev(&["up", "--yes"]).ok();
        assert!(world.client().project().state.allow.is_empty());
    });
}

#[test]
fn inspect_shows_the_processes_that_were_seen_and_rollback_warns_of_a_moved_head() {
    scenario(|world| {
        world.safedev(&["snapshot"]).ok();
        let script = "echo ready; sh -c 'until [ -e go ]; do sleep 0.05; done'; git commit -qm second --allow-empty";
        let mut running = started(world, script);
        let tree = || world.json(&["inspect", "last"])["processes"].to_string();
        wait_until("the child to be seen", || tree().contains("\"  sh -c 'until"));
        world.write("go", "");
        assert!(running.wait().unwrap().success());

        assert_has(&tree(), "[\"bash -c ");
        assert!(world.json(&["inspect", "last"])["backend_command"].is_string());
        assert_has(&world.safedev(&["rollback", "--yes"]).ok(), "Warning: HEAD has moved");
        assert_eq!(world.on_host("git log -1 --format=%s").ok(), "second\n");
    });
}

#[test]
fn private_dependency_folders_stay_off_the_host_and_are_still_rolled_back() {
    scenario(|world| {
        world.set_config("private_dependencies = true");
        world.write("node_modules/native.node", "for the host");
        world.write("packages/web/package.json", "{}");
        world.in_box("echo first > node_modules/native.node").ok();
        world.safedev(&["snapshot"]).ok();
        world
            .in_box("echo second | tee node_modules/native.node packages/web/node_modules/new")
            .ok();
        assert_eq!(
            world.json(&["inspect", "last"])["changes"],
            serde_json::json!({ "added": 1, "modified": 1, "removed": 0 })
        );
        assert!(!world.has("packages/web/node_modules/new"));

        world.safedev(&["rollback", "--yes"]).ok();
        assert_eq!(
            world.in_box("cat node_modules/*; ls packages/web/node_modules").ok(),
            "first\n"
        );
        world.safedev(&["stop"]).ok();
        assert_eq!(
            (&*world.read("node_modules/native.node"), world.has(".venv")),
            ("for the host", false)
        );
    });
}

#[test]
fn completions_and_the_man_page_know_every_command() {
    scenario(|world| {
        let complete =
            "eval \"$(safedev completions Bash)\"; COMP_WORDS=(safedev roll) COMP_CWORD=1
            _safedev safedev roll safedev; echo $COMPREPLY";
        assert_eq!(world.on_host(complete).ok(), "rollback\n");
        assert_has(&world.safedev(&["man"]).ok(), "safedev rollback [OPTIONS]");
        assert!(!world.state.exists());
    });
}

#[test]
fn a_diff_shows_the_text_of_many_files_and_large_ones() {
    scenario(|world| {
        world.safedev(&["snapshot"]).ok();
        world.on_host("for n in $(seq 100 130); do { seq 150000; echo mark $n; } > f$n; done").ok();
        let diff = world.safedev(&["diff"]).ok();
        let lines = diff.lines().filter(|line| line.starts_with('f') || line.contains("mark"));
        let expected = (100..=130).flat_map(|n| [format!("f{n}: added"), format!("+mark {n}")]);
        assert_eq!(lines.map(str::trim).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    });
}

#[test]
fn an_outline_folds_bytecode_and_names_a_build_cache() {
    scenario(|world| {
        let script = "mkdir -p a/__pycache__ target; touch a/__pycache__/{1,2}.pyc
            echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG";
        world.in_box(script).ok();
        assert_eq!(
            world.json(&["inspect", "last"])["outline"],
            serde_json::json!(["  a/__pycache__/  2 files added", "+ target (build cache)"])
        );
    });
}
