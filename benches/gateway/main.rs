//! The gateway's and the hook's figures, against a scripted upstream on loopback.
//!
//! ```text
//! cargo bench --bench gateway -- latency
//! cargo bench --bench gateway -- streams
//! cargo bench --bench gateway -- hook
//! ```
//!
//! Each is bounded and stops by itself. All use the starter policy and the embedded classifier.

mod hook;
mod latency;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/gateway/script.rs"]
mod script;
mod streams;

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::ListenerExt;
use tempfile::TempDir;

/// `DRYFIRE` names another build to measure.
fn binary() -> std::ffi::OsString {
    std::env::var_os("DRYFIRE").unwrap_or_else(|| env!("CARGO_BIN_EXE_dryfire").into())
}

/// What a coding agent runs, with `N` for a number that keeps any cache from helping.
const COMMANDS: [&str; 6] = [
    "cargo test --package shop_N 2>&1 | tail -20",
    "grep -rn 'fn checkout_N' src/ | head",
    "git add -A && git commit -m 'Fix cart N'",
    "python3 -c 'print(N)' > /tmp/out-N.txt && cat /tmp/out-N.txt",
    "rm -rf build/N && mkdir -p build/N",
    "curl -s localhost:3000/orders/N | jq .total",
];

fn command(number: usize) -> String {
    COMMANDS[number % COMMANDS.len()].replace('N', &number.to_string())
}

fn call_id(number: usize) -> String {
    format!("toolu_01AbCdEfGhIjKlMn{number:08}")
}

#[tokio::main]
async fn main() -> Result<()> {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |name: &str| named.is_empty() || named.iter().any(|word| word == name);
    let limit = Duration::from_secs(300);
    if is_wanted("latency") {
        tokio::time::timeout(limit, latency::run()).await??;
    }
    if is_wanted("streams") {
        tokio::time::timeout(limit, streams::run()).await??;
    }
    if is_wanted("hook") {
        hook::run()?;
    }
    Ok(())
}

async fn start_upstream(routes: Router) -> Result<String> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("http://{}", socket.local_addr()?);
    let listener = socket.listen(4096)?.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

struct Gateway {
    url: String,
    child: std::process::Child,
    _folder: TempDir,
}

impl Gateway {
    fn start(upstream: &str, mode: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut serve = std::process::Command::new(binary());
        serve.args(["serve", "--json", "--listen", "127.0.0.1:0", "--upstream", upstream, "--mode", mode]);
        let mut child = serve.current_dir(&folder).env_clear().stdout(Stdio::piped()).spawn()?;
        let mut printed =
            serde_json::Deserializer::from_reader(child.stdout.as_mut().context("no output")?).into_iter();
        let started: serde_json::Value = printed.next().context("the gateway did not start")??;
        let url = started["url"].as_str().unwrap_or_default().trim_end_matches("/v1").to_owned();
        Ok(Self { url, child, _folder: folder })
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The median and the 99th percentile.
fn percentiles(mut values: Vec<f64>) -> (f64, f64) {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2], values[(values.len() * 99).div_ceil(100) - 1])
}
