//! The channel's list of packages, and choosing a set from it that works in a box.

use std::path::Path;
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
use rattler_conda_types::{
    Channel, GenericVirtualPackage, MatchSpec, PackageName, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::sparse::{PackageFormatSelection, SparseRepoData};
use rattler_solve::{SolveError, SolverImpl, SolverTask, resolvo};

use super::CHANNEL;
use super::download::{Downloader, save};
use crate::base::text::size;
use crate::toolchain::store::Request;

/// A box runs Linux on the host's processor, whatever the host runs.
pub const GUEST: Subdir =
    if cfg!(target_arch = "aarch64") { Subdir::LinuxAarch64 } else { Subdir::Linux64 };
/// Boxes on every backend share the store, so it assumes a system as old as Debian 10.
const GUEST_SYSTEM: [(&str, &str); 3] = [("__unix", "0"), ("__linux", "4.18"), ("__glibc", "2.28")];
const TIME_TO_SOLVE: Duration = Duration::from_secs(120);

pub struct Index(Vec<SparseRepoData>);

impl Index {
    /// Takes the copy that is kept at `stem` if it is younger than `max_age`.
    pub fn fetch(
        (channel, downloader): (&Channel, &Downloader),
        stem: &Path,
        max_age: Duration,
        progress: &dyn Fn(&str),
    ) -> Result<Self> {
        let report = |bytes| progress(&format!("Reading {CHANNEL}'s index: {}", size(bytes)));
        let part = |subdir: Subdir| {
            let file = stem.with_extension(format!("{subdir}.json"));
            let open = || SparseRepoData::from_file(channel.clone(), subdir.as_str(), &file, None);
            let age = file.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
            if let Some(kept) = age.filter(|age| *age < max_age).and_then(|_| open().ok()) {
                return Ok(kept);
            }
            let get = |name| downloader.get(channel.platform_url(subdir).join(name)?);
            let saved = if let Some(packed) = get("repodata.json.zst")? {
                report(0);
                save(zstd::Decoder::new(packed)?, &file, &report)
            } else if let Some(plain) = get("repodata.json")? {
                save(plain, &file, &report)
            } else {
                bail!("the mirror has no index of {CHANNEL} for {subdir}")
            };
            saved.and_then(|()| open()).wrap_err_with(|| format!("cannot read {CHANNEL}'s index"))
        };
        Ok(Self(vec![part(GUEST)?, part(Subdir::NoArch)?]))
    }

    /// The newest packages that meet the request, with all they depend on. The inner error says
    /// why there are none.
    pub fn solve(&self, request: &Request) -> Result<Result<Vec<RepoDataRecord>, String>> {
        let names = request.packages.iter().map(|name| name.parse::<PackageName>());
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let formats = PackageFormatSelection::default();
        let known = SparseRepoData::load_records_recursive(&self.0, names.clone(), None, formats)?;

        let mut specs = Vec::new();
        for (name, pin) in
            names.iter().zip(request.pin.iter().map(Some).chain(std::iter::repeat(None)))
        {
            let range = pin.map(|pin| pin.range()).unwrap_or_default();
            let spec = format!("{} {range}", name.as_normalized());
            specs.push(MatchSpec::from_str(spec.trim_end(), ParseStrictness::Lenient)?);
        }
        let mut virtual_packages = Vec::new();
        for (name, version) in GUEST_SYSTEM {
            let (name, version, build_string) = (name.parse()?, version.parse()?, "0".parse()?);
            virtual_packages.push(GenericVirtualPackage { name, version, build_string });
        }
        let timeout = Some(TIME_TO_SOLVE);
        let task = SolverTask { specs, virtual_packages, timeout, ..SolverTask::from_iter(&known) };
        match resolvo::Solver.solve(task) {
            Ok(solution) => Ok(Ok(solution.records)),
            Err(SolveError::Unsolvable(why)) => {
                tracing::warn!("cannot install {request}: {}", why.join("\n"));
                Ok(Err(format!("{CHANNEL} has no {request} that works on {GUEST}")))
            }
            Err(error) => Err(eyre!("cannot choose its packages: {error}")),
        }
    }
}
