//! uv and uvx.

use std::io;
use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use toml_edit::DocumentMut;

use super::words::Words;
use super::{
    Call, Detour, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms, days_ago,
    pip,
};

pub const UV: Manager = Manager {
    name: "uv",
    programs: &["uv", "uvx"],
    probe: "UV_HTTP_RETRIES=0 uv pip install --target . --no-deps six==1.16.0",
    defaults: &[(NO_BUILD, "true")],
    scripts: Scripts::SourceBuilds,
    classify,
    on_terms,
    tidy,
};

const NO_BUILD: &str = "UV_NO_BUILD";
const CUTOFF: &str = "exclude-newer";
const LOCKFILE: &str = "uv.lock";
const TAKE_A_VALUE: &str = "--directory --project --config-file --color -p --package --extra --no-extra \
    --no-group --only-group --with --with-editable --with-requirements --from --env-file --index \
    --default-index --exclude-newer --allow-insecure-host --link-mode -o --output-file";
/// What `uv run` has in common with `uv sync`.
const SELECTION: &str = "--directory --project --package --all-packages --extra --all-extras --no-extra \
    --group --no-group --only-group --all-groups --no-default-groups --no-dev --only-dev --python \
    --active --frozen --locked --no-editable --index --default-index --index-url --config-file";

/// `uvx` reads as `uv tool run`.
pub(super) fn read(call: &Call) -> Words {
    let take_a_value = format!("{TAKE_A_VALUE} {}", pip::TAKE_A_VALUE);
    if call.program == "uvx" {
        let mut words = Words::of(call, &take_a_value, |_| true);
        words.operands.splice(..0, ["tool".into(), "run".into()]);
        return words;
    }
    Words::of(call, &take_a_value, |operands| match operands {
        [run, _] => run == "run",
        [tool, run, _] => tool == "tool" && run == "run",
        _ => false,
    })
}

/// Whether it is a `uv run` that first brings the project's environment up to date.
fn syncs_first(words: &Words) -> bool {
    words.operand(0) == "run"
        && !words.has("-w --with --with-editable --with-requirements --isolated")
}

fn sync_for(words: &Words) -> Call {
    let python = words.values("-p").into_iter().map(|python| format!("--python={python}"));
    let flags = words.named(SELECTION).cloned().chain(python);
    let args =
        Invocation::of(["sync".to_owned(), "--inexact".into()].into_iter().chain(flags)).args;
    Call { program: "uv".into(), args }
}

fn classify(call: &Call, site: &Site) -> Intent {
    let words = read(call);
    let project = || match site.nearest(LOCKFILE) {
        _ if words.has("-U --upgrade -P --upgrade-package --directory --project --script") => {
            Install::new(Lockfile::Bypassed)
        }
        Some(_) => Install {
            lockfile_check: Some(Invocation::of(["lock", "--check", "--offline"])),
            ..Install::new(Lockfile::Current(LOCKFILE))
        },
        None => Install::new(Lockfile::Missing),
    };
    let local = || Intent::Local(call.as_typed());
    let install = match (words.operand(0), words.operand(1)) {
        _ if words.has("--help -h --version -V") => return local(),
        ("run", _) if syncs_first(&words) => {
            let has_project =
                site.nearest("pyproject.toml").is_some() || words.has("--directory --project");
            if !has_project || words.has("--no-sync --no-project --script") {
                return local();
            }
            // What was once built from source is in sync too, and uv would refuse to say so.
            let mut needless_if = sync_for(&words).as_typed().set(NO_BUILD, "");
            needless_if.args.extend(["--check", "--offline", "--build"].map(Into::into));
            let sequel = words.with(call, ["--no-sync".into()]);
            Install { detour: Some(Detour { needless_if, sequel }), ..project() }
        }
        ("lock", _) if words.has("--check --check-exists --locked --dry-run") => {
            return Intent::Lookup(call.as_typed());
        }
        ("sync", _) if words.has("--check --dry-run") => return Intent::Lookup(call.as_typed()),
        ("sync" | "remove" | "lock", _) => project(),
        ("pip", "install") => {
            Install::new(pip::requirements(&words, &words.operands[2..], &[], site))
        }
        ("pip", "sync") => Install::new(pip::requirements(&words, &[], &words.operands[2..], site)),
        ("tool", "run") if is_installed(&words, site) => return local(),
        ("add" | "run" | "build", _) | ("tool", "run" | "install" | "upgrade") => {
            Install::new(Lockfile::Bypassed)
        }
        ("pip", "compile" | "list" | "tree") | ("tree" | "export" | "publish" | "audit", _) => {
            return Intent::Lookup(call.as_typed());
        }
        _ => return local(),
    };
    Intent::Install(
        install.caveat("The project and editable packages are built, whatever is chosen."),
    )
}

fn is_installed(words: &Words, site: &Site) -> bool {
    let tool = Path::new(".local/share/uv/tools").join(words.operand(2));
    words.operand(2).is_empty() || !words.has("--from -w --with") && site.home.stat(tool).is_ok()
}

/// One that is at least as strict as the hold. uv takes a time, a date or an age.
fn has_own_cutoff(site: &Site) -> bool {
    let time = |text: &String| {
        let by_age = || {
            Timestamp::now()
                .to_zoned_datetime(TimeZone::UTC)
                .checked_sub(text.parse::<Span>().ok()?.abs())
                .ok()
        };
        let by_date = text.parse().or_else(|_| format!("{text}T23:59Z").parse()).ok();
        by_date.or_else(|| by_age().map(|time| time.timestamp()))
    };
    let own = ["pyproject.toml", "uv.toml"].map(|file| site.settings(file, CUTOFF)).concat();
    // The margin takes in `1 day` and a change of the clocks.
    !own.is_empty() && own.iter().all(|text| time(text).is_some_and(|time| time <= days_ago(0.95)))
}

fn on_terms(call: &Call, site: &Site, terms: Terms) -> Invocation {
    let words = read(call);
    if syncs_first(&words) {
        return on_terms(&sync_for(&words), site, terms);
    }
    let is_pip = words.operand(0) == "pip";
    let mut flags = Vec::new();
    if !words.has("--no-build") {
        let builds = terms.scripts || words.operand(0) == "build";
        // `uv pip` refuses the one flag beside the other.
        let refusal = if is_pip && words.has("--only-binary --no-binary") {
            "--only-binary=:all:"
        } else {
            "--no-build"
        };
        flags.push(if builds { "--build" } else { refusal }.into());
    }
    if terms.frozen && !words.has("--locked --frozen --no-deps") && words.operand(1) != "sync" {
        flags.push(if is_pip { "--no-deps" } else { "--locked" }.into());
    }
    let holds = terms.hold_new_versions && !has_own_cutoff(site) && !words.has("--locked --frozen");
    if holds && !is_pip {
        flags.extend(locked_since(site, days_ago(1.0)).unwrap_or_default());
    }
    let invocation = words.with(call, flags).set(NO_BUILD, "");
    if holds { invocation.set("UV_EXCLUDE_NEWER", days_ago(1.0)) } else { invocation }
}

/// Flags that spare the locked versions which the cutoff would drop, and nothing newer.
fn locked_since(site: &Site, cutoff: Timestamp) -> Option<Vec<String>> {
    let lock: toml::Table = site.nearest_text(LOCKFILE)?.parse().ok()?;
    let spared = lock.get("package")?.as_array()?.iter().filter_map(|package| {
        let wheels = package.get("wheels").and_then(toml::Value::as_array).into_iter().flatten();
        let times =
            wheels.chain(package.get("sdist")).filter_map(|file| file.get("upload-time")?.as_str());
        let newest = times.filter_map(|time| time.parse::<Timestamp>().ok()).max()?;
        let after = Timestamp::from_second(newest.as_second() + 1).ok()?;
        let name = package.get("name")?.as_str()?;
        (newest >= cutoff).then(|| format!("--{CUTOFF}-package={name}={after}"))
    });
    Some(spared.collect())
}

/// uv records a cutoff in the lockfile, and finds that out of date wherever the cutoff is not set.
fn tidy(site: &Site) -> io::Result<()> {
    let Some(top) = site.nearest(LOCKFILE).filter(|_| !has_own_cutoff(site)) else { return Ok(()) };
    let file = top.join(LOCKFILE);
    let Some(mut lock) = site.text(&file).and_then(|text| text.parse::<DocumentMut>().ok()) else {
        return Ok(());
    };
    let Some(options) = lock.get_mut("options").and_then(|item| item.as_table_mut()) else {
        return Ok(());
    };
    // Writing it anew would change the line ends of a checkout with CRLF.
    if ["exclude-newer", "exclude-newer-package"].map(|key| options.remove(key).is_some())
        == [false; 2]
    {
        return Ok(());
    }
    if options.is_empty() {
        lock.remove("options");
    }
    site.workspace.update(file, lock.to_string().as_bytes(), 0o644)
}
