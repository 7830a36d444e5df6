//! Which commit the host has checked out.

use std::path::Path;

use super::locate::Workspace;
use super::refs::{HEAD, Listing, resolve};
use crate::base::dir::Dir;

/// `None` without a repository or a commit.
pub fn head(root: &Path) -> Option<String> {
    let workspace = Workspace { dir: Dir::open(root).ok()?, host: root.into(), guest: root.into() };
    let refs = Listing::of(&workspace.locate("".as_ref(), |_| true).ok()?.side).ok()?.refs;
    resolve(&refs, refs.get(HEAD)).map(|id| id.to_string())
}
