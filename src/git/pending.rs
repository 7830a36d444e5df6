//! Small files that cross whole: a merge or cherry-pick in progress, and the repo's own ignore list.
//!
//! A rebase in progress is a script, and never crosses.

use std::collections::BTreeMap;

use color_eyre::eyre::{Result, ensure};
use gix_hash::ObjectId;
use gix_object::Kind;

use super::pass::Pass;
use super::side::{self, SMALL, Side, swap};
use crate::base::dir::Dir;

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Commits,
    Message,
    /// The box can add to it and take nothing out.
    Growing,
    /// Goes from the host to the box only.
    Lent,
}

pub const FILES: &[(&str, Content)] = &[
    ("MERGE_MSG", Content::Message),
    ("MERGE_MODE", Content::Message),
    ("SQUASH_MSG", Content::Message),
    ("MERGE_HEAD", Content::Commits),
    ("CHERRY_PICK_HEAD", Content::Commits),
    ("REVERT_HEAD", Content::Commits),
    ("ORIG_HEAD", Content::Commits),
    ("info/exclude", Content::Growing),
    ("info/attributes", Content::Lent),
    ("info/sparse-checkout", Content::Lent),
];

/// The hash of each file when the sides last met.
pub type Agreed = BTreeMap<String, String>;

pub fn home<'a>(side: &'a Side, name: &str) -> &'a Dir {
    if matches!(name, "info/exclude" | "info/attributes") { &side.common } else { &side.own }
}

/// False means "try again later".
pub fn sync(pass: &mut Pass, agreed: &mut Agreed) -> bool {
    let mut settled = true;
    for &(name, content) in FILES {
        match sync_file(pass, name, content, agreed) {
            Ok(done) => settled &= done,
            Err(error) => pass.refuse(name, &error),
        }
    }
    settled
}

fn sync_file(pass: &mut Pass, name: &str, content: Content, agreed: &mut Agreed) -> Result<bool> {
    let host = side::read(home(pass.host, name), name, SMALL)?;
    let boxed = side::read(home(&pass.private, name), name, SMALL)?;
    let hash = |text: Option<&[u8]>| text.map(|text| blake3::hash(text).to_string());
    let (host, boxed) = (host.as_deref(), boxed.as_deref());
    let host_unchanged = hash(host).as_ref() == agreed.get(name);
    if host_unchanged && content == Content::Lent {
        return Ok(true);
    }
    let has_grown = || boxed.is_some_and(|new| new.starts_with(host.unwrap_or_default()));
    let from_box = host_unchanged && (content != Content::Growing || has_grown());
    let winner = if from_box { boxed } else { host };
    if host != boxed {
        let lines = winner.filter(|_| content == Content::Commits).unwrap_or_default();
        let lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let commits: Vec<_> = lines.map(|line| ObjectId::from_hex(line).ok()).collect();
        let done = if from_box {
            ensure!(commits.iter().all(Option::is_some), "it is damaged");
            for id in commits.into_iter().flatten() {
                // Merging a signed tag names the tag.
                pass.bring(id, (name != "MERGE_HEAD").then_some(Kind::Commit))?;
                pass.ferry()?.flush()?;
            }
            swap(home(pass.host, name), name, host, boxed)?
        } else {
            pass.lend(commits.into_iter().flatten())?;
            swap(home(&pass.private, name), name, boxed, host)?
        };
        if !done {
            return Ok(false);
        }
    }
    agreed.remove(name);
    agreed.extend(hash(winner).map(|hash| (name.to_owned(), hash)));
    Ok(true)
}
