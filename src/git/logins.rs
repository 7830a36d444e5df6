//! The part of a box's git config that has it push over HTTPS, where the proxy can add a login.

use std::collections::BTreeSet;
use std::path::Path;

use color_eyre::eyre::Result;

use super::config::{Config, Settings};
use super::inquiry::repository;
use crate::relay::protocol::{CREDENTIAL_ROLE, GUEST_PROGRAM};

/// Its name among the things that are provided to a box.
pub const LOGIN_CONFIG: &str = "gitconfig-logins";
const AZURE: &str = "dev.azure.com";

/// `hosts` are those that the user has a secret for.
pub fn login_config(root: &Path, hosts: &BTreeSet<String>) -> Result<Vec<u8>> {
    let mut settings = Settings::from([(
        "credential.helper".into(),
        vec![format!("{GUEST_PROGRAM} {CREDENTIAL_ROLE}")],
    )]);
    for host in hosts.iter().filter(|host| !host.contains(':')) {
        let over_ssh = vec![format!("git@{host}:"), format!("ssh://git@{host}/")];
        settings.insert(format!("url.https://{host}/.insteadof"), over_ssh);
    }
    // Azure's two forms differ in the middle, so each remote is named whole.
    let repository = hosts.contains(AZURE).then(|| repository(root, "".as_ref()).ok()).flatten();
    let config =
        repository.and_then(|side| Config::read(&side.common, "config").ok()).unwrap_or_default();
    for url in config
        .settings
        .iter()
        .filter(|(key, _)| key.starts_with("remote."))
        .flat_map(|(_, urls)| urls)
    {
        let path = url
            .strip_prefix(&format!("git@ssh.{AZURE}:v3/"))
            .filter(|path| path.chars().all(|c| c.is_ascii_graphic()));
        if let Some((project, name)) = path.and_then(|path| path.rsplit_once('/')) {
            settings.insert(
                format!("url.https://{AZURE}/{project}/_git/{name}.insteadof"),
                vec![url.clone()],
            );
        }
    }
    Config::text_of(&settings)
}
