//! `build`: making afresh the image that boxes start from.

use std::cell::RefCell;

use color_eyre::eyre::Result;

use super::locate::Place;
use super::output::{self, News};
use crate::keeper::build_image;
use crate::project::{BackendKind, Config};

pub fn run(place: &Place, named: Option<BackendKind>) -> Result<()> {
    let kind = match (named, place.known()) {
        (Some(kind), _) => kind,
        (None, Ok(client)) => client.project().state.backend,
        (None, Err(error)) if place.given.is_some() => return Err(error),
        (None, Err(_)) => Config::load(place.home)?.default_backend()?,
    };
    let built = {
        let news = RefCell::new(News::default());
        build_image(kind, &|text| news.borrow_mut().set_progress(text))?
    };
    output::line(built)
}
