//! An HTTPS server for mocks, on port 443 of every address, under a CA of the test's own.

use std::io::{self, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::http::{self, Request};
use super::{HOSTS, World};

pub struct Server(Arc<Mutex<Vec<Request>>>);

/// The status, more headers (each with its line end) and the body.
pub type Response = (u16, String, Vec<u8>);

pub fn typed(kind: &str, body: impl Into<Vec<u8>>) -> Response {
    (200, format!("Content-Type: {kind}\r\n"), body.into())
}

impl Server {
    /// The host trusts it from now on.
    #[allow(unsafe_code, deprecated)]
    pub fn start(
        world: &World,
        answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "a test's authority");
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        world.write("../ca.pem", &authority.pem());
        // SAFETY: a scenario is a process of its own, and no other thread reads the environment yet.
        unsafe { std::env::set_var("SSL_CERT_FILE", world.home.join("ca.pem")) };

        let names = HOSTS.split_whitespace().filter(|name| *name != "other.test").map(String::from);
        let (params, key) = (
            CertificateParams::new(names.collect::<Vec<_>>()).unwrap(),
            KeyPair::generate().unwrap(),
        );
        let chain = vec![params.signed_by(&key, &authority).unwrap().into()];
        let builder =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(
            builder
                .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
                .unwrap(),
        );

        let (listener, server) = (TcpListener::bind("0.0.0.0:443").unwrap(), Self(Arc::default()));
        let (requests, answer) = (server.0.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut stream =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || -> io::Result<()> {
                    loop {
                        let request = http::read(&mut stream)?;
                        requests.lock().unwrap().push(request.clone());
                        let (status, headers, body) = answer(&request);
                        let head = format!(
                            "HTTP/1.1 {status} Mock\r\n{headers}Content-Length: {}\r\n\r\n",
                            body.len()
                        );
                        stream.write_all(&[head.into_bytes(), body].concat())?;
                        if status == 101 {
                            let line = http::read(&mut stream)?.head;
                            stream.write_all(line.as_bytes())?;
                        }
                    }
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.0.lock().unwrap().clone()
    }

    /// The heads of the requests whose path starts so.
    pub fn heads(&self, path: &str) -> Vec<String> {
        self.requests()
            .into_iter()
            .filter(|it| it.path.starts_with(path))
            .map(|it| it.head)
            .collect()
    }
}
