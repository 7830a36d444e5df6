//! The file names that git accepts.

use color_eyre::eyre::{Result, WrapErr};
use gix_object::bstr::BStr;
use gix_validate::path::component;

/// Refuses what git would refuse to check out, such as `..` and the spellings of `.git`.
pub fn check_name(name: &BStr, is_link: bool) -> Result<()> {
    let options = component::Options { protect_windows: false, ..Default::default() };
    let mode = is_link.then_some(component::Mode::Symlink);
    component(name, mode, options).wrap_err_with(|| format!("it names the file {name:?}"))?;
    Ok(())
}
