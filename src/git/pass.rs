//! What one look at both sides of a repository has to work with.

use std::fmt::Display;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Report, Result};
use gix_hash::ObjectId;
use gix_object::Kind;
use rustix::fs::Stat;

use super::NoticeKind;
use super::config::{Config, Format};
use super::guard::Guard;
use super::objects::Ferry;
use super::side::Side;
use crate::base::dir::Dir;
use crate::project::journal::LostRef;

/// A file that `git init` would not put back, so that its absence shows a wiped folder.
pub const SEAL: &str = "safedev";

pub struct Pass<'a> {
    pub host: &'a Side,
    pub private: Side,
    /// The host's.
    pub config: Config,
    pub format: Format,
    pub box_runs: bool,
    /// Whether the box can read the host's objects, or needs copies.
    pub borrows: bool,
    /// The work tree, within the workspace.
    pub folder: &'a Path,
    pub alternates: &'a [PathBuf],
    pub scratch: &'a Dir,
    pub guard: &'a mut Guard,
    pub ferry: Option<Ferry>,
    /// Whether it has made a ref on the host to hold something.
    pub has_kept: bool,
}

impl Pass<'_> {
    pub fn ferry(&mut self) -> Result<&mut Ferry> {
        let ferry = self.ferry.take().map_or_else(|| self.new_ferry(), Ok)?;
        Ok(self.ferry.insert(ferry))
    }

    fn new_ferry(&self) -> Result<Ferry> {
        let (private, host) = (&self.private.common, &self.host.common);
        Ferry::to_host(private, host, self.alternates, self.scratch, self.format)
    }

    pub fn bring(&mut self, id: ObjectId, expected: Option<Kind>) -> Result<()> {
        self.ferry()?.bring(id, expected)
    }

    /// Makes some of the host's objects readable in the box.
    pub fn lend(&self, ids: impl IntoIterator<Item = ObjectId>) -> Result<()> {
        if self.borrows {
            return Ok(());
        }
        let mut ferry = self.new_ferry()?.reversed()?;
        ids.into_iter().try_for_each(|id| ferry.bring(id, None))?;
        ferry.flush()
    }

    /// False after `rm -rf .git`, or a power cut that left the list of refs short. Neither is a wish
    /// to delete the host's branches.
    pub fn is_intact(&self) -> bool {
        let folder = &self.private.common;
        let is_cut_short = |name| {
            let (Ok(file), mut last) = (folder.file(name), [0]) else { return false };
            let end = file.metadata().map_or(0, |about| about.len().saturating_sub(1));
            file.read_exact_at(&mut last, end).is_err() || last != *b"\n"
        };
        [SEAL, "HEAD", "config"].iter().all(|file| folder.file(file).is_ok())
            && !is_cut_short("packed-refs")
            && ["objects", "refs"].iter().all(|name| folder.dir(name).is_ok())
    }

    /// Describes a file of the work tree.
    pub fn stat(&self, path: &Path) -> Option<Stat> {
        self.guard.workspace.dir.stat(self.folder.join(path)).ok()
    }

    /// Makes a folder of the work tree safe for the host's git to enter.
    pub fn disarm(&mut self, path: &Path) -> Result<()> {
        self.guard.inspect(&self.folder.join(path))
    }

    pub fn tell(&mut self, kind: NoticeKind, text: impl Display) {
        self.guard.notices.about(self.folder).add(kind, text);
    }

    /// For a ref that the box deleted or rewrote, and whose old state has been kept.
    pub fn tell_lost(&mut self, name: &str, id: gix_hash::ObjectId, text: impl Display) {
        let repository = self.folder.to_string_lossy().into_owned();
        let lost = LostRef { repository, name: name.to_owned(), id: id.to_string() };
        self.guard.notices.about(self.folder).add_with(NoticeKind::Kept, text, Some(lost));
    }

    pub fn refuse(&mut self, what: &str, why: &Report) {
        self.tell(NoticeKind::Refused, format!("{what} is not shared: {why:#}"));
    }
}
