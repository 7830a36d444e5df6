//! Modes, rules, questions and the log.

use std::io::Read;
use std::net::TcpListener;

use crate::common::http::Server;
use crate::common::{Outcome, assert_has, assert_lacks, scenario, wait_until};
use crate::{get, get_directly};

#[test]
fn public_hosts_are_reached_and_logged_without_secrets() {
    scenario(|world| {
        let _server = Server::saying(80, "served");
        assert_eq!(get(world, "http://Public.TEST./path?token=secret").ok(), "served");
        assert_eq!(world.in_box("curl -sS --proxytunnel http://198.51.100.7/").ok(), "served");
        let of_the_runs = || {
            let mut log = world.json(&["net", "log"]).as_array().unwrap().clone();
            log.retain(|entry| !entry["action"].is_null());
            log
        };
        wait_until("the last entry to close", || {
            of_the_runs()[1]["bytes_received"].as_u64() > Some(6)
        });

        let log = of_the_runs();
        assert_eq!(
            [&log[0]["host"], &log[0]["verdict"], &log[1]["host"]],
            ["public.test", "allowed", "198.51.100.7"]
        );
        assert_eq!([&log[0]["action"], &log[0]["port"]], [1, 80]);
        assert_lacks(&world.read(world.client().project().dir().join("network.jsonl")), "secret");
    });
}

#[test]
fn private_addresses_and_this_machine_are_refused_with_the_rule_that_allows_them() {
    scenario(|world| {
        let server = Server::saying(8000, "served");
        for (host, rule) in [
            ("private.test", "10.9.0.8:8000"),
            ("[::ffff:10.9.0.8]", "10.9.0.8:8000"),
            ("localhost", "localhost:8000"),
            ("rebound.test", "localhost:8000"),
            ("0x7f.1", "localhost:8000"),
            ("198.51.100.1", "localhost:8000"),
        ] {
            let refusal = get(world, &format!("http://{host}:8000/"));
            assert_has(&refusal.stdout, &format!("safedev net allow {rule}"));
            assert_has(&refusal.failed(), &format!("safedev net allow {rule}"));
        }
        world.safedev(&["net", "allow", "private.test"]).ok();
        get(world, "http://private.test:8000/").failed();
        assert!(server.requests().is_empty());

        world.safedev(&["net", "allow", "10.9.0.0/24:8000"]).ok();
        assert_eq!(get(world, "http://private.test:8000/").ok(), "served");
        world.safedev(&["net", "allow", "localhost:8000"]).ok();
        assert_eq!(world.in_box("curl -sS http://localhost:8000/").ok(), "served");
        world.safedev(&["net", "forget", "localhost:8000"]).ok();
        world.in_box("curl -fsS http://localhost:8000/").failed();
    });
}

#[test]
fn held_connections_share_one_question_and_then_go_on() {
    scenario(|world| {
        let _server = Server::saying(8000, "served;");
        let script = "for _ in 1 2 3; do curl -sS http://private.test:8000/ & done; wait";
        let mut terminal = world.terminal(&["run", "bash", "-c", script]);
        terminal.wait_for("Allow a connection to private.test:8000?");
        terminal.wait_for("Choose");
        terminal.press("p\r");
        terminal.wait_for("served;served;served;");
        assert_eq!(
            (terminal.exit_status(), terminal.raw_output().matches("Choose").count()),
            (0, 1)
        );
        assert_eq!(world.client().project().state.allow, ["10.9.0.8:8000"]);
    });
}

#[test]
fn an_answer_for_all_projects_goes_into_the_config_as_the_user_keeps_it() {
    scenario(|world| {
        let _server = Server::saying(8000, "served");
        world.write("../dotfiles/config.toml", "# mine\n[network]\ndeny = ['ads.test'] # always\n");
        world.on_host("mkdir -p $SAFEDEV_HOME; ln -s ~/dotfiles/config.toml $SAFEDEV_HOME").ok();
        let terminal = world.terminal(&["run", "curl", "--noproxy", "*", "private.test:8000"]);
        terminal.wait_for("Choose");
        terminal.press("a\r");
        terminal.wait_for("served");
        let kept = "# mine\n[network]\ndeny = ['ads.test'] # always\n";
        assert_eq!(
            world.read("../dotfiles/config.toml"),
            format!("{kept}allow = [\"10.9.0.8:8000\"]\n")
        );

        let mut in_other = world.command(&["run", "curl", "-sf", "private.test:8000"]);
        assert_eq!(Outcome::of(in_other.current_dir(world.add_repo("other"))).ok(), "served");
        assert_has(&world.safedev(&["net", "forget", "10.9.0.8:8000"]).failed(), "--all-projects");
        world.safedev(&["net", "forget", "10.9.0.8:8000", "--all-projects"]).ok();
        Outcome::of(&mut in_other).failed();
    });
}

#[test]
fn a_rule_that_is_made_meanwhile_answers_a_waiting_question() {
    scenario(|world| {
        let _server = Server::saying(80, "served");
        world.safedev(&["up", "--mode", "locked", "--backend", &crate::common::backend()]).ok();
        let mut terminal = world.terminal(&["run", "curl", "-s", "public.test"]);
        terminal.wait_for("Allow a connection to public.test:80?");
        world.safedev(&["net", "allow", "*.test"]).ok();
        terminal.wait_for("served");
        assert_eq!(terminal.exit_status(), 0);
    });
}

#[test]
fn trusted_mode_opens_the_lan_and_not_this_machine() {
    scenario(|world| {
        let _server = Server::saying(8000, "served");
        world.safedev(&["up", "--mode", "trusted"]).ok();
        assert_eq!(get_directly(world, "http://private.test:8000/").ok(), "served");
        assert_has(&get_directly(world, "http://10.9.0.1:8000/").failed(), "localhost:8000");
    });
}

#[test]
fn several_netless_boxes_share_one_local_server() {
    scenario(|world| {
        let _servers = [Server::saying(8899, "model"), Server::saying(80, "public")];
        world.set_config("[network]\nallow = ['localhost:8899']\n");
        for repo in ["a", "b", "c"].map(|name| world.add_repo(name)) {
            Outcome::of(world.command(&["up", "--network", "none"]).current_dir(&repo)).ok();
            let script = "curl -sf localhost:8899; curl -sf --noproxy '*' public.test";
            let outcome =
                Outcome::of(world.command(&["run", "sh", "-c", script]).current_dir(&repo));
            assert_eq!(outcome.stdout, "model");
        }
    });
}

#[test]
fn a_deny_rule_applies_at_once_to_open_connections_too() {
    scenario(|world| {
        let listener = TcpListener::bind("0.0.0.0:9000").unwrap();
        let mut waiting =
            world.command(&["run", "curl", "-s", "http://public.test:9000/"]).spawn().unwrap();
        let (mut connection, _) = listener.accept().unwrap();
        world.set_config("[network]\ndeny = ['*.test']\n");
        connection.read_to_end(&mut Vec::new()).unwrap();
        assert!(!waiting.wait().unwrap().success());
        assert_has(&get(world, "http://public.test:9000/").stdout, "deny *.test");
    });
}

#[test]
fn a_restricted_or_shut_network_opens_only_what_the_user_names() {
    scenario(|world| {
        let _server = Server::saying(80, "served");
        world.safedev(&["net", "allow", "http://public.test/"]).ok();
        for network in ["restricted", "none"] {
            world.safedev(&["up", "--network", network]).ok();
            assert_eq!(get(world, "http://public.test/").ok(), "served");
            assert_has(
                &get(world, "http://other.test/").failed(),
                "safedev net allow other.test:80",
            );
        }
    });
}

#[test]
fn the_hosts_certificates_come_along_without_its_keys() {
    scenario(|world| {
        let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=public.test \
            -addext subjectAltName=DNS:public.test -keyout ../key -out ../cert && cat ../key ../cert > ../both.pem";
        world.on_host(make).ok();
        let serve = ["s_server", "-quiet", "-www", "-accept", "443", "-cert", "both.pem"];
        let mut server = std::process::Command::new("openssl")
            .args(serve)
            .current_dir(&world.home)
            .spawn()
            .unwrap();
        wait_until("the server", || std::net::TcpStream::connect("127.0.0.1:443").is_ok());

        let untrusted = get(world, "https://public.test/");
        world.safedev(&["stop"]).ok();
        Outcome::of(world.command(&["up"]).env("SSL_CERT_FILE", world.home.join("both.pem"))).ok();
        let trusted = get(world, "https://public.test/");
        server.kill().and_then(|()| server.wait()).unwrap();
        assert_has(&untrusted.failed(), "certificate");
        assert_has(&trusted.ok(), "s_server");
        assert_lacks(&world.in_box("cat $SSL_CERT_FILE").ok(), "PRIVATE KEY");
    });
}
