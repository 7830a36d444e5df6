//! Which toolchains a project uses, going by the manifests at its top.

use crate::base::dir::Dir;

#[derive(Debug)]
pub struct Toolchain {
    pub name: &'static str,
    /// A box that has this has the toolchain.
    pub program: &'static str,
    manifests: &'static [&'static str],
}

const TOOLCHAINS: &[Toolchain] = &[
    Toolchain { name: "JavaScript", program: "node", manifests: &["package.json"] },
    Toolchain { name: "Rust", program: "cargo", manifests: &["Cargo.toml"] },
    Toolchain {
        name: "Python",
        program: "python3",
        manifests: &["pyproject.toml", "requirements.txt", "setup.py"],
    },
    Toolchain { name: "Go", program: "go", manifests: &["go.mod", "go.work"] },
];

/// Each toolchain, with the manifest that shows it.
pub fn detect(workspace: &Dir) -> Vec<(&'static Toolchain, &'static str)> {
    let manifest = |toolchain: &Toolchain| {
        toolchain.manifests.iter().copied().find(|name| workspace.stat(name).is_ok())
    };
    TOOLCHAINS.iter().filter_map(|toolchain| Some((toolchain, manifest(toolchain)?))).collect()
}
