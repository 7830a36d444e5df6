//! pnpm and pnpx.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::manifest::{self, ANY_RANGE, Wants};
use super::words::{Words, among};
use super::{Call, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms, hold};

pub const PNPM: Manager = Manager {
    name: "pnpm",
    programs: &["pnpm", "pnpx", "pn", "pnx"],
    probe: "echo {} > package.json && pnpm add abbrev@1.1.1 --config.fetch-retries=0",
    // Up to version 10 it reads npm's variables instead.
    defaults: &[("pnpm_config_ignore_scripts", "true"), ("pnpm_config_update_notifier", "false")],
    scripts: Scripts::Lifecycle,
    classify,
    on_terms,
    tidy: |_| Ok(()),
};

const TAKE_A_VALUE: &str = "-C --dir -F --filter --filter-prod --reporter --loglevel --registry \
    --store-dir --state-dir --lockfile-dir --virtual-store-dir --modules-dir --node-linker --package \
    --allow-build --workspace-concurrency --network-concurrency --child-concurrency --cpu --os --libc \
    --package-import-method --env-file --resume-from --test-pattern";
const INSTALL: &str = "install i install-test it ci clean-install ic install-clean";
const REARRANGE: &str = "remove rm uninstall un uni prune dedupe rebuild rb fetch deploy unlink approve-builds patch-commit patch-remove";
const ADD: &str = "add update up upgrade link ln import patch";
const ELSEWHERE: &str = "dlx create self-update env runtime with";
const LOOKUP: &str = "view info show v search outdated audit ping whoami login logout adduser owner \
    access team token profile dist-tag deprecate publish unpublish pack doctor docs repo bugs store";
const RECURSIVE: &str = "recursive multi m";

fn is_dlx(call: &Call) -> bool {
    among(&call.program, "pnpx pnx")
}

pub(super) fn read(call: &Call) -> Words {
    if is_dlx(call) {
        return Words::of(call, TAKE_A_VALUE, |_| true);
    }
    let mut words = Words::of(call, TAKE_A_VALUE, |operands| {
        let own = [INSTALL, REARRANGE, ADD, LOOKUP, RECURSIVE];
        !own.iter().any(|commands| among(&operands[0], commands))
    });
    if among(words.operand(0), RECURSIVE) {
        words.operands.remove(0);
    }
    words
}

fn classify(call: &Call, site: &Site) -> Intent {
    let words = read(call);
    let command = if is_dlx(call) { "dlx" } else { words.operand(0) };
    let describe = || {
        manifest::describe(site, &["pnpm-lock.yaml"], |top, text| is_current(site, top, text))
            .caveat("pnpm runs only the scripts that its own settings allow as well.")
    };
    let is = |commands| among(command, commands);
    Intent::Install(match command {
        _ if command.is_empty() || words.has("--help -h --version -v") => {
            return Intent::Local(call.as_typed());
        }
        "audit" if words.has("--fix") => describe().unpinned(),
        _ if is(LOOKUP) => return Intent::Lookup(call.as_typed()),
        _ if is(ELSEWHERE) => Install::new(Lockfile::Bypassed),
        _ if is(INSTALL) && words.operands.len() > 1 || is(ADD) => describe().unpinned(),
        _ if is(INSTALL) || is(REARRANGE) => {
            match words.has("-g --global -C --dir --lockfile-dir --no-lockfile --fix-lockfile") {
                true => describe().unpinned(),
                false => describe(),
            }
        }
        _ if is("config c get set") => return Intent::Local(call.as_typed()),
        // With scripts off it would pass over the project's own pre and post scripts. And it is
        // not to install on the way, which it would then do with scripts on.
        _ => {
            let flags = ["--config.ignore-scripts=false", "--config.verify-deps-before-run=false"];
            return Intent::Local(words.with(call, flags.map(Into::into)));
        }
    })
}

fn on_terms(call: &Call, site: &Site, terms: Terms) -> Invocation {
    let words = read(call);
    let mut flags = Vec::new();
    if !(terms.scripts && words.has("--ignore-scripts")) {
        flags.push(format!("--config.ignore-scripts={}", !terms.scripts));
    }
    if terms.hold_new_versions {
        let own = [
            site.settings("pnpm-workspace.yaml", "minimumReleaseAge"),
            site.settings(".npmrc", "minimum-release-age"),
        ];
        flags.push(format!("--config.minimum-release-age={}", hold(60.0, own.concat())));
    }
    if terms.frozen && among(words.operand(0), "install i") {
        flags.push("--frozen-lockfile".into());
    }
    let contrary = if terms.scripts { "" } else { "--no-ignore-scripts --ignore-scripts=false" };
    let call = words.without(call, contrary);
    read(&call).with(&call, flags)
}

/// pnpm writes its YAML in one fixed shape, so the indentation tells what a line is.
fn is_current(site: &Site, top: &Path, lock: &str) -> bool {
    let (mut members, mut overridden) = (BTreeMap::<_, Wants>::new(), BTreeSet::new());
    let (mut section, mut member, mut dependency) = ("", "", "");
    for line in lock.lines().filter(|line| !line.trim().is_empty()) {
        let (key, value) = line.split_once(": ").unwrap_or((line.trim_end_matches(':'), ""));
        let [key, value] = [key, value].map(|word| word.trim().trim_matches(['\'', '"']));
        match (section, line.len() - line.trim_start().len()) {
            (_, 0) => section = key,
            ("overrides", 2) => drop(overridden.insert(key)),
            ("importers", 2) => {
                member = if key == "." { "" } else { key };
                members.entry(member).or_default();
            }
            ("importers", 6) => dependency = key,
            ("importers", 8) if key == "specifier" => {
                let range = if overridden.contains(dependency) { ANY_RANGE } else { value };
                members.entry(member).or_default().insert(dependency, range);
            }
            _ => {}
        }
    }
    manifest::are_locked(site, top, members)
}
