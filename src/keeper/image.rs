//! Making afresh what boxes start from. It belongs to no box, so it needs no keeper.

use color_eyre::eyre::Result;

use crate::backend;
use crate::project::BackendKind;
use crate::toolchain::certificates;
use crate::toolchain::npmrc::Npmrc;

/// Gives a sentence about the outcome.
pub fn build_image(kind: BackendKind, progress: &dyn Fn(&str)) -> Result<String> {
    let certificates = certificates::bundle(Npmrc::of_host(None).cafile);
    Ok(match backend::of(kind)?.build(&certificates, progress)? {
        Some(image) => format!("Built {image}. Boxes on {kind} use it from their next start."),
        None => format!("The {kind} backend needs no image."),
    })
}
