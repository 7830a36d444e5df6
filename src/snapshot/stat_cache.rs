//! Remembers each file's content by its inode and change time, which no program can set.
//! Losing this cache costs time and nothing else.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use jiff::Timestamp;
use rustix::fs::Stat;

use super::content::Content;
use super::objects::Hash;
use crate::base::dir::Dir;
use crate::base::lock;

const FILE: &str = "stat-cache";
/// The checksum's key, which doubles as the format's version.
const FORMAT: [u8; 32] = [1; 32];
const SECOND: i128 = 1_000_000_000;
/// A write through a memory map moves the change time only if its page is clean, which it is
/// again by this long after the write that did.
const WRITEBACK: i128 = 15 * 60 * SECOND;

/// Inode, device, change time, modification time and size.
type Stamp = [u64; 5];
/// A stamp and a hash.
type Row = [u8; 40 + 32];

// The fields' types differ between platforms.
#[allow(clippy::unnecessary_cast)]
fn stamp(stat: &Stat) -> Stamp {
    let modified = nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64);
    let size = stat.st_size as u64;
    [stat.st_ino as u64, stat.st_dev as u64, changed(stat) as u64, modified as u64, size]
}

#[allow(clippy::unnecessary_cast)]
fn changed(stat: &Stat) -> i128 {
    nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64)
}

fn nanoseconds(seconds: i64, fraction: i64) -> i128 {
    i128::from(seconds) * SECOND + i128::from(fraction)
}

fn stamp_in(row: &Row) -> Stamp {
    let words = row.as_chunks::<8>().0;
    std::array::from_fn(|i| u64::from_le_bytes(words[i]))
}

pub fn unchanged(before: &Stat, after: &Stat) -> bool {
    stamp(before) == stamp(after)
}

/// Leaves out the change time, which also moves when another name of the file is removed.
pub fn unwritten(before: &Stat, after: &Stat) -> bool {
    let [before, after] = [before, after].map(|stat| {
        let [inode, device, _, modified, size] = stamp(stat);
        (inode, device, modified, size, stat.st_mode)
    });
    before == after
}

/// Whether any write after `read_at` is sure to move the change time. It might not within the same
/// tick of the file system's clock, or while the one long write that set it is still going on.
fn is_settled(changed: i128, size: u64, read_at: i128) -> bool {
    let tick = if changed % SECOND == 0 { 2 * SECOND } else { SECOND / 40 };
    let longest_write = (i128::from(size) * 10).min(20 * SECOND);
    changed + tick + longest_write < read_at
}

/// Whether a file that is about to be read could change afterwards and keep its stamp.
pub fn may_change_unseen(file: &File, stat: &Stat, now: Timestamp) -> bool {
    let (changed, now) = (changed(stat), now.as_nanosecond());
    !is_settled(changed, stat.st_size as u64, now) || now - changed < WRITEBACK && has_writer(file)
}

/// The kernel grants a read lease only on a file that nobody has open or mapped for writing.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn has_writer(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: these commands take an integer, and the descriptor outlives the calls.
    let control =
        |command, value: i32| unsafe { libc::fcntl(file.as_raw_fd(), command, value) } == 0;
    // A writer that comes during the lease raises a signal. Unlike the usual one, this is ignored.
    if !control(F_SETSIG, libc::SIGURG) {
        return false;
    }
    if !control(libc::F_SETLEASE, libc::F_RDLCK) {
        return io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
    }
    control(libc::F_SETLEASE, libc::F_UNLCK);
    false
}

#[cfg(not(target_os = "linux"))]
fn has_writer(_: &File) -> bool {
    false
}

pub struct StatCache {
    /// Rows sorted by stamp, as they are on disk.
    known: Vec<u8>,
    used: Vec<AtomicBool>,
    learned: Mutex<Vec<Row>>,
    /// What reading the learned files again would cost, in bytes.
    worth: AtomicU64,
}

impl StatCache {
    pub fn load(store: &Path) -> Self {
        let mut known = std::fs::read(store.join(FILE)).unwrap_or_default();
        let intact = known
            .split_last_chunk::<32>()
            .filter(|(rows, sum)| blake3::keyed_hash(&FORMAT, rows) == **sum);
        known.truncate(intact.map_or(0, |(rows, _)| rows.len()));
        let used = (0..known.len() / size_of::<Row>()).map(|_| AtomicBool::new(false)).collect();
        Self { known, used, learned: Mutex::default(), worth: AtomicU64::new(0) }
    }

    fn rows(&self) -> &[Row] {
        self.known.as_chunks().0
    }

    pub fn get(&self, stat: &Stat) -> Option<Content> {
        let wanted = stamp(stat);
        let found = self.rows().binary_search_by(|row| stamp_in(row).cmp(&wanted)).ok()?;
        self.used[found].store(true, Relaxed);
        Some(Content { size: wanted[4], hash: Hash(*self.rows()[found].last_chunk()?) })
    }

    /// See [`may_change_unseen`] first.
    pub fn learn(&self, stat: &Stat, content: Content) {
        let mut row: Row = [0; _];
        row[..40].copy_from_slice(stamp(stat).map(u64::to_le_bytes).as_flattened());
        row[40..].copy_from_slice(&content.hash.0);
        lock(&self.learned).push(row);
        // Opening a file costs about as much as reading a few pages of it.
        self.worth.fetch_add(content.size.saturating_add(16 << 10), Relaxed);
    }

    /// Keeps what the scans used or learned, unless reading a few files again is cheaper.
    pub fn save(&self, store: &Path) -> io::Result<()> {
        if self.worth.swap(0, Relaxed) <= self.known.len() as u64 / 2 {
            return Ok(());
        }
        let mut rows = std::mem::take(&mut *lock(&self.learned));
        let used = self.rows().iter().zip(&self.used).filter(|(_, used)| used.load(Relaxed));
        rows.extend(used.map(|(row, _)| *row));
        rows.sort_unstable_by_key(stamp_in);
        rows.dedup_by_key(|row| stamp_in(row));
        let mut bytes = rows.into_flattened();
        let checksum = blake3::keyed_hash(&FORMAT, &bytes);
        bytes.extend(checksum.as_bytes());
        Dir::open(store)?.write(FILE, &bytes, 0o600)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_not_trusted_while_a_write_could_go_unseen() {
        let (fine, coarse, millisecond) = (100 * SECOND + 7, 100 * SECOND, SECOND / 1000);
        assert!(!is_settled(fine, 10, fine + 10 * millisecond), "the same kernel tick");
        assert!(is_settled(fine, 10, fine + 30 * millisecond));
        assert!(!is_settled(coarse, 10, coarse + 1900 * millisecond), "whole-second times");
        assert!(!is_settled(fine, 1 << 30, fine + SECOND), "one long write");
        assert!(!is_settled(fine, 10, fine - SECOND), "a clock that was set back");
    }
}
