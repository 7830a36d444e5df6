//! Where SafeDev keeps its config and state.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use directories::{BaseDirs, ProjectDirs};

use crate::base::process::variable_os;

#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
}

impl Home {
    pub fn from_env() -> Result<Self> {
        if let Some(folder) = variable_os("SAFEDEV_HOME") {
            return Self::at(Path::new(&folder));
        }
        let folders = ProjectDirs::from("", "", "safedev")
            .ok_or_eyre("cannot tell where your home folder is; set HOME or SAFEDEV_HOME")?;
        Self::new(folders.config_dir(), folders.data_local_dir())
    }

    /// Keeps everything in one folder.
    pub fn at(folder: &Path) -> Result<Self> {
        Self::new(folder, folder)
    }

    pub fn new(config: &Path, data: &Path) -> Result<Self> {
        for name in ["boxes", "run"] {
            make_private(&data.join(name))?;
        }
        let config = config.canonicalize().or_else(|_| std::path::absolute(config))?;
        Ok(Self { config, data: data.canonicalize()? })
    }

    pub fn config_dir(&self) -> &Path {
        &self.config
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    pub fn boxes_dir(&self) -> PathBuf {
        self.data.join("boxes")
    }

    /// Sockets and locks.
    pub fn run_dir(&self) -> PathBuf {
        self.data.join("run")
    }

    /// What no box may see, even when it lies inside a folder that is lent.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        user_home().into_iter().chain([self.config.clone(), self.data.clone()]).collect()
    }
}

pub fn user_home() -> Option<PathBuf> {
    BaseDirs::new()?.home_dir().canonicalize().ok()
}

pub fn make_private(folder: &Path) -> Result<()> {
    let make = || -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let metadata = folder.metadata()?;
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            bail!("it belongs to another user; set SAFEDEV_HOME to a folder of your own");
        }
        if metadata.mode() & 0o077 != 0 {
            std::fs::set_permissions(folder, PermissionsExt::from_mode(0o700))?;
        }
        Ok(())
    };
    make().wrap_err_with(|| format!("cannot keep SafeDev's state in {}", folder.display()))
}
