//! Lending the host's toolchains and agents: read-only, at their own paths, without their settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::catalog::Toolchain;
use super::pin::Pin;
use crate::backend::{Mount, lend};
use crate::base::process::{find_program, host_path};
use crate::project::user_home;
use crate::relay::protocol::Environment;

/// A program that keeps versions of tools side by side.
struct VersionManager {
    name: &'static str,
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
const VERSION_MANAGERS: &[VersionManager] = &[
    VersionManager { name: "nvm", variable: "NVM_DIR", root: ".nvm", versions: "versions/node", tool: Some("node"), default: "alias/default" },
    VersionManager { name: "pyenv", variable: "PYENV_ROOT", root: ".pyenv", versions: "versions", tool: Some("python"), default: "version" },
    VersionManager { name: "mise", variable: "MISE_DATA_DIR", root: ".local/share/mise", versions: "installs", tool: None, default: "" },
    VersionManager { name: "asdf", variable: "ASDF_DATA_DIR", root: ".asdf", versions: "installs", tool: None, default: "" },
];

/// Where an installed toolchain keeps settings, which may hold a token.
const SETTINGS: &[&str] = &["etc", "pip.conf", ".npmrc", ".condarc", "lib/node_modules/npm/npmrc"];

/// Lent from wherever the host's PATH finds them.
const TOOLS: &[&str] = &[
    "node", "npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx", "poetry", "pip", "pip3", "deno",
    "python3", "uv", "uvx", "cargo", "go", "rg", "dotnet", "tilt", "gh",
];
/// Those of them that are one file, and need nothing beside it.
const WHOLE: &[&str] = &["node", "bun", "bunx", "deno", "uv", "uvx", "rg", "tilt", "gh"];

/// Every box of the native backend sees these.
const SYSTEM: &str = "/usr";
const SYSTEM_PATH: &[&str] = &["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];

#[derive(Debug)]
pub struct Lent {
    pub mounts: Vec<Mount>,
    pub path: Vec<PathBuf>,
    /// Programs that are in none of those folders, by the name to call them by.
    pub links: BTreeMap<String, PathBuf>,
    pub env: Environment,
    /// Where the tools come from, for the screen.
    pub sources: Vec<String>,
    copies: Vec<ManagedCopy>,
}

/// One of the versions of a tool that a version manager keeps.
#[derive(Clone, Debug)]
pub(super) struct ManagedCopy {
    pub manager: &'static str,
    tool: String,
    pub version: String,
    pub bin: PathBuf,
}

impl ManagedCopy {
    fn at(manager: &'static str, tool: &str, folder: &Path) -> Self {
        let version = folder.file_name().unwrap_or_default().to_string_lossy().into();
        // asdf keeps Go one folder further down.
        let bin = ["go/bin", "bin"].map(|bin| folder.join(bin)).into_iter().find(|it| it.is_dir());
        Self { manager, tool: tool.into(), version, bin: bin.unwrap_or_else(|| folder.to_owned()) }
    }
}

impl Lent {
    pub fn nothing() -> Self {
        let path = SYSTEM_PATH.iter().map(PathBuf::from).collect();
        Self {
            mounts: vec![],
            path,
            links: BTreeMap::new(),
            env: vec![],
            sources: vec![],
            copies: vec![],
        }
    }

    /// `private` names folders that stay out even if a toolchain's folder holds them.
    pub fn from_host<'a>(
        workspace: &Path,
        private: &[PathBuf],
        agents: impl Iterator<Item = &'a str>,
    ) -> Self {
        let host_path = host_path(workspace);
        let mut lender = Lender { lent: Self::nothing(), workspace, private, defaults: Vec::new() };
        VERSION_MANAGERS.iter().for_each(|manager| lender.lend_versions(manager));
        lender.lend_rustup();
        lender.lend_nix(&host_path);
        lender.order_path(&host_path);
        for name in TOOLS.iter().copied().chain(agents) {
            lender.lend_tool(name, &host_path);
        }
        lender.lent
    }

    /// The host's file that a box runs by this name.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let found = self.links.get(name).cloned().or_else(|| find_program(name, &self.path))?;
        found.canonicalize().ok().filter(|file| self.shows(file))
    }

    pub(super) fn newest(&self, toolchain: &Toolchain, pin: &Pin) -> Option<ManagedCopy> {
        let fitting = self.copies.iter().filter(|copy| {
            // Other names, such as pypy3.10 or nightly-2024-01-01, hold numbers that are no version.
            let is_release = copy.version.trim_start_matches('v').starts_with(char::is_numeric);
            is_release
                && toolchain.names.contains(&copy.tool)
                && pin.accepts(&copy.version)
                && self.shows(&copy.bin)
                && copy.bin.join(&toolchain.program).exists()
        });
        fitting.max_by_key(|copy| numbers(copy.version.as_ref())).cloned()
    }

    /// This folder's programs win over all others of their names.
    pub(super) fn prefer(&mut self, bin: PathBuf) {
        self.links.retain(|name, _| !bin.join(name).exists());
        self.path.retain(|folder| *folder != bin);
        self.path.insert(0, bin);
    }

    /// In a box rustup cannot install what a repo asks for, and would refuse to run without it.
    pub(super) fn keep_rustup_at_default(&mut self) {
        let default = || {
            let (_, rustup) = self.env.iter().find(|(name, _)| name == "RUSTUP_HOME")?;
            let settings = std::fs::read_to_string(Path::new(rustup).join("settings.toml")).ok()?;
            Some(settings.parse::<toml::Table>().ok()?.get("default_toolchain")?.as_str()?.into())
        };
        self.env.extend(default().map(|name| ("RUSTUP_TOOLCHAIN".to_owned(), name)));
    }

    fn shows(&self, path: &Path) -> bool {
        let is_lent =
            |mount: &Mount| path.starts_with(&mount.guest) || mount.guest.starts_with(path);
        path.starts_with(SYSTEM) || self.mounts.iter().any(is_lent)
    }
}

struct Lender<'a> {
    lent: Lent,
    workspace: &'a Path,
    private: &'a [PathBuf],
    /// Each lent folder of programs, and the folder whose place it takes in the host's PATH.
    defaults: Vec<(PathBuf, PathBuf)>,
}

impl Lender<'_> {
    fn lend(&mut self, path: &Path, installs: &[PathBuf]) {
        // A box must not choose what is lent, and a link may lead anywhere.
        let exposes = |private: &PathBuf| private.starts_with(path);
        if path.starts_with(self.workspace)
            || self.private.iter().any(exposes)
            || path.starts_with(SYSTEM)
        {
            return;
        }
        let settings =
            installs.iter().flat_map(|install| SETTINGS.iter().map(|name| install.join(name)));
        // Hiding costs a mount for each sibling, so only what exists and holds something is hidden.
        let withheld: Vec<_> = settings.filter(|path| holds_something(path)).collect();
        self.lent.mounts.extend(lend(path, &withheld));
    }

    fn lend_versions(&mut self, manager: &VersionManager) {
        let Some(root) = folder(manager.variable, manager.root) else { return };
        let top = root.join(manager.versions);
        let tools = if manager.tool.is_none() { children(&top) } else { vec![top.clone()] };
        let mut installs = Vec::new();
        for tool in &tools {
            let mut versions = children(tool);
            versions.sort_by_key(|version| numbers(version));
            let wanted = default_version(manager, &root, tool).unwrap_or_default();
            let is_wanted =
                |version: &&PathBuf| numbers(version).starts_with(&numbers(wanted.as_ref()));
            let chosen = versions.iter().rfind(is_wanted).or(versions.last());
            let name = tool.file_name().unwrap_or_default().to_string_lossy();
            let copy =
                |it: &PathBuf| ManagedCopy::at(manager.name, manager.tool.unwrap_or(&name), it);
            if let Some(version) = chosen.filter(|_| wanted != "system") {
                self.defaults.push((copy(version).bin, root.join("shims")));
            }
            self.lent.copies.extend(versions.iter().map(copy));
            installs.append(&mut versions);
        }
        if !installs.is_empty() {
            self.lend(&top, &installs);
            self.lent.sources.push(manager.name.into());
        }
    }

    fn lend_rustup(&mut self) {
        let Some(rustup) = folder("RUSTUP_HOME", ".rustup") else { return };
        let Some(proxies) = folder("CARGO_HOME", ".cargo").map(|cargo| cargo.join("bin")) else {
            return;
        };
        // rustup fails to start if it has to make `update-hashes` and cannot.
        for name in ["toolchains", "settings.toml", "update-hashes"] {
            self.lend(&rustup.join(name), &[]);
        }
        self.lend(&proxies, &[]);
        self.lent.env.push(("RUSTUP_HOME".into(), rustup.to_string_lossy().into()));
        self.lent.sources.push("rustup".into());
        self.defaults.push((proxies.clone(), proxies));
        let toolchains = children(&rustup.join("toolchains"));
        self.lent.copies.extend(toolchains.iter().map(|it| ManagedCopy::at("rustup", "rust", it)));
    }

    /// A Nix program needs libraries from all over the store. The daemon's socket is outside it.
    fn lend_nix(&mut self, host_path: &[PathBuf]) {
        let Some(store) = folder("NIX_STORE", "/nix/store") else { return };
        if host_path.iter().any(|folder| folder.starts_with(&store)) {
            self.lend(&store, &[]);
            self.lent.sources.push("the Nix store".into());
        }
    }

    /// Keeps the host's order, so that a name means the same program on both sides.
    fn order_path(&mut self, host_path: &[PathBuf]) {
        let mut path = Vec::new();
        for folder in host_path {
            let stand_ins = self.defaults.iter().filter(|(_, replaced)| replaced == folder);
            path.extend(stand_ins.map(|(bin, _)| bin.clone()));
            let inside = |mount: &Mount| folder.starts_with(&mount.guest);
            if folder.starts_with(SYSTEM) || self.lent.mounts.iter().any(inside) {
                path.push(folder.clone());
            }
        }
        path.append(&mut self.lent.path);
        path.extend(self.defaults.iter().map(|(bin, _)| bin.clone()));
        for folder in path {
            if !self.lent.path.contains(&folder) {
                self.lent.path.push(folder);
            }
        }
    }

    /// Lends a program that was installed on its own, and no more of its surroundings than it needs.
    fn lend_tool(&mut self, name: &str, host_path: &[PathBuf]) {
        let Some(found) = find_program(name, host_path) else { return };
        let is_shim = self.defaults.iter().any(|(_, replaced)| found.starts_with(replaced));
        let Some(file) = found.canonicalize().ok().filter(|_| !is_shim) else { return };
        if !self.lent.shows(&file) {
            let packages =
                file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
            let prefix = file.parent().filter(|bin| bin.ends_with("bin")).and_then(Path::parent);
            let prefix = prefix.filter(|prefix| prefix.starts_with("/opt") && *prefix != "/opt");
            // As pipx and Poetry's installer lay a tool out.
            let venv = file.ancestors().nth(2).filter(|venv| venv.join("pyvenv.cfg").is_file());
            let prefix = prefix.or(venv.filter(|_| name == "poetry"));
            let is_whole = WHOLE.contains(&name);
            let is_agent = !TOOLS.contains(&name);
            match (packages, prefix) {
                (_, Some(prefix)) => self.lend(prefix, &[prefix.to_owned()]),
                (Some(packages), _) => self.lend(packages, &[]),
                _ if is_whole || is_agent => self.lend(&file, &[]),
                _ => return,
            }
            self.lent.sources.push(name.into());
        }
        if self.lent.shows(&file) && self.lent.program(name).as_ref() != Some(&file) {
            self.lent.links.insert(name.into(), file);
        }
    }
}

/// The one that the variable names, or else `usual`, which starts at the home folder.
fn folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(user_home()?.join(usual)))?.canonicalize().ok()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect()
}

fn holds_something(path: &Path) -> bool {
    path.read_dir().map_or_else(|_| path.exists(), |mut entries| entries.next().is_some())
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
fn numbers(version: &Path) -> Vec<u64> {
    let name = version.file_name().unwrap_or_default().to_string_lossy();
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
