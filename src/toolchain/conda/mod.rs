//! Installing tools from conda-forge into the store, without root.

mod assemble;
mod download;
mod index;
mod mirror;

use std::cell::OnceCell;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Report, Result, eyre};
use jiff::Timestamp;
use rattler_conda_types::{Channel, RepoDataRecord};

use self::assemble::Assembly;
use self::download::Downloader;
use self::index::Index;
use self::mirror::Mirror;
use super::store::{Failure, Installed, Request, Store, Tool, Turn, guest_folder};
use crate::base::text::printable;

pub const CHANNEL: &str = "conda-forge";
const INDEX_LIFE: Duration = Duration::from_secs(3600);
const PAUSE_AFTER_TROUBLE: Duration = Duration::from_secs(15 * 60);
const PAUSE_WHEN_UNAVAILABLE: Duration = Duration::from_secs(24 * 3600);

pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// How hard to try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// A recent failure stands, so that a start is not held up by it again.
    Start,
    /// The user is waiting for this very tool.
    Demand,
    /// Looks for a newer version of a tool that is there.
    Update,
}

pub struct Installer<'a> {
    store: Store,
    effort: Effort,
    progress: Progress<'a>,
    /// One attempt serves all requests, so that being offline is found out once.
    connection: OnceCell<Result<(Downloader, Index)>>,
}

impl<'a> Installer<'a> {
    pub fn new(store: Store, effort: Effort, progress: Progress<'a>) -> Self {
        Self { store, effort, progress, connection: OnceCell::new() }
    }

    /// The error is a [`Failure`] where the channel was tried.
    pub fn obtain(&self, request: &Request) -> Result<Tool> {
        let present = || self.store.find(request).filter(|_| self.effort != Effort::Update);
        if let Some(tool) = present() {
            return Ok(tool);
        }
        let mirror = Mirror::of_host()?;
        let channel = mirror.channel()?;
        let channel_hash =
            format!("{:.12}", blake3::hash(channel.base_url.as_str().as_bytes()).to_hex().as_str());
        let check_pause = || {
            let failure = self.store.record(request).and_then(|record| record.failure);
            let stands = |it: &Failure| it.channel == channel_hash && it.until > Timestamp::now();
            failure.filter(|it| self.effort == Effort::Start && stands(it)).map_or(Ok(()), Err)
        };
        check_pause()?;
        let turn = self.store.turn(self.progress)?;
        // Whoever had the turn before may have been after the same tool.
        if let Some(tool) = present() {
            return Ok(tool);
        }
        check_pause()?;
        if let Some(installed) = self.suitable(request, &turn) {
            return turn.answer(request, installed);
        }

        let connect = || {
            let downloader = Downloader::new(mirror.certificates.clone())?;
            let index = self.fetch_index((&channel, &downloader), &channel_hash)?;
            Ok((downloader, index))
        };
        let (reason, is_unavailable) = match self.connection.get_or_init(connect) {
            Err(error) => (format!("{error:#}"), false),
            Ok((downloader, index)) => match self.install(request, &turn, downloader, index) {
                Ok(Ok(installed)) => return turn.answer(request, installed),
                Ok(Err(reason)) => (reason, true),
                Err(error) => (format!("{error:#}"), false),
            },
        };
        let pause = if is_unavailable { PAUSE_WHEN_UNAVAILABLE } else { PAUSE_AFTER_TROUBLE };
        let (reason, until) = (printable(reason), Timestamp::now() + pause);
        let failure = Failure { reason, is_unavailable, until, channel: channel_hash };
        turn.note_failure(request, Some(failure.clone()))?;
        Err(Report::new(failure))
    }

    fn fetch_index(&self, source: (&Channel, &Downloader), channel_hash: &str) -> Result<Index> {
        let max_age = if self.effort == Effort::Update { Duration::ZERO } else { INDEX_LIFE };
        let stem = self.store.downloads().join(format!("index-{channel_hash}"));
        Index::fetch(source, &stem, max_age, self.progress)
    }

    /// What was installed for another pin and meets this one too. It needs no network.
    fn suitable(&self, request: &Request, turn: &Turn) -> Option<Installed> {
        let pin = request.pin.as_ref().filter(|_| self.effort != Effort::Update)?;
        let records = self.store.records().into_iter();
        let alike = records.filter(|record| record.request.packages == request.packages);
        alike
            .filter_map(|it| it.installed)
            .find(|it| pin.accepts(&it.version) && turn.has(&it.folder))
    }

    /// The inner error says that the channel has nothing that fits.
    fn install(
        &self,
        request: &Request,
        turn: &Turn,
        downloader: &Downloader,
        index: &Index,
    ) -> Result<Result<Installed, String>> {
        (self.progress)(&format!("Installing {request}: choosing packages"));
        let records = match index.solve(request)? {
            Ok(records) => records,
            Err(reason) => return Ok(Err(reason)),
        };
        let folder = folder_name(request, &records);
        if turn.has(&folder) {
            let mut known = self.store.records().into_iter().filter_map(|record| record.installed);
            match known.find(|installed| installed.folder == folder) {
                Some(installed) => return Ok(Ok(installed)),
                // Its record was lost, and only placing the files shows which are its programs.
                None => tracing::info!("{folder} is in the store with no record"),
            }
        }
        let main =
            records.iter().find(|it| it.package_record.name.as_normalized() == request.name());
        let version = main.ok_or_eyre("the solver left it out")?.package_record.version.to_string();
        let (downloads, staging) = (self.store.downloads(), turn.staging());
        let assembly =
            Assembly { request, downloader, downloads, staging, progress: self.progress };
        let programs = assembly.build(records, "tool", &guest_folder(&folder))?;
        if !turn.has(&folder) {
            turn.publish("tool", &folder).map_err(|error| eyre!("cannot store it: {error:#}"))?;
        }
        Ok(Ok(Installed { folder, version, programs, is_due: false }))
    }
}

/// The same packages give the same folder, so an update that finds nothing new installs nothing.
fn folder_name(request: &Request, records: &[RepoDataRecord]) -> String {
    let mut files: Vec<_> = records.iter().map(|record| record.identifier.to_string()).collect();
    files.sort();
    request.label([&request.packages[..], &files].concat().join("\n").as_bytes())
}
