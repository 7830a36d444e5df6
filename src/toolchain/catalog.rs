//! The toolchains that SafeDev knows, each a row of `assets/toolchains.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Toolchain {
    pub title: String,
    pub program: String,
    pub names: Vec<String>,
    pub packages: Vec<String>,
    files: Vec<String>,
    version: Vec<String>,
    pub needs: Vec<String>,
    pub programs: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Toolchain {
    pub fn is_shown_by(&self, file: &str) -> bool {
        self.files.iter().any(|pattern| crate::base::text::fits(pattern, file))
    }

    pub fn version_command(&self) -> Vec<&str> {
        match self.version.is_empty() {
            true => vec![&self.program, "--version"],
            false => self.version.iter().map(String::as_str).collect(),
        }
    }
}

pub fn all() -> &'static [Toolchain] {
    #[derive(Deserialize)]
    struct Table {
        toolchain: Vec<Toolchain>,
    }
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("../../assets/toolchains.toml"))
            .expect("a test reads this table")
    });
    &TABLE.toolchain
}

/// By any of its names, or its program's.
pub fn named(name: &str) -> Option<&'static Toolchain> {
    all().iter().find(|it| it.program == name || it.names.iter().any(|known| known == name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_complete_and_each_name_means_one() {
        for row in all() {
            assert!(!row.title.is_empty() && !row.packages.is_empty(), "{row:?}");
            assert!(row.names.iter().chain([&row.program]).all(|name| named(name) == Some(row)));
            assert!(row.needs.iter().all(|name| named(name).is_some_and(|it| it.needs.is_empty())));
        }
    }
}
