//! What a box has of a toolchain before the store is asked: from the host, or from its image.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::Lent;
use super::pin::{dotted, numbers};
use super::profile::Need;
use crate::base::process::find_program;
use crate::project::{Home, Project};

/// Keeps a tool from fetching another version of itself just to say which it is.
pub const STAY_OFFLINE: [(&str, &str); 3] =
    [("GOTOOLCHAIN", "local"), ("COREPACK_ENABLE_NETWORK", "0"), ("RUSTUP_AUTO_INSTALL", "0")];

/// Each text says where it is from, for the screen.
#[derive(Clone)]
pub enum Offer {
    Fits(String),
    OtherVersion(String),
    Nothing,
}

impl Offer {
    /// `versions` is what the toolchain's version command printed.
    pub fn judge(need: &Need, origin: &str, versions: &str) -> Self {
        let Some((pin, _)) = &need.pin else { return Self::Fits(origin.into()) };
        let fitting = versions.lines().find(|line| pin.accepts(line));
        let shown = match numbers(fitting.unwrap_or(versions)) {
            unknown if unknown.is_empty() => origin.to_owned(),
            version => format!("{:.20} from {origin}", dotted(&version)),
        };
        if fitting.is_some() { Self::Fits(shown) } else { Self::OtherVersion(shown) }
    }

    /// Puts a version manager's copy first on the box's PATH where only that meets the pin.
    pub fn of_host(need: &Need, lent: &mut Lent, home: &Home) -> Self {
        let toolchain = need.toolchain;
        if let Some((pin, file)) = &need.pin
            && let Some(copy) = lent.newest(toolchain, pin)
        {
            // rustup finds a toolchain of this very name by itself, and keeps `cargo +nightly` working.
            if !(file.starts_with("rust-toolchain") && copy.version.starts_with(&format!("{pin}-")))
            {
                lent.prefer(copy.bin);
            }
            return Self::judge(need, copy.manager, &copy.version);
        }
        let Some(file) = lent.program(&toolchain.program) else { return Self::Nothing };
        if toolchain.program == "cargo" && need.is_pinned() {
            lent.keep_rustup_at_default();
        }
        let versions = need.pin.as_ref().and_then(|_| {
            package_version(&file, &toolchain.program).or_else(|| ask_version(need, lent, home))
        });
        Self::judge(need, &file.to_string_lossy(), &versions.unwrap_or_default())
    }
}

/// Starting a program that is written in JavaScript would take longer than starting the box.
fn package_version(file: &Path, name: &str) -> Option<String> {
    let package = file.ancestors().find(|it| it.ends_with(Path::new("node_modules").join(name)))?;
    let manifest = std::fs::read(package.join("package.json")).ok()?;
    Some(serde_json::from_slice::<serde_json::Value>(&manifest).ok()?["version"].as_str()?.into())
}

/// It runs on the host, so it must be a file that no box can write or choose, and
/// must not see the repo.
fn ask_version(need: &Need, lent: &Lent, home: &Home) -> Option<String> {
    let argv = need.toolchain.version_command();
    let file = lent.program(argv[0])?;
    let projects = Project::all(home).ok()?.0;
    let folders = home.program_folders().ok()?;
    // A link in another project's folder may have led to it.
    let is_found_safely = !lent.links.contains_key(argv[0])
        || find_program(argv[0], &folders)?.canonicalize().is_ok_and(|safe| safe == file);
    let roots = projects.iter().map(Project::root);
    if !is_found_safely || roots.chain([home.data_dir()]).any(|root| file.starts_with(root)) {
        return None;
    }
    let mut command = Command::new(file);
    command.arg0(argv[0]).args(&argv[1..]).current_dir("/").stdin(Stdio::null());
    command.env_clear().envs(lent.env.clone()).envs(STAY_OFFLINE);
    command.env("PATH", std::env::join_paths(folders).ok()?);
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
