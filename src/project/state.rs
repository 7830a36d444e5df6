//! A known project, and the files that SafeDev keeps for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Report, Result, WrapErr, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::home::make_private;
use super::name::{box_name, repo_name};
use super::{Auth, BackendKind, Config, Home, Mode, Network};
use crate::base::stored::Stored;
use crate::base::text::{local_time, printable};

#[derive(Clone, Debug)]
pub struct Project {
    pub home: Home,
    /// The box's name.
    pub name: String,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub root: PathBuf,
    pub mode: Mode,
    pub backend: BackendKind,
    /// Set only where it should differ from the mode's.
    pub network: Option<Network>,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    /// The host's port for each of the box's that the user forwarded by hand.
    pub pinned_ports: BTreeMap<u16, u16>,
    /// By the agent's name.
    pub logins: BTreeMap<String, LoginState>,
    /// By the name of the secret or agent.
    pub grants: BTreeMap<String, Grant>,
    pub editors_allowed: bool,
    /// How many files that the host runs by itself the box has changed, unseen by the user.
    pub unreviewed: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoginState {
    /// The user's choice for this project.
    pub auth: Option<Auth>,
    /// The hash of the file that SafeDev last put in the box, which tells it from a login made there.
    pub placed: Option<String>,
}

/// The box's leave to use a secret through the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub expires: Timestamp,
    pub revoked: bool,
}

impl std::fmt::Display for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.revoked {
            true => f.pad("revoked"),
            false if self.expires < Timestamp::now() => f.pad("expired"),
            false => f.pad(&format!("lent until {}", local_time(self.expires))),
        }
    }
}

impl Stored for State {
    const VERSION: u32 = 1;
}

/// What the user asked for. `None` keeps the present setting, or takes the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices {
    pub mode: Option<Mode>,
    pub backend: Option<BackendKind>,
    pub network: Option<Network>,
}

impl State {
    pub fn network(&self) -> Network {
        self.network.unwrap_or(self.mode.network())
    }

    pub fn apply(&mut self, choices: Choices) {
        // A new mode brings its own network, but never reopens one that the user shut.
        let new_mode = choices.mode.is_some_and(|mode| mode != self.mode);
        let kept = self.network.filter(|network| !new_mode || *network == Network::None);
        self.network = choices.network.or(kept);
        self.mode = choices.mode.unwrap_or(self.mode);
        self.backend = choices.backend.unwrap_or(self.backend);
    }
}

impl Project {
    pub fn create(home: &Home, root: &Path, choices: Choices) -> Result<Self> {
        let config = Config::load(home)?;
        let name = box_name(root)?;
        if let Some(added_meanwhile) = Self::load(home, &name)? {
            return Ok(added_meanwhile);
        }
        let state = State {
            root: root.to_owned(),
            mode: choices.mode.or(config.mode).unwrap_or(Mode::Normal),
            backend: choices.backend.map_or_else(|| config.default_backend(), Ok)?,
            network: choices.network,
            allow: Vec::new(),
            deny: Vec::new(),
            pinned_ports: BTreeMap::new(),
            logins: BTreeMap::new(),
            grants: BTreeMap::new(),
            editors_allowed: false,
            unreviewed: 0,
        };
        let project = Self { home: home.clone(), name, state };
        make_private(&project.box_home())?;
        project.save()?;
        Ok(project)
    }

    pub fn load(home: &Home, name: &str) -> Result<Option<Self>> {
        let state = State::load(&home.boxes_dir().join(name).join("project.json"))?;
        Ok(state.map(|state| Self { home: home.clone(), name: name.to_owned(), state }))
    }

    /// Every project, by path, and an error for each one that cannot be read.
    pub fn all(home: &Home) -> Result<(Vec<Self>, Vec<Report>)> {
        let (mut projects, mut errors) = (Vec::new(), Vec::new());
        for entry in home.boxes_dir().read_dir().wrap_err("cannot list the projects")? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.starts_with("safedev-") {
                match Self::load(home, &name) {
                    Ok(project) => projects.extend(project),
                    Err(error) => errors.push(error),
                }
            }
        }
        projects.sort_by(|a, b| (&a.state.root, &a.name).cmp(&(&b.state.root, &b.name)));
        Ok((projects, errors))
    }

    pub fn save(&self) -> Result<()> {
        self.state.save(&self.state_file())
    }

    /// Whether the folder at the project's path is still the one that was added.
    pub fn is_present(&self) -> bool {
        box_name(self.root()).is_ok_and(|name| name == self.name)
    }

    pub fn ensure_present(&self) -> Result<()> {
        if !self.is_present() {
            bail!(
                "the project's folder {} was moved, deleted or replaced. Put it back, or remove \
                 its box with `safedev destroy --project {}`",
                printable(self.root()),
                self.name
            );
        }
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.state.root
    }

    /// The folder's own name, for the screen.
    pub fn title(&self) -> String {
        printable(self.root().file_name().unwrap_or_default())
    }

    pub fn repo_name(&self) -> String {
        repo_name(self.root())
    }

    /// Where the box sees the project.
    pub fn workspace(&self) -> PathBuf {
        Path::new("/workspaces").join(self.repo_name())
    }

    /// Holds all that is kept for this project.
    pub fn dir(&self) -> PathBuf {
        self.home.boxes_dir().join(&self.name)
    }

    /// Exists while the box's git folder may hold something that the host's does not.
    pub fn unsynced_mark(&self) -> PathBuf {
        self.dir().join("unsynced")
    }

    pub fn state_file(&self) -> PathBuf {
        self.dir().join("project.json")
    }

    /// The host's side of /home/dev.
    pub fn box_home(&self) -> PathBuf {
        self.dir().join("home")
    }

    /// The backend's own.
    pub fn backend_dir(&self) -> PathBuf {
        self.dir().join("backend")
    }

    /// Holds the box's private git folders.
    pub fn git_dir(&self) -> PathBuf {
        self.dir().join("git")
    }

    /// Keys and settings for editors.
    pub fn ssh_dir(&self) -> PathBuf {
        self.dir().join("ssh")
    }

    pub fn snapshots_dir(&self) -> PathBuf {
        self.dir().join("snapshots")
    }

    /// A socket or lock, under a name that is short enough for a socket's address.
    pub fn run_file(&self, extension: &str) -> PathBuf {
        let digest = blake3::hash(self.name.as_bytes()).to_hex();
        self.home.run_dir().join(format!("{}.{extension}", &digest[..16]))
    }
}
