//! pip, uv and Poetry. A script is a build from source.

use std::process::Command;

use crate::common::http::Server;
use crate::common::registry::MARKER;
use crate::common::{Outcome, World, assert_has, assert_lacks};
use crate::{afresh, approved, assert_asks, by_full_path, set_mode, with_tool};

const INDEX: &str = "http://ann:secret@registry.test:4874/simple/";

/// Also points the user's pip and uv at it.
fn start_index(world: &World) -> Server {
    let folder = world.root.join("index");
    world.write(folder.join("make.py"), include_str!("index.py"));
    Outcome::of(Command::new("/usr/bin/python3").arg("make.py").current_dir(&folder)).ok();
    let pip = format!("[global]\nindex-url = {INDEX}\ntrusted-host = registry.test files.test\n");
    world.write("../.config/pip/pip.conf", &pip);
    world.write("../.config/uv/uv.toml", &format!("[[index]]\nurl = '{INDEX}'\ndefault = true\n"));
    Server::start(4874, move |request| {
        let name = request.path.trim_end_matches('/').rsplit('/').next()?;
        let kind = if name.contains('.') {
            "application/octet-stream"
        } else {
            "application/vnd.pypi.simple.v1+json"
        };
        Some((kind, std::fs::read(folder.join(name)).ok()?))
    })
}

fn depend_on(world: &World, packages: &str) {
    let project = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'";
    let poetry = "[tool.poetry]\npackage-mode = false\n\
        source = [{ name = 'ours', url = 'http://registry.test:4874/simple/' }]";
    world.write("pyproject.toml", &format!("{project}\ndependencies = [{packages}]\n{poetry}\n"));
}

fn fresh(world: &World) -> String {
    world.on_host("find . -name fresh.py -exec /usr/bin/python3 {} ';'").ok()
}

#[track_caller]
fn assert_builds_nothing(world: &World, script: &str) {
    let outcome = approved(world, &format!("({script}) 1>&2"));
    assert_lacks(&outcome.stderr, "was not run");
    assert_has(&outcome.failed(), "marker");
    assert!(!world.has(MARKER));
}

#[test]
fn pip() {
    with_tool("pip==26.3.1", |world| {
        let server = start_index(world);
        let install = "pip install --target lib -r requirements.txt";
        world.write("requirements.txt", "fresh\nmarker\n");
        assert_asks(world, install);
        approved(world, install).ok();
        assert_eq!((&*fresh(world), world.has(MARKER)), ("fresh 1.0.0\n", true));

        let module = &format!("/usr/bin/python3 -m {install} --retries 0");
        assert_has(&afresh(world, &[], module).failed(), "it is a registry");
        assert_builds_nothing(world, module);

        set_mode(world, "trusted");
        afresh(world, &[], install).ok();
        assert_eq!((&*fresh(world), world.has(MARKER)), ("fresh 1.1.0\n", true));

        set_mode(world, "locked");
        assert_has(&approved(world, install).failed(), "only what a lockfile pins");
        world.write("requirements.txt", "fresh==1.1.0\n");
        approved(world, install).ok();
        assert_eq!(fresh(world), "fresh 1.1.0\n");
        world.write("requirements.txt", "marker==1.0.0\n");
        assert_builds_nothing(world, install);
        server
            .requests()
            .iter()
            .for_each(|it| assert_lacks(&it.head.to_lowercase(), "authorization"));
    });
}

/// Ends in locked mode, with a version under a day old in the lockfile.
fn journey(world: &World, install: &str, lockfile: &str) {
    depend_on(world, "'fresh', 'marker'");
    assert_asks(world, install);
    approved(world, install).ok();
    assert_eq!((&*fresh(world), world.has(MARKER)), ("fresh 1.0.0\n", true));
    assert_lacks(&world.read(lockfile), "exclude-newer");
    assert_builds_nothing(world, &by_full_path(install));

    set_mode(world, "trusted");
    afresh(world, &[], &format!("rm {lockfile}; {install}")).ok();
    assert_eq!((&*fresh(world), world.has(MARKER)), ("fresh 1.1.0\n", true));

    set_mode(world, "locked");
    assert_builds_nothing(world, install);
    depend_on(world, "'fresh', 'six'");
    assert_has(&approved(world, install).failed(), &format!("{lockfile} is out of date"));
}

#[test]
fn uv() {
    with_tool("uv==0.14.0", |world| {
        let _server = start_index(world);
        journey(world, "uv sync", "uv.lock");

        set_mode(world, "normal");
        let run = "uv run python -m fresh";
        depend_on(world, "'fresh', 'marker', 'six'");
        assert_asks(world, run);
        assert_eq!(approved(world, run).ok(), "fresh 1.1.0\n", "the hold spares what is locked");
        assert_eq!(world.in_box(run).ok(), "fresh 1.1.0\n", "in sync, it does not ask");
        assert_builds_nothing(world, &by_full_path("uv pip install --target lib marker"));
        approved(world, "uv pip install --target lib marker").ok();
        assert!(world.has(MARKER));
    });
}

#[test]
fn poetry() {
    with_tool("poetry==2.5.4", |world| {
        let _server = start_index(world);
        world.write("poetry.toml", "[virtualenvs]\nin-project = true\noptions.no-pip = true\n");
        journey(world, "poetry install", "poetry.lock");
    });
}
