//! The install scripts of the packages that an install has just put in `node_modules`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustix::fs::FileType;

use super::manifest::{self, Package};
use super::{Invocation, Site};
use crate::base::clock::change_time;
use crate::base::dir::kind;
use crate::base::text::printable;

const EVENTS: [&str; 3] = ["preinstall", "install", "postinstall"];
/// What a package with a binding.gyp and no script of its own is built by.
const GYP: &str = "node-gyp rebuild";
/// Of `node_modules` in `node_modules`.
const DEEPEST: usize = 16;

pub struct Script {
    /// `name@version`, safe to print.
    pub package: String,
    /// Covers the text and the files that it names, since a package can claim any name.
    pub digest: String,
    /// Below the workspace.
    folder: PathBuf,
    /// Each event's command. node-gyp's has no event.
    steps: Vec<(Option<&'static str>, String)>,
}

impl Script {
    pub fn line(&self) -> String {
        let steps: Vec<_> = self.steps.iter().map(|(_, text)| &**text).collect();
        printable(format!("{}: {}", self.package, steps.join("; ")))
    }

    /// For npm, which runs a package's script wherever any manager has put it.
    pub fn invocations(&self, workspace: &Path) -> impl Iterator<Item = Invocation> {
        let folder = workspace.join(&self.folder);
        self.steps.iter().map(move |(event, _)| {
            // With scripts off it runs the one that is named, and no other around it.
            let mut run = Invocation::of(["run", "--ignore-scripts=true", "--prefix"]);
            run.args.push(folder.clone().into());
            match event {
                Some(event) => run.args.push(event.into()),
                None => {
                    run.args.extend(["env", "--"].into_iter().chain(GYP.split(' ')).map(Into::into))
                }
            }
            run
        })
    }
}

pub fn installed_since(site: &Site, start: Timestamp) -> Vec<Script> {
    let mut found = Vec::new();
    let workspaces = site.folders().flat_map(|top| manifest::workspaces(site, top));
    let below = workspaces.filter(|member| site.folders().all(|folder| folder != member));
    for folder in site.folders().map(Path::to_owned).chain(below) {
        search(site, &folder.join("node_modules"), start, DEEPEST, &mut found);
    }
    found
}

fn search(site: &Site, modules: &Path, start: Timestamp, depth: usize, found: &mut Vec<Script>) {
    let (Some(mut names), Some(depth)) = (site.names(modules), depth.checked_sub(1)) else {
        return;
    };
    names.sort();
    for name in names {
        let (folder, name) = (modules.join(&name), name.to_string_lossy());
        let stat = site.stat(&folder).filter(|stat| kind(stat) == FileType::Directory);
        let Some(stat) = stat else { continue };
        // A scope, or the store in which pnpm or bun keeps the real folders.
        if name.starts_with('@') && modules.ends_with("node_modules")
            || name == ".pnpm"
            || name == ".bun"
        {
            search(site, &folder, start, depth, found);
            continue;
        }
        search(site, &folder.join("node_modules"), start, depth, found);
        if change_time(&stat).is_some_and(|changed| changed >= start) {
            found.extend(script_of(site, folder));
        }
    }
}

fn script_of(site: &Site, folder: PathBuf) -> Option<Script> {
    site.stat(&folder.join("package.json"))?;
    let manifest = Package::at(site, &folder)?;
    let own =
        EVENTS.iter().filter_map(|event| Some((Some(*event), manifest.script(event)?.to_owned())));
    let mut steps: Vec<_> = own.collect();
    let builds_itself = EVENTS[..2].iter().any(|event| manifest.script(event).is_some());
    if !builds_itself && site.stat(&folder.join("binding.gyp")).is_some() {
        // It is run through npm's script `env`, which a package can replace with its own.
        let through = manifest.script("env").map(|own| format!("{own} ")).unwrap_or_default();
        steps.insert(0, (None, through + GYP));
    }
    let mut digest = blake3::Hasher::new();
    let mut read = HashSet::new();
    for word in steps.iter().flat_map(|(_, text)| text.split(' ')).chain(["binding.gyp"]) {
        // Each file once, however often and in whatever spelling it is named.
        let path = folder.join(word.trim_start_matches("./"));
        let is_new = site.stat(&path).is_some_and(|stat| read.insert(stat.st_ino));
        let file = is_new.then(|| site.bytes(&path)).flatten().unwrap_or_default();
        digest.update(blake3::hash(word.as_bytes()).as_bytes());
        digest.update(blake3::hash(&file).as_bytes());
    }
    let package = printable(format!("{}@{}", manifest.name, manifest.version));
    let digest = digest.finalize().to_hex().to_string();
    (!steps.is_empty()).then_some(Script { package, digest, folder, steps })
}
