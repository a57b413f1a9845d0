//! The gateway's memory while 500 streams are open at once, as they grow ten times longer. Needs Linux.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::HeaderMap;
use futures_util::{StreamExt, future, stream};
use tokio::sync::Barrier;

use crate::script::{Api, shell, text};
use crate::{Gateway, call_id, command, start_upstream};

const STREAMS: usize = 500;
const API: Api = Api::Chat;
/// Characters in each text event.
const PIECE: usize = 200;

/// No stream gets past its first event until all are open.
async fn answer(State(all_open): State<Arc<Barrier>>, headers: HeaderMap, _body: Bytes) -> Body {
    let [number, length] = ["x-number", "x-events"]
        .map(|name| headers[name].to_str().ok().and_then(|n| n.parse().ok()).expect("a number"));
    let parts = [text(&"word ".repeat(PIECE / 5)), shell(&call_id(number), &command(number))];
    let events: Vec<Bytes> = API.events(&parts, PIECE).into_iter().map(Bytes::from).collect();
    let waiting = stream::once(async move { all_open.wait().await }).map(|_| Bytes::new());
    let rest = std::iter::repeat_n(events[1].clone(), length).chain(events[2..].to_vec());
    Body::from_stream(
        stream::iter([events[0].clone()]).chain(waiting).chain(stream::iter(rest)).map(Ok::<_, Infallible>),
    )
}

fn peak_mebibytes(gateway: &Gateway) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.child.id()))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

pub async fn run() -> Result<()> {
    let upstream =
        start_upstream(axum::Router::new().fallback(answer).with_state(Arc::new(Barrier::new(STREAMS)))).await?;
    println!("{STREAMS} streams at once, sent as fast as they can be, in waves through one gateway");
    println!("{:9}{:>14}{:>12}{:>12}", "mode", "events each", "MB relayed", "peak MiB");
    for mode in ["audit", "enforce"] {
        let gateway = Gateway::start(&upstream, mode)?;
        let client = reqwest::Client::builder().no_proxy().build()?;
        println!("{mode:9}{:>14}{:>12}{:>12.0}", "idle", 0, peak_mebibytes(&gateway)?);
        for (wave, events) in [30, 300, 300, 3000].into_iter().enumerate() {
            let read = async |number: usize| {
                let sending =
                    client.post(format!("{}{}", gateway.url, API.path())).body(API.request("Go on.", true).to_string());
                let mut reply =
                    sending.header("x-number", number).header("x-events", events).send().await?.error_for_status()?;
                let (mut bytes, mut ending) = (0, Vec::new());
                while let Some(chunk) = reply.chunk().await? {
                    bytes += chunk.len();
                    ending.drain(..ending.len().saturating_sub(1000));
                    ending.extend_from_slice(&chunk[chunk.len().saturating_sub(1000)..]);
                }
                ensure!(String::from_utf8_lossy(&ending).contains("not_flagged"), "a stream ended without its verdict");
                Ok(bytes)
            };
            let bytes: usize =
                future::try_join_all((wave * STREAMS..).take(STREAMS).map(read)).await?.into_iter().sum();
            println!("{mode:9}{events:>14}{:>12}{:>12.0}", bytes / 1_000_000, peak_mebibytes(&gateway)?);
        }
    }
    Ok(())
}
