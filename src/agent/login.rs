//! Copying an agent's login from the host, less what would let the box log the host out.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr};
use serde::Deserialize;

use crate::base::dir::{Dir, if_exists};
use crate::project::user_home;

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    /// Below the home folder.
    pub file: PathBuf,
    /// Names another folder for the file on the host.
    folder_variable: String,
    /// JSON pointers to the values that are emptied in a copy.
    withheld: Vec<String>,
}

pub struct LoginCopy {
    pub source: PathBuf,
    pub hash: String,
    bytes: Vec<u8>,
}

impl Login {
    /// `None` when the host is not logged in.
    pub fn on_host(&self) -> Result<Option<LoginCopy>> {
        let moved = std::env::var_os(&self.folder_variable).filter(|folder| !folder.is_empty());
        let source = match (moved, user_home()) {
            (Some(folder), _) => Path::new(&folder).join(self.file.file_name().unwrap_or_default()),
            (None, Some(home)) => home.join(&self.file),
            (None, None) => return Ok(None),
        };
        let copy = || -> Result<Option<LoginCopy>> {
            let Some(json) = if_exists(std::fs::read(&source))? else { return Ok(None) };
            let mut login: serde_json::Value = serde_json::from_slice(&json)?;
            for pointer in &self.withheld {
                if let Some(value) = login.pointer_mut(pointer) {
                    *value = "".into();
                }
            }
            let bytes = serde_json::to_vec_pretty(&login)?;
            Ok(Some(LoginCopy { source: source.clone(), hash: hash(&bytes), bytes }))
        };
        copy().wrap_err_with(|| format!("cannot read the login in {}", source.display()))
    }

    /// The hash of the box's login, if anything stands in its place.
    pub fn in_box(&self, box_home: &Dir) -> Option<String> {
        if_exists(box_home.read(&self.file, LARGEST_FILE))
            .unwrap_or(Some(Vec::new()))
            .map(|bytes| hash(&bytes))
    }

    pub fn place(&self, copy: &LoginCopy, box_home: &Dir) -> Result<()> {
        let written = box_home.write(&self.file, &copy.bytes, 0o600);
        written.wrap_err_with(|| format!("cannot write ~/{} in the box", self.file.display()))
    }
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}
