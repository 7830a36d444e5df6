//! `build`: adding and updating tools, and making afresh the image that boxes start from.

use std::sync::Mutex;

use color_eyre::eyre::{Result, bail};

use super::locate::Place;
use super::output::{self, News};
use crate::base::lock;
use crate::keeper::rebuild;
use crate::project::{BackendKind, Config};
use crate::toolchain::upkeep;

#[derive(clap::Args)]
pub struct Args {
    /// Toolchains or conda-forge packages for every box, such as gh or python=3.12. With none,
    /// everything is updated
    #[arg(value_name = "PACKAGE")]
    packages: Vec<String>,
    /// [default: the project's]
    #[arg(long, value_name = "NAME", conflicts_with = "packages")]
    backend: Option<BackendKind>,
}

pub fn run(place: &Place, args: Args) -> Result<()> {
    let news = Mutex::new(News::default());
    let progress = |text: &str| lock(&news).set_progress(text);
    if !args.packages.is_empty() {
        let added = upkeep::add(place.home, &args.packages, &progress)?;
        progress("");
        return output::lines(added);
    }
    let project = match place.known() {
        Ok(client) => Some(client.project().clone()),
        Err(error) if place.given.is_some() => return Err(error),
        Err(_) => None,
    };
    let kind = match args.backend.or(project.as_ref().map(|project| project.state.backend)) {
        Some(kind) => kind,
        None => Config::load(place.home)?.default_backend()?,
    };
    let lines = rebuild(place.home, project.as_ref(), kind, &progress)?;
    progress("");
    output::lines(lines.iter().flatten())?;
    let faults: Vec<_> = lines.into_iter().filter_map(Result::err).collect();
    if !faults.is_empty() {
        bail!("{}", faults.join("\n"));
    }
    Ok(())
}
