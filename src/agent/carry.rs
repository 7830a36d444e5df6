//! Bringing the user's own set-up for an agent into a box, as a fresh copy.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, ensure};
use serde::{Deserialize, Serialize};

use super::Agent;
use super::settings::{self, Settings};
use crate::base::dir::{Dir, if_usable};
use crate::base::stored::Stored;
use crate::base::text::{counted, printable, size};
use crate::project::{BoxFolders, Project};

const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;
/// Codex makes `.system` itself.
const LEFT_BEHIND: &[&str] = &[".git", ".system", "node_modules", ".venv", "__pycache__"];

/// Paths are below the agent's folder.
#[derive(Default)]
pub struct Carried {
    /// Each with its text and mode.
    files: BTreeMap<PathBuf, (Vec<u8>, u32)>,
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
        let (mut carried, of_boxes) = (Carried::default(), BoxFolders::of(&project.home)?);
        let resolve = |path: &Path| of_boxes.resolve(path).ok().filter(|real| real.exists());
        let Some(folder) = self.setup_folder() else { return Ok(carried) };
        let mut pending: Vec<_> =
            self.carry.iter().map(|it| (PathBuf::from(it), folder.join(it), Vec::new())).collect();
        while let Some((name, path, mut above)) = pending.pop() {
            let Some(real) = resolve(&path).filter(|it| !above.contains(it)) else {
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
                let bytes = of_boxes.read(&real, MOST_BYTES);
                let bytes = bytes.wrap_err_with(|| format!("cannot read {}", printable(&real)))?;
                if !is_secret(&name, &bytes) {
                    carried.files.insert(name, (bytes, metadata.permissions().mode()));
                }
            }
        }
        for (name, keys) in &self.carry_settings {
            let Some(file) = resolve(&folder.join(name)) else { continue };
            let read = (of_boxes.read(&file, MOST_BYTES).map_err(Into::into))
                .and_then(|it| settings::parse(name.as_ref(), str::from_utf8(&it)?));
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
        for (name, (bytes, mode)) in &carried.files {
            let target = self.folder.join(name);
            let copied = home.update(&target, bytes, mode & 0o755 | 0o600);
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
