//! The time that the gateway adds. Each request is sent both directly and through it, and the
//! upstream answers at once, so none of the gateway's work hides behind a model's.

use std::time::Instant;

use anyhow::{Result, ensure};
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use serde_json::json;

use crate::script::{APIS, Api, shell, text};
use crate::{Gateway, call_id, command, percentiles, start_upstream};

const REQUESTS: usize = 600;

async fn answer(uri: Uri, headers: HeaderMap, _body: Bytes) -> ([(&'static str, &'static str); 1], String) {
    let api = APIS.into_iter().find(|api| api.path() == uri.path()).expect("a known path");
    let number = headers["x-number"].to_str().ok().and_then(|number| number.parse().ok()).expect("a number");
    let parts = [
        text("I will look at how the checkout handles an empty cart first."),
        shell(&call_id(number), &command(number)),
    ];
    match headers["x-stream"] == "true" {
        true => ([("content-type", "text/event-stream")], api.events(&parts, 8).concat()),
        false => ([("content-type", "application/json")], api.whole(&parts).to_string()),
    }
}

pub async fn run() -> Result<()> {
    let upstream = start_upstream(axum::Router::new().fallback(answer)).await?;
    println!(
        "Milliseconds added to a direct request; {REQUESTS} requests a row, each answered by text and a shell call"
    );
    println!("{:9}{:11}{:8}{:>10}{:>8}{:>8}{:>8}", "mode", "API", "stream", "mean KB", "direct", "median", "p99");
    let mut number = 0;
    for (mode, turns) in [("audit", 10), ("enforce", 10), ("enforce", 150)] {
        let gateway = Gateway::start(&upstream, mode)?;
        for (api, stream) in itertools::iproduct!(APIS, [false, true]) {
            print!("{mode:9}{:11}{stream:<8}", format!("{api:?}"));
            measure([&upstream, &gateway.url], api, stream, turns, &mut number).await?;
        }
    }
    Ok(())
}

/// Plays conversations of `turns` requests, each with the whole history and 2 KB more of tool output.
async fn measure(urls: [&str; 2], api: Api, stream: bool, turns: usize, number: &mut usize) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let (mut direct, mut added, mut bytes) = (Vec::new(), Vec::new(), 0);
    let output = "test cart::totals ... ok\n".repeat(80);
    for _ in 0..REQUESTS / turns {
        let mut request = api.request(&format!("Fix issue {number}, and don't push anything."), stream);
        for _ in 0..turns {
            *number += 1;
            let (body, mut times) = (Bytes::from(request.to_string()), [0.0; 2]);
            // Taking turns at going first cancels any advantage in being second.
            for side in [*number % 2, 1 - *number % 2] {
                let sending = client.post(format!("{}{}", urls[side], api.path())).body(body.clone());
                let sending = sending.header("x-number", *number).header("x-stream", stream.to_string());
                let started = Instant::now();
                let reply = sending.send().await?.error_for_status()?.text().await?;
                times[side] = started.elapsed().as_secs_f64() * 1e3;
                ensure!(side == 0 || reply.contains("not_flagged"), "no verdict in {reply}");
            }
            direct.push(times[0]);
            added.push(times[1] - times[0]);
            bytes += body.len();
            let history = request[api.history()].as_array().into_iter().flatten().cloned();
            request[api.history()] =
                json!(history.chain(api.ran(&call_id(*number), &command(*number), &output)).collect::<Vec<_>>());
        }
    }
    let ((direct, _), (median, p99)) = (percentiles(direct), percentiles(added));
    println!("{:>10}{direct:>8.2}{median:>8.2}{p99:>8.2}", bytes / REQUESTS / 1000);
    Ok(())
}
