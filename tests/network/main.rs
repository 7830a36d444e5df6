//! The box's way out, in a network namespace whose every address is the test's own.
#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
mod load;
mod policy;
mod programs;
mod services;
mod upstream;

use std::net::{TcpListener, TcpStream};

use common::{Outcome, World};

/// Through the HTTP proxy.
fn get(world: &World, url: &str) -> Outcome {
    world.safedev(&["run", "curl", "-sS", "--fail-with-body", "--noproxy", "", url])
}

/// As a program that knows of no proxy.
fn get_directly(world: &World, url: &str) -> Outcome {
    world.safedev(&["run", "curl", "-sS", "--fail-with-body", "--noproxy", "*", url])
}

fn node(world: &World, script: &str) -> Outcome {
    world.safedev(&["run", "node", "--no-warnings", "-e", script])
}

/// Gives each connection to the port a thread.
fn serve_tcp(port: u16, serve: impl Fn(TcpStream) -> std::io::Result<()> + Clone + Send + 'static) {
    let listener = TcpListener::bind(("0.0.0.0", port)).unwrap();
    rustix::net::listen(&listener, 4096).unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(stream));
        }
    });
}

fn echo(stream: TcpStream) -> std::io::Result<()> {
    std::io::copy(&mut &stream, &mut &stream).map(drop)
}
