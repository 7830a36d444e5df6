//! Seeded changes to a project's files.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::PathBuf;

use crate::fixture::{Project, Seen, chmod};

/// Few, so that entries of different kinds keep landing on one name.
const NAMES: &[&[u8]] = &[
    b"a",
    b"a.b",
    b"node_modules",
    b"-rf *",
    b"line\nbreak\x1b[2J",
    "日本".as_bytes(),
    &[b'n'; 120],
    #[cfg(target_os = "linux")]
    b"\xff\xfe",
];

pub const ANY_MODES: &[u32] = &[0o755, 0o644, 0o555, 0o400, 0o311, 0];

pub struct Random(blake3::OutputReader);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof())
    }

    pub fn bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.0.fill(&mut bytes);
        bytes
    }

    pub fn below(&mut self, limit: usize) -> usize {
        u32::from_le_bytes(self.bytes(4).try_into().unwrap()) as usize % limit
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn content(&mut self) -> Vec<u8> {
        let length = self.pick(&[0, 1, 1, 40, 5000]);
        self.bytes(length)
    }

    /// Makes `count` changes. Those that a mode or a missing path forbids come to nothing.
    pub fn mutate(&mut self, project: &Project, count: usize, modes: &[u32]) {
        let state = project.state();
        let paths = |wanted: fn(&Seen) -> bool| -> Vec<PathBuf> {
            state.iter().filter(|(_, seen)| wanted(seen)).map(|(path, _)| path.clone()).collect()
        };
        let mut folders = paths(|seen| matches!(seen, Seen::Folder(_)));
        let mut all = paths(|_| true);
        all.retain(|path| path.components().count() > 1);
        for _ in 0..count {
            let fresh = self.pick(&folders).join(OsStr::from_bytes(self.pick(NAMES)));
            all.push(fresh.clone());
            let old = self.pick(&all);
            let (new, existing) = (project.path(&fresh), project.path(&old));
            // Links lead nowhere, so that no change gets out of the project.
            let nowhere = format!("missing/{}", self.below(3));
            let clear = |path| safedev::base::dir::Dir::open(project.top.path())?.remove_tree(path);
            let found = existing.symlink_metadata().ok().filter(|found| !found.is_symlink());
            let _ = match (self.below(12), found) {
                (0..=2, _) => clear(&fresh).and_then(|()| fs::write(new, self.content())),
                (3..=5, _) if fresh.components().count() < 5 => {
                    folders.push(fresh.clone());
                    let _ = fs::remove_file(&new);
                    fs::create_dir(new)
                }
                (6, _) => clear(&fresh).and_then(|()| symlink(nowhere, new)),
                (7, _) => clear(&old),
                (8, Some(found)) if found.is_file() => fs::rename(existing, new),
                (9, Some(found)) if found.nlink() == 1 || found.is_dir() => {
                    chmod(&existing, self.pick(modes));
                    Ok(())
                }
                // An edit in place, or far past the end, with the old time put back.
                (10 | 11, Some(found)) => {
                    File::options().write(true).open(existing).and_then(|file| {
                        file.write_all_at(
                            &self.bytes(1),
                            self.pick(&[0, 0, 0, 0, 1 << 20, 2 << 20]),
                        )?;
                        file.set_modified(found.modified()?)
                    })
                }
                _ => Ok(()),
            };
        }
    }
}
