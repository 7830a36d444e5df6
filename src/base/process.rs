//! Processes: SafeDev's own in the background, the host's programs, and the environment.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use super::text::printable_lines;

const LONGEST_COMPLAINT: u64 = 4096;

/// This program again, in one of its internal roles.
pub fn own_program(role: &str) -> io::Result<Command> {
    // The running image rather than its path, where an upgrade or a box may have put another file.
    let linux = cfg!(target_os = "linux");
    let image = if linux { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let mut command = Command::new(image);
    command.arg0("safedev").arg(role).current_dir("/");
    Ok(command)
}

/// Drops the descriptors, ignored signals and terminal that came from whoever started this
/// process. Call it first, before anything is opened.
#[allow(unsafe_code)]
pub fn shed_inheritance() {
    let open =
        std::fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" });
    let numbers = open.into_iter().flatten().flatten();
    let numbers: Vec<i32> =
        numbers.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).collect();
    for number in numbers.into_iter().filter(|number| *number > 2) {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(number) };
    }
    for signal in (1..32).filter(|signal| *signal != libc::SIGPIPE) {
        // SAFETY: the default disposition installs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"safedev");
}

/// An empty one counts as not set.
pub fn variable_os(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn variable(name: &str) -> Option<String> {
    variable_os(name)?.into_string().ok()
}

/// Finds a program in the given folders.
pub fn find_program(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let runs = |file: &PathBuf| rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
    folders.iter().map(|folder| folder.join(name)).find(|file| runs(file) && file.is_file())
}

/// The host's PATH, resolved, without the folders that the box of `workspace` could write to.
pub fn host_path(workspace: &std::path::Path) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute() && !folder.starts_with(workspace))
        .filter_map(|folder| folder.canonicalize().ok())
        .filter(|folder| !folder.starts_with(workspace))
        .collect()
}

/// The start of what a program writes to `stderr`, safe to print. It arrives when that is closed.
pub fn last_words(mut stderr: impl Read + Send + 'static) -> io::Result<Receiver<String>> {
    let (sender, receiver) = channel();
    std::thread::Builder::new().spawn(move || {
        let mut said = Vec::new();
        let _ = stderr.by_ref().take(LONGEST_COMPLAINT).read_to_end(&mut said);
        let _ = io::copy(&mut stderr, &mut io::sink());
        sender.send(printable_lines(String::from_utf8_lossy(&said).trim()))
    })?;
    Ok(receiver)
}
