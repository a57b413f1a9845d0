//! Connections to the provider, each with a small buffer of a fixed size.
//!
//! `reqwest` would do all of this, but lets a connection's buffer grow to 400 kB when a stream comes faster than
//! it is relayed. Only HTTP/1.1 is spoken: over HTTP/2 the streams would share one connection's limit on their
//! number, and one window, which a few clients that stop reading would fill.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::{Body, BodyDataStream};
use axum::http::{HeaderMap, Request, StatusCode, Uri};
use bytes::Bytes;
use futures_util::StreamExt;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::crypto::ring;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, timeout, timeout_at};

use super::refusal::Refusal;

/// A reply's headers must fit, and Node's clients take no more either.
const BUFFER: usize = 16 << 10;
/// A model can think for a long time before its next byte.
const LONGEST_SILENCE: Duration = Duration::from_secs(3600);

pub struct Transport(Box<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>);

impl Transport {
    /// Trusts the platform's roots, and goes through the proxy that the environment names for this address.
    pub fn to(address: &Uri) -> Result<Self> {
        let proxy = Matcher::from_env().intercept(address);
        let has_tls =
            proxy.iter().map(|proxy| proxy.uri()).chain([address]).any(|leg| leg.scheme_str() == Some("https"));
        #[expect(deprecated, reason = "reqwest and object_store bring this provider, and one is enough")]
        let provider = ring::default_provider();
        let tls = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
        let tls = match has_tls {
            true => tls.with_native_roots().context("cannot check the upstream's certificate")?,
            false => tls.with_root_certificates(RootCertStore::empty()),
        };
        let (tls, mut tcp) = (tls.with_no_client_auth(), HttpConnector::new());
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(15)));
        tcp.set_connect_timeout(Some(Duration::from_secs(20)));
        let direct = HttpsConnector::from((tcp, tls.clone()));
        let Some(proxy) = proxy else { return Ok(Self::over(direct)) };
        let tunnel = Tunnel::new(proxy.uri().clone(), direct);
        let tunnel = proxy.basic_auth().into_iter().cloned().fold(tunnel, Tunnel::with_auth);
        Ok(Self::over(HttpsConnector::from((tunnel, tls))))
    }

    fn over(connector: impl Connect + Clone + Send + Sync + 'static) -> Self {
        let mut builder = Client::builder(TokioExecutor::new());
        let client = builder.pool_timer(TokioTimer::new()).http1_read_buf_exact_size(BUFFER).build(connector);
        Self(Box::new(move |request| client.request(request)))
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Incoming, Refusal> {
        let response = timeout(LONGEST_SILENCE, self.0(request)).await.map_err(silent)?.map_err(failed)?;
        let (head, body) = response.into_parts();
        let body = Body::new(body).into_data_stream();
        Ok(Incoming { status: head.status, headers: head.headers, body, last_heard: Instant::now() })
    }
}

/// A reply of the provider's, whose body is still to come.
pub struct Incoming {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: BodyDataStream,
    last_heard: Instant,
}

impl Incoming {
    /// The next bytes. Dropping the future loses none.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Refusal> {
        let chunk = timeout_at(self.last_heard + LONGEST_SILENCE, self.body.next()).await.map_err(silent)?;
        self.last_heard = Instant::now();
        chunk.transpose().map_err(|error| failed(error.into_inner()))
    }

    pub fn into_body(self) -> Body {
        let next = async |mut reply: Self| match reply.chunk().await {
            Ok(chunk) => Ok(chunk.map(|chunk| (chunk, reply))),
            Err(refusal) => Err(refusal.message),
        };
        Body::from_stream(futures_util::stream::try_unfold(self, next))
    }
}

fn silent(_: tokio::time::error::Elapsed) -> Refusal {
    Refusal::new(StatusCode::GATEWAY_TIMEOUT, "the upstream has sent nothing for an hour")
}

fn failed(error: impl Into<axum::BoxError>) -> Refusal {
    Refusal::bad_gateway(format_args!("the upstream failed: {:#}", anyhow::Error::from_boxed(error.into())))
}
