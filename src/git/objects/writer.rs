//! Stores verified objects on the host: a few as loose files, many as one pack.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::FileExt;

use color_eyre::eyre::Result;
use gix_hash::ObjectId;
use gix_object::Kind;
use gix_pack::data::{Version, entry::Header, header};
use gix_zlib::{Compression, stream::deflate};

use super::store::loose_path;
use crate::base::dir::Dir;

/// Where git too turns from loose objects to a pack.
const MOST_LOOSE: usize = 100;
const READ_ONLY: u32 = 0o444;

pub struct Writer {
    objects: Dir,
    hash: gix_hash::Kind,
    loose: usize,
    pack: Option<Pack>,
}

struct Pack {
    /// Git prunes stale files whose names start with `tmp_`.
    name: String,
    file: BufWriter<File>,
    length: u64,
    entries: Vec<(ObjectId, u32, u64)>,
    promisor: bool,
}

impl Writer {
    pub fn new(objects: Dir, hash: gix_hash::Kind) -> Self {
        Self { objects, hash, loose: 0, pack: None }
    }

    /// What an object refers to must be added before it, so that a kill leaves no dangling link.
    pub fn add(&mut self, id: ObjectId, kind: Kind, content: &[u8]) -> Result<()> {
        let size = content.len() as u64;
        if self.loose < MOST_LOOSE && self.pack.is_none() {
            self.loose += 1;
            let header = gix_object::encode::loose_header(kind, size);
            let file = compress(Vec::new(), &[&header, content])?;
            return Ok(self.objects.write(loose_path(&id), &file, READ_ONLY)?);
        }
        let header = match kind {
            Kind::Blob => Header::Blob,
            Kind::Tree => Header::Tree,
            Kind::Commit => Header::Commit,
            Kind::Tag => Header::Tag,
        };
        let mut entry = Vec::new();
        header.write_to(size, &mut entry)?;
        let entry = compress(entry, &[content])?;
        let pack = self.pack()?;
        pack.file.write_all(&entry)?;
        pack.entries.push((id, crc32fast::hash(&entry), pack.length));
        pack.length += entry.len() as u64;
        Ok(())
    }

    /// Marks the next objects as ones whose missing parts the remote of a partial clone supplies.
    pub fn promise(&mut self) -> Result<()> {
        self.pack()?.promisor = true;
        Ok(())
    }

    fn pack(&mut self) -> Result<&mut Pack> {
        let pack = match self.pack.take() {
            Some(pack) => pack,
            None => {
                let name = format!("pack/tmp_pack_safedev_{}", std::process::id());
                self.objects.make_dir("pack")?;
                self.objects.remove(&name)?;
                let mut file = BufWriter::new(self.objects.create_new(&name, READ_ONLY)?);
                file.write_all(&[0; header::SIZE])?;
                Pack {
                    name,
                    file,
                    length: header::SIZE as u64,
                    entries: Vec::new(),
                    promisor: false,
                }
            }
        };
        Ok(self.pack.insert(pack))
    }

    /// Makes everything added visible to git. True if that made a pack.
    pub fn flush(&mut self) -> Result<bool> {
        let Some(mut pack) = self.pack.take() else { return Ok(false) };
        let filled = !pack.entries.is_empty();
        let published = if filled { self.publish(&mut pack) } else { Ok(()) };
        self.objects.remove(&pack.name)?;
        published.map(|()| filled)
    }

    fn publish(&self, pack: &mut Pack) -> Result<()> {
        pack.file.flush()?;
        let file = pack.file.get_ref();
        file.write_all_at(&header::encode(Version::V2, pack.entries.len() as u32), 0)?;
        let (mut hasher, mut written) =
            (gix_hash::hasher(self.hash), self.objects.file(&pack.name)?);
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = written.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        let checksum = hasher.try_finalize()?;
        file.write_all_at(checksum.as_slice(), pack.length)?;
        file.sync_all()?;

        let (folder, stem) = (self.objects.dir("pack")?, format!("pack-{checksum}"));
        let temporary = pack.name.trim_start_matches("pack/");
        rustix::fs::renameat(&folder, temporary, &folder, format!("{stem}.pack"))?;
        if pack.promisor {
            folder.write(format!("{stem}.promisor"), b"", READ_ONLY)?;
        }
        let index = pack_index(&mut pack.entries, checksum)?;
        Ok(folder.write_durably(format!("{stem}.idx"), &index, READ_ONLY)?)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(pack) = &self.pack {
            let _ = self.objects.remove(&pack.name);
        }
    }
}

fn compress(prefix: Vec<u8>, parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut stream = deflate::Write::new(prefix, Compression::BEST_SPEED);
    parts.iter().try_for_each(|part| stream.write_all(part))?;
    stream.flush()?;
    Ok(stream.into_inner())
}

/// A version 2 pack index, as `gitformat-pack(5)` lays it out.
fn pack_index(entries: &mut [(ObjectId, u32, u64)], pack: ObjectId) -> Result<Vec<u8>> {
    const FAR: u64 = 1 << 31;
    entries.sort_unstable();
    let mut index = b"\xfftOc\0\0\0\x02".to_vec();
    for byte in 0..=u8::MAX {
        let count = entries.partition_point(|(id, ..)| id.first_byte() <= byte);
        index.extend((count as u32).to_be_bytes());
    }
    index.extend(entries.iter().flat_map(|(id, ..)| id.as_slice()));
    index.extend(entries.iter().flat_map(|(_, crc, _)| crc.to_be_bytes()));
    let mut far = Vec::new();
    for &(.., offset) in entries.iter() {
        let near = if offset < FAR { offset } else { FAR | (far.len() / 8) as u64 };
        if offset >= FAR {
            far.extend(offset.to_be_bytes());
        }
        index.extend((near as u32).to_be_bytes());
    }
    index.extend(far);
    index.extend(pack.as_slice());
    let mut hasher = gix_hash::hasher(pack.kind());
    hasher.update(&index);
    index.extend(hasher.try_finalize()?.as_slice());
    Ok(index)
}
