//! A company's npm mirror: at a private address, with its tarballs on another host.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::World;
use super::http::Server;

pub const TOKEN: &str = "made-up-npm-token";
/// What the install script of the package `marker` leaves in the project.
pub const MARKER: &str = "script-ran";

const PORT: u16 = 4873;
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Also points the user's npm at it.
pub fn start(world: &World) -> Server {
    super::need("npm");
    let marker = json!({ "postinstall": format!("touch \"$INIT_CWD/{MARKER}\"") });
    let now = Timestamp::now().to_string();
    let mut files = BTreeMap::new();
    let mut packuments = BTreeMap::<_, Value>::new();
    for (name, version, scripts, time) in [
        ("abbrev", "1.1.1", json!({}), LONG_AGO),
        ("plain", "1.0.0", json!({}), LONG_AGO),
        ("marker", "1.0.0", marker, LONG_AGO),
        ("fresh", "1.0.0", json!({}), LONG_AGO),
        ("fresh", "1.1.0", json!({}), &now),
    ] {
        let mut manifest = json!({ "name": name, "version": version, "scripts": scripts, "bin": { name: "index.js" } });
        let file = format!("/{name}/-/{name}-{version}.tgz");
        let (content, shasum) = tarball(world, &manifest);
        files.insert(file.clone(), content);
        manifest["dist"] =
            json!({ "tarball": format!("http://files.test:{PORT}{file}"), "shasum": shasum });
        manifest["hasInstallScript"] = (scripts != json!({})).into();
        let packument = packuments.entry(format!("/{name}")).or_insert(json!({ "name": name }));
        packument["versions"][version] = manifest;
        packument["time"][version] = time.into();
        packument["dist-tags"]["latest"] = version.into();
    }
    let settings = format!(
        "registry=http://registry.test:{PORT}/\n//registry.test:{PORT}/:_authToken={TOKEN}\n"
    );
    world.write("../.npmrc", &format!("{settings}audit=false\nfund=false\n"));
    Server::start(PORT, move |request| match packuments.get(&request.path) {
        Some(packument) => Some(("application/json", packument.to_string().into())),
        None => Some(("application/octet-stream", files.get(&request.path)?.clone())),
    })
}

/// Writes the project's package.json.
pub fn depend_on(world: &World, packages: &[&str]) {
    let dependencies: BTreeMap<_, _> = packages.iter().map(|name| (*name, "^1.0.0")).collect();
    world.write(
        "package.json",
        &json!({ "name": "shop", "version": "1.0.0", "dependencies": dependencies }).to_string(),
    );
}

/// With its SHA-1.
fn tarball(world: &World, manifest: &Value) -> (Vec<u8>, String) {
    let folder = world.root.join("packing");
    world.write(folder.join("package/package.json"), &manifest.to_string());
    let program = format!("#!/usr/bin/env node\nconsole.log('this is', {})\n", manifest["name"]);
    world.write(folder.join("package/index.js"), &program);
    let sum =
        world.on_host(&format!("cd {folder:?} && tar -cz package | tee packed | sha1sum")).ok();
    (std::fs::read(folder.join("packed")).unwrap(), sum[..40].to_owned())
}
