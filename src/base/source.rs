//! A settings file that the user wrote, whose mistakes are told by their line.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use color_eyre::eyre::{Report, Result, WrapErr, eyre};
use serde::de::DeserializeOwned;

use super::dir::if_exists;
use super::text::{line_at, printable, size};

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub path: String,
    pub text: String,
}

impl Source {
    /// `None` when there is no such file.
    pub fn read(file: &Path) -> Result<Option<Self>> {
        let path = printable(file);
        let bytes = if_exists(read_users(file)).wrap_err_with(|| format!("cannot read {path}"))?;
        match bytes.map(String::from_utf8).transpose() {
            Ok(text) => Ok(text.map(|text| Self { path, text })),
            Err(error) => {
                let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
                Err(eyre!("{path}, line {line}: this is not UTF-8; save the file as UTF-8"))
            }
        }
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.error(error.span().map_or(0, |span| span.start), error.message()))
    }

    pub fn error(&self, offset: usize, problem: impl ToString) -> Report {
        let line = line_at(self.text.as_bytes(), offset);
        eyre!("{}, line {line}: {}", self.path, problem.to_string().trim_end())
    }
}

/// One of the user's own settings files, which may be a link into their dotfiles.
pub fn read_users(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        let problem = format!("it is larger than {}", size(LARGEST_FILE));
        return Err(io::Error::new(ErrorKind::FileTooLarge, problem));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(bytes: &[u8], length: u64) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        file.as_file().set_len(length).unwrap();
        format!("{:#}", Source::read(file.path()).unwrap_err())
    }

    #[test]
    fn another_encoding_is_named_by_its_line() {
        let message = refusal(b"\n# caf\xe9\n", 8);
        assert!(message.ends_with(", line 2: this is not UTF-8; save the file as UTF-8"));
    }

    #[test]
    fn a_huge_file_is_refused_unread() {
        assert!(refusal(b"", 64 << 30).ends_with(": it is larger than 1.0 MiB"));
    }
}
