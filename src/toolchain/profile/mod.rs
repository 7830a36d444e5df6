//! Which toolchains a project uses, and at which versions, going by the files in all its folders.

mod manifests;

use std::path::Path;

use color_eyre::eyre::Result;

use super::catalog::{self, Toolchain};
use super::devcontainer::DevContainer;
use super::pin::Pin;
use super::repo_file::read_text;
use super::store::Request;
use super::wish::Wish;
use crate::base::dir::Dir;
use crate::base::text::{counted, printable};
use crate::base::walk::{Folder, walk};
use crate::project::{Config, Project};

/// They hold dependencies, build output or samples. Hidden folders are passed over too.
const PASSED_OVER: &[&str] = &[
    "node_modules",
    "bower_components",
    "vendor",
    "third_party",
    "venv",
    "site-packages",
    "__pycache__",
    "target",
    "dist",
    "obj",
    "testdata",
    "fixtures",
    "__fixtures__",
];
/// Shallow folders come first, so in a huge repo only the deepest are missed.
const MOST_ENTRIES: usize = 100_000;
const MOST_FILES_READ: usize = 300;
/// After this much, a repo's other manifests count by their names alone.
const MOST_BYTES_READ: usize = 32 << 20;
const MOST_REMARKS: usize = 10;
const CONFIG: &str = "config.toml";

#[derive(Default)]
pub struct Profile {
    pub needs: Vec<Need>,
    /// The user's packages that are no known toolchain.
    pub(super) extras: Vec<Wish>,
    pub devcontainer: DevContainer,
    /// What could not be read or honoured.
    pub remarks: Vec<String>,
}

#[derive(Clone)]
pub struct Need {
    pub toolchain: &'static Toolchain,
    /// The file that showed it first. Safe to print.
    reason: String,
    /// With the file that holds it.
    pub(super) pin: Option<(Pin, String)>,
    /// Only another toolchain needs it.
    pub(super) is_implied: bool,
}

impl Need {
    pub fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    pub(super) fn request(&self) -> Request {
        let pin = self.pin.as_ref().map(|(pin, _)| pin.clone());
        Request::conda(self.toolchain.packages.clone(), pin)
    }

    pub fn heading(&self) -> String {
        let Self { toolchain: Toolchain { title, .. }, reason, .. } = self;
        match &self.pin {
            None => format!("{title} ({reason})"),
            Some((pin, file)) if file == reason => format!("{title} ({pin} in {file})"),
            Some((pin, file)) => format!("{title} ({reason}, {pin} in {file})"),
        }
    }
}

impl Profile {
    /// Only a mistake in the config is an error, never one in the repo.
    pub fn of(project: Option<&Project>, config: &Config) -> Result<Self> {
        let mut profile = Self::default();
        if let Some(project) = project {
            profile.read_repo(&Dir::open(project.root())?, &project.workspace());
        }
        for wish in Wish::all(config)? {
            match wish.toolchain() {
                Some(toolchain) if profile.pins(&toolchain.program) => {}
                Some(toolchain) => profile.add(toolchain, CONFIG, wish.pin),
                None => profile.extras.push(wish),
            }
        }
        profile.add_implied();
        Ok(profile)
    }

    pub fn pins(&self, program: &str) -> bool {
        self.needs.iter().any(|need| need.toolchain.program == program && need.is_pinned())
    }

    pub fn is_empty(&self) -> bool {
        self.needs.is_empty() && self.extras.is_empty()
    }

    fn read_repo(&mut self, root: &Dir, workspace: &Path) {
        let mut bytes_left = MOST_BYTES_READ;
        let walked = walk(root, Path::new(""), MOST_ENTRIES, |folder| {
            let name = folder.path.file_name().unwrap_or_default().to_string_lossy();
            let is_own = !name.starts_with('.') && !PASSED_OVER.contains(&&*name);
            if is_own && !folder.has("pyvenv.cfg") {
                self.read_folder(folder, &mut bytes_left);
                return Ok(true);
            }
            Ok(false)
        });
        self.remarks.extend(walked.err().map(|error| format!("{error:#}")));
        match DevContainer::read(root, workspace) {
            Ok(devcontainer) => self.devcontainer = devcontainer,
            Err(error) => self.remarks.insert(0, printable(format!("{error:#}"))),
        }
        for (toolchain, pin) in self.devcontainer.features.clone() {
            self.add(toolchain, "devcontainer.json", pin);
        }
        if self.remarks.len() > MOST_REMARKS {
            let more = self.remarks.split_off(MOST_REMARKS).len();
            self.remarks.push(format!("and {} like these", counted(more as u64, "other")));
        }
    }

    fn read_folder(&mut self, folder: &Folder, bytes_left: &mut usize) {
        let files = folder.entries.iter().filter(|(_, kind)| !kind.is_dir());
        let mut files: Vec<_> = files.filter_map(|(name, _)| name.to_str()).collect();
        files.sort_unstable();
        let shown = |name: &str| printable(folder.path.join(name));
        for toolchain in catalog::all() {
            if let Some(name) = files.iter().find(|name| toolchain.is_shown_by(name)) {
                self.add(toolchain, &shown(name), None);
            }
        }
        for (name, reader) in manifests::READERS.iter().filter(|(name, _)| files.contains(name)) {
            if *bytes_left == 0 {
                return;
            }
            let (file, text) = (shown(name), read_text(&folder.dir, name));
            let length = text.as_ref().map_or(0, String::len);
            *bytes_left = bytes_left.saturating_sub(length.max(MOST_BYTES_READ / MOST_FILES_READ));
            let claims = text.and_then(|text| reader(&text));
            let claims = claims.unwrap_or_else(|error| {
                let reason = printable(error.to_string());
                self.remarks.push(format!("cannot read {file}: {reason:.120}"));
                Vec::new()
            });
            for (toolchain, pin) in claims {
                let pin = pin.unwrap_or_else(|word| {
                    let (word, title) = (printable(word), &toolchain.title);
                    self.remarks.push(format!(
                        "{file} asks for {title} `{word:.40}`, and SafeDev installs only numbered versions"
                    ));
                    None
                });
                self.add(toolchain, &file, pin);
            }
        }
    }

    /// A box has one version of each toolchain: that of the first pin, or the highest minimum.
    fn add(&mut self, toolchain: &'static Toolchain, file: &str, pin: Option<Pin>) {
        let pin = pin.map(|pin| (pin, file.to_owned()));
        let Some(need) = self.needs.iter_mut().find(|need| need.toolchain == toolchain) else {
            return self.needs.push(Need {
                toolchain,
                reason: file.into(),
                pin,
                is_implied: false,
            });
        };
        match (&need.pin, &pin) {
            (Some((held, _)), Some((new, _))) if held.implies(new) => {}
            (Some((held, holder)), Some((new, _))) if !new.settles(held) => {
                let title = &toolchain.title;
                self.remarks.push(format!("{file} pins {title} {new}, but {holder} comes first"));
            }
            (_, Some(_)) => need.pin = pin,
            (_, None) => {}
        }
    }

    fn add_implied(&mut self) {
        for user in self.needs.iter().map(|need| need.toolchain).collect::<Vec<_>>() {
            for toolchain in user.needs.iter().filter_map(|name| catalog::named(name)) {
                if self.needs.iter().all(|need| need.toolchain != toolchain) {
                    let reason = format!("for {}", user.title);
                    self.needs.push(Need { toolchain, reason, pin: None, is_implied: true });
                }
            }
        }
        self.needs.sort_by_key(|need| catalog::all().iter().position(|it| it == need.toolchain));
    }
}

#[cfg(test)]
mod tests;
