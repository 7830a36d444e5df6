//! pip. Its lockfile is a requirements file in which every line names one version.

use super::words::{Words, among};
use super::{Call, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms, days_ago};

pub const PIP: Manager = Manager {
    name: "pip3",
    programs: &["pip", "pip3"],
    probe: "pip3 download --no-deps --retries 0 six==1.16.0",
    defaults: &[("PIP_ONLY_BINARY", ":all:"), ("PIP_DISABLE_PIP_VERSION_CHECK", "1")],
    scripts: Scripts::SourceBuilds,
    classify,
    on_terms,
    tidy: |_| Ok(()),
};

pub const TAKE_A_VALUE: &str = "-r --requirement --requirements -c --constraint -e --editable -t \
    --target -d --dest -w --wheel-dir -i --index-url --extra-index-url -f --find-links --prefix --root \
    --src --python --python-version --platform --log --proxy --retries --timeout --trusted-host --cert \
    --cache-dir --only-binary --no-binary --upgrade-strategy --progress-bar --report --group -C \
    --config-settings --root-user-action --use-feature --exists-action --uploaded-prior-to";

const MOST_FILES: usize = 100;
/// Python's `splitlines`, by which pip reads a file.
const LINE_ENDS: [char; 10] =
    ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
/// Those of a requirements file that bring in no package.
const PLAIN_OPTIONS: &str =
    "--hash --require-hashes -i --index-url --extra-index-url --trusted-host --only-binary";

fn classify(call: &Call, site: &Site) -> Intent {
    let words = Words::of(call, TAKE_A_VALUE, |_| false);
    match words.operand(0) {
        _ if words.has("--help -h --version -V") => Intent::Local(call.as_typed()),
        command if among(command, "install download wheel lock") => {
            let install = Install::new(requirements(&words, &words.operands[1..], &[], site))
                .caveat("Source that is named by its path or URL is built, whatever is chosen.");
            Intent::Install(match install.is_pinned() {
                true => install,
                false => install.caveat("pip before 26 cannot hold back versions under a day old."),
            })
        }
        "index" | "search" | "list" => Intent::Lookup(call.as_typed()),
        _ => Intent::Local(call.as_typed()),
    }
}

/// The state of the requirements files that the flags name, and of `more_files`.
pub fn requirements(
    words: &Words,
    packages: &[String],
    more_files: &[String],
    site: &Site,
) -> Lockfile {
    let files = [&words.values("-r --requirement --requirements"), more_files].concat();
    let names_more = !packages.is_empty() || words.flags.iter().any(|flag| may_name_more(flag));
    if names_more || !(1..=MOST_FILES).contains(&files.len()) {
        return Lockfile::Bypassed;
    }
    let is_pinned = |file: &String| {
        let path = site.folder.as_ref()?.join(file.trim_start_matches("./"));
        Some(site.text(&path)?.split(LINE_ENDS).all(pins))
    };
    match files.iter().all(|file| is_pinned(file) == Some(true)) {
        true => Lockfile::Current("the requirements file"),
        false => Lockfile::Missing,
    }
}

/// pip also takes `-e.`, `-Urfile` and any start of a long flag.
fn may_name_more(flag: &str) -> bool {
    let name = flag.split('=').next().unwrap_or_default();
    let sources = ["--editable", "--group", "--requirements-from-script"];
    match name {
        "-r" | "--requirement" | "--requirements" => false,
        _ if name.starts_with("--") => sources.iter().any(|source| source.starts_with(name)),
        _ => name.contains(['r', 'e']),
    }
}

fn pins(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
    let (wanted, options) =
        words.split_at(words.iter().take_while(|it| !it.starts_with('-')).count());
    let wanted = wanted.concat();
    let versions = wanted.split([';', '#']).next().unwrap_or_default();
    let mut names =
        options.iter().filter(|it| it.starts_with('-')).filter_map(|it| it.split('=').next());
    (wanted.is_empty() || versions.contains("==") && !versions.contains(['*', '@', '/']))
        && names.all(|name| among(name, PLAIN_OPTIONS))
}

fn on_terms(call: &Call, _: &Site, terms: Terms) -> Invocation {
    let words = Words::of(call, TAKE_A_VALUE, |_| false);
    // What the file leaves out would be unpinned.
    let flags = [(!terms.scripts, "--only-binary=:all:"), (terms.frozen, "--no-deps")];
    let mut invocation =
        words.with(call, flags.iter().filter(|(holds, _)| *holds).map(|(_, flag)| (*flag).into()));
    if terms.scripts {
        invocation = invocation.set("PIP_ONLY_BINARY", ":none:");
    }
    // An older pip passes over the variable, and would stop at the flag.
    match terms.hold_new_versions {
        true => invocation.set("PIP_UPLOADED_PRIOR_TO", days_ago(1.0)),
        false => invocation,
    }
}
