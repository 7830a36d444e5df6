//! Reading and editing one config file. Includes are never followed.

use std::collections::BTreeMap;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, ensure};
use gix_config::File;
use gix_config::file::{Metadata, SectionRef};
use gix_object::bstr::BStr;

use crate::base::dir::Dir;
use crate::git::side::{self, SMALL};

const MOST_IN_SECTION: usize = 2_000;

/// Values by key, spelled as `git config --list` does.
pub type Settings = BTreeMap<String, Vec<String>>;

#[derive(Default)]
pub struct Config {
    pub text: Vec<u8>,
    pub settings: Settings,
}

/// What must be known about a repository before its objects are read.
#[derive(Clone, Copy)]
pub struct Format {
    pub hash: gix_hash::Kind,
    /// Its remote holds objects that it lacks.
    pub partial: bool,
}

impl Config {
    /// A missing file is an empty one.
    pub fn read(folder: &Dir, name: &str) -> Result<Self> {
        Self::parse(side::read(folder, name, SMALL)?.unwrap_or_default())
    }

    pub fn parse(text: Vec<u8>) -> Result<Self> {
        Ok(Self { settings: settings(&parse(&text)?)?, text })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key)?.last().map(String::as_str)
    }

    pub fn is_on(&self, key: &str) -> bool {
        let on = |value: &str| ["true", "yes", "on", "1"].contains(&&*value.to_lowercase());
        self.get(key).is_some_and(on)
    }

    pub fn format(&self) -> Result<Format> {
        let storage = self.get("extensions.refstorage").unwrap_or("files");
        ensure!(
            storage == "files",
            "its refs are kept as {storage}; run `git refs migrate --ref-format=files` on the host"
        );
        let hash = match self.get("extensions.objectformat").unwrap_or("sha1") {
            "sha1" => gix_hash::Kind::Sha1,
            "sha256" => gix_hash::Kind::Sha256,
            other => bail!("it uses the unknown hash {other}"),
        };
        let promises =
            |key: &String| key.ends_with(".promisor") || key == "extensions.partialclone";
        Ok(Format { hash, partial: self.settings.keys().any(promises) })
    }

    /// The text with these keys replaced, and all else as it was. No values remove a key.
    pub fn edited(&self, changes: &Settings) -> Result<Vec<u8>> {
        let mut file = parse(&self.text)?;
        let mut sections = BTreeMap::<_, Vec<_>>::new();
        for section in file.sections() {
            sections.entry(prefix(&section)).or_default().push(section.id());
        }
        let mut touched = Vec::new();
        for (key, values) in changes {
            let (prefix, name) = key.rsplit_once('.').ok_or_eyre("not a config key")?;
            let ids = sections.entry(prefix.to_owned()).or_default();
            if ids.is_empty() {
                let (section, sub, _) = parts(key);
                ids.push(file.new_section(section, sub.map(|sub| BStr::new(sub).to_owned()))?.id());
            }
            for &id in ids.iter() {
                let Some(mut section) = file.section_mut_by_id(id) else { continue };
                while section.remove(name).is_some() {}
                for value in values.iter().filter(|_| ids.last() == Some(&id)) {
                    section.push(name, Some(BStr::new(value)))?;
                }
                touched.push(id);
            }
        }
        for id in touched {
            if file.section_mut_by_id(id).is_some_and(|section| section.num_values() == 0) {
                file.remove_section_by_id(id);
            }
        }
        let mut expected = self.settings.clone();
        expected.extend(changes.clone());
        expected.retain(|_, values| !values.is_empty());
        let edited = Self::parse(file.to_bstring().into())?;
        ensure!(edited.settings == expected, "a setting would not be read as it was written");
        Ok(edited.text)
    }

    pub fn text_of(settings: &Settings) -> Result<Vec<u8>> {
        Self::default().edited(settings)
    }
}

impl Format {
    /// The config of a new repository with a work tree.
    pub fn settings(self) -> Settings {
        let mut settings = vec![("core.bare", "false"), ("core.logallrefupdates", "true")];
        let sha256 = self.hash == gix_hash::Kind::Sha256;
        settings.push(("core.repositoryformatversion", if sha256 { "1" } else { "0" }));
        settings.extend(sha256.then_some(("extensions.objectformat", "sha256")));
        settings.into_iter().map(|(key, value)| (key.into(), vec![value.into()])).collect()
    }
}

/// Section, subsection and name.
pub fn parts(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    match rest.rsplit_once('.') {
        Some((sub, name)) => (section, Some(sub), name),
        None => (section, None, rest),
    }
}

fn parse(text: &[u8]) -> Result<File> {
    File::from_bytes_no_includes(text, Metadata::api(), Default::default())
        .wrap_err("its config is damaged")
}

fn prefix(section: &SectionRef) -> String {
    let name = section.header().name().to_string().to_ascii_lowercase();
    section.header().subsection_name().map_or(name.clone(), |sub| format!("{name}.{sub}"))
}

pub fn settings(file: &File) -> Result<Settings> {
    let mut settings = Settings::new();
    for section in file.sections() {
        let (prefix, body) = (prefix(&section), section.body());
        ensure!(body.num_values() <= MOST_IN_SECTION, "its config section {prefix} is too long");
        for (name, value) in section.body() {
            let bare = value.is_empty() && body.value_implicit(&name) == Some(None);
            let value = if bare { "true".to_owned() } else { value.to_string() };
            settings.entry(format!("{prefix}.{}", name.to_lowercase())).or_default().push(value);
        }
    }
    Ok(settings)
}
