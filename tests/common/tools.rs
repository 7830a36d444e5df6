//! Real programs that tests need, fetched once with the developer's own npm.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// An npm package and its version.
pub struct Tool(pub &'static str);

pub const CODEX: Tool = Tool("@openai/codex@0.177.4");

impl Tool {
    /// The folder that holds its `node_modules`.
    pub(super) fn fetch(&self) -> Result<PathBuf, String> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.0.replace(['@', '/'], "_"));
        fs::create_dir_all(&folder).unwrap();
        let turn = File::create(folder.join("lock")).unwrap();
        turn.lock().unwrap();
        if !folder.join("fetched").exists() {
            let npm =
                Command::new("npm").args(["install", self.0, "--prefix"]).arg(&folder).output();
            let npm = npm.map_err(|error| format!("it needs npm: {error}"))?;
            if !npm.status.success() {
                return Err(format!(
                    "npm cannot fetch {}: {}",
                    self.0,
                    String::from_utf8_lossy(&npm.stderr)
                ));
            }
            File::create(folder.join("fetched")).unwrap();
        }
        Ok(folder)
    }
}
