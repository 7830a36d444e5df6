//! Poetry.

use super::words::{Words, among};
use super::{
    Call, DAY_IN_SECONDS, Install, Intent, Invocation, Lockfile, Manager, Scripts, Site, Terms,
    hold,
};

pub const POETRY: Manager = Manager {
    name: "poetry",
    programs: &["poetry"],
    probe: "printf '[tool.poetry]\\npackage-mode=false\\n' > pyproject.toml && \
        POETRY_VIRTUALENVS_CREATE=false poetry add --lock six==1.16.0",
    // A box has no keyring, and Poetry would wait for one.
    defaults: &[(ONLY_BINARY, ":all:"), ("POETRY_KEYRING_ENABLED", "false")],
    scripts: Scripts::SourceBuilds,
    classify,
    on_terms,
    tidy: |_| Ok(()),
};

const ONLY_BINARY: &str = "POETRY_INSTALLER_ONLY_BINARY";
const LOCKFILE: &str = "poetry.lock";

fn classify(call: &Call, site: &Site) -> Intent {
    let words = Words::of(call, "-C --directory -P --project", |operands| operands[0] == "run");
    let mut install = match site.nearest(LOCKFILE) {
        Some(_) => Install {
            lockfile_check: Some(Invocation::of(["check", "--lock"])),
            ..Install::new(Lockfile::Current(LOCKFILE))
        },
        None => Install::new(Lockfile::Missing),
    };
    install = match (words.operand(0), words.operand(1)) {
        _ if words.has("--help -h --version -V") => return Intent::Local(call.as_typed()),
        ("install" | "sync" | "remove", _) if !words.has("-C --directory -P --project") => install,
        (command, _) if among(command, "install sync remove add update lock") => install.unpinned(),
        ("self", command) if among(command, "add install sync update remove lock") => {
            install.unpinned()
        }
        (command, _) if among(command, "search show publish init debug") => {
            return Intent::Lookup(call.as_typed());
        }
        _ => return Intent::Local(call.as_typed()),
    };
    Intent::Install(install.caveat(
        "While it resolves versions, Poetry may build a package to read its metadata, whatever is \
         chosen. A Poetry without solver.min-release-age holds back no version.",
    ))
}

/// It refuses a lockfile that is out of date by itself.
fn on_terms(call: &Call, site: &Site, terms: Terms) -> Invocation {
    let invocation =
        call.as_typed().set(ONLY_BINARY, if terms.scripts { ":none:" } else { ":all:" });
    let days = hold(DAY_IN_SECONDS, site.settings("poetry.toml", "min-release-age"));
    match terms.hold_new_versions {
        true => invocation.set("POETRY_SOLVER_MIN_RELEASE_AGE", days),
        false => invocation,
    }
}
