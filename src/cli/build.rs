//! `build`: making afresh the image that boxes start from.

use std::cell::RefCell;

use color_eyre::eyre::Result;

use super::locate::Place;
use super::output::{self, News};
use crate::keeper::build_image;
use crate::project::{BackendKind, Config};

#[derive(clap::Args)]
pub struct Args {
    /// [default: the project's]
    #[arg(long, value_name = "NAME")]
    backend: Option<BackendKind>,
}

pub fn run(place: &Place, args: Args) -> Result<()> {
    let kind = match (args.backend, place.known()) {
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
