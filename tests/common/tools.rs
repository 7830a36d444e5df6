//! Real programs that tests need, fetched once with the developer's own npm, pip and rustup.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// An npm package and its version, a Python one as `name==version`, `cargo` or `rustup`.
pub struct Tool(pub &'static str);

pub const CODEX: Tool = Tool("@openai/codex@0.177.4");
pub const CLAUDE: Tool = Tool("@anthropic-ai/claude-code@2.1.358");

// These lay a tool out as npm would, so that it is found and lent in the same way.
const FROM_PIP: &str = r#"
name=${0%==*}
rm -rf node_modules && mkdir -p node_modules/.bin && cd node_modules
/usr/bin/python3 -m pip install --quiet --target python "$0"
if [ "$name" = uv ]; then exec ln -s ../python/bin/uv .bin/uv; fi
echo '#!/bin/sh
PYTHONPATH=$(dirname "$(readlink -f "$0")")/../python exec /usr/bin/python3 -m '"$name"' "$@"' > ".bin/$name"
chmod +x ".bin/$name"
"#;
const FROM_RUSTUP: &str = r#"
from=$(rustc --print sysroot)
rm -rf node_modules && mkdir -p node_modules/.bin && cd node_modules
cp -al "$from/bin" "$from/lib" . || { rm -rf bin lib; cp -a "$from/bin" "$from/lib" .; }
echo '#!/bin/sh
PATH=$(dirname "$(readlink -f "$0")")/../bin:$PATH exec cargo "$@"' > .bin/cargo
chmod +x .bin/cargo
"#;
const RUSTUP_ITSELF: &str =
    r#"mkdir -p node_modules/.bin && cp "$(command -v rustup)" node_modules/.bin/"#;

impl Tool {
    /// The folder that holds its `node_modules`.
    pub(super) fn fetch(&self) -> Result<PathBuf, String> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.0.replace(['@', '/'], "_"));
        fs::create_dir_all(&folder).unwrap();
        let turn = File::create(folder.join("lock")).unwrap();
        turn.lock().unwrap();
        if !folder.join("fetched").exists() {
            let script = match self.0 {
                "cargo" => FROM_RUSTUP,
                "rustup" => RUSTUP_ITSELF,
                package if package.contains("==") => FROM_PIP,
                _ => r#"npm install "$0" --prefix ."#,
            };
            let mut fetch = Command::new("sh");
            let fetch = fetch.args(["-ec", script, self.0]).current_dir(&folder).output().unwrap();
            if !fetch.status.success() {
                let reason = String::from_utf8_lossy(&fetch.stderr);
                return Err(format!("cannot fetch {}: {reason}", self.0));
            }
            File::create(folder.join("fetched")).unwrap();
        }
        Ok(folder)
    }
}
