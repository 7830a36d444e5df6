//! A toolchain or package that the user names, in config.toml or to `safedev build`.

use color_eyre::eyre::{Result, bail, eyre};

use super::catalog::{self, Toolchain};
use super::pin::Pin;
use super::store::Request;
use crate::base::text::printable;
use crate::project::Config;

pub struct Wish {
    pub name: String,
    pub pin: Option<Pin>,
}

impl Wish {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, version) = text.split_once(['=', '@']).unzip();
        let name = name.unwrap_or(text).to_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
            bail!("`{}` is no package's name; write it as gh or python=3.12", printable(text));
        }
        let pin = version.map(|version| {
            Pin::parse(version.trim_start_matches('=')).ok_or_else(|| {
                eyre!("`{}` is no version; write it as {name}=1.2", printable(version))
            })
        });
        Ok(Self { pin: pin.transpose()?, name })
    }

    pub fn all(config: &Config) -> Result<Vec<Self>> {
        let entries = config.tools.packages.iter();
        entries
            .map(|it| Self::parse(it.get_ref()).map_err(|why| config.error_at(it, why)))
            .collect()
    }

    pub fn toolchain(&self) -> Option<&'static Toolchain> {
        catalog::named(&self.name)
    }

    pub fn request(&self) -> Request {
        let packages = self.toolchain().map_or(vec![self.name.clone()], |it| it.packages.clone());
        Request::conda(packages, self.pin.clone())
    }
}
