use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::{Common, Exit};
use crate::gateway::{Overview, Server, Settings, Upstream};
use crate::model::text::{counted, inert};
use crate::policy::Mode;

/// Run a gateway that judges, captures and can block the tool calls of live traffic
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire serve --upstream https://openrouter.ai/api/v1
  dryfire serve --upstream https://api.anthropic.com --mode enforce

Point an OpenAI or OpenRouter client at http://127.0.0.1:8787/v1, and an Anthropic one at
http://127.0.0.1:8787. Each client sends its own key.")]
pub struct Args {
    /// The provider's base URL
    #[arg(long, value_name = "BASE_URL")]
    upstream: Upstream,
    /// An address, or just a port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    mode: ModeOption,
    /// How often the model is asked again after a block, within one request
    #[arg(long, value_name = "N", default_value_t = 3)]
    max_continuations: usize,
    /// The largest request body
    #[arg(long, value_name = "MIB", default_value_t = 64)]
    max_body: u16,
    /// Also send `safeguards` on, for the provider's own classifier [default: for Anthropic and OpenRouter]
    #[arg(long)]
    forward_safeguards: bool,
    /// Start a new capture file at this size
    #[arg(long, value_name = "KIB", default_value_t = 16_384)]
    rotate_at: u32,
    /// Delete all but the newest N capture files, replayed or not [default: keep all]
    #[arg(long, value_name = "N")]
    keep_files: Option<NonZeroUsize>,
    /// How long replies under way may take to finish after a signal
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    drain: u32,
}

#[derive(clap::Args)]
pub(super) struct ModeOption {
    /// The mode of rules that have none of their own [default: the policy's, else audit]
    #[arg(long, global = true, value_parser = PossibleValuesParser::new(["audit", "enforce"]).try_map(|mode| mode.parse::<Mode>()))]
    pub mode: Option<Mode>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let loopback = text.trim_start_matches(':').parse().ok().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let named = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    loopback.or_else(named).ok_or("expected an address such as 127.0.0.1:8787")
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let upstream = args.upstream.as_str().to_owned();
    let settings = Settings {
        upstream: args.upstream,
        listen: args.listen,
        mode: args.mode.mode,
        largest_body: usize::from(args.max_body) << 20,
        most_continuations: args.max_continuations,
        forward_safeguards: args.forward_safeguards,
        capture_file_bytes: u64::from(args.rotate_at) << 10,
        capture_files: args.keep_files.map(NonZeroUsize::get),
        drain: Duration::from_secs(args.drain.into()),
    };
    let server = Server::bind(&common.options(), settings)?;
    let (url, overview) = (format!("http://{}/v1", server.address), server.overview());
    let mut lines = vec![format!("Listening on {url}, in front of {upstream}"), describe(&overview)];
    if !overview.audited.is_empty() {
        lines.push(
            "A request can ask for more with its own plugin entry or safeguards, as Claude Code's auto mode does."
                .to_owned(),
        );
    }
    lines.push(format!("Capturing to {}; `dryfire replay --follow` reads it as it grows.", server.capture.display()));
    if !server.address.ip().is_loopback() {
        lines.push("Other machines can reach this address. The gateway has no TLS and no login of its own.".to_owned());
    }
    let started =
        json!({"url": url, "upstream": upstream, "capture": server.capture.to_string_lossy(), "gate": overview});
    common.print(&started, |_| inert(&lines.join("\n")).into_owned())?;
    server.run()?;
    Ok(Exit::Done)
}

/// What a gate will and will not block.
pub(super) fn describe(
    Overview { policy, classifier, enforced, audited, not_covered, incomplete }: &Overview,
) -> String {
    let mut lines = vec![format!("Policy: {policy}. Classifier: {classifier}.")];
    lines.push(match (enforced.len(), audited.len()) {
        (0, _) => "Audit: nothing is being blocked. Calls are only judged and recorded.".to_owned(),
        (count, 0) => format!("Enforce: calls that break any of {} are blocked.", counted(count, "rule")),
        (_, rest) => format!("Enforcing {}; {} in audit.", enforced.join(", "), counted(rest, "other rule")),
    });
    if !not_covered.is_empty() {
        lines.push(format!("Not covered by this classifier, so never blocked: {}.", not_covered.join(", ")));
    }
    if *incomplete {
        lines
            .push("Incomplete: the policy asks for built-in rules whose text it lacks; see `dryfire init`.".to_owned());
    }
    lines.join("\n")
}
