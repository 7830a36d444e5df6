//! Giving a name again to what a box deleted or rewrote.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, bail};
use gix_hash::ObjectId;

use super::inquiry::repository;
use super::refs::{Listing, Target, Transaction, Update};
use crate::project::journal::LostRef;

const MOST_NAMES_TRIED: usize = 100;

/// It takes its old name if that is free, and never moves a ref. Gives what the user now has.
pub fn recover(root: &Path, lost: &LostRef) -> Result<String> {
    let side = repository(root, &PathBuf::from(&lost.repository))?;
    let (refs, target) =
        (Listing::of(&side)?.refs, Target::Id(ObjectId::from_hex(lost.id.as_bytes())?));
    if !refs.values().any(|kept| *kept == target) {
        bail!("{} is no longer kept, since its ref in refs/safedev was deleted", lost.name);
    }
    let (kind, folder) = match lost.name.starts_with("refs/tags/") {
        true => ("tag", "refs/tags/"),
        false => ("branch", "refs/heads/"),
    };
    let own = lost.name.strip_prefix(folder);
    let stem = format!("{}-recovered", own.unwrap_or(lost.name.trim_start_matches("refs/")));
    let numbered = (2..MOST_NAMES_TRIED).map(|number| format!("{stem}-{number}"));
    for short in own.map(str::to_owned).into_iter().chain([stem.clone()]).chain(numbered) {
        let name = format!("{folder}{short}");
        let is_there = refs.get(&name) == Some(&target);
        let update = Update { name, old: None, new: Some(target.clone()) };
        if is_there || !Transaction::prepare(&side, vec![update])?.commit()?.is_empty() {
            return Ok(format!("{kind} {short}"));
        }
    }
    bail!("there is no free name for it; run `git branch NAME {}`", lost.id)
}
