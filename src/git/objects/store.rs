//! Reads loose and packed objects through folder handles, within limits.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, ensure};
use gix_hash::{ObjectId, oid};
use gix_object::Kind;
use gix_pack::cache::lru::StaticLinkedList;
use gix_pack::data::decode::{entry, header};
use gix_pack::{MMap, data, index};
use gix_zlib::stream::inflate;

use super::Broken;
use crate::base::dir::{Dir, if_usable};
use crate::base::text::size;
use crate::git::side::{self, SMALL};

const LARGEST_OBJECT: u64 = 1 << 30;
/// For all the packs and pack indexes that one pass copies out of a box.
const MOST_COPIED: u64 = 16 << 30;
const MOST_PACKS: usize = 2_000;
const DELTA_CACHE: usize = 32 << 20;
const MOST_BORROWED: usize = 16;

pub struct Store {
    folders: Vec<Dir>,
    hash: gix_hash::Kind,
    /// Set for a store that a box can write: its packs are copied here before they are mapped.
    scratch: Option<Dir>,
    packs: OnceCell<Vec<Pack>>,
    copied: std::cell::Cell<u64>,
    cache: Box<StaticLinkedList<64>>,
}

struct Pack {
    index: index::File,
    file: File,
    name: PathBuf,
    data: OnceCell<data::File>,
}

impl Store {
    pub fn new(folders: Vec<Dir>, hash: gix_hash::Kind, scratch: Option<Dir>) -> Self {
        let cache = Box::new(StaticLinkedList::new(DELTA_CACHE));
        Self { folders, hash, scratch, packs: OnceCell::new(), copied: 0.into(), cache }
    }

    /// Forgets the list of packs, which a repack makes stale.
    pub fn refresh(&mut self) {
        self.packs.take();
    }

    pub fn kind(&self, id: &oid) -> Result<Option<Kind>> {
        if let Some((pack, data, entry)) = self.packed(id)? {
            let base = |id: &oid| {
                pack.offset(id)
                    .map(|at| data.entry(at).map(header::ResolvedBase::InPack))
                    .transpose()
            };
            return Ok(Some(data.decode_header(entry, &mut Default::default(), &base)?.kind));
        }
        Ok(self.loose(id)?.map(|loose| loose.kind))
    }

    /// The content is as stored: the caller checks it against the id.
    pub fn read(&mut self, id: &oid) -> Result<Option<(Kind, Vec<u8>)>> {
        if let Some(loose) = self.loose(id)? {
            return loose.finish(id).map(Some);
        }
        let mut cache = std::mem::replace(&mut self.cache, Box::new(StaticLinkedList::new(0)));
        let found = self.packed(id)?.map(|(pack, data, entry)| {
            let base = |id: &oid, _: &mut Vec<u8>| {
                pack.offset(id)
                    .map(|at| data.entry(at).map(entry::ResolvedBase::InPack))
                    .transpose()
            };
            let mut bytes = Vec::new();
            data.decode_entry(entry, &mut bytes, &mut Default::default(), &base, &mut *cache)
                .map(|outcome| (outcome.kind, bytes))
        });
        self.cache = cache;
        found.transpose().wrap_err_with(|| format!("cannot unpack object {id}"))
    }

    fn loose(&self, id: &oid) -> Result<Option<Loose>> {
        for folder in &self.folders {
            if let Some(file) = if_usable(folder.file(loose_path(id)))? {
                return Ok(Some(Loose::start(file).ok_or(Broken::Damaged(id.to_owned()))?));
            }
        }
        Ok(None)
    }

    fn packed(&self, id: &oid) -> Result<Option<(&Pack, &data::File, data::Entry)>> {
        let packs = get_or_try(&self.packs, || self.list_packs())?;
        let Some((pack, offset)) = packs.iter().find_map(|pack| Some((pack, pack.offset(id)?)))
        else {
            return Ok(None);
        };
        let data = get_or_try(&pack.data, || {
            let data = data::File::from_data(self.map(&pack.file)?, pack.name.clone(), self.hash)?;
            Ok(data.with_alloc_limit_bytes(Some(LARGEST_OBJECT as usize)))
        })?;
        Ok(Some((pack, data, data.entry(offset)?)))
    }

    fn list_packs(&self) -> Result<Vec<Pack>> {
        let mut packs = Vec::new();
        for folder in &self.folders {
            for name in side::names(folder, "pack")?.iter().filter(|name| name.ends_with(".idx")) {
                ensure!(packs.len() < MOST_PACKS, "it has over {MOST_PACKS} packs; run `git gc`");
                let name = Path::new("pack").join(name);
                let index = if_usable(folder.file(&name))?;
                let file = if_usable(folder.file(name.with_extension("pack")))?;
                let Some((index, file)) = index.zip(file) else { continue };
                // Git too passes over an index that it cannot read.
                if let Ok(index) =
                    index::File::from_data(self.map(&index)?, name.clone(), self.hash)
                {
                    packs.push(Pack { index, file, name, data: OnceCell::new() });
                }
            }
        }
        Ok(packs)
    }

    #[allow(unsafe_code)]
    fn map(&self, file: &File) -> Result<MMap> {
        let copy = self.scratch.as_ref().map(|scratch| self.copy(file, scratch)).transpose()?;
        // SAFETY: a mapped file must not change. This is either a copy that has no name, or one of
        // the host's packs, which git never changes in place and no box can write.
        Ok(unsafe { MMap::map(copy.as_ref().unwrap_or(file)) }?)
    }

    fn copy(&self, file: &File, scratch: &Dir) -> Result<File> {
        let length = file.metadata()?.len();
        self.copied.set(self.copied.get().saturating_add(length));
        ensure!(self.copied.get() <= MOST_COPIED, "its packs exceed {}", size(MOST_COPIED));
        scratch.remove("pack-copy")?;
        io::copy(&mut file.take(length), &mut scratch.create_new("pack-copy", 0o600)?)?;
        let copy = scratch.file("pack-copy")?;
        scratch.remove("pack-copy")?;
        Ok(copy)
    }
}

impl Pack {
    fn offset(&self, id: &oid) -> Option<u64> {
        self.index.lookup(id).map(|position| self.index.pack_offset_at_index(position))
    }
}

fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// A loose object whose header has been read.
struct Loose {
    kind: Kind,
    size: u64,
    content: Vec<u8>,
    input: BufReader<io::Take<File>>,
    state: gix_zlib::Decompress,
}

impl Loose {
    fn start(file: File) -> Option<Self> {
        let mut input = BufReader::new(file.take(2 * LARGEST_OBJECT));
        let (mut state, mut start) = (gix_zlib::Decompress::new(), [0; 32]);
        let length = inflate::read(&mut input, &mut state, &mut start).ok()?;
        let (kind, size, header) = gix_object::decode::loose_header(&start[..length]).ok()?;
        Some(Self { kind, size, content: start[header..length].to_vec(), input, state })
    }

    fn finish(mut self, id: &oid) -> Result<(Kind, Vec<u8>)> {
        ensure!(self.size <= LARGEST_OBJECT, "object {id} is over {}", size(LARGEST_OBJECT));
        let damaged = || Broken::Damaged(id.to_owned());
        let mut content = vec![0; self.size as usize];
        let (start, rest) = content.split_at_mut_checked(self.content.len()).ok_or_else(damaged)?;
        start.copy_from_slice(&self.content);
        if !rest.is_empty() {
            let length = inflate::read(&mut self.input, &mut self.state, rest).ok();
            ensure!(length == Some(rest.len()), damaged());
        }
        Ok((self.kind, content))
    }
}

pub fn loose_path(id: &oid) -> PathBuf {
    let hex = ObjectId::from(id).to_string();
    Path::new(&hex[..2]).join(&hex[2..])
}

/// The object folders that the host's `objects` borrows from, as after `git clone --reference`.
pub fn borrowed_folders(objects: &Path) -> Vec<PathBuf> {
    let mut folders = vec![objects.to_owned()];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        next += 1;
        let listed = Dir::open(&folder).and_then(|dir| dir.read("info/alternates", SMALL));
        for line in String::from_utf8_lossy(&listed.unwrap_or_default()).lines() {
            let Ok(other) = folder.join(line).canonicalize() else { continue };
            let holds_objects = other.ends_with("objects") && other.join("pack").is_dir();
            if holds_objects && !folders.contains(&other) && folders.len() <= MOST_BORROWED {
                folders.push(other);
            }
        }
    }
    folders.split_off(1)
}
