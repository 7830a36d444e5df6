//! A large download from a server of the benchmark's own.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Stdio;

use color_eyre::eyre::Result;

use crate::Bench;

const MEBIBYTES: usize = 1024;

pub fn measure(bench: &Bench) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (port, free) =
        (listener.local_addr()?.port(), TcpListener::bind("127.0.0.1:0")?.local_addr()?);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (block, head) = (
                vec![0; 1 << 20],
                format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", MEBIBYTES << 20),
            );
            let asked = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(head.as_bytes()));
            let _ = asked.and_then(|()| (0..MEBIBYTES).try_for_each(|_| stream.write_all(&block)));
        }
    });
    let settings =
        format!("Listen 127.0.0.1\nPort {}\nLogLevel Critical\nTimeout 60\n", free.port());
    std::fs::write(bench.scratch.join("tinyproxy"), settings)?;
    let tinyproxy = bench.command("tinyproxy -d -c ../tinyproxy").stderr(Stdio::null()).spawn();

    let get = format!("curl -sSf -o /dev/null --proxytunnel --noproxy '' http://localhost:{port}/");
    let (own, proxied, direct) =
        (format!("safedev run {get}"), format!("{get} -x {free}"), format!("{get} -x ''"));
    let peers = [("tinyproxy", "", &*proxied), ("direct", "", &direct)];
    let measured = bench.shell(&format!("safedev net allow localhost:{port}; {own}"));
    let measured =
        measured.and_then(|()| bench.compare("1 GiB through a tunnel", 5, ("", &own), &peers));
    if let Ok(mut tinyproxy) = tinyproxy {
        tinyproxy.kill().and_then(|()| tinyproxy.wait())?;
    }
    measured
}
