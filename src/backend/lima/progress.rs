//! What Lima and a guest's scripts say, as progress and as the cause of a failure.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, bail};
use serde::Deserialize;

use crate::base::text::{printable, printable_lines, size};

const DOWNLOADING: [&str; 2] = ["Attempting to download", "Downloading the image"];

/// Runs a command, shows its stderr as progress, and fails with the last of it.
pub fn follow(command: &mut Command, progress: &dyn Fn(&str)) -> Result<()> {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let stderr = BufReader::new(child.stderr.take().ok_or_eyre("no stderr")?);
    let (sender, lines) = mpsc::sync_channel(64);
    std::thread::Builder::new().spawn(move || {
        stderr.split(b'\n').map_while(Result::ok).try_for_each(|l| sender.send(l))
    })?;

    let mut last = VecDeque::<String>::new();
    loop {
        match lines.recv_timeout(Duration::from_secs(1)) {
            Ok(line) => {
                let text = message(&String::from_utf8_lossy(&line));
                progress(&text);
                last.push_back(text);
                last.drain(..last.len().saturating_sub(4));
            }
            Err(RecvTimeoutError::Timeout) => {
                let downloads = last
                    .back()
                    .is_some_and(|text| DOWNLOADING.iter().any(|start| text.starts_with(start)));
                if let Some(bytes) = downloads.then(downloaded).flatten() {
                    progress(&format!("Downloading the VM's image: {}", size(bytes)));
                }
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    if !child.wait()?.success() {
        bail!("{}", printable_lines(&Vec::from(last).join("\n")));
    }
    Ok(())
}

/// A line of Lima's log as people read it. Any other line stays as it is.
pub fn message(line: &str) -> String {
    #[derive(Deserialize)]
    struct Logged {
        msg: String,
    }
    let text = serde_json::from_str::<Logged>(line).map_or(line.to_owned(), |logged| logged.msg);
    printable(text.trim_start_matches("[hostagent] ").trim_end())
}

/// Lima draws its own progress only on a terminal, so this looks at the file that it is writing.
fn downloaded() -> Option<u64> {
    let cache = directories::BaseDirs::new()?.cache_dir().join("lima/download/by-url-sha256");
    let folders = cache.read_dir().ok()?.flatten();
    let files = folders.filter_map(|folder| folder.path().read_dir().ok()).flatten().flatten();
    let partial = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"data."));
    let sizes = partial.filter_map(|file| file.metadata().ok());
    sizes.max_by_key(|file| file.modified().ok()).map(|file| file.len())
}

/// Why QEMU ended, such as a /dev/kvm that the user may not open. Lima only logs it.
pub fn qemus_complaint(instance: &Path) -> Option<String> {
    let log = std::fs::read_to_string(instance.join("ha.stderr.log")).ok()?;
    let said = |line| Some(message(line).strip_prefix("qemu[stderr]: ")?.to_owned());
    log.lines().filter_map(said).rfind(|text| !text.contains("warning:"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_carries_what_lima_said_as_harmless_text() {
        let script =
            r#"printf '%s\n' '{"level":"fatal","msg":"[hostagent] no \u001b[2Jdisk"}' >&2; false"#;
        let error = follow(Command::new("sh").args(["-c", script]), &|_| ()).unwrap_err();
        assert_eq!(error.to_string(), "no \u{fffd}[2Jdisk");
    }
}
