//! cargo. Any build may download, so the download is done first, as an install of its own.

use std::collections::HashMap;

use toml::{Table, Value};

use super::words::{Words, among};
use super::{Call, Detour, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms};

pub const CARGO: Manager = Manager {
    name: "cargo",
    programs: &["cargo"],
    probe: "printf '[package]\\nname=\"p\"\\n[lib]\\npath=\"p.rs\"\\n[dependencies]\\nitoa=\"=1.0.0\"\\n' \
        > Cargo.toml && CARGO_NET_RETRY=0 cargo fetch",
    defaults: &[],
    scripts: Scripts::Unstoppable,
    classify,
    on_terms,
    tidy: |_| Ok(()),
};

const LOCKFILE: &str = "Cargo.lock";
/// Of one crate. Comparing any number with each dependency would take quadratic time.
const MOST_VERSIONS: usize = 100;
const TAKE_A_VALUE: &str = "--config --color -C -Z --manifest-path --explain";
const BUILD: &str = "build b check c test t run r bench doc d clippy fix rustc rustdoc tree metadata \
    vendor nextest package";

/// The operands start at the command, past a toolchain such as `+nightly`.
fn read(call: &Call) -> (Option<String>, Words) {
    let mut words = Words::of(call, TAKE_A_VALUE, |_| false);
    let toolchain = words.operand(0).starts_with('+').then(|| words.operands.remove(0));
    (toolchain, words)
}

fn fetch(call: &Call, more: Option<&str>) -> Invocation {
    let (toolchain, words) = read(call);
    let flags = words.named("--config --manifest-path --locked").map(String::as_str);
    let more = more.filter(|flag| !words.has(flag));
    Invocation::of(toolchain.as_deref().into_iter().chain(["fetch"]).chain(flags).chain(more))
}

fn classify(call: &Call, site: &Site) -> Intent {
    let (_, words) = read(call);
    let has_project = site.nearest("Cargo.toml").is_some() || words.has("--manifest-path");
    let install = match words.operand(0) {
        _ if words.has("--help -h --list") => return Intent::Local(call.as_typed()),
        "install" | "add" | "update" | "generate-lockfile" => Install::new(Lockfile::Bypassed),
        "fetch" => Install::new(lockfile(site)),
        command
            if among(command, BUILD)
                && has_project
                && !words.has("--offline --frozen --no-deps") =>
        {
            let needless_if = fetch(call, Some("--offline"));
            Install {
                detour: Some(Detour { needless_if, sequel: call.as_typed() }),
                ..Install::new(lockfile(site))
            }
        }
        command if among(command, "search info publish owner yank login remove rm") => {
            return Intent::Lookup(call.as_typed());
        }
        _ => return Intent::Local(call.as_typed()),
    };
    Intent::Install(install.caveat(
        "cargo cannot turn off build scripts and macros, which run when a crate is built, nor hold \
         back versions under a day old.",
    ))
}

fn on_terms(call: &Call, _: &Site, terms: Terms) -> Invocation {
    let (_, words) = read(call);
    match among(words.operand(0), BUILD) || terms.frozen && words.operand(0) == "fetch" {
        true => fetch(call, terms.frozen.then_some("--locked")),
        false => call.as_typed(),
    }
}

/// cargo can only tell with the registry's index at hand, so this compares the two files.
fn lockfile(site: &Site) -> Lockfile {
    let table = |name| site.nearest_text(name).and_then(|text| text.parse::<Table>().ok());
    let Some(lock) = table(LOCKFILE) else { return Lockfile::Missing };
    let locked = lock.get("package").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let Some(manifest) = table("Cargo.toml") else { return Lockfile::OutOfDate(LOCKFILE) };
    let mut versions = HashMap::<_, Vec<_>>::new();
    for package in locked {
        versions.entry(field(package, "name")).or_default().extend(field(package, "version"));
    }
    let lists = ["dependencies", "dev-dependencies", "build-dependencies"];
    let mut wanted = lists.iter().filter_map(|list| manifest.get(*list)?.as_table()).flatten();
    let is_current = wanted.all(|(name, wish)| {
        let name = field(wish, "package").unwrap_or(name);
        let range = wish.as_str().or(field(wish, "version")).unwrap_or("*");
        let mut named = versions.get(&Some(name)).into_iter().flatten().take(MOST_VERSIONS);
        named.any(|version| fits(version, range))
    });
    Lockfile::judged(LOCKFILE, is_current)
}

fn field<'a>(table: &'a Value, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str()
}

/// Judges the usual kind of range, a bare version, and lets any other pass.
fn fits(version: &str, range: &str) -> bool {
    let numbers = |text: &str| text.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>();
    let (Ok(version), Ok(least)) =
        (numbers(version), numbers(range.trim_start_matches(['^', '='])))
    else {
        return true;
    };
    let fixed = least.iter().position(|number| *number > 0).map_or(least.len(), |at| at + 1);
    version.starts_with(&least[..fixed]) && version >= least
}
