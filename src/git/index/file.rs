//! The index file, as `gitformat-index(5)` lays it out.
//!
//! Only entries are taken from a box. Its extensions are caches that git believes unchecked.

use color_eyre::eyre::{OptionExt, Result, bail, ensure};
use gix_hash::ObjectId;
use rustix::fs::Stat;

use crate::base::dir::Dir;
use crate::git::side;

pub const LARGEST: u64 = 512 << 20;
const DAMAGED: &str = "it is damaged";

const ASSUME_UNCHANGED: u32 = 0x8000_0000;
const EXTENDED: u32 = 0x4000_0000;
const STAGE: u32 = 0x3000_0000;
const NAME_LENGTH: u32 = 0x0fff_0000;
const SKIP_WORKTREE: u32 = 0x4000;
const INTENT_TO_ADD: u32 = 0x2000;

pub const FOLDER: u32 = 0o040_000;
pub const LINK: u32 = 0o120_000;
pub const GITLINK: u32 = 0o160_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// ctime, mtime (two words each), device, inode, mode, owner, group and size.
    stat: [u32; 10],
    pub id: ObjectId,
    /// The flags, then the extended flags.
    flags: u32,
    pub path: Vec<u8>,
}

impl Entry {
    pub fn mode(&self) -> u32 {
        self.stat[6]
    }

    pub fn stage(&self) -> u32 {
        (self.flags & STAGE) >> 28
    }

    pub fn has_content(&self) -> bool {
        self.mode() != GITLINK
    }

    /// The flags that hide a file from `git status` belong to one side, but for a sparse checkout.
    fn shared_flags(&self, sparse: bool) -> u32 {
        self.flags & (STAGE | INTENT_TO_ADD | if sparse { SKIP_WORKTREE } else { 0 })
    }

    pub fn stages_same(&self, other: &Self, sparse: bool) -> bool {
        let staged = |entry: &Self| (entry.id, entry.mode(), entry.shared_flags(sparse));
        staged(self) == staged(other) && self.path == other.path
    }

    /// This entry without the box's word that the file is unchanged. Git compares the content of a
    /// file that is no older than its index, so only such a file is described.
    #[allow(clippy::unnecessary_cast, reason = "the widths differ between systems")]
    pub fn for_host(&self, file: Option<Stat>, index_time: u64, sparse: bool) -> Self {
        let newer = |file: &Stat| (index_time + 1..1 << 32).contains(&(file.st_mtime as u64));
        let mut stat = file.filter(newer).map_or([0; 10], |file| {
            let (changed, modified) = (file.st_ctime_nsec as u32, file.st_mtime_nsec as u32);
            let (device, inode, size) =
                (file.st_dev as u32, file.st_ino as u32, file.st_size as u32);
            let (ctime, mtime) = (file.st_ctime as u32, file.st_mtime as u32);
            [ctime, changed, mtime, modified, device, inode, 0, file.st_uid, file.st_gid, size]
        });
        stat[6] = self.mode();
        Self { stat, flags: self.shared_flags(sparse), ..self.clone() }
    }
}

#[derive(Default)]
pub struct Index {
    pub entries: Vec<Entry>,
    /// The cache of tree ids, which spares `git status` reading every tree.
    pub trees: Option<Vec<u8>>,
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_eyre(DAMAGED)
    }

    fn number(&mut self, length: usize) -> Result<u32> {
        Ok(self.take(length)?.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte)))
    }

    fn varint(&mut self) -> Result<usize> {
        let mut value = 0;
        for _ in 0..4 {
            let byte = self.number(1)? as usize;
            value = value << 7 | byte & 0x7f;
            if byte < 0x80 {
                return Ok(value);
            }
            value += 1;
        }
        bail!(DAMAGED)
    }

    fn entry(&mut self, version: u32, hash: gix_hash::Kind, previous: &[u8]) -> Result<Entry> {
        let (start, mut stat) = (self.0.len(), [0; 10]);
        for word in &mut stat {
            *word = self.number(4)?;
        }
        let id = ObjectId::from_bytes_or_panic(self.take(hash.len_in_bytes())?);
        let mut flags = self.number(2)? << 16;
        if flags & EXTENDED != 0 {
            flags |= self.number(2)?;
        }
        let kept = if version == 4 { previous.len().checked_sub(self.varint()?) } else { Some(0) };
        let length = self.0.iter().position(|&byte| byte == 0).ok_or_eyre(DAMAGED)?;
        let path = [&previous[..kept.ok_or_eyre(DAMAGED)?], self.take(length)?].concat();
        self.take(if version == 4 { 1 } else { 8 - (start - self.0.len()) % 8 })?;
        flags &= ASSUME_UNCHANGED | STAGE | SKIP_WORKTREE | INTENT_TO_ADD;
        Ok(Entry { stat, id, flags, path })
    }
}

impl Index {
    /// `folder` holds the shared part, if the index is split.
    pub fn decode(bytes: &[u8], hash: gix_hash::Kind, folder: Option<&Dir>) -> Result<Self> {
        let mut input = Input(&bytes[..bytes.len().saturating_sub(hash.len_in_bytes())]);
        let (signature, version, count) = (input.take(4)?, input.number(4)?, input.number(4)?);
        ensure!(signature == b"DIRC" && (2..=4).contains(&version), DAMAGED);
        let (mut index, mut names) = (Self::default(), 0);
        for _ in 0..count {
            let previous = index.entries.last().map_or(&[][..], |entry| &entry.path);
            let entry = input.entry(version, hash, previous)?;
            names += entry.path.len() as u64;
            ensure!(names <= LARGEST, "its file names are too long");
            index.entries.push(entry);
        }
        let mut shared_part = folder;
        while !input.0.is_empty() {
            let (name, length) = (input.take(4)?, input.number(4)?);
            let content = input.take(length as usize)?;
            match name {
                b"TREE" => index.trees = Some(content.to_vec()),
                b"link" => {
                    index.join(Input(content), hash, shared_part.take().ok_or_eyre(DAMAGED)?)?
                }
                b"sdir" | [b'A'..=b'Z', ..] => {}
                _ => bail!("it needs the unknown extension {}", name.escape_ascii()),
            }
        }
        Ok(index)
    }

    /// Applies a split index's entries to its shared part.
    fn join(&mut self, mut link: Input, hash: gix_hash::Kind, folder: &Dir) -> Result<()> {
        let id = ObjectId::from_bytes_or_panic(link.take(hash.len_in_bytes())?);
        if id.is_null() {
            return Ok(());
        }
        let shared =
            side::read(folder, format!("sharedindex.{id}"), LARGEST)?.ok_or_eyre(DAMAGED)?;
        let shared = Self::decode(&shared, hash, None)?.entries;
        let mut shared: Vec<_> = shared.into_iter().map(Some).collect();
        let mut own = std::mem::take(&mut self.entries).into_iter();
        if !link.0.is_empty() {
            let (deleted, rest) = gix_bitmap::ewah::decode(link.0)?;
            let replaced = gix_bitmap::ewah::decode(rest)?.0.for_each_set_bit(|position| {
                let entry = shared.get_mut(position)?.as_mut()?;
                *entry = Entry { path: std::mem::take(&mut entry.path), ..own.next()? };
                Some(())
            });
            let deleted = deleted.for_each_set_bit(|at| shared.get_mut(at)?.take().map(drop));
            replaced.and(deleted).ok_or_eyre(DAMAGED)?;
        }
        self.entries = own.chain(shared.into_iter().flatten()).collect();
        self.entries.sort_by(|a, b| (&a.path, a.stage()).cmp(&(&b.path, b.stage())));
        self.entries.dedup_by(|a, b| a.path == b.path && a.stage() == b.stage());
        Ok(())
    }

    pub fn encode(&self, hash: gix_hash::Kind) -> Result<Vec<u8>> {
        let is_extended = |entry: &Entry| entry.flags as u16 != 0;
        let version = if self.entries.iter().any(is_extended) { 3 } else { 2 };
        let mut bytes = b"DIRC".to_vec();
        bytes.extend([version, self.entries.len() as u32].map(u32::to_be_bytes).as_flattened());
        for entry in &self.entries {
            let start = bytes.len();
            bytes.extend(entry.stat.map(u32::to_be_bytes).as_flattened());
            bytes.extend(entry.id.as_slice());
            let flags = entry.flags | (entry.path.len() as u32).min(NAME_LENGTH >> 16) << 16;
            match is_extended(entry) {
                true => bytes.extend((flags | EXTENDED).to_be_bytes()),
                false => bytes.extend(&flags.to_be_bytes()[..2]),
            }
            bytes.extend(&entry.path);
            bytes.resize(bytes.len() + 8 - (bytes.len() - start) % 8, 0);
        }
        let sparse = self.entries.iter().any(|entry| entry.mode() == FOLDER);
        for (name, content) in [(b"TREE", self.trees.as_deref()), (b"sdir", sparse.then_some(&[]))]
        {
            if let Some(content) = content {
                bytes.extend([name, &(content.len() as u32).to_be_bytes(), content].concat());
            }
        }
        let mut hasher = gix_hash::hasher(hash);
        hasher.update(&bytes);
        bytes.extend(hasher.try_finalize()?.as_slice());
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use gix_hash::Kind::Sha1;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            ..Default::default()
        })]

        #[test]
        fn whatever_is_read_from_a_damaged_index_is_written_as_it_was_read(
            paths in vec("[a-z/]{1,20}", 1..5),
            damage in vec(any::<(prop::sample::Index, u8)>(), 0..4),
        ) {
            let entry = |path: &String| {
                Entry { stat: [7; 10], id: Sha1.null(), flags: 0, path: path.clone().into() }
            };
            let index = Index { entries: paths.iter().map(entry).collect(), trees: None };
            let mut bytes = index.encode(Sha1).unwrap();
            damage.iter().for_each(|(position, byte)| *position.get_mut(&mut bytes) = *byte);
            match Index::decode(&bytes, Sha1, None) {
                Ok(read) => {
                    let again = Index::decode(&read.encode(Sha1).unwrap(), Sha1, None).unwrap();
                    prop_assert_eq!(again.entries, read.entries);
                }
                Err(_) => prop_assert!(!damage.is_empty()),
            }
        }
    }
}
