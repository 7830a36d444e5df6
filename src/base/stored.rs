//! Small state files: JSON with a format version, replaced in one step.

use std::path::Path;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, eyre};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::dir::{Dir, if_exists};

/// A value that is kept on disk. Its fields sit beside a `version` field.
pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;

    /// `None` when the file does not exist.
    fn load(path: &Path) -> Result<Option<Self>> {
        let file = path.display();
        let json =
            if_exists(std::fs::read(path)).wrap_err_with(|| format!("cannot read {file}"))?;
        json.map(|json| Self::decode(&json)).transpose().map_err(|error| {
            match error.root_cause().is::<serde_json::Error>() {
                true => eyre!(
                    "{file} is damaged. Put back a copy, or delete {file} to start that part afresh"
                ),
                false => error.wrap_err(format!("cannot read {file}")),
            }
        })
    }

    /// Returns once the file is on disk.
    fn save(&self, path: &Path) -> Result<()> {
        let write = || -> Result<()> {
            let (folder, name) = path.parent().zip(path.file_name()).ok_or_eyre("not a file")?;
            Ok(Dir::open(folder)?.write_durably(name, &self.encode()?, 0o600)?)
        };
        write().wrap_err_with(|| format!("cannot write {}", path.display()))
    }

    /// One line of JSON.
    fn encode(&self) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u32,
            #[serde(flatten)]
            value: &'a T,
        }
        let mut json = serde_json::to_vec(&Versioned { version: Self::VERSION, value: self })?;
        json.push(b'\n');
        Ok(json)
    }

    fn decode(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Header { version } = serde_json::from_slice(json).wrap_err("it is damaged")?;
        if version != Self::VERSION {
            bail!(
                "it has format {version} and this SafeDev reads {}; upgrade SafeDev",
                Self::VERSION
            );
        }
        serde_json::from_slice(json).wrap_err("it is damaged")
    }
}
