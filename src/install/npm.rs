//! npm and npx.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{Call, Install, Intent, Invocation, Lockfile, Manager, Site, Terms};
use crate::base::text::printable;

pub const NPM: Manager = Manager {
    name: "npm",
    programs: &["npm", "npx"],
    probe: &["npm", "cache", "add", "abbrev@1.1.1", "--fetch-retries=0"],
    // The environment beats a repo's .npmrc, which would beat a file of ours.
    defaults: &[("npm_config_ignore_scripts", "true"), ("npm_config_update_notifier", "false")],
    classify,
    on_terms,
};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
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
    --script-shell --node-options --install-strategy --audit-level --cpu --os --libc --save-prefix --message";

const LOCKFILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];
const INSTALL_SCRIPTS: [&str; 7] =
    ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];

/// A command line as npm reads it.
struct Words {
    kind: Kind,
    /// What follows the command and is no flag.
    operands: Vec<String>,
    flags: Vec<String>,
    /// Where a flag can go to be the last that npm reads.
    end_of_flags: usize,
}

impl Words {
    fn of(call: &Call) -> Self {
        let is_npx = call.program == "npx";
        let (mut operands, mut flags) = (Vec::new(), Vec::new());
        let mut end_of_flags = call.args.len();
        let mut words = call.args.iter().map(|arg| arg.to_string_lossy().into_owned()).enumerate();
        while let Some((index, word)) = words.next() {
            if word == "--" || is_npx && !word.starts_with('-') {
                end_of_flags = index;
                let rest = [word].into_iter().chain(words.map(|(_, word)| word));
                operands.extend(rest.filter(|word| word != "--"));
                break;
            } else if !word.starts_with('-') {
                operands.push(word);
            } else if TAKE_A_VALUE.split_whitespace().any(|flag| flag == word)
                && (is_npx || word != "-p")
            {
                flags.push(format!("{word}={}", words.next().unwrap_or_default().1));
            } else {
                flags.push(word);
            }
        }
        // An unlisted flag's value may come first, so the command is the first word that is one.
        let command = operands.iter().enumerate().find_map(|(at, word)| Some((at, kind_of(word)?)));
        let kind = match command {
            _ if is_npx => Kind::Exec,
            Some((at, kind)) => {
                operands.drain(..=at);
                kind
            }
            None => Kind::Local,
        };
        Self { kind, operands, flags, end_of_flags }
    }

    fn has(&self, names: &[&str]) -> bool {
        self.flags.iter().any(|flag| names.contains(&flag.split('=').next().unwrap_or_default()))
    }

    fn with(&self, call: &Call, flags: impl IntoIterator<Item = String>) -> Invocation {
        let mut args = call.args.clone();
        args.splice(self.end_of_flags..self.end_of_flags, flags.into_iter().map(OsString::from));
        Invocation { args, env: Vec::new() }
    }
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
    let words = Words::of(call);
    let as_typed = || words.with(call, []);
    let unpinned =
        || Intent::Install(Install { lockfile: Lockfile::Bypassed, scripts: Vec::new() });
    match words.kind {
        _ if words.has(&["--help", "-h", "--version", "-v"]) => Intent::Local(as_typed()),
        Kind::Local => Intent::Local(as_typed()),
        Kind::Lookup => Intent::Lookup(as_typed()),
        Kind::Audit if words.operands.first().is_none_or(|word| word != "fix") => {
            Intent::Lookup(as_typed())
        }
        Kind::Init if words.operands.is_empty() => Intent::Local(as_typed()),
        // With scripts off npm would pass over the project's own pre and post scripts.
        Kind::RunScript if words.has(&["--ignore-scripts"]) => Intent::Local(as_typed()),
        Kind::RunScript => Intent::Local(words.with(call, ["--ignore-scripts=false".into()])),
        Kind::Exec if is_installed(&words, site) => Intent::Local(as_typed()),
        Kind::Exec | Kind::Init => unpinned(),
        _ if words.has(&["-g", "--global"]) => unpinned(),
        kind => {
            let install = describe(site);
            let keeps_to_it =
                kind == Kind::Rearrange || kind == Kind::Install && words.operands.is_empty();
            let ignores_it = words.has(&["--no-package-lock", "--package-lock", "--prefix", "-C"]);
            let lockfile =
                if keeps_to_it && !ignores_it { install.lockfile } else { Lockfile::Bypassed };
            Intent::Install(Install { lockfile, ..install })
        }
    }
}

fn is_installed(words: &Words, site: &Site) -> bool {
    !words.has(&["-p", "--package"])
        && words.operands.first().is_none_or(|tool| {
            let by_package =
                || site.nearest(Path::new("node_modules").join(tool).join("package.json"));
            site.nearest(Path::new("node_modules/.bin").join(tool)).or_else(by_package).is_some()
                || site.home.stat(Path::new(".local/bin").join(tool)).is_ok()
        })
}

fn on_terms(call: &Call, terms: Terms) -> Invocation {
    let words = Words::of(call);
    let mut flags = Vec::new();
    // The last flag beats earlier ones, the environment and every .npmrc.
    if !(terms.scripts && words.has(&["--ignore-scripts"])) {
        flags.push(format!("--ignore-scripts={}", !terms.scripts));
    }
    if terms.hold_new_versions {
        flags.push(format!("--before={:.0}", Timestamp::now() - SignedDuration::from_hours(24)));
    }
    words.with(call, flags)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Package {
    version: String,
    has_install_script: bool,
    scripts: BTreeMap<String, serde_json::Value>,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    optional_dependencies: BTreeMap<String, String>,
}

impl Package {
    fn wants(&self) -> BTreeMap<&String, &String> {
        self.dependencies
            .iter()
            .chain(&self.dev_dependencies)
            .chain(&self.optional_dependencies)
            .collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    packages: BTreeMap<String, Package>,
}

fn describe(site: &Site) -> Install {
    let folder = site.nearest("package.json");
    let manifest: Package =
        folder.and_then(|at| site.json(&at.join("package.json"))).unwrap_or_default();
    let own = INSTALL_SCRIPTS
        .iter()
        .filter_map(|name| Some((name, manifest.scripts.get(*name)?.as_str()?)));
    let mut scripts: Vec<_> =
        own.map(|(name, text)| printable(format!("{name}: {text}"))).collect();

    let Some((name, top)) =
        LOCKFILES.into_iter().find_map(|name| Some((name, site.nearest(name)?)))
    else {
        return Install { lockfile: Lockfile::Missing, scripts };
    };
    let lock: Lock = site.json(&top.join(name)).unwrap_or_default();
    for (path, package) in lock.packages.iter().filter(|(_, package)| package.has_install_script) {
        if let Some((_, name)) = path.rsplit_once("node_modules/") {
            scripts.push(printable(format!("{name}@{}", package.version)));
        }
    }
    let member = folder.and_then(|folder| folder.strip_prefix(top).ok()?.to_str());
    let locked = member.and_then(|member| lock.packages.get(member));
    let is_current = locked.is_some_and(|locked| locked.wants() == manifest.wants());
    Install {
        lockfile: if is_current { Lockfile::Current(name) } else { Lockfile::OutOfDate(name) },
        scripts,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::dir::Dir;

    fn call(line: &str) -> Call {
        let mut words = line.split(' ');
        Call { program: words.next().unwrap().into(), args: words.map(Into::into).collect() }
    }

    fn intent(line: &str, files: &[(&str, &str)]) -> Intent {
        let folder = tempfile::tempdir().unwrap();
        let open = || Dir::open(folder.path()).unwrap();
        files.iter().for_each(|(name, text)| open().write(name, text.as_bytes(), 0o644).unwrap());
        classify(&call(line), &Site { workspace: open(), home: open(), folder: Some("src".into()) })
    }

    #[test]
    fn installs_are_recognised_by_any_name_and_behind_any_flag() {
        for line in [
            "npm install",
            "npm i a",
            "npm isntall",
            "npm ci",
            "npm installTest",
            "npm upd",
            "npm uninst a",
            "npm --silent --tag run add a",
            "npm -w test i",
            "npm --maxsockets 3 ci",
            "npm audit fix",
            "npm create vite",
            "npm exec -- other",
            "npx -y other --help",
            "npx tool@2",
            "npx -p a tool",
        ] {
            assert!(
                matches!(intent(line, &[("node_modules/.bin/tool", "")]), Intent::Install(_)),
                "{line}"
            );
        }
    }

    #[test]
    fn what_installs_nothing_never_asks() {
        for line in [
            "npm",
            "npm test",
            "npm run install",
            "npm run a -- install",
            "npm view a",
            "npm audit",
            "npm init -y",
            "npm ls",
            "npm install --help",
            "npm -v",
            "npx tool install",
            "npm exec tool",
        ] {
            assert!(
                !matches!(intent(line, &[("node_modules/.bin/tool", "")]), Intent::Install(_)),
                "{line}"
            );
        }
    }

    #[test]
    fn the_terms_are_the_last_flag_that_npm_reads() {
        let without =
            |line| on_terms(&call(line), Terms { scripts: false, hold_new_versions: false }).args;
        let expected = call("npm i --ignore-scripts=false --ignore-scripts=true -- a");
        assert_eq!(without("npm i --ignore-scripts=false -- a"), expected.args);
        assert_eq!(without("npx -y a -b"), call("npx -y --ignore-scripts=true a -b").args);
    }

    #[test]
    fn tells_the_lockfiles_state_and_the_known_scripts() {
        let manifest =
            "\u{feff}{\"dependencies\":{\"a\":\"^1\"},\r\n\"scripts\":{\"prepare\":\"x\\u001b\"}}";
        let lock = r#"{"packages":{"":{"dependencies":{"a":"^1"}},
            "node_modules/a":{"version":"1.0.0","hasInstallScript":true}}}"#;
        let state = |lock: &str| {
            intent("npm ci", &[("package.json", manifest), ("package-lock.json", lock)])
        };
        let scripts = || vec!["prepare: x\u{fffd}".to_owned(), "a@1.0.0".to_owned()];
        let install = |lockfile| Intent::Install(Install { lockfile, scripts: scripts() });
        assert_eq!(state(lock), install(Lockfile::Current("package-lock.json")));
        assert_eq!(
            state(&lock.replace("^1", "^0")),
            install(Lockfile::OutOfDate("package-lock.json"))
        );
    }
}
