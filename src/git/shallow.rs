//! The list of commits at which a repository's history is cut off.

use std::collections::BTreeSet;

use color_eyre::eyre::Result;
use gix_hash::ObjectId;

use super::side::{self, FILE_MODE, Lock};
use crate::base::dir::Dir;

const LARGEST: u64 = 16 << 20;

pub fn commits(folder: &Dir) -> Result<BTreeSet<ObjectId>> {
    let listed = side::read(folder, "shallow", LARGEST)?.unwrap_or_default();
    let lines = listed.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(|line| ObjectId::from_hex(line).ok()).collect())
}

/// False while a git holds it.
pub fn edit(folder: &Dir, edit: impl FnOnce(&mut BTreeSet<ObjectId>)) -> Result<bool> {
    let Some(_lock) = Lock::take(folder, "shallow")? else { return Ok(false) };
    let mut commits = self::commits(folder)?;
    edit(&mut commits);
    let listed: String = commits.iter().map(|id| format!("{id}\n")).collect();
    match listed.is_empty() {
        true => folder.remove("shallow")?,
        false => folder.write("shallow", listed.as_bytes(), FILE_MODE)?,
    }
    Ok(true)
}
