//! Bringing the user's own set-up for an agent into a box, as a fresh copy.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, ensure};
use serde::{Deserialize, Serialize};

use super::Agent;
use super::settings::{self, Settings};
use crate::base::dir::{Dir, if_exists, if_usable};
use crate::base::stored::Stored;
use crate::base::text::{counted, size};
use crate::project::Project;

const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;
/// Codex makes `.system` itself.
const LEFT_BEHIND: &[&str] = &[".git", ".system", "node_modules", ".venv", "__pycache__"];

/// Paths are below the agent's folder.
#[derive(Default)]
pub struct Carried {
    /// Each with the host's file.
    files: BTreeMap<PathBuf, PathBuf>,
    settings: BTreeMap<String, Settings>,
    bytes: u64,
}

/// What the last launch brought, so that it can be taken away again.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Brought {
    files: BTreeSet<PathBuf>,
    keys: BTreeSet<(String, String)>,
}

impl Stored for Brought {
    const VERSION: u32 = 1;
}

impl Agent {
    /// `is_secret` tells the files that stay behind.
    pub fn users_setup(
        &self,
        project: &Project,
        is_secret: fn(&Path, &[u8]) -> bool,
    ) -> Result<Carried> {
        let (mut carried, projects) = (Carried::default(), Project::all(&project.home)?.0);
        let Some(folder) = self.setup_folder() else { return Ok(carried) };
        let mut pending: Vec<_> =
            self.carry.iter().map(|it| (PathBuf::from(it), folder.join(it), Vec::new())).collect();
        while let Some((name, path, mut above)) = pending.pop() {
            let Some(real) = resolve(&path, &projects).filter(|it| !above.contains(it)) else {
                continue;
            };
            let metadata = real.metadata()?;
            if metadata.is_dir() {
                above.push(real.clone());
                let names = Dir::open(&real)?.names()?;
                let names = names
                    .iter()
                    .filter_map(|it| it.to_str())
                    .filter(|it| !LEFT_BEHIND.contains(it));
                pending
                    .extend(names.map(|inner| (name.join(inner), real.join(inner), above.clone())));
            } else if metadata.is_file() {
                carried.bytes += metadata.len();
                ensure!(
                    carried.files.len() < MOST_FILES && carried.bytes <= MOST_BYTES,
                    "your set-up in {} is over {} or {}; name another `config_folder` in config.toml",
                    folder.display(),
                    counted(MOST_FILES as u64, "file"),
                    size(MOST_BYTES)
                );
                if !is_secret(&name, &std::fs::read(&real)?) {
                    carried.files.insert(name, real);
                }
            }
        }
        for (name, keys) in &self.carry_settings {
            let Some(file) = resolve(&folder.join(name), &projects) else { continue };
            let read = std::fs::read_to_string(&file)
                .map_err(Into::into)
                .and_then(|it| settings::parse(name.as_ref(), &it));
            let mut wanted = read.wrap_err_with(|| format!("cannot read {}", file.display()))?;
            wanted.retain(|key, _| keys.contains(key));
            carried.settings.insert(name.clone(), wanted);
        }
        Ok(carried)
    }

    /// What the user made in the box stays, unless the host has something of the same name.
    pub fn bring(&self, carried: &Carried, project: &Project) -> Result<()> {
        let (home, record) = (
            Dir::open(&project.box_home())?,
            project.dir().join(format!("brought-{}.json", self.name)),
        );
        let keys = carried
            .settings
            .iter()
            .flat_map(|(file, all)| all.keys().map(|key| (file.clone(), key.clone())));
        let now = Brought { files: carried.files.keys().cloned().collect(), keys: keys.collect() };
        let before = Brought::load(&record)?.unwrap_or_default();
        for stale in before.files.difference(&now.files) {
            if_usable(home.remove(self.folder.join(stale)))?;
        }
        for (name, source) in &carried.files {
            let (target, mode) = (self.folder.join(name), source.metadata()?.permissions().mode());
            let Some(bytes) = if_exists(std::fs::read(source))? else { continue };
            let copied = home.update(&target, &bytes, mode & 0o755 | 0o600);
            copied.wrap_err_with(|| format!("cannot write ~/{} in the box", target.display()))?;
        }
        for file in self.carry_settings.keys() {
            settings::change(&home, &self.folder.join(file), |settings| {
                settings.retain(|key, _| !before.keys.contains(&(file.clone(), key.clone())));
                settings.extend(carried.settings.get(file).cloned().unwrap_or_default());
            })?;
        }
        if now == before { Ok(()) } else { now.save(&record) }
    }
}

impl Carried {
    /// Such as `AGENTS.md, skills (12 files), model from config.toml`.
    pub fn summary(&self) -> String {
        let mut tops = BTreeMap::<_, u64>::new();
        self.files
            .keys()
            .filter_map(|it| it.iter().next())
            .for_each(|top| *tops.entry(top).or_default() += 1);
        let files =
            tops.into_iter().map(|(top, count)| match self.files.contains_key(Path::new(top)) {
                true => top.display().to_string(),
                false => format!("{} ({})", top.display(), counted(count, "file")),
            });
        let settings =
            self.settings.iter().filter(|(_, all)| !all.is_empty()).map(|(file, all)| {
                format!("{} from {file}", all.keys().cloned().collect::<Vec<_>>().join(", "))
            });
        files.chain(settings).collect::<Vec<_>>().join("; ")
    }
}

/// Follows the user's links, but none that lies in a project, where a box could have made it.
fn resolve(path: &Path, projects: &[Project]) -> Option<PathBuf> {
    let mut pending: Vec<PathBuf> = path.iter().rev().map(PathBuf::from).collect();
    let (mut real, mut links) = (PathBuf::new(), 0);
    while let Some(name) = pending.pop() {
        let next = real.join(&name);
        match next.read_link() {
            _ if name == Path::new("..") => drop(real.pop()),
            Ok(_) if links > 40 || projects.iter().any(|it| real.starts_with(it.root())) => {
                return None;
            }
            Ok(target) => {
                links += 1;
                pending.extend(target.iter().rev().map(PathBuf::from));
            }
            Err(_) => real = next,
        }
    }
    real.exists().then_some(real)
}
