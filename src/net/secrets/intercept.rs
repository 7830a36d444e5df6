//! A connection to a secret's host, with TLS ended on both sides so that each request can be seen.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use color_eyre::eyre::Result;
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::upgrade::{self, OnUpgrade};
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use super::mask::{Mask, Masked};
use super::{Authority, push, tls};
use crate::base::lock;
use crate::net::{Target, tunnel};

const LONGEST_HEAD: usize = 128 * 1024;

pub trait Lender: Send + Sync {
    /// Puts real values in place of the placeholders that the request may use. Gives each form in
    /// which they now go out, or the reason to refuse the request.
    fn lend(&self, request: &mut Parts)
    -> impl Future<Output = Result<Vec<String>, String>> + Send;

    fn protected_branches(&self) -> Vec<String>;

    /// Many programs hide a server's reason.
    fn refused(&self, reason: &str);
}

struct Session<L> {
    lender: L,
    target: Target,
    /// Why there is none, if the server is not who it should be.
    server: tokio::sync::Mutex<Result<SendRequest<Masked>, String>>,
    upgrades: Mutex<Option<[OnUpgrade; 2]>>,
}

pub async fn serve(
    program: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    server: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    (target, authority): (Target, &Authority),
    lender: impl Lender + 'static,
) -> Result<()> {
    let accepting = TlsAcceptor::from(authority.server_for(&target.host)?).accept(program);
    let (program, server) = tokio::join!(accepting, tls::speak_to(&target.host, server));
    let (server, ended) = match server {
        Ok((sender, ended)) => (Ok(sender), Some(ended)),
        Err(error) => (Err(format!("{target} failed: {error}")), None),
    };
    let session =
        Arc::new(Session { lender, target, server: server.into(), upgrades: Mutex::default() });
    let answer = hyper::service::service_fn(|request| {
        let session = session.clone();
        async move { Ok::<_, Infallible>(session.answer(request).await) }
    });
    let mut options = http1::Builder::new();
    options.preserve_header_case(true).auto_date_header(false).max_buf_size(LONGEST_HEAD);
    let mut serving =
        std::pin::pin!(options.serve_connection(TokioIo::new(program?), answer).with_upgrades());
    let server_left = async {
        match ended {
            Some(ended) => drop(ended.await),
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        served = &mut serving => served?,
        () = server_left => {
            // That would close a connection which is about to change its protocol.
            if session.server.try_lock().is_ok() && lock(&session.upgrades).is_none() {
                serving.as_mut().graceful_shutdown();
            }
            serving.await?;
        }
    }
    let upgrades = lock(&session.upgrades).take();
    if let Some([program, server]) = upgrades {
        let (program, server) = (TokioIo::new(program.await?), TokioIo::new(server.await?));
        tunnel::carry(program, server, &mut Default::default()).await;
    }
    Ok(())
}

impl<L: Lender> Session<L> {
    async fn answer(&self, request: Request<Incoming>) -> Response<Either<Masked, Full<Bytes>>> {
        let (status, reason) = match self.pass_on(request).await {
            Ok(response) => return response.map(Either::Left),
            Err(failure) => failure,
        };
        if status == StatusCode::FORBIDDEN {
            self.lender.refused(&reason);
        }
        let mut response = Response::new(Either::Right(format!("safedev: {reason}\n").into()));
        *response.status_mut() = status;
        for (name, value) in [(header::CONTENT_TYPE, "text/plain"), (header::CONNECTION, "close")] {
            response.headers_mut().insert(name, header::HeaderValue::from_static(value));
        }
        response
    }

    async fn pass_on(
        &self,
        mut request: Request<Incoming>,
    ) -> Result<Response<Masked>, (StatusCode, String)> {
        let (refused, failed) =
            (|why| (StatusCode::FORBIDDEN, why), |why| (StatusCode::BAD_GATEWAY, why));
        let mut server = self.server.lock().await;
        let server = server.as_mut().map_err(|reason| failed(reason.clone()))?;
        let program_upgrade = upgrade::on(&mut request);
        let (mut head, mut rest) = request.into_parts();
        // A server that hosts many sites goes by these, and would hand the secret to another one.
        let named =
            |value: &header::HeaderValue| Target::parse(value.to_str().ok()?, Some(443)).ok();
        let hosts: Vec<_> = head.headers.get_all(header::HOST).iter().map(named).collect();
        if hosts != [Some(self.target.clone())]
            || head.uri.authority().is_some()
            || head.method == Method::TRACE
        {
            return Err(refused(format!(
                "this connection is for plain requests to {} alone",
                self.target
            )));
        }
        let mut taken = None;
        if push::is_at(head.uri.path()) {
            let protected = self.lender.protected_branches();
            if !protected.is_empty() {
                taken = Some(push::check(&mut rest, &protected).await.map_err(refused)?);
            }
        }
        let secrets = self.lender.lend(&mut head).await.map_err(refused)?;
        if !secrets.is_empty() {
            // A secret could not be seen in a compressed answer.
            head.headers
                .insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static("identity"));
        }
        let request = Request::from_parts(head, Masked::new(taken, rest, Mask::default()));
        let sent = async { server.ready().await.and(Ok(server))?.send_request(request).await };
        let mut response =
            sent.await.map_err(|error| failed(format!("{} failed: {error}", self.target)))?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            *lock(&self.upgrades) = Some([program_upgrade, upgrade::on(&mut response)]);
        }
        let mask = Mask::new(secrets);
        let (mut head, rest) = response.into_parts();
        mask.blot_head(&mut head);
        Ok(Response::from_parts(head, Masked::new(None, rest, mask)))
    }
}
