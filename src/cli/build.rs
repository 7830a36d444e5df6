//! `build`: making afresh the image that boxes start from.

use std::cell::RefCell;

use color_eyre::eyre::Result;

use super::locate::Place;
use super::output::{self, News};
use crate::backend;
use crate::project::{BackendKind, Config};
use crate::toolchain::certificates;
use crate::toolchain::npmrc::Npmrc;

pub fn run(place: &Place, named: Option<BackendKind>) -> Result<()> {
    let kind = match (named, place.known()) {
        (Some(kind), _) => kind,
        (None, Ok(client)) => client.project().state.backend,
        (None, Err(error)) if place.given.is_some() => return Err(error),
        (None, Err(_)) => Config::load(place.home)?.default_backend()?,
    };
    let certificates = certificates::bundle(Npmrc::of_host(None).cafile);
    let built = {
        let news = RefCell::new(News::default());
        backend::of(kind)?.build(&certificates, &|text| news.borrow_mut().set_progress(text))?
    };
    output::line(match built {
        Some(image) => format!("Built {image}. Boxes on {kind} use it from their next start."),
        None => format!("The {kind} backend needs no image. `--backend NAME` builds another's."),
    })
}
