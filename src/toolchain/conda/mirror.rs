//! Where conda-forge is: where the user's conda settings say, or else where rattler does.

use std::path::PathBuf;

use color_eyre::eyre::{Result, eyre};
use rattler_conda_types::{Channel, ChannelConfig};
use url::Url;
use yaml_rust2::YamlLoader;

use super::CHANNEL;
use crate::base::process::variable;
use crate::base::source::read_users;
use crate::base::text::decoded;
use crate::project::user_home;

const SYSTEM_FILES: [&str; 2] = ["/etc/conda/.condarc", "/etc/conda/condarc"];
const USER_FILES: [&str; 5] =
    [".config/conda/.condarc", ".config/conda/condarc", ".conda/.condarc", ".condarc", ".mambarc"];

#[derive(Default)]
pub struct Mirror {
    /// Of the channel itself. It may hold a password, so it is never shown.
    address: Option<String>,
    /// A bundle of certificates that conda is told to trust.
    pub certificates: Option<PathBuf>,
}

impl Mirror {
    /// Later settings win, in conda's own order.
    pub fn of_host() -> Result<Self> {
        let mut files = Vec::from(SYSTEM_FILES.map(PathBuf::from));
        files.extend(user_home().iter().flat_map(|home| USER_FILES.map(|name| home.join(name))));
        files.extend(variable("CONDARC").map(PathBuf::from));
        let mut mirror = Self::default();
        for file in files {
            let text = decoded(&read_users(&file).unwrap_or_default());
            // Going on without it could send a company's requests past its mirror.
            mirror.read(&text).map_err(|why| eyre!("cannot read {}: {why}", file.display()))?;
        }
        let alias = variable("CONDA_CHANNEL_ALIAS").or_else(|| variable("MAMBA_CHANNEL_ALIAS"));
        mirror.address = alias.as_deref().map(below).or(mirror.address);
        Ok(mirror)
    }

    fn read(&mut self, text: &str) -> Result<()> {
        for settings in YamlLoader::load_from_str(text.trim_start_matches('\u{feff}'))? {
            let mirrored = settings["mirrored_channels"][CHANNEL][0].as_str().map(str::to_owned);
            let custom = settings["custom_channels"][CHANNEL].as_str();
            let server = custom.or(settings["channel_alias"].as_str());
            self.address = mirrored.or(server.map(below)).or(self.address.take());
            let bundle = settings["ssl_verify"].as_str().map(PathBuf::from);
            self.certificates = bundle.or(self.certificates.take());
        }
        Ok(())
    }

    pub fn channel(&self) -> Result<Channel> {
        let Some(address) = &self.address else {
            let usual = ChannelConfig::default_with_root_dir("/".into());
            return Ok(Channel::from_name(CHANNEL, &usual));
        };
        let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Channel::from_url)
            .ok_or_else(|| eyre!("the mirror in your conda settings is no http or https address"))
    }
}

fn below(server: &str) -> String {
    format!("{}/{CHANNEL}", server.trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_mirror_is_honoured() {
        let mut mirror = Mirror::default();
        for (text, expected) in [
            ("\u{feff}channel_alias: https://a.test/c/\r\n", "https://a.test/c/conda-forge/"),
            ("channels: [other]", "https://a.test/c/conda-forge/"),
            ("custom_channels:\n  conda-forge: http://b.test", "http://b.test/conda-forge/"),
            ("mirrored_channels:\n  conda-forge: [https://c.test/f]", "https://c.test/f/"),
        ] {
            mirror.read(text).unwrap();
            assert_eq!(mirror.channel().unwrap().base_url.as_str(), expected);
        }
    }
}
