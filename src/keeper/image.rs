//! Making afresh what boxes start from. It belongs to no box, so it needs no keeper.

use color_eyre::eyre::Result;

use crate::backend;
use crate::project::{BackendKind, Home, Project};
use crate::toolchain::conda::Progress;
use crate::toolchain::npmrc::Npmrc;
use crate::toolchain::{certificates, upkeep};

/// Updates the store's tools and the backend's image. Gives a line about each, which is an error
/// for a tool that could not be had.
pub fn rebuild(
    home: &Home,
    project: Option<&Project>,
    kind: BackendKind,
    progress: Progress,
) -> Result<Vec<Result<String, String>>> {
    let mut lines = upkeep::update(home, project, progress)?;
    let certificates = certificates::bundle(Npmrc::of_host(None).cafile);
    lines.push(Ok(match backend::of(kind)?.build(&certificates, progress)? {
        Some(image) => format!("Built {image}. Boxes on {kind} use it from their next start."),
        None => format!("The {kind} backend needs no image."),
    }));
    Ok(lines)
}
