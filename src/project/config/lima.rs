//! The `[lima]` table.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use super::with_home;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimaConfig {
    #[serde(deserialize_with = "path")]
    pub limactl: Option<PathBuf>,
    /// The disk image that the base VM starts from.
    #[serde(deserialize_with = "path")]
    pub image: Option<String>,
    /// Debian's, for the base VM. Only this file can name them, so no box or repo can.
    pub packages: Vec<String>,
}

fn path<'de, D: Deserializer<'de>, T: From<String>>(value: D) -> Result<Option<T>, D::Error> {
    Ok(Some(with_home(String::deserialize(value)?).display().to_string().into()))
}
