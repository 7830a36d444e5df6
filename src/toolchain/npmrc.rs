//! The user's npm settings, by an allow-list of keys: their registries come along, their tokens do not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::dir::if_exists;
use crate::base::source::read_users;
use crate::base::text::{decoded, printable};
use crate::project::config::with_home;
use crate::project::user_home;

const CARRIED: &[&str] = &[
    "audit",
    "before",
    "fund",
    "legacy-peer-deps",
    "min-release-age",
    "minimum-release-age",
    "nodedir",
    "omit-lockfile-registry-resolved",
    "replace-registry-host",
    "save-exact",
    "save-prefix",
    "strict-ssl",
];

#[derive(Debug, Default)]
pub struct Npmrc {
    settings: BTreeMap<String, String>,
    /// A bundle of certificates that npm is told to trust.
    pub cafile: Option<PathBuf>,
}

impl Npmrc {
    /// Reads the global file, the user's and the environment, in npm's own order.
    pub fn of_host(node: Option<&Path>) -> Self {
        let variables: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| {
                let key =
                    name.to_str()?.to_lowercase().strip_prefix("npm_config_")?.replace('_', "-");
                Some((key, value.into_string().ok()?))
            })
            .collect();
        let named = |key: &str| variables.get(key).map(with_home);
        let global =
            named("globalconfig").or_else(|| Some(node?.parent()?.parent()?.join("etc/npmrc")));
        let user = named("userconfig").or_else(|| Some(user_home()?.join(".npmrc")));
        let mut npmrc = Self::default();
        for file in [global, user].into_iter().flatten() {
            match if_exists(read_users(&file)) {
                Ok(bytes) => npmrc.read(&decoded(&bytes.unwrap_or_default())),
                Err(error) => tracing::warn!("cannot read {}: {error}", printable(file)),
            }
        }
        variables.iter().for_each(|(key, value)| npmrc.set(key, value));
        npmrc
    }

    fn read(&mut self, text: &str) {
        for line in text.split(['\r', '\n']).take_while(|line| !line.starts_with('[')) {
            let line = line.split([';', '#']).next().unwrap_or_default();
            let (key, value) = line.split_once('=').unwrap_or((line, "true"));
            let [key, value] = [key, value].map(|word| word.trim().trim_matches(['"', '\'']));
            self.set(key, value);
        }
    }

    fn set(&mut self, key: &str, value: &str) {
        if key == "cafile" {
            self.cafile = Some(with_home(value));
        } else if is_registry(key) {
            self.settings.extend(without_credentials(value).map(|url| (key.to_owned(), url)));
        } else if CARRIED.contains(&key) && !value.contains(char::is_control) {
            self.settings.insert(key.to_owned(), value.to_owned());
        }
    }

    /// The URLs of the registries that the settings name.
    pub fn registries(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().filter(|(key, _)| is_registry(key)).map(|(_, url)| url.as_str())
    }

    pub fn render(&self) -> String {
        self.settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect()
    }
}

fn is_registry(key: &str) -> bool {
    key == "registry" || key.starts_with('@') && key.ends_with(":registry")
}

pub fn without_credentials(url: &str) -> Option<String> {
    let mut url = url::Url::parse(url.trim().trim_matches(['"', '\''])).ok()?;
    let _ = url.set_username("").and(url.set_password(None));
    url.set_query(None);
    url.set_fragment(None);
    Some(url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_come_along_without_any_credential() {
        let mut npmrc = Npmrc::default();
        npmrc.read(
            "registry = \"https://ann:secret@mirror.test/npm/?key=secret\" ; ours\r\n\
             @corp:registry=https://corp.test/\r\n//corp.test/:_authToken=secret\r\n_auth=secret\r\n\
             # fund=true\r\nsave-exact=true\r\nkey=secret\r\nhttps-proxy=http://a:secret@proxy.test\r\n",
        );
        assert_eq!(
            npmrc.render(),
            "@corp:registry=https://corp.test/\nregistry=https://mirror.test/npm/\nsave-exact=true\n"
        );
    }

    #[test]
    fn a_file_is_read_as_npm_reads_it() {
        let mut npmrc = Npmrc::default();
        npmrc.read(&decoded(b"\xef\xbb\xbffund=false\r; caf\xe9\rsave-exact\rcafile = ~/ca.pem"));
        assert_eq!(npmrc.render(), "fund=false\nsave-exact=true\n");
        assert_eq!(npmrc.cafile, Some(user_home().unwrap().join("ca.pem")));
    }
}
