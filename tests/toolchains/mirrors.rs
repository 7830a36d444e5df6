//! A company's mirrors of conda-forge and npm, serving what is in a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::common::http::Server;
use crate::common::{Outcome, World};

/// Also points the user's conda at it.
pub fn conda(world: &World, folder: PathBuf) -> Server {
    let server = Server::start(0, move |request| {
        let file = folder.join(request.path.strip_prefix("/conda-forge/")?);
        Some(("application/octet-stream", fs::read(file).ok()?))
    });
    world.write("../.condarc", &format!("channel_alias: http://registry.test:{}\r\n", server.port));
    server
}

/// Serves the tarballs that are in the folder at the time of each request, and points npm at it.
pub fn npm(world: &World, folder: PathBuf) -> Server {
    const ADDRESS: &str = "http://registry.test:4873";
    world.write("../.npmrc", &format!("registry={ADDRESS}/\n"));
    Server::start(4873, move |request| {
        if let Some(file) = request.path.strip_prefix("/files/") {
            return Some(("application/octet-stream", fs::read(folder.join(file)).ok()?));
        }
        let name = request.path[1..].to_lowercase().replace("%2f", "/");
        let mut files: Vec<_> = folder.read_dir().ok()?.flatten().map(|it| it.path()).collect();
        files.sort();
        let mut packument = json!({ "name": name });
        for file in files {
            let mut manifest = manifest_in(&file);
            if manifest["name"] == *name {
                let version = manifest["version"].as_str()?.to_owned();
                let tarball = format!("{ADDRESS}/files/{}", file.file_name()?.to_str()?);
                manifest["dist"] = json!({ "tarball": tarball });
                packument["versions"][&version] = manifest;
                packument["dist-tags"]["latest"] = version.into();
            }
        }
        packument.get("versions").map(|_| ("application/json", packument.to_string().into()))
    })
}

fn manifest_in(tarball: &Path) -> Value {
    let mut tar = Command::new("tar");
    tar.arg("-xzOf").arg(tarball).args(["--occurrence", "package/package.json"]);
    serde_json::from_str(&Outcome::of(&mut tar).ok()).unwrap()
}
