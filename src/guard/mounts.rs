//! The folders that the user's config lends to a project's box.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, bail};

use super::secrets::{Secrets, untracked_secrets};
use super::{Scope, survey};
use crate::backend::Mount;
use crate::base::dir::Dir;
use crate::base::text::printable;
use crate::base::walk::walk;
use crate::project::config::typed_path;
use crate::project::{Config, Mode, Project, user_home};

/// Below the home folder.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".config",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".yarnrc.yml",
    ".gitconfig",
    ".git-credentials",
    ".password-store",
    ".pki",
    ".mozilla",
    ".codex",
    ".claude",
    ".claude.json",
    ".cursor",
    ".gemini",
    ".omp",
    ".terraform.d",
    ".vault-token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".m2/settings.xml",
    ".gem/credentials",
    ".gradle/gradle.properties",
    ".nuget/NuGet",
    ".local/share/keyrings",
    "Library",
];
/// The host's sockets, devices and settings, and what a box has its own of.
const SYSTEM: &[&str] =
    &["/dev", "/etc", "/proc", "/run", "/sys", "/var/run", "/private/etc", "/workspaces"];
const BOXES_OWN: &[&str] = &["/tmp", "/var/tmp", "/usr", "/home/dev"];

#[derive(Default)]
pub struct Lending {
    pub mounts: Vec<Mount>,
    /// Secrets and sockets in them, by their paths in the box.
    pub hidden: Vec<PathBuf>,
}

pub fn of(project: &Project, config: &Config) -> Result<Lending> {
    let mut lending = Lending::default();
    for typed in &config.project(project.root()).mounts {
        let path = typed_path(project.root(), typed.get_ref());
        let lent = lending.add(project, config, &path);
        lent.map_err(|why| {
            config.error_at(typed, format!("cannot mount {}: {why:#}", printable(&path)))
        })?;
    }
    Ok(lending)
}

impl Lending {
    fn add(&mut self, project: &Project, config: &Config, typed: &Path) -> Result<()> {
        let host = typed.canonicalize()?;
        refuse_exposure(project, &host)?;
        // A box that can write on the way to it could make it lead anywhere.
        let above = typed.ancestors().skip(1).filter_map(|folder| folder.canonicalize().ok());
        let places: Vec<_> = above.chain(host.parent().map(Path::to_owned)).collect();
        let others = Project::all(&project.home)?.0;
        for other in &others {
            if places.iter().any(|place| place.starts_with(other.root())) {
                bail!("it lies in the project {}; mount all of that", printable(other.root()));
            }
        }
        // What lies beside the project does so in the box too, so that `../lib` works.
        let beside = project.root().parent().and_then(|parent| typed.strip_prefix(parent).ok());
        let guest = beside.map_or(typed.to_owned(), |rest| Path::new("/workspaces").join(rest));
        if guest.starts_with(project.workspace())
            || BOXES_OWN.iter().any(|own| Path::new(own).starts_with(&guest))
        {
            bail!("the box has its own {}", printable(&guest));
        }
        if host.is_dir() {
            let found = survey(&Dir::open(&host)?, &Scope::Whole, None)?;
            let mut hidden = untracked_secrets(&host, &found.candidates, &found.templates)?;
            hidden.extend(found.sockets);
            // A remote's URL may hold a token.
            hidden.push(".git/config".into());
            for folder in &found.git_folders {
                hidden.extend(git_configs(&Dir::open(&host)?, folder)?);
            }
            for other in others.iter().filter(|other| other.root().starts_with(&host)) {
                let (at, config) =
                    (other.root().strip_prefix(&host)?, config.project(other.root()));
                let secrets = Secrets::of(other)?;
                let all = secrets.all(Mode::Locked, &config).map(|(path, ..)| path.to_owned());
                hidden.extend(all.chain(config.hidden()).map(|path| at.join(path)));
            }
            let hidden = BTreeSet::from_iter(hidden);
            self.hidden.extend(hidden.iter().map(|path| guest.join(path)));
        } else if !host.is_file()
            || super::looks_secret(
                &host,
                &Dir::open(host.parent().unwrap_or(&host))?
                    .read(host.file_name().unwrap_or_default(), 1 << 20)
                    .unwrap_or_default(),
            )
        {
            bail!("it is a socket, a device or a secret");
        }
        self.mounts.push(Mount::read_only(host, guest));
        Ok(())
    }
}

/// A repository's own, and those of its submodules.
fn git_configs(top: &Dir, git_folder: &Path) -> Result<Vec<PathBuf>> {
    let mut configs = vec![git_folder.join("config")];
    walk(top, &git_folder.join("modules"), usize::MAX, |folder| {
        configs.extend(folder.has("config").then(|| folder.path.join("config")));
        Ok(!folder.path.ends_with("objects"))
    })?;
    Ok(configs)
}

fn refuse_exposure(project: &Project, host: &Path) -> Result<()> {
    let overlaps = |other: &Path| other.starts_with(host) || host.starts_with(other);
    let home = user_home();
    if home.as_ref().is_some_and(|home| home.starts_with(host)) {
        bail!("it would show your home folder");
    } else if project.root().starts_with(host) {
        bail!("it holds the project itself, whose secrets would show there");
    } else if overlaps(project.home.data_dir()) || overlaps(project.home.config_dir()) {
        bail!("it would show SafeDev's own state");
    }
    let in_home = home.iter().flat_map(|home| CREDENTIALS.iter().map(|name| home.join(name)));
    let guarded = in_home.chain(SYSTEM.iter().map(PathBuf::from));
    for place in guarded.filter_map(|place| place.canonicalize().ok()) {
        if overlaps(&place) {
            bail!("it would show {}, which holds credentials or sockets", printable(place));
        }
    }
    Ok(())
}
