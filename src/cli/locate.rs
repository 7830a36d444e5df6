//! Which project a command is about.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, bail, eyre};

use super::prompt;
use crate::backend;
use crate::base::text::printable;
use crate::keeper::Client;
use crate::project::config::typed_path;
use crate::project::{Choices, Config, Found, Home, Project};

pub struct Place<'a> {
    pub home: &'a Home,
    /// What `--project` said.
    pub given: Option<PathBuf>,
}

impl Place<'_> {
    /// For a command that has no use for a new box.
    pub fn known(&self) -> Result<Client> {
        let error = match self.find() {
            Ok(Found::Known(project)) => return Ok(Client::new(project)),
            Ok(Found::New(candidate)) => {
                eyre!("{} has no box; `safedev up` there makes one", printable(candidate.root))
            }
            Err(error) => error,
        };
        // The box of a folder that is gone can still be stopped and destroyed.
        let path = std::path::absolute(self.path()?)?;
        let old = Project::all(self.home)?.0.into_iter().find(|old| old.root() == path);
        old.map(Client::new).ok_or(error)
    }

    /// Adds the project, with the default settings, if it is new.
    pub fn client(&self) -> Result<Client> {
        self.known_or_added(Choices::default(), false).map(Client::new)
    }

    pub fn known_or_added(&self, choices: Choices, yes: bool) -> Result<Project> {
        let candidate = match self.find()? {
            Found::Known(project) => return Ok(project),
            Found::New(candidate) => candidate,
        };
        if let Some(question) = candidate.question.as_ref().filter(|_| !yes) {
            prompt::confirm(question, "run `safedev up --yes` there")?;
        }
        let choices = backend::complete(choices, &Config::load(self.home)?)?;
        Project::create(self.home, &candidate.root, choices)
    }

    /// Where the command was typed, below the project's folder.
    pub fn subfolder(&self, project: &Project) -> PathBuf {
        let folder = self.path().ok().and_then(|path| path.canonicalize().ok()).unwrap_or_default();
        folder.strip_prefix(project.root()).map(Path::to_owned).unwrap_or_default()
    }

    /// A typed path, below the project's folder. It goes by the words alone, as the file may be gone.
    pub fn in_project(&self, project: &Project, typed: &Path) -> Result<PathBuf> {
        let path = typed_path(&project.root().join(self.subfolder(project)), typed);
        match path.strip_prefix(project.root()) {
            Ok(relative) => Ok(relative.to_owned()),
            Err(_) => bail!("{} is outside the project", printable(&path)),
        }
    }

    fn find(&self) -> Result<Found> {
        let name = self.given.as_deref().and_then(Path::to_str);
        let name = name.filter(|name| name.starts_with("safedev-") && !name.contains('/'));
        match name.map(|name| Project::load(self.home, name)).transpose()?.flatten() {
            Some(project) => Ok(Found::Known(project)),
            None => Found::at(self.home, &self.path()?),
        }
    }

    fn path(&self) -> Result<PathBuf> {
        let here =
            || std::env::current_dir().wrap_err("the current folder is gone; pass --project");
        self.given.clone().map_or_else(here, Ok)
    }
}
