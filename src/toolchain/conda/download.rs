//! Fetching files from the channel, with the host's certificates and through its proxy.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail, eyre};
use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use url::Url;

use super::CHANNEL;
use crate::toolchain::certificates;

const TIME_TO_CONNECT: Duration = Duration::from_secs(5);
/// For the answer, and for each read of its body.
const TIME_TO_SPEAK: Duration = Duration::from_secs(30);
const BETWEEN_REPORTS: Duration = Duration::from_millis(100);

pub struct Downloader(Client);

impl Downloader {
    pub fn new(more_certificates: Option<PathBuf>) -> Result<Self> {
        let client = Client::builder()
            .tls_backend_preconfigured(certificates::client_config(more_certificates)?)
            .user_agent(concat!("safedev/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(TIME_TO_CONNECT)
            .timeout(TIME_TO_SPEAK);
        Ok(Self(client.build()?))
    }

    /// `None` where the server has no such file. No error holds the address, or a password in it.
    pub fn get(&self, url: Url) -> Result<Option<Response>> {
        let response = self.0.get(url).send().map_err(|error| {
            let error = color_eyre::Report::new(error.without_url());
            eyre!("cannot reach {CHANNEL} ({})", error.root_cause())
        })?;
        match response.status() {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => Ok(Some(response)),
            status => bail!("{CHANNEL} answered {status}"),
        }
    }
}

/// The file appears once it is whole. `report` gets the number of bytes so far.
pub fn save(mut body: impl Read, file: &Path, report: &dyn Fn(u64)) -> io::Result<()> {
    let partial = file.with_extension("partial");
    let (mut output, mut buffer) = (File::create(&partial)?, vec![0; 1 << 16]);
    let (mut written, mut reported) = (0, Instant::now());
    loop {
        let length = body.read(&mut buffer)?;
        if length == 0 {
            return std::fs::rename(partial, file);
        }
        output.write_all(&buffer[..length])?;
        written += length as u64;
        if reported.elapsed() > BETWEEN_REPORTS {
            report(written);
            reported = Instant::now();
        }
    }
}
