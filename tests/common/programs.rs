//! Programs that some tests use and that a machine with only Rust, git and a C compiler lacks.

use std::ffi::OsStr;

use safedev::base::process::find_program;

const OPTIONAL: &[&str] =
    &["bwrap", "curl", "jq", "node", "npm", "npx", "openssl", "pgrep", "python3", "ssh", "sshd"];

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> = std::env::split_paths(&path).chain(["/usr/sbin".into()]).collect();
    find_program(program, &folders).is_some()
}

/// True after saying that this test cannot run.
pub fn lacks(program: &str) -> bool {
    let is_missing = !is_installed(program);
    if is_missing {
        super::cannot_run(&format!("it needs {program}"));
    }
    is_missing
}

/// Ends a scenario, as one that cannot run, if a command or script names a missing program.
pub fn need(text: impl AsRef<OsStr>) {
    let text = text.as_ref().to_string_lossy();
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    if words.filter(|word| OPTIONAL.contains(word)).any(lacks) {
        std::panic::resume_unwind(Box::new(()));
    }
}
