//! Changes one side's refs, under the locks that git itself takes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};

use color_eyre::eyre::Result;
use gix_hash::ObjectId;
use rustix::fs::{AtFlags, OFlags};

use super::store::{MOST_REFS, PACKED, Target, packed_line, packed_lines, read_loose, read_packed};
use crate::base::dir::{Dir, if_usable, mode};
use crate::base::walk::walk;
use crate::git::side::{FILE_MODE, Lock, Side};

pub struct Update {
    pub name: String,
    pub old: Option<Target>,
    pub new: Option<Target>,
}

/// Holds the locks of some refs that still have their expected values.
pub struct Transaction<'a> {
    side: &'a Side,
    locked: Vec<(Update, Lock<'a>)>,
}

impl<'a> Transaction<'a> {
    /// Leaves out what a git holds or has just changed.
    pub fn prepare(side: &'a Side, updates: Vec<Update>) -> Result<Self> {
        let mut locked = Vec::new();
        for update in updates {
            let lock = if_usable(Lock::take(side.home_of(&update.name), &update.name))?.flatten();
            if let Some(lock) = lock {
                let loose = read_loose(side.home_of(&update.name), &update.name)?;
                locked.push((update, loose, lock));
            }
        }
        let packed = if locked.is_empty() { Vec::new() } else { read_packed(&side.common)? };
        let wanted: BTreeSet<_> = locked.iter().map(|(update, ..)| update.name.clone()).collect();
        let packed: BTreeMap<_, _> = packed_lines(&packed)
            .filter(|(name, _)| str::from_utf8(name).is_ok_and(|name| wanted.contains(name)))
            .collect();
        let unchanged = locked.into_iter().filter_map(|(update, loose, lock)| {
            let current = loose.or(packed.get(update.name.as_bytes()).copied().map(Target::Id));
            (current == update.old).then_some((update, lock))
        });
        Ok(Self { side, locked: unchanged.collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.locked.is_empty()
    }

    /// Returns the updates that were made.
    pub fn commit(mut self) -> Result<Vec<Update>> {
        let _packed_lock = self.unpack_deleted()?;
        let mut made = Vec::new();
        for (update, lock) in self.locked {
            let (home, name) = (self.side.home_of(&update.name), &update.name);
            match &update.new {
                Some(target) => {
                    remove_empty_tree(home, name);
                    match home.write(name, format!("{target}\n").as_bytes(), FILE_MODE) {
                        Err(error) if error.kind() == ErrorKind::IsADirectory => continue,
                        other => other?,
                    }
                }
                None => {
                    let _ = home.remove(format!("logs/{name}"));
                    // A packed ref may have a folder of its name.
                    if home.dir(name).is_err() {
                        home.remove(name)?;
                    }
                    drop(lock);
                    remove_empty_parents(home, name);
                }
            }
            made.push(update);
        }
        Ok(made)
    }

    /// Takes the refs to delete out of `packed-refs`, which stays locked until the loose ones go.
    fn unpack_deleted(&mut self) -> Result<Option<Lock<'a>>> {
        let deleted = self.locked.iter().filter(|(update, _)| update.new.is_none());
        let deleted: BTreeSet<_> = deleted.map(|(update, _)| update.name.as_bytes()).collect();
        if deleted.is_empty() {
            return Ok(None);
        }
        let Some(lock) = Lock::take(&self.side.common, PACKED)? else {
            self.locked.retain(|(update, _)| update.new.is_some());
            return Ok(None);
        };
        let (old, mut new, mut dropping) = (read_packed(&self.side.common)?, Vec::new(), false);
        for line in old.split_inclusive(|&byte| byte == b'\n') {
            // A line that starts with `^` belongs to the tag above it.
            if !line.starts_with(b"^") {
                dropping = packed_line(line).is_some_and(|(name, _)| deleted.contains(name));
            }
            if !dropping {
                new.extend(line);
            }
        }
        if new != old {
            self.side.common.write(PACKED, &new, FILE_MODE)?;
        }
        Ok(Some(lock))
    }
}

/// Git leaves a ref's folders behind, where a later ref may need the name.
fn remove_empty_tree(home: &Dir, name: &str) {
    let mut folders = vec![name.to_owned()];
    let _ = walk(home, name.as_ref(), MOST_REFS, |folder| {
        folders.extend(folder.path.to_str().map(str::to_owned));
        Ok(true)
    });
    folders.iter().rev().for_each(|folder| remove_empty_folders(home, folder));
}

fn remove_empty_folders(home: &Dir, name: &str) {
    for path in [name.to_owned(), format!("logs/{name}")] {
        let _ = home.in_parent(path, |parent, name| {
            Ok(rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
        });
    }
}

fn remove_empty_parents(home: &Dir, name: &str) {
    let parents = name.rmatch_indices('/').map(|(end, _)| &name[..end]);
    for parent in parents.filter(|parent| parent.matches('/').count() > 1) {
        remove_empty_folders(home, parent);
    }
}

/// Adds a line to a ref's log, so that `git reflog` and `@{1}` work across the two sides.
pub fn log(side: &Side, name: &str, old: Option<ObjectId>, new: ObjectId, why: &str) {
    let (old, now) = (old.unwrap_or(new.kind().null()), jiff::Timestamp::now().as_second());
    let line = format!("{old} {new} SafeDev <safedev@localhost> {now} +0000\t{why}\n");
    let append = || -> io::Result<()> {
        let path = format!("logs/{name}");
        let (folder, file) = path.rsplit_once('/').unwrap_or_default();
        let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NOFOLLOW;
        let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let folder = side.home_of(name).make_dir(folder)?;
        let log = std::fs::File::from(rustix::fs::openat(folder, file, flags, mode(FILE_MODE))?);
        if log.metadata()?.is_file() { (&log).write_all(line.as_bytes()) } else { Ok(()) }
    };
    if let Err(error) = append() {
        tracing::debug!(%error, "cannot extend a reflog");
    }
}
