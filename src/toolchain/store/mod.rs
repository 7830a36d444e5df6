//! The tools that SafeDev has installed. Every box sees them read-only, at one path.
//!
//! A tool is put together in a staging folder, moved into place in one step and never changed
//! again. So finding one needs no turn, and a crash leaves nothing that looks complete.

mod record;
mod sweep;
mod usage;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result, WrapErr};

pub use self::record::{Failure, Installed, Record, Request, Source};
pub use self::sweep::Swept;
pub use self::usage::Usage;
use crate::backend::Mount;
use crate::base::dir::Dir;
use crate::base::stored::Stored;
use crate::project::Home;

/// Packages have their folder's path written into them, so another path needs another format.
const GUEST_TOOLS: &str = "/run/safedev/tools";
const FORMAT: &str = "v1";

#[derive(Clone)]
pub struct Store(PathBuf);

/// An installed tool, which `safedev clean` leaves alone for as long as this lives.
pub struct Tool {
    pub request: Request,
    pub installed: Installed,
    _in_use: File,
}

impl Tool {
    /// Its folder in a box.
    pub fn prefix(&self) -> PathBuf {
        guest_folder(&self.installed.folder)
    }

    /// Its programs in a box, by name.
    pub fn links(&self) -> BTreeMap<String, PathBuf> {
        let name = |program: &str| program.rsplit('/').next().unwrap_or_default().to_owned();
        self.installed.programs.iter().map(|it| (name(it), self.prefix().join(it))).collect()
    }
}

pub fn guest_folder(name: &str) -> PathBuf {
    Path::new(GUEST_TOOLS).join(name)
}

impl Store {
    pub fn of(home: &Home) -> Self {
        Self(home.data_dir().join("tools").join(FORMAT))
    }

    pub fn mount(&self) -> Result<Mount> {
        fs::create_dir_all(self.tools())?;
        Ok(Mount::read_only(self.tools(), GUEST_TOOLS))
    }

    fn tools(&self) -> PathBuf {
        self.0.join("installed")
    }

    pub fn downloads(&self) -> PathBuf {
        self.0.join("downloads")
    }

    fn record_file(&self, request: &Request) -> PathBuf {
        self.0.join("requests").join(request.key() + ".json")
    }

    /// A damaged record counts as none, so its tool is installed again.
    pub fn record(&self, request: &Request) -> Option<Record> {
        Record::load(&self.record_file(request)).ok().flatten()
    }

    pub fn records(&self) -> Vec<Record> {
        let entries = self.0.join("requests").read_dir().into_iter().flatten().flatten();
        let mut records: Vec<_> =
            entries.filter_map(|entry| Record::load(&entry.path()).ok().flatten()).collect();
        records.sort_by_key(|record| record.request.to_string());
        records
    }

    pub fn find(&self, request: &Request) -> Option<Tool> {
        self.hold(request, self.record(request)?.installed?)
    }

    fn hold(&self, request: &Request, installed: Installed) -> Option<Tool> {
        let path = self.tools().join(&installed.folder);
        let folder = File::open(&path).ok()?;
        folder.lock_shared().ok()?;
        // A sweep may have taken it away before the lock was ours.
        let is_in_place = path.metadata().ok()?.ino() == folder.metadata().ok()?.ino();
        is_in_place.then(|| Tool { request: request.clone(), installed, _in_use: folder })
    }

    /// Waits until nobody else is changing the store.
    pub fn turn(&self, progress: &dyn Fn(&str)) -> Result<Turn> {
        let take = || -> Result<Turn> {
            fs::create_dir_all(&self.0)?;
            let lock = File::create(self.0.join("lock"))?;
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                progress("Waiting for another install of tools");
            }
            lock.lock()?;
            let top = Dir::open(&self.0)?;
            top.remove_tree("staging")?;
            for folder in ["staging", "installed", "requests", "downloads"] {
                top.make_dir(folder)?;
            }
            Ok(Turn { store: self.clone(), top, _lock: lock })
        };
        take().wrap_err_with(|| format!("cannot change the store in {}", self.0.display()))
    }
}

/// The right to change the store.
pub struct Turn {
    store: Store,
    top: Dir,
    _lock: File,
}

impl Turn {
    /// Empty when the turn begins, and removed when it ends.
    pub fn staging(&self) -> PathBuf {
        self.store.0.join("staging")
    }

    pub fn has(&self, folder: &str) -> bool {
        self.store.tools().join(folder).is_dir()
    }

    /// Moves a folder from below [`Self::staging`] into place. A box may have written it.
    pub fn publish(&self, staged: &str, folder: &str) -> Result<()> {
        let staging = self.top.dir("staging")?;
        staging.dir(staged)?.sync_disk()?;
        let tools = self.top.dir("installed")?;
        Ok(staging.in_parent(staged, |parent, name| {
            Ok(rustix::fs::renameat(parent, name, &tools, folder)?)
        })?)
    }

    /// From now on this tool answers the request.
    pub fn answer(&self, request: &Request, installed: Installed) -> Result<Tool> {
        let installed_now = Some(installed.clone());
        self.save(&Record { request: request.clone(), installed: installed_now, failure: None })?;
        self.store.hold(request, installed).ok_or_eyre("its folder has gone from the store")
    }

    /// A tool that answers the request already goes on doing so.
    pub fn note_failure(&self, request: &Request, failure: Option<Failure>) -> Result<()> {
        let installed = self.store.record(request).and_then(|record| record.installed);
        self.save(&Record { request: request.clone(), installed, failure })
    }

    fn save(&self, record: &Record) -> Result<()> {
        record.save(&self.store.record_file(&record.request))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.top.remove_tree("staging");
    }
}
