//! Telling an action's changes from those made just before or after it.
//!
//! The snapshots on either side of an action are not taken at its very start and end. A file's
//! change time, which no program can set, shows whether it changed in between. The others are
//! bystanders: they are not counted, shown or undone with the action.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;
use jiff::Timestamp;
use rustix::fs::Stat;

use super::actions::Tracked;
use super::diff::Present;
use crate::base::clock::change_time;
use crate::project::Project;
use crate::project::journal::ActionKind;
use crate::snapshot::{Area, Change};

#[derive(Clone, Copy)]
struct Times {
    changed: Timestamp,
    /// A folder's change time alone moves when it is renamed, with all that it holds.
    maybe_moved: bool,
}

pub struct Attributor {
    present: Present,
    folders: HashMap<(Area, PathBuf), Option<Times>>,
    last_end: Timestamp,
}

impl Attributor {
    pub fn new(project: &Project, ended: &[Tracked]) -> Result<Self> {
        let last_end = ended.iter().map(|tracked| *tracked.window.end()).max().unwrap_or_default();
        Ok(Self { present: Present::of(project)?, folders: HashMap::new(), last_end })
    }

    pub fn is_by(&mut self, change: &Change, tracked: &Tracked) -> bool {
        let has_own_snapshot = tracked.action.kind != ActionKind::Run;
        let (start, end) = (*tracked.window.start(), *tracked.window.end());
        let during = |time| (has_own_snapshot || start <= time) && time <= end;
        let (area, path) = (change.path.area, change.path.relative());
        let mut above = path.ancestors().skip(1);
        match self.times(area, path) {
            Some(times) if change.after.is_some() => {
                during(times.changed)
                    || times.changed < start
                        && above
                            .filter_map(|at| self.folder(area, at))
                            .any(|at| at.maybe_moved && during(at.changed))
            }
            // What is gone left its time on the folder that held it, unless that has changed again.
            _ => above.find_map(|at| self.folder(area, at)).is_some_and(|folder| {
                during(folder.changed)
                    || folder.changed > end && (has_own_snapshot || end == self.last_end)
            }),
        }
    }

    fn folder(&mut self, area: Area, path: &Path) -> Option<Times> {
        let key = (area, path.to_owned());
        if let Some(known) = self.folders.get(&key) {
            return *known;
        }
        let times = self.times(area, path);
        *self.folders.entry(key).or_insert(times)
    }

    fn times(&self, area: Area, path: &Path) -> Option<Times> {
        let (root, path) = self.present.locate(area, path);
        let stat: Stat = match path.as_os_str().is_empty() {
            true => rustix::fs::fstat(root).ok()?,
            false => root.stat(path).ok()?,
        };
        let changed = change_time(&stat)?;
        let maybe_moved =
            (stat.st_ctime, stat.st_ctime_nsec) != (stat.st_mtime, stat.st_mtime_nsec);
        Some(Times { changed, maybe_moved })
    }
}
