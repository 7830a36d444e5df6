//! The answers about installs that a project's user has given once and for all.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use color_eyre::eyre::Result;
use serde::{Deserialize, Serialize};

use crate::base::lock;
use crate::base::stored::Stored;
use crate::install::scripts::Script;
use crate::project::Project;

#[derive(Default, Serialize, Deserialize)]
pub struct Standing {
    pub always_without_scripts: bool,
    /// Each is a package with its version, and the digest of its script.
    approved_scripts: BTreeSet<(String, String)>,
}

impl Stored for Standing {
    const VERSION: u32 = 1;
}

fn file(project: &Project) -> PathBuf {
    project.dir().join("installs.json")
}

fn key(script: &Script) -> (String, String) {
    (script.package.clone(), script.digest.clone())
}

impl Standing {
    pub fn of(project: &Project) -> Result<Self> {
        Ok(Self::load(&file(project))?.unwrap_or_default())
    }

    pub fn change(project: &Project, change: impl FnOnce(&mut Self)) -> Result<()> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = lock(&TURN);
        let mut standing = Self::of(project)?;
        change(&mut standing);
        standing.save(&file(project))
    }

    pub fn is_empty(&self) -> bool {
        !self.always_without_scripts && self.approved_scripts.is_empty()
    }

    pub fn approves(&self, script: &Script) -> bool {
        self.approved_scripts.contains(&key(script))
    }

    pub fn approve(project: &Project, scripts: &[Script]) -> Result<()> {
        if scripts.is_empty() {
            return Ok(());
        }
        Self::change(project, |standing| standing.approved_scripts.extend(scripts.iter().map(key)))
    }
}
