//! A file's bytes: one object if it is small, else a list of chunks. Chunks of zeros are not
//! listed, so a sparse file costs what its data costs.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use rustix::buffer::spare_capacity;
use rustix::fs::{SeekFrom, seek};
use rustix::io::{Errno, pread, retry_on_intr};
use serde::{Deserialize, Serialize};

use super::objects::{Hash, Kind, Objects, Sink, if_intact};
use super::work::Progress;
use crate::base::lock;

const CHUNK: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub size: u64,
    pub hash: Hash,
}

impl Content {
    /// Reads no more than `size` bytes, so that a growing file cannot hold a scan up. If the file
    /// shrinks meanwhile, zeros stand for what is missing.
    pub fn of(file: &File, size: u64, sink: &impl Sink, progress: &Progress) -> io::Result<Self> {
        let read = |offset: u64| -> io::Result<Vec<u8>> {
            progress.check()?;
            let bytes = read_padded(file, offset, (size - offset).min(CHUNK) as usize)?;
            progress.bytes.fetch_add(bytes.len() as u64, Relaxed);
            Ok(bytes)
        };
        if size <= CHUNK {
            return Ok(Self { size, hash: sink.put(Kind::Chunk, &read(0)?)? });
        }
        let store = |offset: u64| -> io::Result<Option<(u64, Hash)>> {
            let bytes = read(offset)?;
            let has_data = bytes.iter().any(|byte| *byte != 0);
            has_data.then(|| Ok((offset, sink.put(Kind::Chunk, &bytes)?))).transpose()
        };
        let chunks =
            data_offsets(file, size).into_par_iter().filter_map(|at| store(at).transpose());
        let chunks = chunks.collect::<io::Result<Vec<_>>>()?;
        Ok(Self { size, hash: sink.put_value(Kind::ChunkList, &chunks)? })
    }

    /// Each chunk's offset and hash.
    pub fn chunks(self, objects: &Objects) -> io::Result<Vec<(u64, Hash)>> {
        match self.size <= CHUNK {
            true => Ok(vec![(0, self.hash)]),
            false => objects.get_value(Kind::ChunkList, self.hash),
        }
    }

    pub fn is_stored(self, objects: &Objects) -> io::Result<bool> {
        if self.size <= CHUNK {
            return Ok(objects.contains(self.hash));
        }
        let chunks = if_intact(self.chunks(objects))?;
        Ok(chunks.is_some_and(|chunks| chunks.iter().all(|(_, hash)| objects.contains(*hash))))
    }

    /// Reads every chunk that is not in `seen` yet, also past a bad one, so that all damage is found
    /// at once.
    pub fn verify(self, objects: &Objects, seen: &Mutex<HashSet<Hash>>) -> io::Result<()> {
        let chunks = self.chunks(objects)?.into_par_iter();
        chunks
            .filter(|(_, hash)| lock(seen).insert(*hash))
            .map(|(_, hash)| objects.get(Kind::Chunk, hash).map(drop))
            .reduce(|| Ok(()), Result::and)
    }

    /// Fills an empty file.
    pub fn write_to(self, file: &File, objects: &Objects) -> io::Result<()> {
        if self.size > CHUNK {
            file.set_len(self.size)?;
        }
        let write = |(offset, hash)| file.write_all_at(&objects.get(Kind::Chunk, hash)?, offset);
        self.chunks(objects)?.into_par_iter().try_for_each(write)
    }

    pub fn head(self, limit: u64, objects: &Objects) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        for (offset, hash) in self.chunks(objects)?.into_iter().filter(|chunk| chunk.0 < limit) {
            head.resize(offset as usize, 0);
            head.extend(objects.get(Kind::Chunk, hash)?);
        }
        head.resize(self.size.min(limit) as usize, 0);
        Ok(head)
    }
}

fn read_padded(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let at = offset + bytes.len() as u64;
        if retry_on_intr(|| pread(file, spare_capacity(&mut bytes), at))? == 0 {
            break;
        }
    }
    bytes.resize(length, 0);
    Ok(bytes)
}

/// The offsets of the chunks that are not wholly inside a hole.
fn data_offsets(file: &File, size: u64) -> Vec<u64> {
    let next = |from: u64| {
        let data = match seek(file, SeekFrom::Data(from)) {
            Ok(data) => data.max(from),
            Err(Errno::NXIO) => return None,
            // This file system does not tell where its holes are.
            Err(_) => from,
        };
        (data < size).then_some(data - data % CHUNK)
    };
    std::iter::successors(next(0), |offset| next(offset + CHUNK)).collect()
}
