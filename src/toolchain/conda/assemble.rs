//! Putting packages together in a folder, for the path that it will have in a box.
//!
//! Only files are placed. No package's link or activation script runs, here or anywhere.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use rattler::install::{InstallOptions, PythonInfo, link_package_sync};
use rattler_conda_types::prefix::Prefix;
use rattler_conda_types::{PackageRecord, RepoDataRecord};
use rayon::prelude::*;

use super::download::{Downloader, save};
use super::index::GUEST;
use super::{CHANNEL, Progress};
use crate::base::text::size;
use crate::toolchain::store::Request;

const AT_ONCE: usize = 4;

pub struct Assembly<'a> {
    pub request: &'a Request,
    pub downloader: &'a Downloader,
    pub downloads: PathBuf,
    pub staging: PathBuf,
    pub progress: Progress<'a>,
}

impl Assembly<'_> {
    /// Gives the programs of the requested packages. Those of their dependencies stay off the
    /// PATH, where they would hide the box's own.
    pub fn build(
        &self,
        records: Vec<RepoDataRecord>,
        at: &str,
        guest: &Path,
    ) -> Result<Vec<String>> {
        let records = PackageRecord::sort_topologically(records);
        let unpacked = self.unpack_all(&records)?;
        let packages = || records.iter().map(|record| &record.package_record);
        let python = packages().find(|package| package.name.as_normalized() == "python");
        let options = InstallOptions {
            target_prefix: Some(guest.to_owned()),
            platform: Some(GUEST),
            python_info: python.map(|it| PythonInfo::from_python_record(it, GUEST)).transpose()?,
            ..InstallOptions::default()
        };
        let (prefix, clobbers) = (Prefix::create(self.staging.join(at))?, Arc::default());
        let mut programs = Vec::new();
        for (package, folder) in packages().zip(unpacked) {
            let name = package.name.as_normalized();
            (self.progress)(&format!("Installing {}: placing {name}", self.request));
            let (files, _) =
                link_package_sync(&folder, &prefix, Arc::clone(&clobbers), options.clone())
                    .wrap_err_with(|| format!("cannot place the files of {name}"))?;
            if self.request.packages.iter().any(|wanted| wanted == name) {
                let paths = files.iter().filter_map(|file| file.relative_path.to_str());
                programs.extend(paths.filter(|path| is_program(path)).map(str::to_owned));
            }
        }
        Ok(programs)
    }

    fn unpack_all(&self, records: &[RepoDataRecord]) -> Result<Vec<PathBuf>> {
        let size_of = |record: &RepoDataRecord| record.package_record.size.unwrap_or(0);
        let total = size(records.iter().map(size_of).sum());
        let arrived: Vec<_> = records.iter().map(|_| AtomicU64::new(0)).collect();
        let unpack = |(number, record): (usize, &RepoDataRecord)| {
            let report = |bytes| {
                arrived[number].store(bytes, Ordering::Relaxed);
                let so_far = size(arrived.iter().map(|it| it.load(Ordering::Relaxed)).sum());
                (self.progress)(&format!("Installing {}: {so_far} of {total}", self.request));
            };
            let folder = self.staging.join(format!("package-{number}"));
            self.unpack(record, &folder, &report)
                .wrap_err_with(|| record.identifier.to_string())?;
            report(size_of(record));
            Ok(folder)
        };
        let workers = rayon::ThreadPoolBuilder::new().num_threads(AT_ONCE).build()?;
        workers.install(|| records.par_iter().enumerate().map(unpack).collect())
    }

    /// A kept download is checked like a new one, so one that a crash has torn is fetched again.
    fn unpack(&self, record: &RepoDataRecord, folder: &Path, report: &dyn Fn(u64)) -> Result<()> {
        let expected = &record.package_record;
        let name = record.identifier.to_string().replace('/', "_");
        let archive = self.downloads.join(name);
        let extract = || -> Result<()> {
            let found = rattler_package_streaming::fs::extract(&archive, folder)?;
            let by_sha256 = expected.sha256.map(|hash| hash == found.sha256);
            if !by_sha256.unwrap_or(expected.md5 == Some(found.md5)) {
                bail!("its checksum is not the one in {CHANNEL}'s index");
            }
            Ok(())
        };
        if archive.exists() && extract().is_ok() {
            return Ok(());
        }
        let _ = std::fs::remove_dir_all(folder);
        let body = self.downloader.get(record.url.clone())?.ok_or_eyre("the mirror lacks it")?;
        save(body, &archive, report).wrap_err("cannot download it")?;
        extract()
    }
}

fn is_program(path: &str) -> bool {
    let name = path.strip_prefix("bin/").or(path.strip_prefix("sbin/"));
    name.is_some_and(|name| !name.contains('/') && !name.starts_with('.'))
}
