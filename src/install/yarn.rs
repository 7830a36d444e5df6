//! Yarn 1 and Berry. The program is the same for both, and the project decides which it is.

use std::collections::HashSet;
use std::path::Path;

use super::manifest::{self, Package};
use super::words::{Words, among};
use super::{Call, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms, hold};
use crate::base::text::typed_duration;

pub const YARN: Manager = Manager {
    name: "yarn",
    programs: &["yarn", "yarnpkg"],
    probe: "echo {} > package.json && : > yarn.lock && YARN_HTTP_RETRY=0 yarn add abbrev@1.1.1",
    // Berry would stop at Yarn 1's variable, so that setting is in the home's .yarnrc.
    defaults: &[("YARN_ENABLE_SCRIPTS", "false"), ("YARN_ENABLE_TELEMETRY", "false")],
    scripts: Scripts::Lifecycle,
    classify,
    on_terms,
    tidy: |_| Ok(()),
};

const TAKE_A_VALUE: &str = "--cwd --registry --cache-folder --modules-folder --global-folder --mode \
    --link-folder --mutex --network-timeout --network-concurrency --proxy --https-proxy --use-yarnrc \
    -p --package";
const REARRANGE: &str = "install remove dedupe rebuild unplug focus";
const ADD: &str = "add up upgrade upgrade-interactive import patch patch-commit";
const LOOKUP: &str = "info outdated audit npm search login logout owner tag team publish";

/// The operands start at the command, past any choice of a workspace.
fn read(call: &Call) -> Words {
    let mut words = Words::of(call, TAKE_A_VALUE, |operands| {
        let own = [REARRANGE, ADD, LOOKUP, "workspace workspaces global set dlx create"];
        let is_fetched = among(&operands[0], "dlx create") && operands.len() > 1;
        is_fetched || !own.iter().any(|commands| among(&operands[0], commands))
    });
    let skipped = match (words.operand(0), words.operand(1)) {
        ("workspace", _) | ("workspaces", "foreach") if words.operands.len() > 2 => 2,
        ("workspaces", "focus") => 1,
        _ => 0,
    };
    words.operands.drain(..skipped);
    words
}

fn is_berry(site: &Site) -> bool {
    let named = Package::nearest(site).unwrap_or_default().package_manager;
    site.nearest(".yarnrc.yml").is_some()
        || named.starts_with("yarn@") && !named.starts_with("yarn@1.")
        || site.nearest_text("yarn.lock").is_some_and(|lock| lock.contains("\n__metadata:"))
}

fn classify(call: &Call, site: &Site) -> Intent {
    let words = read(call);
    let describe =
        || manifest::describe(site, &["yarn.lock"], |top, text| is_current(site, top, text));
    let install = match (words.operand(0), words.operand(1)) {
        _ if words.has("--help -h --version -v") => return Intent::Local(call.as_typed()),
        ("dlx" | "create", _) | ("global", "add" | "upgrade" | "remove") | ("set", "version") => {
            Install::new(Lockfile::Bypassed)
        }
        (command, _) if among(command, ADD) => describe().unpinned(),
        (command, _) if command.is_empty() || among(command, REARRANGE) => {
            if words.has("--cwd --no-lockfile") { describe().unpinned() } else { describe() }
        }
        (command, _) if among(command, LOOKUP) => return Intent::Lookup(call.as_typed()),
        _ => return Intent::Local(call.as_typed()),
    };
    Intent::Install(match install.is_pinned() {
        true => install,
        false => install.caveat("Yarn before 4.10 cannot hold back versions under a day old."),
    })
}

fn on_terms(call: &Call, site: &Site, terms: Terms) -> Invocation {
    let words = read(call);
    let command = Some(words.operand(0)).filter(|word| !word.is_empty()).unwrap_or("install");
    let mut flags = Vec::new();
    // With scripts merely disabled, Berry still builds workspaces and what the manifest marks as built.
    if !terms.scripts && among(command, "install add up remove dedupe") && is_berry(site) {
        flags.extend((!words.has("--mode")).then(|| "--mode=skip-build".into()));
    }
    if terms.frozen && command == "install" && !words.has("--immutable --frozen-lockfile") {
        flags.push(if is_berry(site) { "--immutable" } else { "--frozen-lockfile" }.into());
    }
    // Berry 4 can be told to pass over variables that it does not know. Berry 3 stops at them.
    let mut invocation = words
        .with(call, flags)
        .set("YARN_ENABLE_SCRIPTS", terms.scripts)
        .set("YARN_ENABLE_STRICT_SETTINGS", false);
    if is_early_berry(site) {
        return invocation;
    }
    if terms.hold_new_versions {
        let own = site.settings(".yarnrc.yml", "npmMinimalAgeGate").into_iter().map(in_minutes);
        invocation = invocation.set("YARN_NPM_MINIMAL_AGE_GATE", hold(60.0, own));
    }
    invocation.set("YARN_IGNORE_SCRIPTS", !terms.scripts)
}

fn is_early_berry(site: &Site) -> bool {
    let top =
        site.nearest("yarn.lock").filter(|top| site.stat(&top.join("package.json")).is_some());
    let root = top.and_then(|top| Package::at(site, top));
    let mut names = site.settings(".yarnrc.yml", "yarnPath");
    names.push(root.or_else(|| Package::nearest(site)).unwrap_or_default().package_manager);
    let early = ["yarn@2.", "yarn@3.", "yarn-2.", "yarn-3.", "yarn-berry"];
    names.iter().any(|name| early.iter().any(|release| name.contains(release)))
}

/// Berry takes minutes, or a duration such as `3d`.
fn in_minutes(age: String) -> String {
    typed_duration(&age).map_or(age, |duration| duration.as_mins().to_string())
}

/// Each entry of either format starts with the `name@range` that it serves.
fn is_current(site: &Site, top: &Path, lock: &str) -> bool {
    let heads = lock.lines().filter(|line| !line.starts_with([' ', '#']));
    let locked: HashSet<_> = heads
        .flat_map(|head| head.trim_end_matches(':').split(", "))
        .map(|entry| entry.trim_matches('"').split("::").next().unwrap_or_default())
        .collect();
    let Some((root, here)) = Package::at(site, top).zip(Package::nearest(site)) else {
        return false;
    };
    [&root, &here].iter().flat_map(|manifest| manifest.wants()).all(|(name, range)| {
        range.starts_with("workspace:")
            || root.resolutions.contains_key(name)
            || ["", "npm:"].iter().any(|kind| locked.contains(&*format!("{name}@{kind}{range}")))
    })
}
