//! What was asked of the store, and what came of it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::stored::Stored;
use crate::toolchain::pin::Pin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Conda,
    Npm,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub source: Source,
    pub packages: Vec<String>,
    /// For the first package.
    pub(in crate::toolchain) pin: Option<Pin>,
}

impl Request {
    pub(in crate::toolchain) fn conda(packages: Vec<String>, pin: Option<Pin>) -> Self {
        Self { source: Source::Conda, packages, pin }
    }

    /// For any version.
    pub fn of(source: Source, package: &str) -> Self {
        Self { source, packages: vec![package.into()], pin: None }
    }

    pub fn name(&self) -> &str {
        self.packages.first().map_or("", String::as_str)
    }

    /// Names its record.
    pub fn key(&self) -> String {
        self.label(&serde_json::to_vec(self).unwrap_or_default())
    }

    /// A file name that people can read, and that differs with the content.
    pub fn label(&self, content: &[u8]) -> String {
        let name = self.name().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        format!("{:.40}-{:.12}", name.trim_matches('-'), blake3::hash(content).to_hex().as_str())
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.pin.iter().try_for_each(|pin| write!(f, " {pin}"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub request: Request,
    pub installed: Option<Installed>,
    pub failure: Option<Failure>,
}

impl Stored for Record {
    const VERSION: u32 = 1;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installed {
    /// Its name among the store's tools.
    pub folder: String,
    pub version: String,
    /// Below that folder.
    pub programs: Vec<String>,
    /// The user has asked for an update, which only a box can make.
    pub is_due: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    /// The channel answered, and has nothing that fits.
    pub is_unavailable: bool,
    /// No start tries again before this.
    pub until: Timestamp,
    /// The hash of the channel's address, so that a new mirror is tried at once.
    pub channel: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Failure {}
