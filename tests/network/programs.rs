//! Programs that ignore the proxy variables, and protocols that are not plain HTTP.

use std::io::{BufRead, BufReader, Write};
use std::net::UdpSocket;
use std::sync::{Arc, Mutex, mpsc};

use crate::common::http::{self, Server};
use crate::common::{self, assert_has, assert_lacks, scenario};
use crate::{echo, get, get_directly, node, serve_tcp};

#[test]
fn nodes_fetch_and_a_client_of_any_port_get_through_and_are_logged_by_name() {
    scenario(|world| {
        let _server = Server::saying(80, "served");
        serve_tcp(7000, |mut stream| stream.write_all(b"the server speaks first"));
        let fetch = "fetch('http://public.test/').then(it => it.text()).then(console.log)";
        assert_eq!(node(world, fetch).ok(), "served\n");
        for host in ["Files.test", "198.51.100.7"] {
            let said = world.in_box(&format!("cat < /dev/tcp/{host}/7000")).ok();
            assert_eq!(said, "the server speaks first");
        }
        let log = world.safedev(&["net", "log"]).ok();
        for entry in [["public.test", "80"], ["files.test", "7000"], ["198.51.100.7", "7000"]] {
            let has_it = |line: &str| line.split_whitespace().skip(3).take(2).eq(entry);
            assert!(log.lines().any(has_it), "{entry:?} is not in:\n{log}");
        }
    });
}

#[test]
fn git_over_ssh_and_java_get_through() {
    scenario(|world| {
        common::need("ssh");
        let (tell, greetings) = mpsc::channel();
        serve_tcp(22, move |mut stream| {
            stream.write_all(b"SSH-2.0-mock\r\n")?;
            let _ = tell.send(BufReader::new(stream).lines().next().unwrap()?);
            Ok(())
        });
        world.in_box("git ls-remote git@public.test:shop.git").failed();
        assert_has(&greetings.try_recv().unwrap(), "SSH-2.0-OpenSSH");

        if !common::is_native() {
            return;
        } else if !std::path::Path::new("/usr/bin/java").exists() {
            return common::cannot_run("it needs a JDK");
        }
        let _server = Server::saying(80, "served");
        let program = r#"class Get { public static void main(String[] url) throws Exception {
            new java.net.URL(url[0]).openStream().transferTo(System.out); System.out.flush(); } }"#;
        world.write("Get.java", program);
        assert_eq!(world.in_box("/usr/bin/java Get.java http://public.test/").ok(), "served");
    });
}

#[test]
fn a_refused_program_hears_the_rule_whatever_it_speaks() {
    scenario(|world| {
        let server = Server::saying(8000, "served");
        let rule = "safedev net allow 10.9.0.8:8000";
        assert_has(&get_directly(world, "http://private.test:8000/").stdout, rule);
        let raw = world.in_box("cat < /dev/tcp/10.9.0.8/8000");
        assert_eq!(raw.stdout, "");
        assert_has(&raw.stderr, rule);
        assert_has(&world.safedev(&["net", "log"]).ok(), rule);
        let unknown = world.in_box("cat < /dev/tcp/nowhere.test/8000").stderr;
        assert_has(&unknown, "nowhere.test:8000 failed");
        assert!(server.requests().is_empty());
    });
}

#[test]
fn no_query_leaves_for_a_name_that_policy_refuses() {
    scenario(|world| {
        let (resolver, queries) =
            (UdpSocket::bind("127.0.0.1:53").unwrap(), Arc::<Mutex<String>>::default());
        let seen = queries.clone();
        std::thread::spawn(move || {
            let mut packet = [0; 512];
            while let Ok((length, from)) = resolver.recv_from(&mut packet) {
                *seen.lock().unwrap() += &String::from_utf8_lossy(&packet[..length]);
                let (mut answer, is_text) = (packet[..length].to_vec(), packet[length - 3] == 16);
                (answer[2], answer[7]) = (0x81, is_text.into());
                answer.extend(
                    is_text
                        .then_some(b"\xc0\x0c\0\x10\0\x01\0\0\0\0\0\x05\x04real")
                        .into_iter()
                        .flatten(),
                );
                resolver.send_to(&answer, from).unwrap();
            }
        });
        let look_up = |name: &str| {
            get(world, &format!("http://{name}/"));
            get_directly(world, &format!("http://{name}/"));
            let text =
                format!("require('dns').resolveTxt('{name}', (_, it) => console.log(`${{it}}`))");
            node(world, &text).ok()
        };

        assert_eq!(look_up("control.open.test"), "real\n");
        world.safedev(&["net", "deny", "*.denied.test"]).ok();
        assert_eq!(look_up("secret.denied.test"), "undefined\n");
        for network in ["restricted", "none"] {
            world.safedev(&["up", "--network", network]).ok();
            assert_eq!(look_up("secret.open.test"), "undefined\n");
            assert_has(&world.in_box("getent hosts secret.open.test").ok(), "198.18.");
        }
        world.safedev(&["net", "allow", "*.db.test:27017"]).ok();
        assert_eq!(look_up("cluster.db.test"), "real\n");
        let queries = queries.lock().unwrap().clone();
        assert_has(&queries, "control");
        assert_lacks(&queries, "secret");
    });
}

#[test]
fn an_upgraded_connection_and_a_streamed_answer_pass_as_they_come() {
    scenario(|world| {
        serve_tcp(80, |mut stream| {
            let request = http::read(&stream)?;
            assert_has(&request.head, "Connection: Upgrade");
            stream.write_all(
                b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
            )?;
            echo(stream)
        });
        // Each side waits for the other, so anything that held bytes back would hang it.
        let script = "const upgrade = where => new Promise(done => require('http')
            .get({ ...where, headers: { Connection: 'Upgrade', Upgrade: 'websocket' } })
            .on('upgrade', (_, socket) => { let left = 3; socket.write('\\x81');
                socket.on('data', bytes => left-- ? socket.write(bytes) : done(bytes.toString('hex'))) }));
            Promise.all([{ host: 'public.test' }, { port: 31280, path: 'http://public.test/' }].map(upgrade))
                .then(echoes => { console.log(`${echoes}`); process.exit() })";
        assert_eq!(node(world, script).ok(), "c281,c281\n");
    });
}
