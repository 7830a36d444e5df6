//! A small HTTP server for mocks. It listens on every address of the test's own network.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// The request line and the headers.
    pub head: String,
    pub body: Vec<u8>,
}

pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// The type and the body. `None` is a 404.
pub type Response = Option<(&'static str, Vec<u8>)>;

impl Server {
    /// Port 0 is any.
    pub fn start(port: u16, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind(("0.0.0.0", port)).unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || -> io::Result<()> {
                    let request = read(&stream)?;
                    requests.lock().unwrap().push(request.clone());
                    let found = answer(&request);
                    let status = if found.is_some() { "200 OK" } else { "404 Not Found" };
                    let (kind, body) = found.unwrap_or(("application/json", b"{}".into()));
                    let headers = format!("Content-Type: {kind}\r\nContent-Length: {}", body.len());
                    let head =
                        format!("HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n");
                    (&stream).write_all(&[head.into_bytes(), body].concat())
                });
            }
        });
        server
    }

    /// Answers everything with this text.
    pub fn saying(port: u16, text: &'static str) -> Self {
        Self::start(port, move |_| Some(("text/plain", text.into())))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn read(stream: impl Read) -> io::Result<Request> {
    let (mut reader, mut head) = (BufReader::with_capacity(1, stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Request { path: head.split(' ').nth(1).unwrap_or_default().into(), head, body })
}
