//! A box that asks for too much.

use std::io::Write;

use safedev::keeper::calls::Answer;

use crate::common::{World, assert_has, eventually, scenario, wait_until};
use crate::{echo, node, serve_tcp};

fn keepers_peak_in_mib(world: &World) -> u64 {
    let status = world.read(format!("/proc/{}/status", world.keeper().as_raw_pid()));
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[test]
fn a_thousand_connections_slow_readers_and_garbage_leave_the_keeper_small_and_answering() {
    scenario(|world| {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
        let limit = rustix::process::Rlimit { current: limit, maximum: limit };
        rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
        serve_tcp(7000, echo);
        serve_tcp(7001, |mut stream| {
            loop {
                stream.write_all(&[0; 64 * 1024])?;
            }
        });
        let script = "const { connect } = require('net'), fs = require('fs');
            const many = (count, make) => Promise.all(Array.from({ length: count }, () => new Promise(make)));
            const refusal = text => done => { let heard = ''; const socket = connect(31280, '127.0.0.1');
                socket.on('data', it => heard += it).on('error', () => {}).on('close', () => done(heard)).write(text) };
            (async () => {
                await many(50, done => connect(7001, 'public.test').once('readable', done));
                await many(1000, done => connect(7000, 'public.test').once('data', done).write('x'));
                await many(50, refusal('GET / HTTP/1.1\\r\\nA: ' + 'a'.repeat(1e6)));
                console.log((await many(50, refusal('\\0\\xff garbled\\r\\n\\r\\n')))[49]);
                fs.writeFileSync('loaded', '');
                setInterval(() => fs.existsSync('seen') && process.exit(), 20);
            })()";
        std::thread::scope(|scope| {
            let load = scope.spawn(|| node(world, script));
            wait_until("the load", || world.has("loaded") || load.is_finished());
            assert_eq!(world.in_box("echo alive").ok(), "alive\n");
            let log = world.json(&["net", "log", "--limit", "2000"]);
            let is_open =
                |it: &&serde_json::Value| it["port"] == 7000 && it["bytes_sent"].is_null();
            let open = log.as_array().unwrap().iter().filter(is_open).count();
            world.write("seen", "");
            assert_has(&load.join().unwrap().ok(), "400 safedev: this is not HTTP");
            assert_eq!(open, 1000);
        });
        let peak = keepers_peak_in_mib(world);
        assert!(peak < 200, "{peak} MiB");
    });
}

#[test]
fn a_box_cannot_bury_the_user_in_questions() {
    scenario(|world| {
        world.safedev(&["up", "--network", "restricted"]).ok();
        let script = "for n in $(seq 40); do curl -s http://h$n.test/ & done; wait
            for n in $(seq 40); do curl -s http://again$n.test/; done; echo fini''shed; read -r _";
        let terminal = world.terminal(&["run", "bash", "-c", script]);
        let mut answered = std::collections::BTreeSet::new();
        eventually("the box to give up", || {
            let waiting = world.client().state().unwrap().approvals;
            assert!(waiting.len() <= 8);
            for question in waiting {
                answered.insert(question.id);
                let _ =
                    world.client().call(Answer { approval: question.id, choice: question.safe });
            }
            terminal.text().contains("finished").then_some(())
        });
        assert!((1..=12).contains(&answered.len()), "{} questions", answered.len());
        assert_has(&terminal.raw_output(), "asked too often");
    });
}
