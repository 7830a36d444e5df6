//! Lending the host's toolchains and agents: read-only, at their own paths, without their settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::catalog::Toolchain;
use super::managers::{
    Installed, ManagedCopy, VERSION_MANAGERS, VersionManager, children, folder, numbers,
};
use super::pin::Pin;
use crate::backend::{Mount, lend};
use crate::base::process::{find_program, host_path};
use crate::relay::protocol::Environment;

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
        let Some(Installed { top, shims, folders, copies, defaults }) = manager.installed() else {
            return;
        };
        self.defaults.extend(defaults.into_iter().map(|bin| (bin, shims.clone())));
        self.lent.copies.extend(copies);
        if !folders.is_empty() {
            self.lend(&top, &folders);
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

fn holds_something(path: &Path) -> bool {
    path.read_dir().map_or_else(|_| path.exists(), |mut entries| entries.next().is_some())
}
