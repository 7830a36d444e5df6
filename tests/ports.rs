//! Servers in the box, reached from the host.
#![cfg(test)]

mod common;

use std::net::{TcpListener, TcpStream};

use common::{World, assert_has, eventually, scenario, wait_until};
use safedev::keeper::calls::Answer;

fn serve(world: &World, port: u16) {
    let server =
        format!("require('http').createServer((_, to) => to.end('from the box')).listen({port})");
    world.in_box(&format!("node -e \"{server}\" >/dev/null 2>&1 & echo $! > /tmp/server")).ok();
}

fn host_port(world: &World, guest: u16) -> Option<u16> {
    world
        .client()
        .state()
        .unwrap()
        .ports
        .iter()
        .find(|port| port.guest == guest)
        .map(|port| port.host)
}

fn get(world: &World, port: u16) -> String {
    world.on_host(&format!("curl -sS http://localhost:{port}/")).ok()
}

#[test]
fn a_server_is_forwarded_to_the_loopback_only_and_for_as_long_as_it_listens() {
    scenario(|world| {
        serve(world, 5173);
        assert_eq!(eventually("the forward", || host_port(world, 5173)), 5173);
        assert_eq!(get(world, 5173), "from the box");
        assert_eq!(
            world.json(&["ps"])[0]["ports"],
            serde_json::json!([{ "guest": 5173, "host": 5173, "program": "node" }])
        );
        assert!(TcpStream::connect("10.9.0.1:5173").is_err());

        world.in_box("kill $(cat /tmp/server)").ok();
        wait_until("the forward to end", || TcpListener::bind("127.0.0.1:5173").is_ok());
    });
}

#[test]
fn a_taken_port_gets_another_and_a_pinned_one_stays_put() {
    scenario(|world| {
        let _taken = TcpListener::bind("0.0.0.0:3000").unwrap();
        serve(world, 3000);
        assert_eq!(eventually("the forward", || host_port(world, 3000)), 3001);
        assert_has(&format!("{:?}", world.client().state().unwrap().notices), "port 3000 is taken");
        assert_has(&world.safedev(&["port", "add", "3000"]).failed(), "cannot use port 3000");

        world.safedev(&["port", "add", "3000", "4000"]).ok();
        wait_until("the pinned forward", || host_port(world, 3000) == Some(4000));
        assert_eq!(get(world, 4000), "from the box");
        assert_has(&world.safedev(&["port", "list"]).ok(), "3000  localhost:4000");
        world.safedev(&["port", "rm", "3000"]).ok();
        wait_until("the forward to end", || TcpStream::connect("127.0.0.1:4000").is_err());
    });
}

#[test]
fn a_services_port_and_any_port_in_locked_mode_ask_first() {
    scenario(|world| {
        for (mode, port) in [("normal", 5432), ("locked", 5173)] {
            world.safedev(&["up", "--mode", mode, "--backend", &common::backend()]).ok();
            serve(world, port);
            let is_about_it = |title: &str| title.contains(&port.to_string());
            let question = eventually("the question", || {
                world
                    .client()
                    .state()
                    .unwrap()
                    .approvals
                    .into_iter()
                    .find(|it| is_about_it(&it.title))
            });
            assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
            world.client().call(Answer { approval: question.id, choice: 0 }).unwrap();
            assert_eq!(
                get(world, eventually("the forward", || host_port(world, port))),
                "from the box"
            );
        }
    });
}
