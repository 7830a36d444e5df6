//! The `[dashboard]` table. The dashboard judges the values, and reports a mistake by its line.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DashboardConfig {
    pub theme: Option<Spanned<String>>,
    pub prefix: Option<Spanned<String>>,
    /// Whether the outer terminal is told when something needs the user.
    pub notify: Option<bool>,
    /// A command's name, and its keys with spaces between them.
    pub keys: BTreeMap<String, Spanned<String>>,
}
