//! Where a container or a VM gets its relay: this very program where it can run there, and
//! otherwise one that is compiled inside the base image from the source that is embedded here.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result};
use include_dir::{Dir, DirEntry, include_dir};

static RELAY: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/relay");

/// What the relay needs from outside its own folder. The lock file pins its libraries.
const BESIDE: &[(&str, &str)] = &[
    ("Cargo.lock", include_str!("../../Cargo.lock")),
    ("src/main.rs", include_str!("../../assets/relay/main.rs")),
    ("src/base/lock.rs", include_str!("../base/lock.rs")),
    ("src/terminal/pty.rs", include_str!("../terminal/pty.rs")),
];

const LIBRARIES: &[&str] = &[
    "landlock",
    "libc",
    "nix",
    "portable-pty",
    "postcard",
    "rustix",
    "seccompiler",
    "serde",
    "serde_bytes",
];

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

/// This program, on a host whose programs a Linux guest may be able to run. Only trying tells: the
/// guest may have another architecture or an older libc.
pub fn own() -> Option<PathBuf> {
    let path = std::env::current_exe().and_then(|path| path.canonicalize());
    path.ok().filter(|_| cfg!(target_os = "linux"))
}

/// A script for `sh`, as a file or on standard input, that holds the relay's source and compiles it
/// to the path in its first argument. It needs root and the network, and writes only to stderr.
///
/// It holds all that goes into the relay, so its hash names what it makes.
pub fn compile_script() -> Result<String> {
    let manifest = manifest()?;
    let mut files = vec![(PathBuf::from("Cargo.toml"), manifest.as_str())];
    files.extend(BESIDE.iter().map(|(path, text)| (PathBuf::from(path), *text)));
    collect(&RELAY, &mut files);

    let mut steps = String::new();
    for (path, text) in files {
        let (path, text) = (path.to_string_lossy(), shlex::try_quote(text)?);
        steps += &format!("mkdir -p \"$(dirname {path})\"\nprintf %s {text} >{path}\n");
    }
    steps += include_str!("../../assets/relay/compile.sh");
    // One group, so that the shell has read all of it before a step can read the same input.
    Ok(format!(
        "set -eu\nOLDEST_RUST={OLDEST_RUST}\nwork=$(mktemp -d)\ntrap 'rm -rf \"$work\"' EXIT\n\
         cd \"$work\"\n{{\n{steps}}} </dev/null >&2\n"
    ))
}

fn collect(folder: &Dir<'static>, files: &mut Vec<(PathBuf, &str)>) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => collect(inner, files),
            DirEntry::File(file) if file.path().extension().is_some_and(|kind| kind == "rs") => {
                let path = Path::new("src/relay").join(file.path());
                files.extend(file.contents_utf8().map(|text| (path, text)));
            }
            DirEntry::File(_) => {}
        }
    }
}

/// SafeDev's own manifest, cut down to the relay's libraries.
fn manifest() -> Result<String> {
    let own: toml::Table = include_str!("../../Cargo.toml").parse()?;
    let linux = &own["target"][r#"cfg(target_os = "linux")"#]["dependencies"];
    let mut libraries = toml::Table::new();
    for name in LIBRARIES {
        let wanted = own["dependencies"].get(name).or(linux.get(name));
        libraries.insert(name.to_string(), wanted.ok_or_eyre("an unknown library")?.clone());
    }
    let mut manifest = toml::toml! {
        package = { name = "safedev", edition = "2024" }
        profile.release = { opt-level = 1, strip = true }
        workspace = {}
    };
    manifest.insert("dependencies".into(), libraries.into());
    Ok(manifest.to_string())
}
