//! Pack files: objects end to end, then their index, its length and a checksum. A pack gets its
//! final name once it is whole and on disk, and never changes afterwards.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use rustix::fs::{fsync, renameat};

use super::objects::Hash;
use crate::base::dir::Dir;

const MAGIC: &[u8; 8] = b"sdpack\0\x01";
/// A hash, the stored length and the plain length.
const ROW: usize = 32 + 4 + 4;
/// The number of rows, their checksum and the magic.
const TRAILER: usize = 4 + 32 + MAGIC.len();
/// Bounds the free room that pruning needs to rewrite one pack.
pub const FULL: u64 = 64 << 20;
const BUFFER: usize = 1 << 20;
pub const UNFINISHED: &str = ".tmp";

/// Where an object is. It is compressed if `stored` is less than `plain`.
#[derive(Clone, Copy)]
pub struct Place {
    pub pack: u32,
    pub offset: u32,
    pub stored: u32,
    pub plain: u32,
}

pub fn name(pack: u32) -> String {
    format!("{pack:08}.pack")
}

pub fn number(name: &str) -> Option<u32> {
    name.strip_suffix(".pack")?.parse().ok()
}

fn unfinished_name(pack: u32) -> String {
    format!("{pack:08}{UNFINISHED}")
}

/// A pack's objects. One whose index is damaged has none.
pub fn read_index(file: &File, pack: u32) -> io::Result<Vec<(Hash, Place)>> {
    let word = |bytes: &[u8]| u32::from_le_bytes(std::array::from_fn(|i| bytes[i]));
    let Some(end) = file.metadata()?.len().checked_sub(TRAILER as u64) else {
        return Ok(Vec::new());
    };
    let mut trailer = [0; TRAILER];
    file.read_exact_at(&mut trailer, end)?;
    let length = u64::from(word(&trailer)) * ROW as u64;
    if !trailer.ends_with(MAGIC) || length > end {
        return Ok(Vec::new());
    }
    let mut rows = vec![0; length as usize];
    file.read_exact_at(&mut rows, end - length)?;
    if blake3::hash(&rows) != trailer[4..36] {
        return Ok(Vec::new());
    }
    let mut offset = 0u32;
    let entries = rows.as_chunks::<ROW>().0.iter().map(|row| {
        let place = Place { pack, offset, stored: word(&row[32..]), plain: word(&row[36..]) };
        offset = offset.wrapping_add(place.stored);
        (Hash(std::array::from_fn(|i| row[i])), place)
    });
    Ok(entries.collect())
}

/// Writes packs that nobody sees until [`Self::commit`]. Dropping it gives their room back.
pub struct PackWriter {
    dir: Dir,
    /// Packs from this number up to `current` are unfinished.
    first: u32,
    current: u32,
    file: Option<File>,
    written: u64,
    buffer: Vec<u8>,
    rows: Vec<u8>,
}

impl PackWriter {
    pub fn new(dir: Dir, first: u32) -> Self {
        let (buffer, rows) = (Vec::new(), Vec::new());
        Self { dir, first, current: first, file: None, written: 0, buffer, rows }
    }

    pub fn append(&mut self, hash: Hash, bytes: &[u8], plain: u32) -> io::Result<Place> {
        let offset = self.written + self.buffer.len() as u64;
        let stored = bytes.len() as u32;
        let place = Place { pack: self.current, offset: offset as u32, stored, plain };
        self.buffer.extend_from_slice(bytes);
        for field in [&hash.0[..], &stored.to_le_bytes(), &plain.to_le_bytes()] {
            self.rows.extend_from_slice(field);
        }
        if offset + u64::from(stored) >= FULL {
            self.seal()?;
        } else if self.buffer.len() >= BUFFER {
            self.flush()?;
        }
        Ok(place)
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.dir.create_new(unfinished_name(self.current), 0o600)?),
        };
        file.write_all(&self.buffer)?;
        // This advice starts the disk on these pages now, so that little is left for `commit`.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(file, self.written, None, rustix::fs::Advice::DontNeed);
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    fn seal(&mut self) -> io::Result<()> {
        let count = ((self.rows.len() / ROW) as u32).to_le_bytes();
        for part in [&self.rows[..], &count, blake3::hash(&self.rows).as_bytes(), MAGIC] {
            self.buffer.extend_from_slice(part);
        }
        self.flush()?;
        self.rows.clear();
        (self.file, self.written, self.current) = (None, 0, self.current + 1);
        Ok(())
    }

    /// Returns once everything appended is on disk.
    pub fn commit(&mut self) -> io::Result<()> {
        if !self.rows.is_empty() {
            self.seal()?;
        }
        for pack in self.first..self.current {
            self.dir.file(unfinished_name(pack))?.sync_all()?;
        }
        for pack in self.first..self.current {
            renameat(&self.dir, unfinished_name(pack), &self.dir, name(pack))?;
        }
        self.first = self.current;
        // Also with nothing new: a killed writer may have renamed a pack that is now relied on.
        Ok(fsync(&self.dir)?)
    }
}

impl Drop for PackWriter {
    fn drop(&mut self) {
        // The next number is another writer's for the taking, until this one has begun it.
        for pack in self.first..self.current + u32::from(self.file.is_some()) {
            let _ = self.dir.remove(unfinished_name(pack));
        }
    }
}
