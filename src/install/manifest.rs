//! package.json, as all the JavaScript managers read it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::site::LARGEST_MANIFEST;
use super::{Install, Lockfile, Site};
use crate::base::text::{fits, printable};

const INSTALL_SCRIPTS: [&str; 7] =
    ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];

/// A lockfile can name one large manifest under many spellings, so their sizes are added up too.
const MOST_MEMBERS: usize = 10_000;

/// Each dependency's range.
pub type Wants<'a> = BTreeMap<&'a str, &'a str>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    pub name: String,
    pub version: String,
    pub has_install_script: bool,
    pub package_manager: String,
    pub resolutions: BTreeMap<String, Value>,
    /// A list of patterns, perhaps as the field `packages`.
    workspaces: Value,
    scripts: BTreeMap<String, Value>,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    optional_dependencies: BTreeMap<String, String>,
}

impl Package {
    /// Empty where there is none, and `None` for one that cannot be read.
    pub fn at(site: &Site, folder: &Path) -> Option<Self> {
        let file = folder.join("package.json");
        if site.stat(&file).is_none() {
            return Some(Self::default());
        }
        // The managers take the last of a repeated field, and pass over one of the wrong type.
        let mut fields: Map<String, Value> = site.json(&file)?;
        fields.retain(|key, value| match key.as_str() {
            "name" | "version" | "packageManager" => value.is_string(),
            "scripts" | "resolutions" => value.is_object(),
            "hasInstallScript" => false,
            _ => !value.is_null() && !value.as_array().is_some_and(Vec::is_empty),
        });
        serde_json::from_value(fields.into()).ok()
    }

    pub fn nearest(site: &Site) -> Option<Self> {
        site.nearest("package.json").map_or(Some(Self::default()), |folder| Self::at(site, folder))
    }

    pub fn wants(&self) -> Wants<'_> {
        let all = [&self.dependencies, &self.dev_dependencies, &self.optional_dependencies];
        all.into_iter().flatten().map(|(name, range)| (&**name, &**range)).collect()
    }

    /// Those that a lockfile holds on every system.
    pub fn needs(&self) -> impl Iterator<Item = &String> {
        let all = self.dependencies.keys().chain(self.dev_dependencies.keys());
        all.filter(|name| !self.optional_dependencies.contains_key(*name))
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.scripts.get(name)?.as_str()
    }
}

/// The folders of the packages that the manifest in `top` names as its workspaces.
pub fn workspaces(site: &Site, top: &Path) -> Vec<PathBuf> {
    let listed = Package::at(site, top).unwrap_or_default().workspaces;
    let patterns = listed.get("packages").unwrap_or(&listed).as_array().into_iter().flatten();
    let (mut found, mut looks_left) = (BTreeSet::new(), MOST_MEMBERS);
    for pattern in patterns.filter_map(Value::as_str) {
        let mut folders = vec![top.to_owned()];
        let parts = pattern.trim_start_matches('!').split('/').filter(|it| !["", "."].contains(it));
        for part in parts {
            let names = |folder: &PathBuf| {
                looks_left = looks_left.checked_sub(1)?;
                let names = site.names(folder)?.into_iter().filter_map(|it| it.into_string().ok());
                let is_hidden = |name: &str| part.starts_with('*') && name.starts_with('.');
                let names =
                    names.filter(|it| fits(part, it) && !is_hidden(it) && it != "node_modules");
                Some(names.map(|name| folder.join(name)).collect::<Vec<_>>())
            };
            folders = folders.iter().filter_map(names).flatten().take(MOST_MEMBERS).collect();
        }
        match pattern.starts_with('!') {
            true => folders.iter().for_each(|folder| _ = found.remove(folder)),
            false => found.extend(folders),
        }
    }
    found.into_iter().filter(|folder| site.stat(&folder.join("package.json")).is_some()).collect()
}

/// `is_current` gets the folder and the text of the first of the lockfiles that exists.
pub fn describe(
    site: &Site,
    lockfiles: &[&'static str],
    is_current: impl FnOnce(&Path, &str) -> bool,
) -> Install {
    let found = lockfiles.iter().find_map(|name| Some((*name, site.nearest(name)?)));
    let lockfile = found.map_or(Lockfile::Missing, |(name, top)| {
        Lockfile::judged(name, is_current(top, &site.text(&top.join(name)).unwrap_or_default()))
    });
    let Some(manifest) = Package::nearest(site) else {
        return Install::new(lockfile)
            .caveat("SafeDev cannot read package.json, so its scripts are not listed.");
    };
    let own = INSTALL_SCRIPTS.iter().filter_map(|name| Some((name, manifest.script(name)?)));
    let scripts = own.map(|(name, text)| printable(format!("{name}: {text}"))).collect();
    Install { scripts, ..Install::new(lockfile) }
}

/// Whether a lockfile's members, by their folders, include this one and want nothing new.
pub fn are_locked(site: &Site, top: &Path, members: BTreeMap<&str, Wants>) -> bool {
    let here = site.nearest("package.json").and_then(|at| at.strip_prefix(top).ok()?.to_str());
    let size = |folder: &&str| Some(site.stat(&top.join(folder).join("package.json"))?.st_size);
    here.is_some_and(|here| members.contains_key(here))
        && members.len() <= MOST_MEMBERS
        && members.keys().filter_map(size).fold(0, i64::saturating_add) <= LARGEST_MANIFEST as i64
        && members.iter().all(|(folder, locked)| {
            let Some(manifest) = Package::at(site, &top.join(folder)) else { return false };
            let agrees = |(name, range): (&&str, &&str)| {
                locked.get(name).is_some_and(|locked| locked == range || *locked == ANY_RANGE)
            };
            manifest.wants().iter().all(agrees)
        })
}

/// Stands for the range of a dependency that the project overrides.
pub const ANY_RANGE: &str = "\0";

/// Whether `npx tool` and its like find it without fetching.
pub fn has_tool(site: &Site, tool: &str) -> bool {
    let by_package = || site.nearest(Path::new("node_modules").join(tool).join("package.json"));
    tool.is_empty()
        || site.nearest(Path::new("node_modules/.bin").join(tool)).or_else(by_package).is_some()
        || site.home.stat(Path::new(".local/bin").join(tool)).is_ok()
}
