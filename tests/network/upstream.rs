//! A company's proxy, which the host's environment names.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use crate::common::http::{self, Server};
use crate::common::{Outcome, World, assert_has, assert_lacks, scenario};
use crate::{get, get_directly, serve_tcp};

/// Leads every tunnel to port 80. Gives all that it has been asked.
fn company_proxy(world: &World, address: &str) -> Arc<Mutex<String>> {
    let asked = Arc::<Mutex<String>>::default();
    let record = asked.clone();
    serve_tcp(3128, move |mut client| {
        let request = http::read(&client)?;
        *record.lock().unwrap() += &request.head;
        if !request.path.contains(".test") {
            client.write_all(b"HTTP/1.1 403 No registry here\r\n\r\n")?;
        } else if request.head.starts_with("CONNECT") {
            let server = TcpStream::connect("127.0.0.1:80")?;
            client.write_all(b"HTTP/1.0 200 OK\r\nVia: company\r\n\r\n")?;
            let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::io::copy(&mut &server, &mut client)?;
        } else {
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")?;
        }
        client.shutdown(std::net::Shutdown::Write)?;
        let mut more = String::new();
        client.read_to_string(&mut more)?;
        *record.lock().unwrap() += &more;
        Ok(())
    });
    let variables =
        [("HTTPS_PROXY", address), ("http_proxy", address), ("NO_PROXY", ".files.test")];
    Outcome::of(world.command(&["up"]).envs(variables)).ok();
    asked
}

#[test]
fn it_is_used_after_policy_and_its_password_stays_on_the_host() {
    scenario(|world| {
        let _server = Server::saying(80, "served");
        let asked = company_proxy(world, "http://ann:p%40ss@private.test:3128");
        // Only the company's proxy can resolve this one.
        assert_eq!(get(world, "http://outside.test/").ok(), "served");
        assert_eq!(get_directly(world, "http://public.test/").ok(), "served");
        assert_eq!(get(world, "http://files.test/").ok(), "served");
        world.safedev(&["net", "deny", "other.test"]).ok();
        for refused in ["other.test", "private.test", "rebound.test"] {
            get(world, &format!("http://{refused}/")).failed();
        }

        let asked = asked.lock().unwrap().clone();
        assert_has(&asked, "CONNECT outside.test:80 ");
        assert_has(&asked, "CONNECT public.test:80 ");
        assert_has(&asked, "Proxy-Authorization: Basic YW5uOnBAc3M=");
        for direct in ["files.test", "other.test", "private.test", "rebound.test"] {
            assert_lacks(&asked, direct);
        }
        let in_box = world.in_box("env; grep -rh '' /run/safedev/provided/npmrc").ok();
        assert_lacks(&(in_box + &world.safedev(&["net", "log"]).ok()), "p%40ss");
    });
}

#[test]
fn a_second_request_cannot_ride_along_past_policy() {
    scenario(|world| {
        let asked = company_proxy(world, "private.test:3128");
        let script = r"exec 3<>/dev/tcp/127.0.0.1/31280
            printf 'POST http://public.test/a HTTP/1.1\r\nContent-Length: 2\r\n\r\nhiGET http://denied.test/ HTTP/1.1\r\n\r\n' >&3
            cat <&3";
        assert_has(&world.in_box(script).ok(), "proxied");
        let asked = asked.lock().unwrap().clone();
        assert_has(&asked, "POST http://public.test:80/a HTTP/1.1");
        assert_lacks(&asked, "denied.test");
    });
}

#[test]
fn one_that_cannot_be_used_is_not_gone_around() {
    scenario(|world| {
        let server = Server::saying(80, "served");
        company_proxy(world, "socks5://private.test:3128");
        assert_has(&get(world, "http://public.test/").stdout, "is not an http:// proxy");
        assert!(server.requests().is_empty());
    });
}
