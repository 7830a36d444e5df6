//! The host's own HTTPS connections, on which secrets travel.

use std::sync::{Arc, LazyLock};

use color_eyre::eyre::{OptionExt, Result, ensure};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Bytes};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;

use crate::net::upstream::Upstreams;
use crate::net::{Host, Target, tunnel};
use crate::toolchain::certificates;
use crate::toolchain::npmrc::Npmrc;

const LONGEST_ANSWER: usize = 1 << 20;

/// Trusts what the host trusts, and so no box's authority.
static CLIENT: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> =
    LazyLock::new(|| certificates::client_config(Npmrc::of_host(None).cafile).map(Arc::new));

/// Gives the way to send requests, and a task that ends with the connection.
pub(super) async fn speak_to<B>(
    host: &Host,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<(SendRequest<B>, JoinHandle<hyper::Result<()>>)>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let name = match host {
        Host::Name(name) => ServerName::try_from(name.clone())?,
        Host::Address(address) => (*address).into(),
    };
    let stream = TlsConnector::from(CLIENT.clone()?).connect(name, stream).await?;
    let (sender, connection) =
        http1::Builder::new().preserve_header_case(true).handshake(TokioIo::new(stream)).await?;
    Ok((sender, tokio::spawn(connection.with_upgrades())))
}

/// A request of SafeDev's own, which no box has a say in.
pub async fn post(
    url: &str,
    body: &serde_json::Value,
    upstreams: &Upstreams,
) -> Result<serde_json::Value> {
    let (target, url) = (Target::of_url(url).ok_or_eyre("not a URL")?, url::Url::parse(url)?);
    let addresses = target.resolve().await;
    let stream = match upstreams.serving(&target, addresses.as_deref().unwrap_or_default(), false) {
        Some(upstream) => upstream.tunnel_to(&target).await?,
        None => tunnel::connect(&addresses?).await?,
    };
    let request = Request::post(url.path()).header(header::HOST, url.authority());
    let request = request
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::USER_AGENT, "safedev");
    let request = request.body(Full::new(Bytes::from(body.to_string())))?;
    let answer = speak_to(&target.host, stream).await?.0.send_request(request).await?;
    ensure!(answer.status().is_success(), "{target} answered {}", answer.status());
    let body = Limited::new(answer.into_body(), LONGEST_ANSWER).collect().await;
    Ok(serde_json::from_slice(&body.ok().ok_or_eyre("its answer was cut short")?.to_bytes())?)
}
