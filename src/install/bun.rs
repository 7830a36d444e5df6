//! bun and bunx.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::manifest::{self, Package};
use super::words::{Words, among};
use super::{Call, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms, hold};

pub const BUN: Manager = Manager {
    name: "bun",
    programs: &["bun", "bunx"],
    probe: "echo {} > package.json && BUN_CONFIG_HTTP_RETRY_COUNT=0 bun add abbrev@1.1.1",
    // It reads npm's variables.
    defaults: &[],
    scripts: Scripts::Lifecycle,
    classify,
    on_terms,
    tidy: |_| Ok(()),
};

const TAKE_A_VALUE: &str = "--cwd -F --filter --registry --cache-dir --backend --linker --omit --cpu \
    --os --package --env-file --network-concurrency --concurrent-scripts --minimum-release-age \
    -e --eval --print -r --preload";
const INSTALL: &str = "install i ci";
const REARRANGE: &str = "remove rm r uninstall prune dedupe";
const ADD: &str = "add a update up link patch patch-commit";
const LOOKUP: &str = "info outdated audit publish pm";

fn read(call: &Call) -> Words {
    if call.program == "bunx" {
        let mut words = Words::of(call, TAKE_A_VALUE, |_| true);
        words.operands.insert(0, "x".into());
        return words;
    }
    Words::of(call, TAKE_A_VALUE, |operands| {
        let is_own = [INSTALL, REARRANGE, ADD, LOOKUP].iter().any(|list| among(&operands[0], list));
        !is_own && (operands[0] != "x" || operands.len() > 1)
    })
}

fn classify(call: &Call, site: &Site) -> Intent {
    let words = read(call);
    let describe = || {
        manifest::describe(site, &["bun.lock", "bun.lockb"], |top, text| {
            is_current(site, top, text)
        })
        .caveat("bun runs only the scripts of dependencies that it trusts as well.")
    };
    let local = || Intent::Local(call.as_typed());
    Intent::Install(match (words.operand(0), words.operand(1)) {
        _ if words.has("--help -h --version -v -e --eval --print") => return local(),
        ("x", tool) if !words.has("-p --package") && manifest::has_tool(site, tool) => {
            return local();
        }
        ("x" | "create" | "c" | "init", _) => Install::new(Lockfile::Bypassed)
            .caveat("This command cannot hold back versions under a day old."),
        ("pm", "trust") => {
            describe().caveat("This command exists to run scripts, whatever is chosen.")
        }
        ("audit", "fix") => describe().unpinned(),
        (command, _) if among(command, LOOKUP) => return Intent::Lookup(call.as_typed()),
        (command, added) if among(command, ADD) || among(command, INSTALL) && !added.is_empty() => {
            describe().unpinned()
        }
        (command, _) if among(command, INSTALL) || among(command, REARRANGE) => {
            if words.has("-g --global --cwd") { describe().unpinned() } else { describe() }
        }
        _ => return local(),
    })
}

fn on_terms(call: &Call, site: &Site, terms: Terms) -> Invocation {
    let words = read(call);
    let mut flags = Vec::new();
    if [INSTALL, REARRANGE, ADD].iter().any(|commands| among(words.operand(0), commands)) {
        flags.extend((!terms.scripts).then(|| "--ignore-scripts".into()));
        flags.extend(terms.frozen.then(|| "--frozen-lockfile".into()));
        if terms.hold_new_versions {
            let own = [
                site.settings("bunfig.toml", "minimumReleaseAge"),
                words.values("--minimum-release-age"),
            ];
            flags.push(format!("--minimum-release-age={}", hold(1.0, own.concat())));
        }
    }
    words
        .with(call, flags)
        .set("npm_config_ignore_scripts", !terms.scripts)
        .set("NPM_CONFIG_IGNORE_SCRIPTS", !terms.scripts)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    workspaces: BTreeMap<String, Package>,
}

/// The lockfile is JSON but for a comma at the end of a line before a closing bracket.
fn is_current(site: &Site, top: &Path, lock: &str) -> bool {
    let mut json = String::new();
    for line in lock.lines().map(str::trim) {
        if line.starts_with(['}', ']']) && json.ends_with(',') {
            json.pop();
        }
        json.push_str(line);
    }
    let lock: Lock = serde_json::from_str(&json).unwrap_or_default();
    let members = lock.workspaces.iter().map(|(folder, locked)| (&**folder, locked.wants()));
    manifest::are_locked(site, top, members.collect())
}
