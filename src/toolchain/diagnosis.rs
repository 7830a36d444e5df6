//! What a box would get for each toolchain, found out without installing anything.

use color_eyre::eyre::{Report, Result, eyre};

use super::Lent;
use super::offer::Offer;
use super::profile::Profile;
use super::store::{Request, Store};
use super::supply::Supplied;
use crate::backend;
use crate::project::{Config, Home, Project};

/// A line for each toolchain: fine, or the fault with its fix.
pub fn diagnose(home: &Home, project: Option<&Project>) -> Vec<Result<String, String>> {
    let store = Store::of(home);
    let look_up = |request: &Request| {
        store.find(request).ok_or_else(|| match store.record(request).and_then(|it| it.failure) {
            Some(failure) => Report::new(failure),
            None => eyre!("{request} is not installed yet"),
        })
    };
    let examine = || -> Result<_> {
        let config = Config::load(home)?;
        let profile = Profile::of(project, &config)?;
        let offers = foresee(&profile, home, project, &config)?;
        let mut lines = Supplied::gather(&profile, offers, &look_up).lines;
        lines.extend(profile.remarks.iter().map(|it| Err(format!("{it}; correct that file"))));
        Ok(lines)
    };
    examine().unwrap_or_else(|error| vec![Err(format!("{error:#}"))])
}

/// The offers that a start would find. Only a running box can tell what its image holds, so there
/// a toolchain counts as present unless a start has asked the store for it.
pub(super) fn foresee(
    profile: &Profile,
    home: &Home,
    project: Option<&Project>,
    config: &Config,
) -> Result<Vec<Offer>> {
    let kind = project.map_or_else(|| config.default_backend(), |it| Ok(it.state.backend))?;
    let needs = profile.needs.iter();
    if backend::of(kind)?.runs_host_tools() {
        let workspace = project.map_or(home.data_dir(), Project::root);
        let mut lent = Lent::from_host(workspace, &home.private_paths(), std::iter::empty());
        return Ok(needs.map(|need| Offer::of_host(need, &mut lent, home)).collect());
    }
    let store = Store::of(home);
    let offers = needs.map(|need| match store.record(&need.request()) {
        Some(_) => Offer::Nothing,
        None => Offer::Fits("from the image, or else installed as the box starts".into()),
    });
    Ok(offers.collect())
}
