//! An append-only file of versioned records, one a line, read from its end.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::marker::PhantomData;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};

use super::dir::if_exists;
use super::stored::Stored;

const BLOCK: u64 = 32 * 1024;

/// Holds at most twice its limit: a full file becomes the one older generation.
pub struct Log<T> {
    path: PathBuf,
    limit: u64,
    file: Option<File>,
    records: PhantomData<fn() -> T>,
}

impl<T: Stored> Log<T> {
    pub fn new(path: PathBuf, limit: u64) -> Self {
        Self { path, limit, file: None, records: PhantomData }
    }

    pub fn append(&mut self, record: &T) -> Result<()> {
        self.write(&record.encode()?)
            .wrap_err_with(|| format!("cannot write {}", self.path.display()))
    }

    fn write(&mut self, line: &[u8]) -> std::io::Result<()> {
        let mut file = self.file.take().map_or_else(|| open_at_fresh_line(&self.path), Ok)?;
        if file.metadata()?.len() >= self.limit {
            std::fs::rename(&self.path, self.older())?;
            file = open_at_fresh_line(&self.path)?;
        }
        file.write_all(line)?;
        self.file = Some(file);
        Ok(())
    }

    /// Visits records, newest first, until `visit` returns false. A torn line is passed over.
    pub fn read_backwards(&self, mut visit: impl FnMut(T) -> bool) -> Result<()> {
        for path in [self.path.clone(), self.older()] {
            let more = lines_backwards(&path, |line| T::decode(line).map_or(true, &mut visit));
            if !more.wrap_err_with(|| format!("cannot read {}", path.display()))? {
                break;
            }
        }
        Ok(())
    }

    fn older(&self) -> PathBuf {
        self.path.with_added_extension("1")
    }
}

fn open_at_fresh_line(path: &Path) -> std::io::Result<File> {
    let mut file =
        OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

fn lines_backwards(path: &Path, mut visit: impl FnMut(&[u8]) -> bool) -> std::io::Result<bool> {
    let Some(file) = if_exists(File::open(path))? else { return Ok(true) };
    let mut position = file.metadata()?.len();
    let mut unread = Vec::new();
    while position > 0 {
        let length = position.min(BLOCK);
        position -= length;
        let mut block = vec![0; length as usize];
        file.read_exact_at(&mut block, position)?;
        block.append(&mut unread);
        unread = block;
        while let Some(newline) = unread.iter().rposition(|byte| *byte == b'\n') {
            if !visit(&unread[newline + 1..]) {
                return Ok(false);
            }
            unread.truncate(newline);
        }
    }
    Ok(visit(&unread))
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Numbered {
        number: u32,
    }

    impl Stored for Numbered {
        const VERSION: u32 = 1;
    }

    fn numbers(log: &Log<Numbered>) -> Vec<u32> {
        let mut numbers = Vec::new();
        log.read_backwards(|record| {
            numbers.push(record.number);
            true
        })
        .unwrap();
        numbers
    }

    #[test]
    fn keeps_the_newest_records_within_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log::new(folder.path().join("log"), 50_000);
        (0..10_000).for_each(|number| log.append(&Numbered { number }).unwrap());
        let numbers = numbers(&log);
        assert!((1_700..3_700).contains(&numbers.len()));
        assert!(numbers.iter().copied().eq((0..10_000).rev().take(numbers.len())));
    }

    #[test]
    fn a_torn_line_costs_no_other_record() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        std::fs::write(&path, "{\"version\":1,\"number\":1}\n{\"version\":1,\"num").unwrap();
        let mut log = Log::new(path, 1000);
        log.append(&Numbered { number: 3 }).unwrap();
        assert_eq!(numbers(&log), [3, 1]);
    }
}
