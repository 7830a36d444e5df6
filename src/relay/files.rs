//! The limit on open files, which a login sets too low for a busy box.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Two for each connection. Programs that close every possible descriptor suffer from more.
const OPEN_FILES: u64 = 65536;

/// For either end of a link.
pub fn raise_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}
