//! Real toolchains and real agents, from mirrors of what `.ci/toolchains` has fetched.
#![cfg(test)]

mod common;
#[path = "toolchains/mirrors.rs"]
mod mirrors;

use std::path::PathBuf;

use common::{Outcome, Tool, World, assert_has, scenario_with};

/// The folder that the script fills. As a tool, it is in reach of every user that a test runs as.
const FETCHED: Tool = Tool("toolchain-mirrors");
const HIDDEN: &str =
    "node npm npx pnpm python3 pip pip3 cargo rustc go tilt cc gcc ld as codex claude";

fn fetched(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let mut folders = std::env::split_paths(&path);
    let tool =
        folders.find_map(|it| Some(it.ancestors().find(|it| it.ends_with(FETCHED.0))?.to_owned()));
    tool.unwrap().join(name)
}

/// Starts the box from a view of this machine in which none of its toolchains can run.
fn up_on_a_bare_host(world: &World) -> String {
    let script = format!(
        "for name in {HIDDEN}; do for file in $(type -ap $name); do \
         mount --bind /dev/null $file || exit; done; done; exec safedev up"
    );
    let program = world.on_host("dirname $(command -v safedev)").ok();
    let mut up = std::process::Command::new("unshare");
    up.args(["--map-root-user", "--mount", "bash", "-c", &script]).current_dir(&world.project);
    up.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", program.trim()));
    Outcome::of(&mut up).ok()
}

#[test]
fn a_monorepo_builds_on_a_host_that_lends_nothing() {
    scenario_with(&[FETCHED], |world| {
        let _conda = mirrors::conda(world, fetched("conda"));
        let package = r#"{"packageManager": "pnpm@10.13.1", "scripts": {"build": "node main.js"}}"#;
        for (name, text) in [
            (".nvmrc", "22\n"),
            ("web/package.json", package),
            ("web/main.js", "console.log('built with Node', process.version)"),
            ("core/Cargo.toml", "[package]\nname = 'engine'\nedition = '2021'\n"),
            ("core/src/main.rs", r#"fn main() { println!("built with Rust") }"#),
            ("jobs/.python-version", "3.12\n"),
            ("jobs/pyproject.toml", "[project]\nname = 'jobs'\nversion = '1'\n"),
            ("jobs/main.py", "import sqlite3, ssl, sys\nprint('built with Python', sys.version)"),
            ("api/go.mod", "module api\n\ngo 1.22\n"),
            ("api/main.go", "package main\nfunc main() { print(\"built with Go\\n\") }\n"),
            ("Tiltfile", "local_resource('built-with-tilt', 'true')\n"),
        ] {
            world.write(name, text);
        }
        let shown = up_on_a_bare_host(world);
        for title in ["JavaScript", "pnpm", "Rust", "Python", "Go", "Tilt", "C compiler"] {
            let line = shown.lines().find(|line| line.contains(&format!("{title} (")));
            assert!(line.is_some_and(|it| it.ends_with("from conda-forge")), "{title}: {shown}");
        }
        for (script, expected) in [
            ("cd web && pnpm run build", "built with Node v22."),
            ("cd core && cargo run --offline", "built with Rust"),
            ("cd jobs && python3 -m venv .venv && .venv/bin/python main.py", "Python 3.12."),
            ("cd api && go build && ./api 2>&1", "built with Go"),
            ("tilt alpha tiltfile-result", "built-with-tilt"),
        ] {
            assert_has(&world.safedev(&["run", "--yes", "bash", "-c", script]).ok(), expected);
        }
    });
}

#[test]
fn the_real_agents_are_installed_on_a_host_without_node() {
    scenario_with(&[FETCHED], |world| {
        let _conda = mirrors::conda(world, fetched("conda"));
        let _npm = mirrors::npm(world, fetched("npm"));
        up_on_a_bare_host(world);
        let mut news = String::new();
        for agent in ["codex", "claude"] {
            let launched = world.safedev(&[agent, "--yes", "--", "--version"]);
            news += &launched.stderr;
            assert_has(&launched.ok().to_lowercase(), agent);
        }
        assert_has(&news, "Installing nodejs");
        assert_has(&news, "Installing @openai/codex");
    });
}
