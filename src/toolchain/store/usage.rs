//! Which of the store's tools a project uses, kept for the time when its box is stopped.

use std::collections::BTreeSet;
use std::path::PathBuf;

use color_eyre::eyre::Result;
use serde::{Deserialize, Serialize};

use crate::base::stored::Stored;
use crate::project::Project;

/// Both hold the keys of requests.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub at_start: BTreeSet<String>,
    pub on_demand: BTreeSet<String>,
}

impl Stored for Usage {
    const VERSION: u32 = 1;
}

fn file(project: &Project) -> PathBuf {
    project.dir().join("tools.json")
}

impl Usage {
    /// Losing it costs only a download, so a damaged one counts as empty.
    pub fn of(project: &Project) -> Self {
        Self::load(&file(project)).ok().flatten().unwrap_or_default()
    }

    pub fn change(project: &Project, change: impl FnOnce(&mut Self)) -> Result<()> {
        let before = Self::of(project);
        let mut usage = before.clone();
        change(&mut usage);
        if usage == before { Ok(()) } else { usage.save(&file(project)) }
    }
}
