//! npm and npx.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use super::manifest::{self, Package};
use super::words::Words;
use super::{
    Call, DAY_IN_SECONDS, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms,
    days_ago, hold,
};
use crate::base::text::printable;

pub const NPM: Manager = Manager {
    name: "npm",
    programs: &["npm", "npx"],
    probe: "npm cache add abbrev@1.1.1 --fetch-retries=0",
    // The environment beats a repo's .npmrc, which would beat a file of ours. `npm run` blanks the
    // lower-case variable for its script, so the upper-case one is for an npm nested in that.
    defaults: &[
        ("npm_config_ignore_scripts", "true"),
        ("NPM_CONFIG_IGNORE_SCRIPTS", "true"),
        // A tool that looks for its own next version would be held at the registry as an install.
        ("npm_config_update_notifier", "false"),
        ("NO_UPDATE_NOTIFIER", "1"),
        ("NO_UPDATE_CHECK", "1"),
    ],
    scripts: Scripts::Lifecycle,
    classify,
    on_terms,
    tidy: |_| Ok(()),
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Installs what the manifest names, and any packages that follow it.
    Install,
    /// Changes what is installed, within the lockfile.
    Rearrange,
    Update,
    Exec,
    Init,
    Audit,
    RunScript,
    Lookup,
    Local,
}

const COMMANDS: &[(Kind, &str)] = &[
    (
        Kind::Install,
        "install add i in ins inst insta instal isnt isnta isntal isntall install-test it",
    ),
    (Kind::Install, "ci clean-install ic install-clean isntall-clean install-ci-test cit"),
    (Kind::Install, "clean-install-test sit link ln"),
    (Kind::Rearrange, "uninstall unlink remove rm r un prune dedupe ddp rebuild rb"),
    (Kind::Update, "update u up upgrade udpate"),
    (Kind::Exec, "exec x"),
    (Kind::Init, "init create innit"),
    (Kind::Audit, "audit"),
    (Kind::RunScript, "run run-script rum urn test tst t start stop restart version verison"),
    (Kind::Lookup, "view info show v search find s se outdated ping whoami doctor diff find-dupes"),
    (Kind::Lookup, "login adduser logout owner author access team org token profile dist-tag"),
    (
        Kind::Lookup,
        "docs home repo bugs issues star stars unstar deprecate publish unpublish pack cache",
    ),
    (
        Kind::Local,
        "ls list la ll config c get set pkg prefix root explain why query help fund sbom",
    ),
];

/// The flags whose value could be taken for a command or a package.
const TAKE_A_VALUE: &str = "-C -w -c -p -L -m --prefix --workspace --call --package --registry --cache \
    --userconfig --globalconfig --loglevel --tag --omit --include --before --scope --location --otp \
    --script-shell --node-options --install-strategy --audit-level --cpu --os --libc --save-prefix --message \
    --min-release-age";

const LOCKFILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];

/// The operands are what follows the command.
pub(super) fn read(call: &Call) -> (Kind, Words) {
    if call.program == "npx" {
        return (Kind::Exec, Words::of(call, TAKE_A_VALUE, |operands| !operands.is_empty()));
    }
    // To npm itself, -p is --parseable.
    let mut words = Words::of(call, &TAKE_A_VALUE.replace(" -p ", " "), |_| false);
    // An unlisted flag's value may come first, so the command is the first word that is one.
    let command =
        words.operands.iter().enumerate().find_map(|(at, word)| Some((at, kind_of(word)?)));
    let Some((at, kind)) = command else { return (Kind::Local, words) };
    words.operands.drain(..=at);
    (kind, words)
}

/// npm also takes camelCase, and any start of a command that is unambiguous.
fn kind_of(word: &str) -> Option<Kind> {
    let dashed =
        |c: char| c.is_ascii_uppercase().then_some('-').into_iter().chain(c.to_lowercase());
    let word: String = word.chars().flat_map(dashed).collect();
    let commands = || {
        COMMANDS.iter().flat_map(|(kind, names)| names.split(' ').map(move |name| (*kind, name)))
    };
    let exact = commands().find(|(_, name)| *name == word);
    let mut longer = commands().filter(|(_, name)| !word.is_empty() && name.starts_with(&word));
    let abbreviated = || longer.next().filter(|(kind, _)| longer.all(|(other, _)| other == *kind));
    exact.or_else(abbreviated).map(|(kind, _)| kind)
}

fn classify(call: &Call, site: &Site) -> Intent {
    let (kind, words) = read(call);
    let unpinned = || Intent::Install(Install::new(Lockfile::Bypassed));
    match kind {
        _ if words.has("--help -h --version -v") => Intent::Local(call.as_typed()),
        Kind::Local => Intent::Local(call.as_typed()),
        Kind::Lookup => Intent::Lookup(call.as_typed()),
        Kind::Audit if words.operand(0) != "fix" => Intent::Lookup(call.as_typed()),
        Kind::Init if words.operands.is_empty() => Intent::Local(call.as_typed()),
        // With scripts off npm would pass over the project's own pre and post scripts.
        Kind::RunScript if words.has("--ignore-scripts") => Intent::Local(call.as_typed()),
        Kind::RunScript => Intent::Local(words.with(call, ["--ignore-scripts=false".into()])),
        Kind::Exec if !words.has("-p --package") && manifest::has_tool(site, words.operand(0)) => {
            Intent::Local(call.as_typed())
        }
        Kind::Exec | Kind::Init => unpinned(),
        _ if words.has("-g --global") => unpinned(),
        kind => {
            let install = describe(site);
            let keeps_to_it =
                kind == Kind::Rearrange || kind == Kind::Install && words.operands.is_empty();
            let ignores_it = words.has("--no-package-lock --package-lock --prefix -C");
            Intent::Install(if keeps_to_it && !ignores_it { install } else { install.unpinned() })
        }
    }
}

fn on_terms(call: &Call, site: &Site, terms: Terms) -> Invocation {
    let (_, words) = read(call);
    let mut flags = Vec::new();
    // The last flag beats earlier ones, the environment and every .npmrc.
    if !(terms.scripts && words.has("--ignore-scripts")) {
        flags.push(format!("--ignore-scripts={}", !terms.scripts));
    }
    if terms.hold_new_versions {
        let own =
            |key: &str| [site.settings(".npmrc", key), words.values(&format!("--{key}"))].concat();
        let by_age = days_ago(hold(DAY_IN_SECONDS, own("min-release-age")));
        let by_date = own("before").into_iter().filter_map(|date| {
            date.parse::<Timestamp>().or_else(|_| format!("{date}T00:00Z").parse()).ok()
        });
        flags.push(format!("--before={:.0}", by_date.fold(by_age, Timestamp::min)));
    }
    words.with(call, flags)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    packages: BTreeMap<String, Package>,
}

fn describe(site: &Site) -> Install {
    let mut scripts = Vec::new();
    let mut install = manifest::describe(site, &LOCKFILES, |top, text| {
        let lock: Lock = serde_json::from_str(text).unwrap_or_default();
        for (path, package) in lock.packages.iter().filter(|(_, it)| it.has_install_script) {
            if let Some((_, name)) = path.rsplit_once("node_modules/") {
                scripts.push(printable(format!("{name}@{}", package.version)));
            }
        }
        let members = lock.packages.iter().filter(|(path, _)| !path.contains("node_modules/"));
        // npm has no flag to keep to its lockfile, and would resolve what that lacks afresh.
        let has = |path: &Path| path.to_str().is_some_and(|path| lock.packages.contains_key(path));
        let is_whole = |(path, member): (&String, &Package)| {
            let above = Path::new(path).ancestors();
            member
                .needs()
                .all(|name| above.clone().any(|at| has(&at.join("node_modules").join(name))))
        };
        let lock_entry =
            |folder: &Path| lock.packages.get_key_value(folder.strip_prefix(top).ok()?.to_str()?);
        let mut workspaces = manifest::workspaces(site, top).into_iter();
        workspaces.all(|folder| lock_entry(&folder).is_some_and(is_whole))
            && lock_entry(top).is_some_and(is_whole)
            && manifest::are_locked(
                site,
                top,
                members.map(|(path, it)| (&**path, it.wants())).collect(),
            )
    });
    install.scripts.append(&mut scripts);
    install
}
