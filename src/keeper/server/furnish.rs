//! What every box is given: its environment, a read-only folder of settings, and lent tools.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;
use rustix::fs::{readlinkat, symlinkat};

use crate::backend::{Mount, Plan};
use crate::base::dir::Dir;
use crate::git;
use crate::install::MANAGERS;
use crate::project::{Config, Project};
use crate::relay::protocol::{
    Environment, GUEST_HOME, GUEST_PROGRAM, GUEST_PROVIDED, GUEST_SHIMS, PROXY_PORT, Spawn,
};
use crate::terminal::Size;
use crate::toolchain::npmrc::Npmrc;
use crate::toolchain::{Lent, certificates};

pub struct Furnishing {
    /// `None` where the box cannot run the host's tools.
    pub lent: Option<Lent>,
    pub npmrc: Npmrc,
    env: Environment,
}

impl Furnishing {
    pub fn prepare(project: &Project, lent: Option<Lent>) -> Result<Self> {
        let nothing = Lent::nothing();
        let tools = lent.as_ref().unwrap_or(&nothing);
        let npmrc = Npmrc::of_host(tools.program("node").as_deref());

        let provided = Dir::open(&project.dir())?.make_dir("provided")?;
        for (name, text) in [
            ("profile", include_str!("../../../assets/profile.sh").to_owned()),
            ("certificates.pem", certificates::bundle(npmrc.cafile.clone())),
            ("gitconfig", git::box_gitconfig(&git::identity(project.root()))),
            ("npmrc", format!("{}prefix={GUEST_HOME}/.local\n", npmrc.render())),
        ] {
            provided.update(name, text.as_bytes(), 0o644)?;
        }
        let shims = MANAGERS.iter().flat_map(|manager| manager.programs);
        let shims = shims.map(|name| ((*name).to_owned(), GUEST_PROGRAM.into())).collect();
        set_links(&provided.make_dir("shims")?, &shims)?;
        set_links(&provided.make_dir("bin")?, &tools.links)?;

        let env = environment(project, tools, npmrc.cafile.is_some());
        Ok(Self { lent, npmrc, env })
    }

    /// A box that has this home and no workspace yet.
    pub fn plan(&self, project: &Project, config: &Config, home: &Path) -> Result<Plan> {
        let mut mounts = vec![
            Mount::read_write(home, GUEST_HOME),
            Mount::read_only(project.dir().join("provided"), GUEST_PROVIDED),
        ];
        mounts.extend(self.lent.iter().flat_map(|lent| lent.mounts.clone()));
        std::fs::create_dir_all(project.backend_dir())?;
        Ok(Plan {
            name: project.name.clone(),
            hostname: project.repo_name().replace(['.', '_'], "-"),
            dir: project.backend_dir(),
            mounts,
            withheld: [project.home.private_paths(), vec![project.root().to_owned()]].concat(),
            resources: config.resources.clone(),
        })
    }

    pub fn spawn(&self, argv: Vec<OsString>, directory: PathBuf, terminal: Option<Size>) -> Spawn {
        let mut env = self.env.clone();
        if terminal.is_some() {
            env.extend([("TERM", "xterm-256color"), ("COLORTERM", "truecolor")].map(owned));
        }
        let terminal = terminal.map(|size| (size.clamped().rows, size.clamped().cols));
        Spawn { argv, env, directory, terminal }
    }
}

/// Built from nothing: no value of the host's environment is passed on.
fn environment(project: &Project, tools: &Lent, npm_has_certificates: bool) -> Environment {
    let own = [
        GUEST_SHIMS.to_owned(),
        format!("{GUEST_HOME}/.local/bin"),
        format!("{GUEST_HOME}/.cargo/bin"),
    ];
    let lent = tools.path.iter().map(|folder| folder.to_string_lossy().into_owned());
    let path: Vec<_> =
        own.into_iter().chain([format!("{GUEST_PROVIDED}/bin")]).chain(lent).collect();
    let mut env = Vec::from(
        [
            ("PATH", path.join(":").as_str()),
            ("HOME", GUEST_HOME),
            ("USER", "dev"),
            ("LOGNAME", "dev"),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
            ("SAFEDEV_BOX", &project.name),
            ("GIT_CONFIG_SYSTEM", &format!("{GUEST_PROVIDED}/gitconfig")),
            ("npm_config_globalconfig", &format!("{GUEST_PROVIDED}/npmrc")),
        ]
        .map(owned),
    );
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    for (name, value) in
        [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", "localhost,127.0.0.1,::1")]
    {
        env.extend([(name.to_owned(), value.to_owned()), (name.to_uppercase(), value.to_owned())]);
    }
    // Node parses the whole bundle at each start, so it gets one only where the host's has one.
    let node = "NODE_EXTRA_CA_CERTS";
    let node_needs_it = npm_has_certificates || std::env::var_os(node).is_some();
    for name in certificates::VARIABLES.iter().filter(|name| **name != node || node_needs_it) {
        env.push(((*name).to_owned(), format!("{GUEST_PROVIDED}/certificates.pem")));
    }
    env.extend(MANAGERS.iter().flat_map(|manager| manager.defaults).copied().map(owned));
    env.extend(tools.env.clone());
    env
}

fn owned((name, value): (&str, &str)) -> (String, String) {
    (name.to_owned(), value.to_owned())
}

fn set_links(folder: &Dir, links: &BTreeMap<String, PathBuf>) -> Result<()> {
    let mut missing = links.clone();
    for name in folder.names()? {
        let wanted = name.to_str().and_then(|name| links.get(name));
        let present = readlinkat(folder, &name, Vec::new());
        match wanted.zip(present.ok()) {
            Some((wanted, present))
                if wanted.as_os_str().as_encoded_bytes() == present.as_bytes() =>
            {
                missing.remove(&*name.to_string_lossy());
            }
            _ => folder.remove(&name)?,
        }
    }
    missing.iter().try_for_each(|(name, target)| Ok(symlinkat(target, folder, name)?))
}
