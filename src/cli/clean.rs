//! `clean`.

use color_eyre::eyre::Result;

use crate::project::Home;

pub fn run(_home: &Home, _all: bool) -> Result<()> {
    Ok(())
}
