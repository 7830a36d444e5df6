//! What every box is given: its environment, a read-only folder of settings, and its tools.

mod environment;
mod from_npm;
pub mod on_demand;
mod post_create;
mod script;
mod shims;
pub mod throwaway;
pub mod toolchains;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use color_eyre::eyre::Result;
use rustix::fs::symlinkat;

use self::environment::{environment, owned};
use crate::backend::{Mount, Plan};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::git;
use crate::net::secrets::Authority;
use crate::project::{Config, Project};
use crate::relay::protocol::{Environment, GUEST_HOME, GUEST_PROVIDED, GUEST_SHIMS, Spawn};
use crate::terminal::Size;
use crate::toolchain::npmrc::Npmrc;
use crate::toolchain::profile::Profile;
use crate::toolchain::settings::Settings;
use crate::toolchain::store::{Store, Tool};
use crate::toolchain::supply::Supplied;
use crate::toolchain::{Lent, certificates};

/// Below the box's home.
const OWN_PROGRAMS: [&str; 2] = [".local/bin", ".cargo/bin"];
const ENGINES: [&str; 3] = ["docker", "docker-compose", "podman"];

pub struct Furnishing {
    /// `None` where the box cannot run the host's tools.
    pub lent: Option<Lent>,
    pub settings: Settings,
    pub profile: Profile,
    shims: Dir,
    bin: Dir,
    home: PathBuf,
    env: Environment,
    /// What it has from the store. A later tool's programs win.
    stored: Mutex<Supplied>,
    post_create: tokio::sync::Mutex<post_create::Standing>,
}

impl Furnishing {
    pub fn prepare(
        project: &Project,
        lent: Option<Lent>,
        profile: Profile,
        supplied: Supplied,
    ) -> Result<Self> {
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

        let env = environment(project, tools, npmrc.cafile.is_some());
        let furnishing = Self {
            lent,
            settings,
            profile,
            shims: provided.make_dir("shims")?,
            bin: provided.make_dir("bin")?,
            home: project.box_home(),
            env,
            stored: Mutex::default(),
            post_create: Default::default(),
        };
        furnishing.add(supplied)?;
        // Only a running box can tell what its image holds. Until then, it holds what it last did.
        let in_image = |name: &str| name == "npm" || name == "npx" || furnishing.has_shim(name);
        furnishing.set_shims(|name| furnishing.lent.is_none() && in_image(name))?;
        Ok(furnishing)
    }

    /// Puts tools on the PATH, also of the programs that already run.
    fn add(&self, supplied: Supplied) -> Result<()> {
        let mut stored = lock(&self.stored);
        stored.tools.extend(supplied.tools);
        stored.env.extend(supplied.env);
        let mut links = self.lent.as_ref().map(|lent| lent.links.clone()).unwrap_or_default();
        links.extend(stored.tools.iter().flat_map(Tool::links));
        let explainer = Path::new(GUEST_PROVIDED).join("no-engine");
        links.extend(ENGINES.map(|name| (name.to_owned(), explainer.clone())));
        set_links(&self.bin, &links)
    }

    fn holds(&self, tool: &Tool) -> bool {
        lock(&self.stored).tools.iter().any(|held| held.prefix() == tool.prefix())
    }

    fn has_stored(&self, program: &str) -> bool {
        lock(&self.stored).tools.iter().any(|tool| tool.links().contains_key(program))
    }

    fn place_settings(&self, home: &Path) -> Result<()> {
        // It is never empty, so it would otherwise be in every home.
        let is_wanted = |name: &str| name != ".yarnrc" || self.has_shim("yarn");
        self.settings.place_in(&Dir::open(home)?, is_wanted);
        Ok(())
    }

    /// A shell script, which finds the real programs and not the shims. The repo has no say in
    /// its environment.
    pub fn spawn_past_shims(&self, script: &str) -> Spawn {
        let script = format!("PATH=${{PATH#{GUEST_SHIMS}:}}; {script}");
        // By its path, since the box may have left an `sh` in its home.
        let argv = vec!["/bin/sh".into(), "-c".into(), script.into()];
        Spawn { argv, env: self.own_environment(), directory: GUEST_HOME.into(), terminal: None }
    }

    /// A shell script that finds only the programs of the box's image.
    fn spawn_in_image(&self, script: &str) -> Spawn {
        self.spawn_past_shims(&format!("PATH=${{PATH#*{GUEST_PROVIDED}/bin:}}; {script}"))
    }

    fn own_environment(&self) -> Environment {
        [&self.env[..], &lock(&self.stored).env].concat()
    }

    /// A box that has this home and no workspace yet.
    pub fn plan(&self, project: &Project, config: &Config, home: &Path) -> Result<Plan> {
        let mut mounts = vec![
            Mount::read_write(home, GUEST_HOME),
            Mount::read_only(project.dir().join("provided"), GUEST_PROVIDED),
            Store::of(&project.home).mount()?,
        ];
        mounts.extend(self.lent.iter().flat_map(|lent| lent.mounts.clone()));
        std::fs::create_dir_all(home)?;
        self.place_settings(home)?;
        Ok(Plan { mounts, ..Plan::without_mounts(project, config)? })
    }

    pub fn spawn(&self, argv: Vec<OsString>, directory: PathBuf, terminal: Option<Size>) -> Spawn {
        let mut env = self.own_environment();
        let is_free = |(name, _): &(String, _)| self.env.iter().all(|(own, _)| own != name);
        env.extend(self.profile.devcontainer.env.clone().into_iter().filter(is_free));
        if terminal.is_some() {
            env.extend([("TERM", "xterm-256color"), ("COLORTERM", "truecolor")].map(owned));
        }
        let terminal = terminal.map(|size| (size.clamped().rows, size.clamped().cols));
        Spawn { argv, env, directory, terminal }
    }
}

fn set_links(folder: &Dir, links: &BTreeMap<String, PathBuf>) -> Result<()> {
    let mut missing = links.clone();
    for name in folder.names()? {
        let wanted = name.to_str().and_then(|name| links.get(name));
        match wanted.zip(folder.read_link(&name).ok()) {
            Some((wanted, present)) if wanted.as_os_str().as_encoded_bytes() == present => {
                missing.remove(&*name.to_string_lossy());
            }
            _ => folder.remove(&name)?,
        }
    }
    missing.iter().try_for_each(|(name, target)| Ok(symlinkat(target, folder, name)?))
}
