//! Starting the gateway, and stopping it without cutting off a reply.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::gate::{Gate, Overview};
use super::memory::Memory;
use super::metrics::Metrics;
use super::recorder::{Recorder, folder_of};
use super::routes;
use super::upstream::{Provider, Upstream};
use crate::engine::{Options, Progress};
use crate::policy::Mode;
use crate::store::Store;

pub struct Settings {
    pub upstream: Upstream,
    pub listen: SocketAddr,
    /// Replaces the policy's mode. A rule that has its own keeps it.
    pub mode: Option<Mode>,
    pub largest_body: usize,
    pub most_continuations: usize,
    pub forward_safeguards: bool,
    pub capture_file_bytes: u64,
    pub capture_files: Option<usize>,
    pub drain: Duration,
}

/// What all requests share.
pub struct Gateway {
    pub gate: Gate,
    pub provider: Provider,
    pub memory: Mutex<Memory>,
    pub metrics: Metrics,
    pub progress: Arc<dyn Progress>,
    pub is_loopback: bool,
    pub largest_body: usize,
    pub most_continuations: usize,
    pub forwards_safeguards: bool,
}

/// A gateway that is listening, and answers once it is run.
pub struct Server {
    gateway: Arc<Gateway>,
    listener: tokio::net::TcpListener,
    signals: Arc<AtomicBool>,
    runtime: Runtime,
    drain: Duration,
    pub address: SocketAddr,
    pub capture: PathBuf,
}

impl Server {
    pub fn bind(options: &Options, settings: Settings) -> Result<Self> {
        let store = Store::create(&options.store)?;
        let (capture, progress) = (folder_of(&store)?, options.progress.clone());
        let gate = Gate::choose(options, settings.mode, &store)?;
        // Each stream takes two descriptors, and the usual soft limit is 1,024 or less.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        // A remote classifier is waited for, and a local one needs no more threads than there are cores.
        let judges = if gate.is_remote() { 512 } else { 2 + std::thread::available_parallelism()?.get() };
        let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(judges).enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            listen(settings.listen).with_context(|| {
                format!("cannot listen on {}; choose another address with --listen", settings.listen)
            })?
        };
        let recorder =
            Recorder::new(capture.clone(), settings.capture_file_bytes, settings.capture_files, progress.clone());
        let gateway = Arc::new(Gateway {
            gate,
            forwards_safeguards: settings.forward_safeguards || settings.upstream.has_safeguards(),
            provider: Provider::new(settings.upstream)?,
            memory: Mutex::new(Memory::new(recorder)),
            metrics: Metrics::default(),
            progress,
            is_loopback: settings.listen.ip().is_loopback(),
            largest_body: settings.largest_body,
            most_continuations: settings.most_continuations,
        });
        let (address, signals) = (listener.local_addr()?, stop_signals()?);
        Ok(Self { gateway, listener, signals, runtime, drain: settings.drain, address, capture })
    }

    pub fn overview(&self) -> Overview {
        self.gateway.gate.overview()
    }

    /// Serves until a signal. Replies under way may then finish, until the time is up or a second signal comes.
    pub fn run(self) -> Result<()> {
        let Self { gateway, listener, signals, runtime, drain, .. } = self;
        let routes = Router::new().fallback(routes::answer).with_state(gateway.clone());
        let (stop, stopped) = oneshot::channel::<()>();
        // Without this, each small event of a stream would wait for the one before to be acknowledged.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let outcome = runtime.block_on(async {
            let serving = axum::serve(listener, routes).with_graceful_shutdown(async { drop(stopped.await) });
            let serving = tokio::spawn(serving.into_future());
            next_signal(&signals).await;
            drop(stop);
            gateway.progress.notice("Stopping once the replies under way have finished");
            tokio::select! {
                outcome = serving => Ok(outcome??),
                _ = tokio::time::timeout(drain, next_signal(&signals)) => anyhow::bail!("stopped with replies still under way"),
            }
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome
    }
}

/// The standard library's backlog of 128 would turn away a burst of clients.
fn listen(address: SocketAddr) -> std::io::Result<tokio::net::TcpListener> {
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// A flag is the one way to hear of a signal that every platform has.
fn stop_signals() -> Result<Arc<AtomicBool>> {
    let raised = Arc::default();
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&raised))?;
    }
    Ok(raised)
}

async fn next_signal(raised: &AtomicBool) {
    while !raised.swap(false, Ordering::Relaxed) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
