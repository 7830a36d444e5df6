//! The `[tools]` table.

use serde::Deserialize;
use toml::Spanned;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsConfig {
    /// Toolchains and conda-forge packages for every box, each as `NAME` or `NAME=VERSION`.
    pub packages: Vec<Spanned<String>>,
}
