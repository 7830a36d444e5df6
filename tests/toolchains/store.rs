//! Installing, sharing, updating and removing tools.

use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::{Arc, mpsc};

use crate::common::http::{self, Server};
use crate::common::{Outcome, World, assert_has, assert_lacks, scenario};
use crate::{channel, publish, restart};

/// No real release has these numbers, so no host can lend one.
const TILT: [&str; 3] = ["tilt 91.1.0 tilt helper", "tilt 92.0.0 tilt", "helper 1.0 helper"];

fn pin_tilt(world: &World, version: &str) {
    world.write(".tool-versions", &format!("tilt {version}\n"));
}

#[test]
fn a_pinned_toolchain_is_installed_once_and_shared_read_only() {
    scenario(|world| {
        let server = channel(world, &TILT);
        let other = world.add_repo("blog");
        pin_tilt(world, "91");
        world.write(other.join(".tool-versions"), "tilt 91\n");
        let mut second = world.command(&["up"]);
        let second = second.current_dir(&other).stdout(Stdio::piped()).spawn().unwrap();
        let first = world.safedev(&["up"]).ok();
        for shown in [first, String::from_utf8(second.wait_with_output().unwrap().stdout).unwrap()]
        {
            assert_has(&shown, "Tilt (91 in .tool-versions): 91.1.0 from conda-forge");
        }
        let requests = server.requests();
        assert_eq!(requests.iter().filter(|it| it.path.contains("tilt-")).count(), 1);

        assert_has(&world.in_box("tilt").ok(), "tilt 91.1.0 /run/safedev/tools/tilt-");
        assert_has(&world.in_box("touch $(readlink -f $(which tilt))").failed(), "Read-only");
        assert_has(&world.in_box("touch /run/safedev/tools/new").failed(), "Read-only");
        assert_has(&world.in_box("helper").failed(), "not found");
        assert!(!world.root.join("channel/script-ran").exists());

        pin_tilt(world, "91.1");
        assert_has(&restart(world), "91.1.0 from conda-forge");
        assert_eq!(server.requests().len(), requests.len());
    });
}

#[test]
fn a_pin_that_the_channel_lacks_gets_the_nearest_version_and_a_bad_one_asks_for_nothing() {
    scenario(|world| {
        let server = channel(world, &TILT);
        world.write("package.json", "{");
        world.write(".nvmrc", "http://other.test/node.conda");
        let shown = restart(world);
        assert_has(&shown, "cannot read package.json");
        assert_has(&shown, "installs only numbered versions");
        assert_eq!(server.requests().len(), 0);

        pin_tilt(world, "91.0.7");
        assert_has(&restart(world), "91.1.0 from conda-forge stands in, since conda-forge has no");
        assert_has(&world.in_box("tilt").ok(), "tilt 91.1.0");
    });
}

#[test]
fn a_failed_install_stops_no_box_and_is_not_tried_at_each_start() {
    scenario(|world| {
        pin_tilt(world, "92");
        assert_has(&restart(world), "since cannot reach conda-forge");

        let server = channel(world, &TILT);
        let archive = world.root.join("channel/noarch/tilt-92.0.0-0.tar.bz2");
        std::fs::copy(archive.with_file_name("tilt-91.1.0-0.tar.bz2"), archive).unwrap();
        assert_has(&restart(world), "its checksum is not the one");
        let asked = server.requests().len();
        assert_has(&restart(world), "run `safedev build`");
        assert_eq!(server.requests().len(), asked);

        let project = world.client().project().clone();
        let diagnose = || safedev::toolchain::diagnose(&project.home, Some(&project));
        assert_has(diagnose()[0].as_ref().unwrap_err(), "checksum");
        publish(world, TILT[1]);
        assert_has(&world.safedev(&["build"]).ok(), "92.0.0 from conda-forge");
        assert_has(diagnose()[0].as_ref().unwrap(), "92.0.0 from conda-forge");
    });
}

#[test]
fn an_install_that_is_killed_halfway_leaves_nothing_in_the_way() {
    scenario(|world| {
        let (stalled, is_stalled) = mpsc::channel();
        TILT.iter().for_each(|package| publish(world, package));
        let folder = world.root.join("channel");
        let server = Server::start(0, move |request| {
            if request.path.contains("helper") {
                stalled.send(()).unwrap();
                loop {
                    std::thread::park();
                }
            }
            Some(("text/plain", std::fs::read(folder.join(&request.path[13..])).ok()?))
        });
        let mut build = world.command(&["build", "tilt=91"]);
        build.env("CONDA_CHANNEL_ALIAS", format!("http://registry.test:{}", server.port));
        let mut build = build.spawn().unwrap();
        is_stalled.recv().unwrap();
        build.kill().and_then(|()| build.wait()).unwrap();

        let _server = channel(world, &[]);
        assert_has(&world.safedev(&["build", "tilt=91"]).ok(), "Added tilt 91.1.0");
        assert_has(&world.in_box("tilt").ok(), "tilt 91.1.0");
    });
}

#[test]
fn build_adds_and_updates_and_clean_spares_what_is_in_use() {
    scenario(|world| {
        let _server = channel(world, &["widget 1.0 widget"]);
        world.set_config("# mine\n");
        assert_has(&world.safedev(&["build", "other::widget"]).failed(), "no package's name");
        assert_has(&world.safedev(&["build", "gadget"]).failed(), "conda-forge has no gadget");
        assert_has(&world.safedev(&["build", "widget"]).ok(), "Added widget 1.0");
        let config = world.read(world.state.join("config.toml"));
        assert!(
            config.contains("# mine") && config.contains(r#"packages = ["widget"]"#),
            "{config}"
        );
        assert_has(&world.in_box("widget").ok(), "widget 1.0");

        publish(world, "widget 2.0 widget");
        assert_has(&world.safedev(&["build"]).ok(), "Updated widget from 1.0 to 2.0");
        assert_has(&world.safedev(&["clean"]).ok(), "Kept 1 tool for running boxes");
        assert_has(&world.in_box("widget").ok(), "widget 1.0");
        assert_has(&restart(world), "widget (config.toml): 2.0");

        world.safedev(&["stop"]).ok();
        for args in [&["clean"][..], &["clean", "--all"]] {
            let said = world.safedev(args).ok();
            assert_has(&said, "KiB: the downloads and 1 tool.");
        }
        assert_has(&world.safedev(&["clean"]).ok(), "Freed 0 B");
        assert_has(&world.in_box("widget").ok(), "widget 2.0");

        world.safedev(&["stop"]).ok();
        world.set_config("[tools]\npackages = ['widget=new']\n");
        assert_has(&world.safedev(&["up"]).failed(), "line 2: `new` is no version");
    });
}

#[test]
fn downloads_use_the_hosts_proxy_and_certificates() {
    scenario(|world| {
        publish(world, "widget 1.0 widget");
        let issued = rcgen::generate_simple_self_signed(["mirror.test".to_owned()]).unwrap();
        world.write("../ca.pem", &issued.cert.pem());
        world.write("../.condarc", "channel_alias: https://ann:hunter2@mirror.test\n");
        let key = issued.signing_key.serialize_der().try_into().unwrap();
        #[expect(deprecated, reason = "the build has one provider")]
        let tls = rustls::ServerConfig::builder().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![issued.cert.der().clone()], key).unwrap());
        let (proxy, folder) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), world.root.join("channel"));
        let address = format!("http://{}", proxy.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in proxy.incoming().flatten() {
                assert_eq!(http::read(&stream).unwrap().path, "mirror.test:443");
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                let server = rustls::ServerConnection::new(tls.clone()).unwrap();
                let _ = serve_file(rustls::StreamOwned::new(server, stream), &folder);
            }
        });
        let mut build = world.command(&["build", "widget"]);
        let refusal = Outcome::of(build.env("HTTPS_PROXY", address)).failed();
        assert_has(&refusal, "certificate");
        assert_lacks(&refusal, "hunter2");
        Outcome::of(build.env("SSL_CERT_FILE", world.home.join("ca.pem"))).ok();
        assert_has(&world.in_box("widget").ok(), "widget 1.0");
    });
}

fn serve_file(stream: impl std::io::Read + Write, folder: &std::path::Path) -> std::io::Result<()> {
    use std::io::BufRead;

    let (mut stream, mut head) = (std::io::BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    let path = head.split(' ').nth(1).unwrap_or_default().trim_start_matches("/conda-forge/");
    let (status, body) = match std::fs::read(folder.join(path)) {
        Ok(body) if head.to_lowercase().contains("authorization: basic") => (200, body),
        _ => (404, Vec::new()),
    };
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    stream.get_mut().write_all(&[head.into_bytes(), body].concat())?;
    stream.get_mut().flush()
}
