//! Reading the files in which a repo names its toolchains.

use color_eyre::eyre::{Result, bail};

use crate::base::dir::{Dir, kind};
use crate::base::text::{decoded, size};

/// A lockfile is among them.
pub const LARGEST_FILE: u64 = 16 << 20;

/// A repo's file as people save it, with or without a byte order mark.
pub fn read_text(folder: &Dir, name: &str) -> Result<String> {
    let stat = folder.stat(name)?;
    if kind(&stat).is_symlink() {
        bail!("it is a link, which SafeDev does not follow");
    } else if stat.st_size as u64 > LARGEST_FILE {
        bail!("it is larger than {}", size(LARGEST_FILE));
    }
    let text = decoded(&folder.read(name, LARGEST_FILE)?);
    if text.contains('\0') {
        bail!("it is not UTF-8 text");
    }
    Ok(text)
}
