//! The clock that file times come from, which lags behind the real one.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;
use rustix::fs::Stat;

/// Reads it by touching a file.
pub struct FileClock(File);

/// Changes so far have times up to `last`, and those to come have times from `next`.
pub struct Reading {
    pub last: Timestamp,
    pub next: Timestamp,
}

impl FileClock {
    pub fn at(file: &Path) -> io::Result<Self> {
        File::create(file).map(Self)
    }

    /// Linux 6.13 and later move that clock on when a file changes again after its time was read,
    /// which makes the reading sharp. Elsewhere its two times are equal within one tick.
    pub fn now(&self) -> Reading {
        let touch = || {
            self.0.set_modified(SystemTime::UNIX_EPOCH).ok()?;
            change_time(&rustix::fs::fstat(&self.0).ok()?)
        };
        let [last, next] = [(); 2].map(|()| touch().unwrap_or_else(Timestamp::now));
        Reading { last, next }
    }
}

pub fn change_time(stat: &Stat) -> Option<Timestamp> {
    Timestamp::new(stat.st_ctime as _, stat.st_ctime_nsec as _).ok()
}
