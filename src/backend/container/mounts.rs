//! A plan's mounts as an engine takes them.
//!
//! An engine follows links on both sides of a mount, and makes a missing mount point as root. So
//! whatever lies where a box can write is looked at, or made, here first, without following a link.

use std::io;
use std::path::Path;

use color_eyre::eyre::{OptionExt, Result, WrapErr};
use rustix::fs::FileType;

use crate::backend::{Access, Mount};
use crate::base::dir::{Dir, if_exists, kind};
use crate::base::text::printable;

/// Gives a value of `--mount` for each mount that no later one covers.
pub fn prepare(planned: &[Mount]) -> Result<Vec<String>> {
    let mut visible: Vec<&Mount> = Vec::new();
    for mount in planned {
        visible.retain(|earlier| !earlier.guest.starts_with(&mount.guest));
        visible.push(mount);
    }
    let prepare = |(index, mount): (usize, &&Mount)| {
        let checked =
            check_source(mount, planned).and_then(|()| make_point(mount, &visible[..index]));
        checked.map_err(Into::into).and_then(|()| option(mount)).wrap_err_with(|| {
            format!("cannot mount {} at {}", printable(&mount.host), printable(&mount.guest))
        })
    };
    visible.iter().enumerate().map(prepare).collect()
}

fn check_source(mount: &Mount, planned: &[Mount]) -> io::Result<()> {
    for writable in planned.iter().filter(|other| other.access == Access::ReadWrite) {
        if let Some(below) = strictly_below(&mount.host, &writable.host) {
            refuse_link(kind(&Dir::open(&writable.host)?.stat(below)?))?;
        }
    }
    Ok(())
}

fn make_point(mount: &Mount, earlier: &[&Mount]) -> io::Result<()> {
    let within = |outer: &&'_ Mount| {
        Some((outer.host.clone(), outer.access, strictly_below(&mount.guest, &outer.guest)?))
    };
    let Some((outer, access, point)) = earlier.iter().rev().find_map(within) else { return Ok(()) };
    let outer = Dir::open(&outer)?;
    match if_exists(outer.stat(point))? {
        Some(present) => refuse_link(kind(&present)),
        None if access == Access::ReadOnly => Err(io::ErrorKind::ReadOnlyFilesystem.into()),
        None if mount.host.is_dir() => outer.make_dir(point).map(drop),
        None => outer.write(point, b"", 0o644),
    }
}

fn strictly_below<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    path.strip_prefix(folder).ok().filter(|rest| !rest.as_os_str().is_empty())
}

fn refuse_link(kind: FileType) -> io::Result<()> {
    match kind {
        FileType::Symlink => Err(io::Error::other("a link is in its place; remove it")),
        _ => Ok(()),
    }
}

/// Both engines read the value as one record of CSV.
pub fn option(mount: &Mount) -> Result<String> {
    let field = |key: &str, path: &Path| {
        // Their reader would drop a carriage return before a line break, and so name another file.
        let text = path.to_str().filter(|text| !text.contains("\r\n"));
        let text = text.ok_or_eyre("an engine cannot take this path; rename it")?;
        Result::<_>::Ok(format!("\"{key}={}\"", text.replace('"', "\"\"")))
    };
    let (source, target) = (field("source", &mount.host)?, field("target", &mount.guest)?);
    let access = if mount.access == Access::ReadOnly { ",readonly" } else { "" };
    Ok(format!("type=bind,{source},{target}{access}"))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_cannot_add_an_option() {
        let mount = Mount::read_only(r#"/a",source=/"#, "/b,c");
        let expected = r#"type=bind,"source=/a"",source=/","target=/b,c",readonly"#;
        assert_eq!(option(&mount).unwrap(), expected);
    }

    #[test]
    fn a_later_mount_covers_earlier_ones() {
        let plan = [("/1", "/a/b"), ("/2", "/a"), ("/3", "/c"), ("/4", "/c")];
        let options = prepare(&plan.map(|(host, guest)| Mount::read_write(host, guest))).unwrap();
        assert_eq!(options.len(), 2);
        assert!(options[0].contains("source=/2") && options[1].contains("source=/4"));
    }

    #[test]
    fn mount_points_are_made_and_no_planted_link_is_followed() {
        let top = tempfile::tempdir().unwrap();
        let [repo, outside] = ["repo", "outside"].map(|name| top.path().join(name));
        [&repo, &outside].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        symlink(&outside, repo.join("link")).unwrap();
        fs::write(top.path().join("file"), "").unwrap();
        let with = |host: &Path, guest| {
            prepare(&[Mount::read_write(&repo, "/repo"), Mount::read_only(host, guest)])
        };

        with(&outside, "/repo/a/folder").unwrap();
        with(&top.path().join("file"), "/repo/b/file").unwrap();
        assert!(repo.join("a/folder").is_dir() && repo.join("b/file").is_file());

        assert!(with(&outside, "/repo/link").is_err());
        assert!(with(&outside, "/repo/link/below").is_err());
        assert_eq!(outside.read_dir().unwrap().count(), 0);
        fs::create_dir(outside.join("secrets")).unwrap();
        assert!(with(&repo.join("link"), "/lent").is_err());
        assert!(with(&repo.join("link/secrets"), "/lent").is_err());
    }
}
