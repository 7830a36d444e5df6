//! Telling cheaply that nothing changed. Git replaces a file by renaming another over it, so one
//! folder's change time speaks for all the refs in it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, Stat, statat};
use serde::{Deserialize, Serialize};

use crate::base::dir::Dir;

/// File times come from a clock that ticks up to 10 ms apart, or in whole seconds on some disks.
const TICK: Duration = Duration::from_millis(12);
const SLOW_TICK: Duration = Duration::from_secs(2);

/// A time on the file system's clock.
pub type Moment = (i64, i64);

#[allow(clippy::unnecessary_cast, reason = "the widths differ between systems")]
pub fn changed_at(stat: &Stat) -> Moment {
    (stat.st_ctime as i64, stat.st_ctime_nsec as i64)
}

/// A summary of some files' change times. Take it before reading them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark(Option<u64>);

impl Mark {
    /// Matches nothing, so the next pass looks again.
    pub const UNKNOWN: Self = Self(None);

    /// May pass through a link, as this only decides whether to look: nothing is opened or shown.
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a Dir, impl AsRef<Path>)>) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut summary = DefaultHasher::new();
        for (folder, path) in files {
            let found = statat(folder, path.as_ref(), AtFlags::SYMLINK_NOFOLLOW).ok();
            let stamp = found.map(|file| (file.st_ino, file.st_size, changed_at(&file)));
            if let Some((_, _, (seconds, nanoseconds))) = stamp {
                let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
                // A second change within the same tick would leave the time as it is.
                if now.abs_diff(changed) < if nanoseconds == 0 { SLOW_TICK } else { TICK } {
                    return Self::UNKNOWN;
                }
            }
            stamp.hash(&mut summary);
        }
        Self(Some(summary.finish()))
    }

    /// This mark if the work that it stands for was `done`.
    pub fn when(self, done: bool) -> Self {
        if done { self } else { Self::UNKNOWN }
    }

    pub fn matches(self, other: Self) -> bool {
        self.0.is_some() && self == other
    }
}
