//! `share`, `hide` and `review`.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Result};

use super::locate::Place;
use super::{args, output};
use crate::base::text::{counted, printable};
use crate::guard::secrets::Visibility;
use crate::keeper::calls::{DiffGuarded, Linger, ListGuarded, SetVisibility, SettleReview};

/// Without files, it lists the secrets.
pub fn set(place: &Place, files: &[PathBuf], visibility: Visibility) -> Result<()> {
    let client = place.client()?;
    if files.is_empty() {
        let secrets = output::call(&client, ListGuarded)?.secrets.into_iter();
        return output::table(
            ["STATE", "FILE"],
            secrets.map(|(path, it)| [it.to_string(), printable(path)]),
        );
    }
    for file in files {
        let path = place.in_project(client.project(), file)?;
        output::call(&client, SetVisibility { path: path.clone().into(), visibility })?;
        output::line(format!("{} is {visibility}.", printable(path)))?;
    }
    Ok(())
}

pub fn review(place: &Place, args: &args::Review) -> Result<()> {
    let client = place.known()?;
    let _same_keeper = client.begin(Linger)?;
    let mut files = output::call(&client, ListGuarded)?.unreviewed;
    if !args.files.is_empty() {
        let named = args.files.iter().map(|file| {
            let path = place.in_project(client.project(), file)?;
            let found = files.iter().find(|it| Path::new(&it.path) == path).cloned();
            found.ok_or_eyre(format!("{} is not waiting for a review", printable(&path)))
        });
        files = named.collect::<Result<_>>()?;
    }
    if files.is_empty() {
        return output::line("The box has changed no file that your machine runs by itself.");
    } else if args.keep || args.revert {
        let count = counted(files.len() as u64, "file");
        output::call(&client, SettleReview { files, revert: args.revert })?;
        return output::line(format!("{} {count}.", if args.keep { "Kept" } else { "Reverted" }));
    }
    for file in files {
        output::line(format!("{}: {}", printable(&file.path), file.what_happened()))?;
        output::diff(output::call(&client, DiffGuarded(file))?)?;
    }
    output::line("Settle these with `safedev review --keep` or `--revert`, for all or some files.")
}
