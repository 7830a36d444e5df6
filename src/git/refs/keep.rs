//! Refs on the host that hold what would otherwise be lost.

use std::collections::{HashMap, HashSet};

use color_eyre::eyre::{Result, bail, ensure};
use gix_hash::ObjectId;

use super::store::{LARGEST_LIST, Listing, Target, read_loose};
use super::transaction::{Transaction, Update};
use crate::base::dir::{Dir, if_usable};
use crate::base::walk::LONGEST_PATH;
use crate::git::NoticeKind;
use crate::git::objects::Broken;
use crate::git::pass::Pass;
use crate::git::side::{self, HEAD, Side};

/// A box can read these refs and cannot change them.
pub const KEPT: &str = "refs/safedev/";
const SHORT_ID: usize = 12;
const LOGGED: &str = "reflog";
const MOST_LOGS: usize = 1_000_000;

/// One flat folder, so that no kept ref can be in the way of another.
fn name_for(label: &str, id: ObjectId, digits: usize) -> String {
    let label = label.trim_start_matches("refs/").trim_start_matches("heads/").replace('/', "-");
    format!("{KEPT}{}-{}", &label[..label.floor_char_boundary(150)], id.to_hex_with_len(digits))
}

/// Gives an object a ref named after `label` and its id, and returns that ref.
pub fn keep(pass: &mut Pass, label: &str, id: ObjectId) -> Result<String> {
    for digits in [SHORT_ID, id.kind().len_in_hex()] {
        let name = name_for(label, id, digits);
        if create(pass, &name, id)? {
            return Ok(name);
        }
    }
    bail!("cannot create {}", name_for(label, id, SHORT_ID))
}

/// [`keep`] for each, in one transaction where the names are free, since each reads all refs.
pub fn keep_all(pass: &mut Pass, objects: &[(&str, ObjectId)]) -> Result<Vec<String>> {
    pass.has_kept |= !objects.is_empty();
    let wanted = |&(label, id): &(&str, _)| (name_for(label, id, SHORT_ID), Some(Target::Id(id)));
    let updates = objects.iter().map(wanted).map(|(name, new)| Update { name, old: None, new });
    let made = Transaction::prepare(pass.host, updates.collect())?.commit()?;
    let made: HashMap<_, _> = made.into_iter().map(|update| (update.name, update.new)).collect();
    let name_of = |object: &(&str, _)| match wanted(object) {
        (name, target) if made.get(&name) == Some(&target) => Ok(name),
        _ => keep(pass, object.0, object.1),
    };
    objects.iter().map(name_of).collect()
}

/// True if the ref now names `id`, whoever made it.
pub fn create(pass: &mut Pass, name: &str, id: ObjectId) -> Result<bool> {
    pass.has_kept = true;
    for old in [None, Some(Target::Id(id))] {
        let update = Update { name: name.to_owned(), old, new: Some(Target::Id(id)) };
        if !Transaction::prepare(pass.host, vec![update])?.commit()?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Brings over every commit that the box names anywhere and the host lacks, and keeps it.
/// Returns the ids that the box names and does not hold.
pub fn rescue(pass: &mut Pass) -> Result<HashSet<ObjectId>> {
    let (mut broken, mut brought, mut failure) = (HashSet::new(), Vec::new(), None);
    for (label, id) in named_in(&pass.private)? {
        if id.is_null() || id.kind() != pass.format.hash || broken.contains(&id) {
            continue;
        }
        let ferry = pass.ferry()?;
        if !ferry.has_arrived(id)? {
            match ferry.bring(id, None) {
                Ok(()) => brought.push((label, id)),
                // A log may name history that either side has since pruned.
                Err(error)
                    if error
                        .downcast_ref()
                        .is_some_and(|cause: &Broken| label == LOGGED || cause.id() == id) =>
                {
                    broken.insert(id);
                }
                Err(error) => failure = Some(error.wrap_err(format!("cannot save {label} ({id})"))),
            }
        }
    }
    if !brought.is_empty() {
        pass.ferry()?.flush()?;
    }
    for (label, id) in brought {
        let kept = keep(pass, &label, id)?;
        pass.tell(NoticeKind::Kept, format!("a commit that only the box had is kept as {kept}"));
    }
    failure.map_or(Ok(broken), Err)
}

/// Refs first and each log from its end, so that a commit is met before its ancestors.
fn named_in(private: &Side) -> Result<Vec<(String, ObjectId)>> {
    let listing = Listing::of(private)?;
    let refs = listing.refs.into_iter().filter_map(|(name, target)| Some((name, target.id()?)));
    let mut named: Vec<_> = refs.collect();
    named.extend(listing.strays.into_iter().map(|id| ("unnamed".to_owned(), id)));
    let mut folders = vec![private.common.dir("")?];
    for worktree in side::names(&private.common, "worktrees")? {
        folders.extend(if_usable(private.common.dir(format!("worktrees/{worktree}")))?);
    }
    let mut seen = HashSet::new();
    for folder in &folders {
        for file in [
            HEAD,
            "ORIG_HEAD",
            "MERGE_AUTOSTASH",
            "rebase-merge/autostash",
            "rebase-apply/autostash",
        ] {
            let id = read_loose(folder, file)?.and_then(|target| target.id());
            let label = if file == "ORIG_HEAD" { LOGGED } else { HEAD };
            named.extend(id.map(|id| (label.to_owned(), id)));
        }
        for log in logs(folder)? {
            let text = side::read(folder, log, LARGEST_LIST)?.unwrap_or_default();
            let ids = text.rsplit(|&byte| byte == b'\n').flat_map(logged_ids);
            named.extend(ids.filter(|&id| seen.insert(id)).map(|id| (LOGGED.to_owned(), id)));
            ensure!(named.len() < 4 * MOST_LOGS, "its reflogs name too many commits");
        }
    }
    Ok(named)
}

/// The new id of a log's line, then the old.
fn logged_ids(line: &[u8]) -> impl Iterator<Item = ObjectId> {
    let mut fields = line.split(|&byte| byte == b' ').map(|hex| ObjectId::from_hex(hex).ok());
    let (old, new) = (fields.next().flatten(), fields.next().flatten());
    new.into_iter().chain(old)
}

fn logs(folder: &Dir) -> Result<Vec<String>> {
    let (mut files, mut pending) = (Vec::new(), vec!["logs".to_owned()]);
    while let Some(path) = pending.pop() {
        ensure!(
            files.len() + pending.len() < MOST_LOGS && path.len() < LONGEST_PATH,
            "too many reflogs"
        );
        pending.extend(side::names(folder, &path)?.iter().map(|name| format!("{path}/{name}")));
        files.push(path);
    }
    Ok(files)
}

/// After the host's gc: drops the box's log entries for history that the host pruned, on which
/// the box's own `git gc` and `git fsck` would fail.
pub fn forget_pruned(pass: &mut Pass) -> Result<()> {
    let pruned = rescue(pass)?;
    let folder = &pass.private.common;
    for log in if pruned.is_empty() { Vec::new() } else { logs(folder)? } {
        let Some(old) = side::read(folder, &log, LARGEST_LIST)? else { continue };
        let lines = old.split_inclusive(|&byte| byte == b'\n');
        let whole = lines.filter(|line| logged_ids(line).all(|id| !pruned.contains(&id)));
        let new: Vec<u8> = whole.flatten().copied().collect();
        if new != old && !log.ends_with(super::store::STASH) {
            side::swap(folder, &log, Some(&old), Some(&new))?;
        }
    }
    Ok(())
}
