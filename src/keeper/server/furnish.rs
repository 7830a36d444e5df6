//! What every box is given: its environment, a read-only folder of settings, and lent tools.

pub mod on_demand;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;
use rustix::fs::{readlinkat, symlinkat};

use super::live::LiveBox;
use crate::backend::{Mount, Plan};
use crate::base::dir::Dir;
use crate::git;
use crate::install::MANAGERS;
use crate::net::authority::Authority;
use crate::project::{Config, Project};
use crate::relay::protocol::{
    Environment, GUEST_HOME, GUEST_PROGRAM, GUEST_PROVIDED, GUEST_SHIMS, PROXY_PORT, Spawn,
};
use crate::terminal::Size;
use crate::toolchain::npmrc::Npmrc;
use crate::toolchain::settings::Settings;
use crate::toolchain::{Lent, certificates};

/// Below the box's home.
const OWN_PROGRAMS: [&str; 2] = [".local/bin", ".cargo/bin"];
const ENGINES: [&str; 3] = ["docker", "docker-compose", "podman"];

pub struct Furnishing {
    /// `None` where the box cannot run the host's tools.
    pub lent: Option<Lent>,
    pub settings: Settings,
    shims: Dir,
    home: PathBuf,
    env: Environment,
}

impl Furnishing {
    pub fn prepare(project: &Project, lent: Option<Lent>) -> Result<Self> {
        let nothing = Lent::nothing();
        let tools = lent.as_ref().unwrap_or(&nothing);
        let npmrc = Npmrc::of_host(tools.program("node").as_deref());

        let provided = Dir::open(&project.dir())?.make_dir("provided")?;
        let trusted = certificates::bundle(npmrc.cafile.clone());
        for (name, text) in [
            ("profile", include_str!("../../../assets/profile.sh").to_owned()),
            ("certificates.pem", format!("{trusted}{}", Authority::of(project)?.certificate)),
            ("host-certificates.pem", trusted),
            ("gitconfig", git::box_gitconfig(&git::identity(project.root()))),
            ("npmrc", format!("{}prefix={GUEST_HOME}/.local\n", npmrc.render())),
        ] {
            provided.update(name, text.as_bytes(), 0o644)?;
        }
        let settings = Settings::of_host(&npmrc);
        settings.provide(&provided)?;
        provided.update("no-engine", include_bytes!("../../../assets/no-engine.sh"), 0o755)?;
        let explainer = Path::new(GUEST_PROVIDED).join("no-engine");
        let engines = ENGINES.map(|name| (name.to_owned(), explainer.clone()));
        set_links(
            &provided.make_dir("bin")?,
            &tools.links.clone().into_iter().chain(engines).collect(),
        )?;

        let env = environment(project, tools, npmrc.cafile.is_some());
        let shims = provided.make_dir("shims")?;
        let furnishing = Self { lent, settings, shims, home: project.box_home(), env };
        // Only a running box can tell what its image holds. Until then, it holds what it last did.
        let in_image = |name: &str| name == "npm" || name == "npx" || furnishing.has_shim(name);
        furnishing.set_shims(|name| furnishing.lent.is_none() && in_image(name))?;
        Ok(furnishing)
    }

    pub fn has_shim(&self, program: &str) -> bool {
        self.shims.stat(program).is_ok()
    }

    /// A shim for a program that the box lacks would make scripts believe that it is there.
    fn set_shims(&self, is_in_image: impl Fn(&str) -> bool) -> Result<()> {
        let home = Dir::open(&self.home).ok();
        let is_there = |name: &&str| {
            let in_home =
                |bin| home.as_ref().is_some_and(|home| home.stat(format!("{bin}/{name}")).is_ok());
            is_in_image(name)
                || OWN_PROGRAMS.into_iter().any(in_home)
                || self.lent.as_ref().is_some_and(|lent| lent.program(name).is_some())
        };
        let links = programs().filter(is_there).map(|name| (name.to_owned(), GUEST_PROGRAM.into()));
        set_links(&self.shims, &links.collect())
    }

    fn place_settings(&self, home: &Path) -> Result<()> {
        // It is never empty, so it would otherwise be in every home.
        let is_wanted = |name: &str| name != ".yarnrc" || self.has_shim("yarn");
        self.settings.place_in(&Dir::open(home)?, is_wanted);
        Ok(())
    }

    /// A shell script, which finds the real programs and not the shims.
    pub fn spawn_past_shims(&self, script: &str) -> Spawn {
        let script = format!("PATH=${{PATH#{GUEST_SHIMS}:}}; {script}");
        self.spawn(vec!["sh".into(), "-c".into(), script.into()], GUEST_HOME.into(), None)
    }

    /// A box that has this home and no workspace yet.
    pub fn plan(&self, project: &Project, config: &Config, home: &Path) -> Result<Plan> {
        let mut mounts = vec![
            Mount::read_write(home, GUEST_HOME),
            Mount::read_only(project.dir().join("provided"), GUEST_PROVIDED),
        ];
        mounts.extend(self.lent.iter().flat_map(|lent| lent.mounts.clone()));
        std::fs::create_dir_all(project.backend_dir())?;
        std::fs::create_dir_all(home)?;
        self.place_settings(home)?;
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

impl LiveBox {
    /// An install may have brought a package manager, or taken one away.
    pub async fn refresh_shims(&self) -> Result<()> {
        let mut looks = Vec::new();
        for name in programs().filter(|_| self.furnishing.lent.is_none()) {
            let look = self.furnishing.spawn_past_shims(&format!("command -v {name} >/dev/null"));
            looks.push((name, self.link.spawn(self.link.next_id(), look).await?));
        }
        let mut found = Vec::new();
        for (name, look) in looks {
            found.extend((look.exit.await? == 0).then_some(name));
        }
        self.furnishing.set_shims(|name| found.contains(&name))?;
        self.furnishing.place_settings(&self.furnishing.home)
    }
}

fn programs() -> impl Iterator<Item = &'static str> {
    MANAGERS.iter().flat_map(|manager| manager.programs).copied()
}

/// Built from nothing: no value of the host's environment is passed on.
fn environment(project: &Project, tools: &Lent, npm_has_certificates: bool) -> Environment {
    let own = [GUEST_SHIMS.to_owned()]
        .into_iter()
        .chain(OWN_PROGRAMS.map(|bin| format!("{GUEST_HOME}/{bin}")));
    let lent = tools.path.iter().map(|folder| folder.to_string_lossy().into_owned());
    let path: Vec<_> = own.chain([format!("{GUEST_PROVIDED}/bin")]).chain(lent).collect();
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
            ("XDG_CONFIG_DIRS", &format!("{GUEST_PROVIDED}/xdg:/etc/xdg")),
        ]
        .map(owned),
    );
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    for (name, value) in
        [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", "localhost,127.0.0.1,::1")]
    {
        env.extend([(name.to_owned(), value.to_owned()), (name.to_uppercase(), value.to_owned())]);
    }
    // Berry reads no others.
    env.extend([("YARN_HTTP_PROXY", &*proxy), ("YARN_HTTPS_PROXY", &proxy)].map(owned));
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
