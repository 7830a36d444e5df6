//! pnpm, Yarn and bun.

use serde_json::json;

use crate::common::registry::{self, MARKER, TOKEN};
use crate::common::{World, assert_has, assert_lacks};
use crate::{afresh, approved, assert_asks, by_full_path, set_mode, with_tool};

/// The project's own settings ask for scripts and new versions.
fn journey(world: &World, program: &str, lockfile: &str, can_hold: bool) {
    let server = registry::start(world);
    let depend_on = |fresh| {
        let manifest = json!({
            "name": "shop",
            "dependencies": { "marker": "^1.0.0", "fresh": fresh },
            "trustedDependencies": ["marker"],
            "scripts": { "prehello": "echo before > said", "hello": "echo hello >> said" },
        });
        world.write("package.json", &manifest.to_string());
    };
    let installed =
        || (world.read("node_modules/fresh/package.json").contains("1.1.0"), world.has(MARKER));
    let install = &format!("{program} install");
    depend_on("^1.0.0");

    assert_asks(world, install);
    let said = approved(world, install);
    assert_eq!(said.stderr.contains("cannot hold back"), program == "yarn");
    said.ok();
    assert_eq!(installed(), (!can_hold, true), "normal");
    world.in_box(&format!("{program} run hello")).ok();
    let before = if world.has(".yarnrc.yml") { "" } else { "before\n" };
    assert_eq!(world.read("said"), format!("{before}hello\n"), "Berry has no pre scripts");
    approved(world, &by_full_path(install)).ok();
    assert!(!installed().1, "by its full path");

    set_mode(world, "trusted");
    afresh(world, &[], &format!("rm {lockfile}; {install}")).ok();
    assert_eq!(installed(), (true, true), "trusted");

    set_mode(world, "locked");
    let said = approved(world, &format!("{install} 2>&1")).ok();
    assert_has(&said, "marker@1.0.0: touch");
    assert_eq!(installed(), (true, false), "locked");
    depend_on("1.0.0");
    assert_has(&approved(world, install).failed(), &format!("{lockfile} is out of date"));
    server.requests().iter().for_each(|request| assert_lacks(&request.head, TOKEN));
}

fn pnpm(world: &World) {
    let settings =
        "dangerouslyAllowAllBuilds: true\nsideEffectsCache: false\nminimumReleaseAge: 0\n";
    world.write("pnpm-workspace.yaml", settings);
    journey(world, "pnpm", "pnpm-lock.yaml", true);
}

#[test]
fn pnpm_10() {
    with_tool("pnpm@10.34.11", |world| {
        pnpm(world);
    });
}

#[test]
fn pnpm_12() {
    with_tool("pnpm@12.31.0", |world| {
        pnpm(world);
    });
}

#[test]
fn yarn_1() {
    with_tool("yarn@1.22.22", |world| journey(world, "yarn", "yarn.lock", false));
}

#[test]
fn yarn_berry() {
    with_tool("@yarnpkg/cli-dist@4.19.0", |world| {
        let user = format!(
            "npmRegistryServer: http://registry.test:4873\nnpmAuthToken: {TOKEN}\n\
             unsafeHttpWhitelist:\n  - \"*.test\"\n"
        );
        world.write("../.yarnrc.yml", &user);
        let own = "nodeLinker: node-modules\nenableScripts: true\nnpmMinimalAgeGate: 0\n";
        world.write(".yarnrc.yml", own);
        journey(world, "yarn", "yarn.lock", true);
    });
}

#[test]
fn bun() {
    with_tool("bun@1.5.0", |world| journey(world, "bun", "bun.lock", true));
}
