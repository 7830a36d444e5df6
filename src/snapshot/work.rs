//! Long work: the threads that it runs on, and how another thread watches or stops it.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rustix::process::{Resource, getrlimit};

use super::coverage::DEEPEST;

/// Shared with the thread that shows a spinner. The counters only grow.
#[derive(Debug, Default)]
pub struct Progress {
    /// Files looked at.
    pub files: AtomicU64,
    /// Bytes read from files that were new or changed.
    pub bytes: AtomicU64,
    /// Entries that a restore has put back or removed.
    pub restored: AtomicU64,
    /// Stops the work with an error. A restore that has begun to change files runs to its end.
    pub cancel: AtomicBool,
}

impl Progress {
    pub(super) fn check(&self) -> io::Result<()> {
        match self.cancel.load(Relaxed) {
            true => Err(io::Error::other("it was cancelled")),
            false => Ok(()),
        }
    }
}

/// Runs `work` on threads that end with it, so that an idle process holds none of their memory.
pub(super) fn in_parallel<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    // More threads than this only queue up in the file system.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().min(8));
    // Each may hold a descriptor for every level of the deepest tree, and a Mac allows only 256.
    let descriptors = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |most| most as usize);
    let threads = threads.min(descriptors / (DEEPEST + DEEPEST / 4)).max(1);
    // A waiting thread takes on other folders, so its stack can hold several descents at once.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(64 << 20);
    pool.build().map_err(io::Error::other)?.install(work)
}
