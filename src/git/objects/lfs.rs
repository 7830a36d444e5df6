//! Git LFS content, which sits beside the objects and must follow its pointer to the host.

use std::io::{Read, Write};
use std::path::Path;

use color_eyre::eyre::Result;
use gix_hash::{Kind, ObjectId};

use super::Broken;
use crate::base::dir::{Dir, if_usable};
use crate::git::side::FILE_MODE;

const LONGEST_POINTER: usize = 1024;
pub const LARGEST: u64 = 16 << 30;

/// The content's hash and size, if `blob` is a pointer.
pub fn pointer(blob: &[u8]) -> Option<(ObjectId, u64)> {
    if blob.len() > LONGEST_POINTER || !blob.starts_with(b"version https://git-lfs") {
        return None;
    }
    let field = |key| str::from_utf8(blob).ok()?.lines().find_map(|line| line.strip_prefix(key));
    let id = ObjectId::from_hex(field("oid sha256:")?.as_bytes()).ok()?;
    Some((id, field("size ")?.parse().ok()?))
}

/// Copies the content if only `from` has it, and returns how much that was. Content that neither
/// side has is on the server.
pub fn copy(from: &Dir, to: &Dir, id: ObjectId, size: u64) -> Result<u64> {
    let name = id.to_string();
    let folder = Path::new("lfs/objects").join(&name[..2]).join(&name[2..4]);
    let source = if_usable(from.file(folder.join(&name)))?;
    let Some(source) = source.filter(|_| to.stat(folder.join(&name)).is_err()) else {
        return Ok(0);
    };
    color_eyre::eyre::ensure!(size <= LARGEST, "LFS object {id} is too large");
    let (folder, temporary) = (to.make_dir(folder)?, format!("{name}.safedev"));
    folder.remove(&temporary)?;
    let verified_copy = || -> Result<u64> {
        let (mut source, mut copy) = (source.take(size), folder.create_new(&temporary, FILE_MODE)?);
        let (mut hasher, mut buffer) = (gix_hash::hasher(Kind::Sha256), vec![0; 1 << 16]);
        while let length @ 1.. = source.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
            copy.write_all(&buffer[..length])?;
        }
        color_eyre::eyre::ensure!(hasher.try_finalize()? == id, Broken::Damaged(id));
        rustix::fs::renameat(&folder, &temporary, &folder, &name)?;
        Ok(size)
    };
    let copied = verified_copy();
    folder.remove(&temporary)?;
    copied
}
