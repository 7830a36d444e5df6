//! cargo, which runs a build script in every mode and says so.

use serde_json::json;

use crate::common::http::Server;
use crate::common::registry::{MARKER, TOKEN};
use crate::common::{World, assert_has, assert_lacks};
use crate::{afresh, approved, assert_asks, set_mode, with_tool};

/// Also points the user's cargo at it.
fn start_registry(world: &World) -> Server {
    let folder = world.root.join("crates");
    world.write(folder.join("config.json"), r#"{"dl": "http://files.test:4875/{crate}.crate"}"#);
    for name in ["itoa", "marker"] {
        let source = folder.join(format!("{name}-1.0.0"));
        world.write(
            source.join("Cargo.toml"),
            &format!("[package]\nname = '{name}'\nversion = '1.0.0'"),
        );
        world.write(source.join("src/lib.rs"), "");
        let script =
            format!(r#"fn main() {{ std::fs::write("/workspaces/shop/{MARKER}", "").unwrap() }}"#);
        world.write(source.join("build.rs"), &script);
        let pack = format!("cd {folder:?} && tar -cz {name}-1.0.0 | tee {name}.crate | sha256sum");
        let sum = world.on_host(&pack).ok();
        let entry = json!({ "name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": sum[..64] });
        world.write(folder.join(name), &entry.to_string());
    }
    let settings = format!(
        "source.crates-io.replace-with = 'ours'\n\
         [registries.ours]\nindex = 'sparse+http://registry.test:4875/'\ntoken = '{TOKEN}'\n"
    );
    world.write("../.cargo/config.toml", &settings);
    Server::start(4875, move |request| {
        Some(("text/plain", std::fs::read(folder.join(request.path.rsplit('/').next()?)).ok()?))
    })
}

#[test]
fn cargo() {
    with_tool("cargo", |world| {
        let _server = start_registry(world);
        let depend_on = |line: &str| {
            world.write("Cargo.toml", &format!("[package]\nname = 'shop'\n[dependencies]\n{line}"));
        };
        world.write("src/lib.rs", "");
        depend_on("");
        assert_lacks(&world.in_box("cargo tree && cat ~/.cargo/config.toml").ok(), TOKEN);
        depend_on("marker = '1'");
        assert_asks(world, "cargo check");
        assert_has(&approved(world, "cargo check 2>&1").ok(), "cannot turn off build scripts");
        assert!(world.has(MARKER));
        world.in_box("cargo check").ok();

        set_mode(world, "trusted");
        afresh(world, &[], "rm Cargo.lock; cargo tree").ok();

        set_mode(world, "locked");
        assert_has(&approved(world, "cargo tree 2>&1").ok(), "cannot turn off build scripts");
        depend_on("marker = '2'");
        assert_has(&approved(world, "cargo tree").failed(), "Cargo.lock is out of date");
    });
}
