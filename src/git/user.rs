//! The harmless part of the user's own git config, for every repository in a box.

use std::path::{Path, PathBuf};

use gix_config::file::{Metadata, includes, init};
use gix_config::{File, Source, path::interpolate};

use super::config::{Config, Settings, settings, shown};
use super::{GUEST_GIT, locate};

/// The name in [`GUEST_GIT`] of the user's list of files to ignore.
pub const GUEST_IGNORE: &str = "ignore";

/// The user's name and e-mail address, and settings that shape everyday commands.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    settings: Settings,
    pub(in crate::git) ignore_file: Option<PathBuf>,
}

/// Reads the system's and the user's config, with the includes that apply to `workspace`.
/// A file that cannot be read adds nothing.
pub fn identity(workspace: &Path) -> Identity {
    let home = std::env::home_dir();
    let git_folder = locate::git_folder(workspace);
    let includes = includes::Options::follow(
        interpolate::Context { home_dir: home.as_deref(), ..Default::default() },
        includes::conditional::Context { git_dir: Some(&git_folder), branch_name: None },
    );
    let options = init::Options { includes, lossy: true, ignore_io_errors: true };
    let location = |source: Source| source.storage_location(&mut |name| std::env::var_os(name));
    let mut all = Settings::new();
    for source in [Source::System, Source::Git, Source::User] {
        let Some(path) = location(source).filter(|path| path.is_file()) else { continue };
        let file = File::from_paths_metadata([Metadata::from(source).at(path)], options);
        all.extend(file.ok().flatten().and_then(|file| settings(&file).ok()).unwrap_or_default());
    }
    let ignore_file = match all.get("core.excludesfile").and_then(|values| values.last()) {
        Some(path) => match path.strip_prefix("~/") {
            Some(rest) => home.map(|home| home.join(rest)),
            None => Some(PathBuf::from(path)),
        },
        None => location(Source::Git).map(|config| config.with_file_name("ignore")),
    };
    // A box could turn a path through the workspace into a link to any of the user's files.
    let outside = |path: &PathBuf| {
        let leads_in =
            |part: &Path| part.canonicalize().is_ok_and(|real| real.starts_with(workspace));
        path.is_absolute() && path.is_file() && !path.ancestors().any(leads_in)
    };
    let ignore_file = ignore_file.filter(outside).and_then(|path| path.canonicalize().ok());
    Identity { settings: shown(&all), ignore_file }
}

/// The text of the box's system-level config.
pub fn box_gitconfig(identity: &Identity) -> String {
    let mut settings = identity.settings.clone();
    if identity.ignore_file.is_some() {
        settings.insert("core.excludesfile".into(), vec![format!("{GUEST_GIT}/{GUEST_IGNORE}")]);
    }
    settings.insert("include.path".into(), vec![super::LOGIN_CONFIG.into()]);
    let text = Config::text_of(&settings).inspect_err(|error| tracing::warn!(%error, "git config"));
    String::from_utf8_lossy(&text.unwrap_or_default()).into_owned()
}
