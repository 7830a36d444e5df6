//! What a project and its box are called.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

/// Short enough for a host name and for a VM's socket path.
const LONGEST_REPO_NAME: usize = 32;

/// `safedev-<repo>-<8 hex digits>`.
pub(super) fn box_name(root: &Path) -> std::io::Result<String> {
    // Device numbers change between boots. The birth time tells apart folders that reuse an inode.
    let metadata = root.symlink_metadata()?;
    let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let mut hasher = blake3::Hasher::new();
    hasher.update(root.as_os_str().as_bytes());
    hasher.update(&metadata.ino().to_le_bytes());
    hasher.update(&born.unwrap_or_default().as_nanos().to_le_bytes());
    Ok(format!("safedev-{}-{}", repo_name(root), &hasher.finalize().to_hex()[..8]))
}

/// The folder's name, in characters that are safe in any guest path, script or engine.
pub(super) fn repo_name(root: &Path) -> String {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c));
    let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    name.truncate(LONGEST_REPO_NAME);
    match name.trim_matches(['.', '_', '-']) {
        "" => "project".to_owned(),
        name => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_name_gives_a_plain_repo_name() {
        for (folder, name) in [
            ("/a/my_app.v2", "my_app.v2"),
            ("/a/it's a, \"café\" $(x)", "it-s-a-caf-x"),
            ("/a/.dotfiles", "dotfiles"),
            ("/a/日本語", "project"),
        ] {
            assert_eq!(repo_name(Path::new(folder)), name);
        }
    }
}
