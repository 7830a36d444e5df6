//! The `[lima]` table.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimaConfig {
    pub limactl: Option<PathBuf>,
    /// The disk image that the base VM starts from.
    pub image: Option<String>,
    /// Debian's, for the base VM. Only this file can name them, so no box or repo can.
    pub packages: Vec<String>,
}
