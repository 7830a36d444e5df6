//! Carries a plan out on the live files. An entry is changed only while it still is what the plan
//! expects, and in one step, so the plan can be run again, or backwards, from any point.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use rustix::fs::{self, AtFlags, FileType, Gid, Stat, Uid};

use super::access::{open_file, permissions, unlock};
use super::content::Content;
use super::coverage::Root;
use super::errors::{is_disk_full, is_shortage};
use super::model::{Kept, KeptBecause};
use super::objects::{HashOnly, Objects};
use super::path::EntryPath;
use super::plan::{Plan, Step};
use super::scan::link;
use super::stat_cache::{StatCache, unwritten};
use super::tree::Node;
use super::work::{Progress, in_parallel};
use crate::base::dir::{Dir, if_exists, kind, mode};
use crate::base::lock;

/// Up to this many steps, flushing each is quicker than flushing the whole file system.
const FEW_STEPS: usize = 64;

pub struct Apply<'a> {
    pub roots: &'a [Root],
    pub objects: &'a Objects,
    pub cache: &'a StatCache,
    /// A file has this name in its folder until it is complete.
    pub temporary: &'a str,
    /// Whether this plan was begun before, perhaps up to a power cut.
    pub resuming: bool,
    pub progress: &'a Progress,
}

struct Run<'a> {
    apply: &'a Apply<'a>,
    flush_each: bool,
    kept: Mutex<Vec<Kept>>,
    /// How many steps found the disk full, and the error of one.
    cramped: AtomicUsize,
    no_room: Mutex<Option<io::Error>>,
}

/// Why a step was not carried out.
enum Halt {
    Keep(KeptBecause),
    Fail(io::Error),
    /// A failure further down, which names its path already.
    Inner(io::Error),
}

impl<E: Into<io::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        let error = error.into();
        let is_damage = error.kind() == io::ErrorKind::InvalidData;
        match is_damage || is_shortage(&error) {
            true => Self::Fail(error),
            false => Self::Keep(KeptBecause::Refused(error.to_string())),
        }
    }
}

const EDITED: Result<(), Halt> = Err(Halt::Keep(KeptBecause::EditedSince));

impl Apply<'_> {
    /// Returns, once the changes are on disk, the entries that had to stay as they were.
    pub fn run(&self, plan: &Plan) -> io::Result<Vec<Kept>> {
        let mut steps = 0;
        plan.each(&mut |_, _| steps += 1);
        let mut cramped_before = usize::MAX;
        // Later steps may free the room that earlier ones lacked.
        loop {
            let run = Run {
                apply: self,
                flush_each: steps <= FEW_STEPS,
                kept: Mutex::default(),
                cramped: AtomicUsize::new(0),
                no_room: Mutex::default(),
            };
            in_parallel(|| self.roots.iter().try_for_each(|root| run.root(root, plan)))?;
            let Some(error) = lock(&run.no_room).take() else {
                return Ok(std::mem::take(&mut lock(&run.kept)));
            };
            let cramped = run.cramped.into_inner();
            if cramped >= cramped_before {
                return Err(error);
            }
            cramped_before = cramped;
        }
    }
}

impl Run<'_> {
    fn root(&self, root: &Root, plan: &Plan) -> io::Result<()> {
        let key = root.at.key();
        let Some(step) = plan.steps.iter().find(|step| step.name == key) else { return Ok(()) };
        let dir = root.open()?;
        self.settle(&root.at, self.fill(&dir, &root.at, step))?;
        if !self.flush_each {
            dir.sync_disk()?;
        }
        Ok(())
    }

    fn settle(&self, path: &EntryPath, outcome: Result<(), Halt>) -> io::Result<()> {
        match outcome {
            Ok(()) => drop(self.apply.progress.restored.fetch_add(1, Relaxed)),
            Err(Halt::Keep(why)) => lock(&self.kept).push(Kept { path: path.clone(), why }),
            Err(Halt::Fail(error)) if is_disk_full(&error) => {
                self.cramped.fetch_add(1, Relaxed);
                *lock(&self.no_room) = Some(path.blame(error));
            }
            Err(Halt::Fail(error)) => return Err(path.blame(error)),
            Err(Halt::Inner(error)) => return Err(error),
        }
        Ok(())
    }

    /// Runs the steps inside a folder and gives it its mode.
    fn fill(&self, dir: &Dir, path: &EntryPath, step: &Step) -> Result<(), Halt> {
        let found = permissions(&fs::fstat(dir)?);
        // If the folder is another user's this fails, and then each step says whether it mattered.
        let unlocked = found & 0o700 != 0o700 && fs::fchmod(dir, mode(found | 0o700)).is_ok();
        let filled = self.steps(dir, path, &step.inside);
        let [old, new] = [&step.old, &step.new].map(|node| node.as_ref()?.folder_mode());
        let wanted = new.or(old).unwrap_or(found);
        if unlocked || wanted != found {
            fs::fchmod(dir, mode(wanted))?;
        }
        filled.map_err(Halt::Inner)?;
        Ok(self.flush(dir)?)
    }

    fn steps(&self, dir: &Dir, path: &EntryPath, steps: &[Step]) -> io::Result<()> {
        if self.apply.resuming {
            let _ = dir.remove(self.apply.temporary);
        }
        let run = |step: &Step| {
            let path = path.join(&step.name);
            self.settle(&path, self.step(dir, &path, step))
        };
        let is_folder =
            |step: &&Step| step.new.as_ref().is_some_and(|new| new.folder_mode().is_some());
        // Removals go first: they free room, and on a disk that ignores case also a name.
        steps.par_iter().filter(|step| step.new.is_none()).try_for_each(run)?;
        // One at a time, since they share the temporary name.
        steps.iter().filter(|step| step.new.is_some() && !is_folder(step)).try_for_each(run)?;
        steps.par_iter().filter(is_folder).try_for_each(run)
    }

    fn step(&self, dir: &Dir, path: &EntryPath, step: &Step) -> Result<(), Halt> {
        let name = OsStr::from_bytes(&step.name);
        let [was_folder, wants_folder] =
            [&step.old, &step.new].map(|node| matches!(node, Some(Node::Folder { .. })));
        let mut live = if_exists(dir.stat(name))?;
        match &live {
            Some(stat) if kind(stat) == FileType::Directory => {
                if !was_folder && !wants_folder {
                    return EDITED;
                }
                unlock(dir, name, stat, 0o700);
                self.fill(&dir.dir(name)?, path, step)?;
                if wants_folder {
                    return Ok(());
                }
                match fs::unlinkat(dir, name, AtFlags::REMOVEDIR) {
                    Err(rustix::io::Errno::NOTEMPTY) => {
                        return Err(Halt::Keep(KeptBecause::NotEmpty));
                    }
                    other => other?,
                }
                live = None;
            }
            Some(stat) if self.is(dir, name, stat, &step.old)? => {}
            Some(stat) if self.is(dir, name, stat, &step.new)? => return Ok(()),
            // A power cut leaves a file empty that was renamed before its content was written.
            Some(stat)
                if self.apply.resuming
                    && stat.st_size == 0
                    && kind(stat) == FileType::RegularFile => {}
            Some(_) => return EDITED,
            None => {}
        }
        if let Some(new) = step.new.as_ref().filter(|_| !wants_folder) {
            let placed = self.place(dir, name, live.as_ref(), new);
            if placed.is_err() {
                let _ = dir.remove(self.apply.temporary);
            }
            return placed;
        }
        if live.is_some() {
            still(dir, name, live.as_ref())?;
            dir.remove(name)?;
        }
        if wants_folder {
            fs::mkdirat(dir, name, mode(0o700))?;
            let made = dir.dir(name)?;
            adopt(&made, dir, None);
            self.fill(&made, path, step)?;
        }
        Ok(())
    }

    /// Whether the live file or link is exactly `node`.
    fn is(&self, dir: &Dir, name: &OsStr, stat: &Stat, node: &Option<Node>) -> io::Result<bool> {
        match (kind(stat), node) {
            (FileType::Symlink, Some(node @ Node::Link { .. })) => Ok(link(dir, name)? == *node),
            (FileType::RegularFile, Some(Node::File { mode, content }))
                if (*mode, content.size) == (permissions(stat), stat.st_size as u64) =>
            {
                let read = || {
                    Content::of(
                        &open_file(dir, name, stat)?,
                        content.size,
                        &HashOnly,
                        &Progress::default(),
                    )
                };
                Ok(self.apply.cache.get(stat).map_or_else(read, Ok)? == *content)
            }
            _ => Ok(false),
        }
    }

    /// Always makes a new inode, even for a change of mode: the old one may have other names
    /// anywhere on the disk. Its time is now, so that build tools see the change.
    fn place(&self, dir: &Dir, name: &OsStr, live: Option<&Stat>, new: &Node) -> Result<(), Halt> {
        let temporary = self.apply.temporary;
        match new.disarmed() {
            Node::File { mode: wanted, content } => {
                let file = dir.create_new(temporary, 0o600)?;
                content.write_to(&file, self.apply.objects)?;
                adopt(&file, dir, live);
                fs::fchmod(&file, mode(wanted))?;
                self.flush(&file)?;
            }
            Node::Link { target } => fs::symlinkat(target.as_slice(), dir, temporary)?,
            Node::Folder { .. } | Node::LeftOut(_) => return Ok(()),
        }
        still(dir, name, live)?;
        Ok(fs::renameat(dir, temporary, dir, name)?)
    }

    fn flush(&self, changed: impl AsFd) -> rustix::io::Result<()> {
        if self.flush_each { fs::fsync(changed) } else { Ok(()) }
    }
}

/// The last look before an entry goes, since checking and writing content takes time.
fn still(dir: &Dir, name: &OsStr, seen: Option<&Stat>) -> Result<(), Halt> {
    match (seen, if_exists(dir.stat(name))?) {
        (_, None) => Ok(()),
        (Some(seen), Some(now)) if unwritten(seen, &now) => Ok(()),
        _ => EDITED,
    }
}

/// Root must not take a user's files over: what it makes goes to the owner of what it replaces, or
/// else of the folder.
fn adopt(made: impl AsFd, folder: &Dir, replaced: Option<&Stat>) {
    if rustix::process::geteuid().is_root()
        && let Some(model) = replaced.copied().or_else(|| fs::fstat(folder).ok())
        && (model.st_uid, model.st_gid) != (0, 0)
    {
        // Some file systems have no owners.
        let _ =
            fs::fchown(made, Some(Uid::from_raw(model.st_uid)), Some(Gid::from_raw(model.st_gid)));
    }
}
