//! package.json, as all the JavaScript managers read it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::{Install, Lockfile, Site};
use crate::base::text::printable;

const INSTALL_SCRIPTS: [&str; 7] =
    ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];

/// Each dependency's range.
pub type Wants<'a> = BTreeMap<&'a str, &'a str>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    pub name: String,
    pub version: String,
    pub has_install_script: bool,
    pub package_manager: String,
    pub resolutions: BTreeMap<String, serde_json::Value>,
    scripts: BTreeMap<String, serde_json::Value>,
    dependencies: BTreeMap<String, String>,
    dev_dependencies: BTreeMap<String, String>,
    optional_dependencies: BTreeMap<String, String>,
}

impl Package {
    pub fn at(site: &Site, folder: &Path) -> Option<Self> {
        site.json(&folder.join("package.json"))
    }

    pub fn nearest(site: &Site) -> Self {
        site.nearest("package.json").and_then(|folder| Self::at(site, folder)).unwrap_or_default()
    }

    pub fn wants(&self) -> Wants<'_> {
        let all = [&self.dependencies, &self.dev_dependencies, &self.optional_dependencies];
        all.into_iter().flatten().map(|(name, range)| (&**name, &**range)).collect()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.scripts.get(name)?.as_str()
    }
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
    let manifest = Package::nearest(site);
    let own = INSTALL_SCRIPTS.iter().filter_map(|name| Some((name, manifest.script(name)?)));
    let scripts = own.map(|(name, text)| printable(format!("{name}: {text}"))).collect();
    Install { scripts, ..Install::new(lockfile) }
}

/// Whether a lockfile's members, by their folders, include this one and want nothing new.
pub fn are_locked(site: &Site, top: &Path, members: BTreeMap<&str, Wants>) -> bool {
    let here = site.nearest("package.json").and_then(|at| at.strip_prefix(top).ok()?.to_str());
    here.is_some_and(|here| members.contains_key(here))
        && members.iter().all(|(folder, locked)| {
            let manifest = Package::at(site, &top.join(folder)).unwrap_or_default();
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
