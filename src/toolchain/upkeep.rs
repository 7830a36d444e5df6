//! Adding, updating and removing the store's tools on the user's word.

use std::collections::BTreeSet;

use color_eyre::eyre::{Result, WrapErr};

use super::conda::{Effort, Installer, Progress};
use super::diagnosis::foresee;
use super::profile::Profile;
use super::store::{Installed, Record, Source, Store, Swept, Usage};
use super::supply::Supplied;
use super::wish::Wish;
use crate::project::config::set_list;
use crate::project::{Config, Home, Project};

/// Installs the packages, and adds each to config.toml once that has worked.
pub fn add(home: &Home, packages: &[String], progress: Progress) -> Result<Vec<String>> {
    let wishes = packages.iter().map(|text| Wish::parse(text)).collect::<Result<Vec<_>>>()?;
    Config::load(home)?;
    let installer = Installer::new(Store::of(home), Effort::Update, progress);
    let mut lines = Vec::new();
    for (text, wish) in packages.iter().zip(wishes) {
        let request = wish.request();
        let tool = installer.obtain(&request).wrap_err_with(|| format!("cannot add {text}"))?;
        Config::edit(home, |config, document| {
            let is_other = |it: &String| {
                !Wish::parse(it).is_ok_and(|it| it.request().name() == request.name())
            };
            let entries = config.tools.packages.iter().map(|entry| entry.get_ref().clone());
            let entries: Vec<_> = entries.filter(is_other).chain([text.clone()]).collect();
            let table = document.entry("tools").or_insert_with(toml_edit::table);
            set_list(&mut table["packages"], &entries);
        })?;
        let (name, version) = (request.name(), tool.installed.version);
        lines.push(format!("Added {name} {version}. Boxes have it from their next start."));
    }
    Ok(lines)
}

/// Updates what the store holds, and installs what the config and the project lack. Gives a line
/// for each tool, which is an error where it failed.
pub fn update(
    home: &Home,
    project: Option<&Project>,
    progress: Progress,
) -> Result<Vec<Result<String, String>>> {
    let (store, config) = (Store::of(home), Config::load(home)?);
    let profile = Profile::of(project, &config)?;
    let updater = Installer::new(store.clone(), Effort::Update, progress);
    let mut lines = Vec::new();
    for Record { request, installed, .. } in store.records() {
        let Some(old) = installed else {
            // The next start that wants it tries again.
            store.turn(progress)?.note_failure(&request, None)?;
            continue;
        };
        lines.push(match request.source {
            Source::Npm => {
                let turn = store.turn(progress)?;
                turn.answer(&request, Installed { is_due: true, ..old })?;
                Ok(format!("{request} is updated at its next launch"))
            }
            Source::Conda => match updater.obtain(&request).map(|tool| tool.installed) {
                Ok(new) if new.folder == old.folder => Ok(format!("{request} is up to date")),
                Ok(new) => Ok(format!("Updated {request} from {} to {}", old.version, new.version)),
                Err(error) => Err(format!("cannot update {request}: {error:#}")),
            },
        });
    }
    let installer = Installer::new(store, Effort::Demand, progress);
    let offers = foresee(&profile, home, project, &config)?;
    let supplied = Supplied::gather(&profile, offers, &|request| installer.obtain(request));
    if let Some(project) = project {
        let keys = supplied.tools.iter().map(|tool| tool.request.key());
        Usage::change(project, |usage| usage.at_start.extend(keys))?;
    }
    lines.extend(supplied.lines);
    Ok(lines)
}

/// Keeps what running boxes have, and without `all` what the config names or any project uses.
pub fn clean(home: &Home, all: bool, progress: &dyn Fn(&str)) -> Result<Swept> {
    let mut kept = BTreeSet::new();
    if !all {
        let wishes = Wish::all(&Config::load(home)?)?;
        kept.extend(wishes.iter().map(|wish| wish.request().key()));
        for usage in Project::all(home)?.0.iter().map(Usage::of) {
            kept.extend(usage.at_start.into_iter().chain(usage.on_demand));
        }
    }
    Store::of(home).sweep(&kept, progress)
}
