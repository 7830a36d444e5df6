//! The content-addressed store over the packs. Whatever it hands out matches its hash.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};

use super::pack::{self, PackWriter, Place};
use crate::base::dir::Dir;
use crate::base::lock;

const COMPRESSION_LEVEL: i32 = -3;
const OPEN_PACKS: usize = 32;
const LARGEST_OBJECT: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(pub [u8; 32]);

impl std::hash::Hash for Hash {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(&self.0[..8]);
    }
}

/// Each kind is hashed under its own key, so that no file can be made to pass for a tree.
#[derive(Clone, Copy)]
pub enum Kind {
    Chunk,
    ChunkList,
    Tree,
}

impl Kind {
    pub fn hash(self, bytes: &[u8]) -> Hash {
        Hash(blake3::keyed_hash(&[self as u8; 32], bytes).into())
    }
}

/// Where new objects go: to the packs, or nowhere when only their hash is wanted.
pub trait Sink: Sync {
    fn put(&self, kind: Kind, bytes: &[u8]) -> io::Result<Hash>;

    fn put_value(&self, kind: Kind, value: &impl Serialize) -> io::Result<Hash> {
        self.put(kind, &postcard::to_stdvec(value).map_err(io::Error::other)?)
    }
}

pub struct HashOnly;

impl Sink for HashOnly {
    fn put(&self, kind: Kind, bytes: &[u8]) -> io::Result<Hash> {
        Ok(kind.hash(bytes))
    }
}

pub struct Objects {
    pub dir: Dir,
    pub index: HashMap<Hash, Place>,
    /// The packs that were there at loading, oldest first, and the bytes of objects in each.
    pub packs: Vec<(u32, u64)>,
    open: Mutex<HashMap<u32, Arc<File>>>,
    damaged: Mutex<HashSet<Hash>>,
    fresh: Mutex<Fresh>,
}

/// Objects that cannot be read until they are committed.
struct Fresh {
    writer: PackWriter,
    index: HashMap<Hash, Place>,
}

impl Objects {
    pub fn load(store: &Path) -> io::Result<Self> {
        let dir = Dir::open(store)?.make_dir("packs")?;
        let mut numbers = Vec::new();
        for name in dir.names()?.iter().filter_map(|name| name.to_str()) {
            numbers.extend(pack::number(name));
            if name.ends_with(pack::UNFINISHED) {
                dir.remove(name)?;
            }
        }
        numbers.sort_unstable();
        let read = |&number| pack::read_index(&dir.file(pack::name(number))?, number);
        let indexes = numbers.iter().map(read).collect::<io::Result<Vec<_>>>()?;
        let mut index = HashMap::with_capacity(indexes.iter().map(Vec::len).sum());
        let mut packs = Vec::new();
        // The newest copy of an object wins: it was written because an older one was damaged.
        for (&number, entries) in numbers.iter().zip(indexes) {
            packs.push((number, entries.iter().map(|(_, place)| u64::from(place.stored)).sum()));
            index.extend(entries);
        }
        let writer = PackWriter::new(dir.dir("")?, numbers.last().map_or(1, |last| last + 1));
        let fresh = Mutex::new(Fresh { writer, index: HashMap::new() });
        Ok(Self { dir, index, packs, open: Mutex::default(), damaged: Mutex::default(), fresh })
    }

    pub fn contains(&self, hash: Hash) -> bool {
        self.index.contains_key(&hash)
    }

    pub fn get(&self, kind: Kind, hash: Hash) -> io::Result<Vec<u8>> {
        let place = *self.index.get(&hash).ok_or_else(damage)?;
        let stored = self.stored_bytes(place)?;
        let plain =
            if place.stored < place.plain { expand(&stored, place.plain) } else { Some(stored) };
        plain.filter(|plain| kind.hash(plain) == hash).ok_or_else(|| {
            lock(&self.damaged).insert(hash);
            damage()
        })
    }

    pub fn get_value<T: DeserializeOwned>(&self, kind: Kind, hash: Hash) -> io::Result<T> {
        postcard::from_bytes(&self.get(kind, hash)?).map_err(|_| damage())
    }

    fn stored_bytes(&self, place: Place) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; place.stored as usize];
        self.pack_file(place.pack)?.read_exact_at(&mut bytes, place.offset.into())?;
        Ok(bytes)
    }

    fn pack_file(&self, number: u32) -> io::Result<Arc<File>> {
        let mut open = lock(&self.open);
        if let Some(file) = open.get(&number) {
            return Ok(file.clone());
        }
        if open.len() >= OPEN_PACKS {
            open.clear();
        }
        let file = Arc::new(self.dir.file(pack::name(number))?);
        open.insert(number, file.clone());
        Ok(file)
    }

    /// Copies an object into the pack that is being written.
    pub fn carry_over(&self, hash: Hash, place: Place) -> io::Result<()> {
        self.append(hash, &self.stored_bytes(place)?, place.plain)
    }

    fn append(&self, hash: Hash, stored: &[u8], plain: u32) -> io::Result<()> {
        let Fresh { writer, index } = &mut *lock(&self.fresh);
        if let std::collections::hash_map::Entry::Vacant(slot) = index.entry(hash) {
            slot.insert(writer.append(hash, stored, plain)?);
        }
        Ok(())
    }

    /// Makes new objects durable and readable.
    pub fn commit(&mut self) -> io::Result<()> {
        let mut fresh = lock(&self.fresh);
        fresh.writer.commit()?;
        let added = std::mem::take(&mut fresh.index);
        match self.index.is_empty() {
            true => self.index = added,
            false => self.index.extend(added),
        }
        // An open pack keeps its room on the disk after pruning has removed it.
        lock(&self.open).clear();
        Ok(())
    }

    /// Forgets the objects that failed their check, so that a scan stores them again. False if
    /// there were none.
    pub fn forget_damaged(&mut self) -> bool {
        let damaged = std::mem::take(&mut *lock(&self.damaged));
        self.index.retain(|hash, _| !damaged.contains(hash));
        !damaged.is_empty()
    }
}

impl Sink for Objects {
    fn put(&self, kind: Kind, bytes: &[u8]) -> io::Result<Hash> {
        if bytes.len() > LARGEST_OBJECT {
            return Err(io::Error::other("it has too many entries for a snapshot"));
        }
        let hash = kind.hash(bytes);
        if !self.contains(hash) && !lock(&self.fresh).index.contains_key(&hash) {
            // Trees and lists are mostly hashes, which do not shrink.
            let smaller = if matches!(kind, Kind::Chunk) { shrink(bytes) } else { None };
            self.append(hash, smaller.as_deref().unwrap_or(bytes), bytes.len() as u32)?;
        }
        Ok(hash)
    }
}

fn shrink(plain: &[u8]) -> Option<Vec<u8>> {
    thread_local! {
        static ZSTD: RefCell<Option<Compressor<'static>>> =
            RefCell::new(Compressor::new(COMPRESSION_LEVEL).ok());
    }
    let packed = ZSTD.with_borrow_mut(|zstd| zstd.as_mut()?.compress(plain).ok());
    packed.filter(|packed| packed.len() < plain.len())
}

fn expand(stored: &[u8], length: u32) -> Option<Vec<u8>> {
    thread_local!(static ZSTD: RefCell<Decompressor<'static>> = RefCell::default());
    ZSTD.with_borrow_mut(|zstd| zstd.decompress(stored, length as usize).ok())
}

fn damage() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its stored copy is damaged")
}

/// Turns damage into `None`, for callers that can do without the object.
pub fn if_intact<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(None),
        other => other.map(Some),
    }
}
