//! The stash is a list, kept in the log of `refs/stash`, so it is merged entry by entry.

use std::collections::HashSet;

use color_eyre::eyre::{Result, ensure};
use gix_hash::ObjectId;
use gix_object::Kind;

use super::keep::keep;
use super::store::{Listing, STASH, Target};
use super::transaction::{Transaction, Update};
use crate::git::pass::Pass;
use crate::git::side::{self, FILE_MODE, SMALL, Side};

const LOG: &str = "logs/refs/stash";

#[derive(Clone)]
struct Entry {
    id: ObjectId,
    /// Who, when and the message.
    description: String,
}

struct Stash {
    top: Option<Target>,
    log: Option<Vec<u8>>,
    /// Oldest first.
    entries: Vec<Entry>,
}

impl Stash {
    fn read(side: &Side, listing: &Listing) -> Result<Self> {
        let top = listing.refs.get(STASH).cloned();
        let log = side::read(&side.common, LOG, SMALL)?;
        let text = String::from_utf8_lossy(log.as_deref().unwrap_or_default());
        let entry = |line: &str| {
            let (id, description) = line.split_once(' ')?.1.split_once(' ')?;
            let description = description.replace(|c: char| c.is_control() && c != '\t', " ");
            Some(Entry { id: ObjectId::from_hex(id.as_bytes()).ok()?, description })
        };
        let mut entries: Vec<_> = text.lines().filter_map(entry).collect();
        match top.as_ref().and_then(Target::id) {
            None => entries.clear(),
            Some(id) if entries.iter().all(|entry| entry.id != id) => {
                let description = "SafeDev <safedev@localhost> 1 +0000\tstash".to_owned();
                entries.push(Entry { id, description });
            }
            Some(_) => {}
        }
        Ok(Self { top, log, entries })
    }

    fn ids(&self) -> HashSet<ObjectId> {
        self.entries.iter().map(|entry| entry.id).collect()
    }

    /// False when a git is in the way.
    fn replace(&self, side: &Side, entries: &[Entry]) -> Result<bool> {
        if self.entries.iter().map(|entry| entry.id).eq(entries.iter().map(|entry| entry.id)) {
            return Ok(true);
        }
        let new = entries.last().map(|entry| Target::Id(entry.id));
        let update = Update { name: STASH.to_owned(), old: self.top.clone(), new };
        let transaction = Transaction::prepare(side, vec![update])?;
        if transaction.is_empty() || side::read(&side.common, LOG, SMALL)? != self.log {
            return Ok(false);
        }
        let (mut log, mut previous) = (String::new(), None);
        for Entry { id, description } in entries {
            let old = previous.replace(*id).unwrap_or(id.kind().null());
            log += &format!("{old} {id} {description}\n");
        }
        side.common.write(LOG, log.as_bytes(), FILE_MODE)?;
        Ok(!transaction.commit()?.is_empty())
    }
}

/// False when it must be tried again.
pub fn sync(pass: &mut Pass, listings: [&Listing; 2], agreed: &mut Vec<Target>) -> Result<bool> {
    ensure!(listings.iter().all(|listing| !listing.unreadable.contains(STASH)), "it is damaged");
    let (host, boxed) =
        (Stash::read(pass.host, listings[0])?, Stash::read(&pass.private, listings[1])?);
    let (on_host, in_box) = (host.ids(), boxed.ids());
    let before: HashSet<_> = agreed.iter().filter_map(Target::id).collect();

    let (mut merged, dropped): (Vec<_>, Vec<_>) = (host.entries.iter().cloned())
        .partition(|entry| in_box.contains(&entry.id) || !before.contains(&entry.id));
    for entry in &boxed.entries {
        if !on_host.contains(&entry.id) && !before.contains(&entry.id) {
            pass.ferry()?.bring(entry.id, Some(Kind::Commit))?;
            pass.ferry()?.flush()?;
            merged.push(entry.clone());
        }
    }
    let kept = dropped.iter().map(|entry| keep(pass, "stash", entry.id));
    let kept = kept.collect::<Result<Vec<_>>>()?;
    if !host.replace(pass.host, &merged)? {
        return Ok(false);
    }
    for (entry, kept) in dropped.iter().zip(kept) {
        let story = format!("the box dropped a stash entry; it is kept as {kept}");
        pass.tell_lost(super::store::STASH, entry.id, story);
    }
    pass.lend(merged.iter().map(|entry| entry.id))?;
    let done = boxed.replace(&pass.private, &merged)?;
    // If the box was busy, the host has taken in all that it had, and no more is agreed.
    let settled = if done { &merged } else { &boxed.entries };
    *agreed = settled.iter().map(|entry| Target::Id(entry.id)).collect();
    Ok(done)
}
