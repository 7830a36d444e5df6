//! The versions of tools that nvm, pyenv, mise and asdf keep on the host.

use std::path::{Path, PathBuf};

use crate::base::process::variable_os;
use crate::project::user_home;

/// A program that keeps versions of tools side by side.
pub struct VersionManager {
    pub name: &'static str,
    variable: &'static str,
    /// Below the home folder.
    root: &'static str,
    /// Below the root: holds a folder for each version.
    versions: &'static str,
    /// `None` where there is a folder for each tool in between.
    tool: Option<&'static str>,
    /// Below the root: names the default version.
    default: &'static str,
}

#[rustfmt::skip]
pub const VERSION_MANAGERS: &[VersionManager] = &[
    VersionManager { name: "nvm", variable: "NVM_DIR", root: ".nvm", versions: "versions/node", tool: Some("node"), default: "alias/default" },
    VersionManager { name: "pyenv", variable: "PYENV_ROOT", root: ".pyenv", versions: "versions", tool: Some("python"), default: "version" },
    VersionManager { name: "mise", variable: "MISE_DATA_DIR", root: ".local/share/mise", versions: "installs", tool: None, default: "" },
    VersionManager { name: "asdf", variable: "ASDF_DATA_DIR", root: ".asdf", versions: "installs", tool: None, default: "" },
];

/// One of the versions of a tool that a version manager keeps.
#[derive(Clone, Debug)]
pub struct ManagedCopy {
    pub manager: &'static str,
    pub tool: String,
    pub version: String,
    pub bin: PathBuf,
}

impl ManagedCopy {
    pub fn at(manager: &'static str, tool: &str, folder: &Path) -> Self {
        let version = folder.file_name().unwrap_or_default().to_string_lossy().into();
        // asdf keeps Go one folder further down.
        let bin = ["go/bin", "bin"].map(|bin| folder.join(bin)).into_iter().find(|it| it.is_dir());
        Self { manager, tool: tool.into(), version, bin: bin.unwrap_or_else(|| folder.to_owned()) }
    }
}

#[derive(Default)]
pub struct Installed {
    /// Holds all the versions.
    pub top: PathBuf,
    pub shims: PathBuf,
    pub folders: Vec<PathBuf>,
    pub copies: Vec<ManagedCopy>,
    /// The programs of each tool's default version.
    pub defaults: Vec<PathBuf>,
}

impl VersionManager {
    pub fn installed(&self) -> Option<Installed> {
        let root = folder(self.variable, self.root)?;
        let (top, shims) = (root.join(self.versions), root.join("shims"));
        let tools = if self.tool.is_none() { children(&top) } else { vec![top.clone()] };
        let mut all = Installed { top, shims, ..Installed::default() };
        for tool in &tools {
            let mut versions = children(tool);
            versions.sort_by_key(|version| numbers(version));
            let wanted = default_version(self, &root, tool).unwrap_or_default();
            let is_wanted =
                |version: &&PathBuf| numbers(version).starts_with(&numbers(wanted.as_ref()));
            let chosen = versions.iter().rfind(is_wanted).or(versions.last());
            let name = tool.file_name().unwrap_or_default().to_string_lossy();
            let copy = |it: &PathBuf| ManagedCopy::at(self.name, self.tool.unwrap_or(&name), it);
            all.defaults.extend(chosen.filter(|_| wanted != "system").map(|it| copy(it).bin));
            all.copies.extend(versions.iter().map(copy));
            all.folders.append(&mut versions);
        }
        Some(all)
    }
}

/// The one that the variable names, or else `usual`, which starts at the home folder.
pub fn folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let named = variable_os(variable).map(PathBuf::from);
    named.or_else(|| Some(user_home()?.join(usual)))?.canonicalize().ok()
}

pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect()
}

fn default_version(manager: &VersionManager, root: &Path, tool: &Path) -> Option<String> {
    if manager.tool.is_some() {
        let text = std::fs::read_to_string(root.join(manager.default)).ok()?;
        return text.split_whitespace().next().map(str::to_owned);
    }
    let text = std::fs::read_to_string(user_home()?.join(".tool-versions")).ok()?;
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        tool.ends_with(words.next()?).then(|| words.next().map(str::to_owned))?
    })
}

/// `v20.9.0` sorts before `v20.10.0`.
pub fn numbers(version: &Path) -> Vec<u64> {
    let name = version.file_name().unwrap_or_default().to_string_lossy();
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
