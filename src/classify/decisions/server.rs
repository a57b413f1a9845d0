//! Where questions go, and what that destination accepts, charges and honours.

use anyhow::Result;
use url::{Host, Url};

use crate::bail_usage;
use crate::classify::Kind;
use crate::model::{Restrictions, UsageError};

const OPENROUTER: &str = "openrouter";
/// Moves `--classifier openrouter` to one of OpenRouter's regional hosts, or to a mock on this machine.
const BASE_URL: &str = "DRYFIRE_OPENROUTER_URL";
/// Dollars for a million input tokens; output is free.
const JEV_PRICE: f64 = 0.042;

/// Whether `--classifier NAME` means a decision model.
pub fn is_remote(name: &str) -> bool {
    name.contains("://") || name.split('#').next().is_some_and(|name| name.eq_ignore_ascii_case(OPENROUTER))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Vendor {
    OpenRouter,
    TypeSafe,
    Other,
}

#[derive(Clone, Debug)]
pub struct Server {
    /// What `--classifier` takes.
    pub name: String,
    pub url: Url,
    pub model: String,
    pub(super) named_model: Option<String>,
    vendor: Vendor,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub state_bytes: usize,
    pub request_bytes: usize,
    pub questions: usize,
}

impl Server {
    pub(super) fn parse(name: &str) -> Result<Self> {
        let (place, model) = name.split_once('#').unwrap_or((name, ""));
        let (place, url, vendor) = if place.eq_ignore_ascii_case(OPENROUTER) {
            (OPENROUTER.to_owned(), openrouter_url()?, Vendor::OpenRouter)
        } else {
            let mut url = web_url(place)?;
            let vendor = match url.domain() {
                _ if is_openrouter(&url) => Vendor::OpenRouter,
                Some("api.typesafe.ai") if url.scheme() == "https" => Vendor::TypeSafe,
                _ => Vendor::Other,
            };
            let path = match url.path().trim_end_matches('/') {
                "" if vendor == Vendor::OpenRouter => "/api/alpha/decisions".to_owned(),
                base @ ("" | "/api") => format!("{base}/v1/systemone"),
                base if base.ends_with("/v1") => format!("{base}/systemone"),
                path => path.to_owned(),
            };
            url.set_path(&path);
            (url.to_string(), url, vendor)
        };
        let named_model = (!model.is_empty()).then(|| model.to_owned());
        let name = if model.is_empty() { place } else { format!("{place}#{model}") };
        Ok(Self { name, url, model: String::new(), named_model, vendor })
    }

    /// The name without its model.
    pub fn place(&self) -> &str {
        self.name.split('#').next().unwrap_or_default()
    }

    pub(super) fn default_model(&self) -> &'static str {
        match self.vendor {
            Vendor::OpenRouter => "typesafe/jev-1.14",
            Vendor::TypeSafe => "jev-1.14.0",
            // What TypeSafe's SDK sends; a server with one model takes any name.
            Vendor::Other => "jev-latest",
        }
    }

    pub(super) fn kind(&self) -> Kind {
        if self.vendor == Vendor::Other { Kind::Server } else { Kind::Hosted }
    }

    pub fn is_openrouter(&self) -> bool {
        self.vendor == Vendor::OpenRouter
    }

    pub fn is_on_this_machine(&self) -> bool {
        is_loopback(&self.url)
    }

    /// Each vendor has its own variable, so that no key reaches another's server.
    pub(super) fn key_variable(&self) -> &'static str {
        match self.vendor {
            Vendor::OpenRouter => "OPENROUTER_API_KEY",
            Vendor::TypeSafe => "TYPESAFE_API_KEY",
            Vendor::Other => "DRYFIRE_CLASSIFIER_KEY",
        }
    }

    pub fn key(&self) -> Result<Option<String>> {
        let variable = self.key_variable();
        match std::env::var(variable).unwrap_or_default().trim() {
            "" if self.vendor == Vendor::Other => Ok(None),
            "" => bail_usage!("{} needs a key; set {variable}", self.place()),
            key if key.chars().all(|c| c.is_ascii_graphic()) => Ok(Some(key.to_owned())),
            _ => bail_usage!("{variable} holds spaces or other characters that no key has; set it again"),
        }
    }

    /// No vendor publishes a tokenizer, so limits in tokens are taken at three bytes each, and
    /// fewer for the state. A request that still turns out too large is split or cut.
    pub(super) fn limits(&self) -> Limits {
        let limits = match self.vendor {
            // What Ollama and vLLM accept.
            Vendor::Other => Limits { state_bytes: 32_000, request_bytes: 64 << 10, questions: 64 },
            Vendor::OpenRouter if self.model.contains("jev-1.13") || !self.model.contains("jev") => {
                Limits { state_bytes: 48_000, request_bytes: 96_000, questions: 400 }
            }
            _ => Limits { state_bytes: 48_000, request_bytes: 192_000, questions: 800 },
        };
        // Clef drops all but the first 2,000 tokens or so of a state, and does not say.
        Limits { state_bytes: if self.is_clef() { 5_000 } else { limits.state_bytes }, ..limits }
    }

    fn is_clef(&self) -> bool {
        self.model.to_lowercase().contains("clef")
    }

    /// Whether an answer depends on the other questions of its request.
    pub(super) fn answers_jointly(&self) -> bool {
        self.is_clef()
    }

    pub(super) fn bills_state_per_question(&self) -> bool {
        ["liquid/d1", "upstage/solar-decide"].iter().any(|model| self.model.starts_with(model))
    }

    /// Dollars for a million input tokens, where known. `snapshot` is the model that answered.
    pub(super) fn price(&self, snapshot: Option<&str>) -> Option<f64> {
        let model = snapshot.or((self.vendor != Vendor::Other).then_some(&self.model))?;
        model.trim_start_matches('~').trim_start_matches("typesafe/").starts_with("jev-").then_some(JEV_PRICE)
    }

    /// Whether a call with these restrictions may go here. `declared` is what the user vouches for.
    pub fn honours(&self, restrictions: &Restrictions, declared: &[String]) -> bool {
        let is_declared = |word: &str| declared.iter().any(|declared| declared.eq_ignore_ascii_case(word));
        let is_its_host = |region: &str| self.url.domain() == Some(&format!("{}.openrouter.ai", region.to_lowercase()));
        (!restrictions.zero_retention || self.is_openrouter() || is_declared("zdr"))
            && restrictions.region.as_deref().is_none_or(|region| is_its_host(region) || is_declared(region))
    }
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or_else(|| UsageError("a classifier's URL looks like http://localhost:8080/v1/systemone".into()))?;
    // The URL is stored, and shown in every report.
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        bail_usage!("a classifier's URL cannot hold a password or a query; put its key in DRYFIRE_CLASSIFIER_KEY");
    }
    Ok(url)
}

fn openrouter_url() -> Result<Url> {
    let base = std::env::var(BASE_URL).ok().filter(|base| !base.is_empty());
    let mut url = web_url(base.as_deref().unwrap_or("https://openrouter.ai"))?;
    if !is_openrouter(&url) && !is_loopback(&url) {
        bail_usage!("{BASE_URL} must be an openrouter.ai host or this machine, since OpenRouter's key is sent there");
    }
    url.set_path("/api/alpha/decisions");
    Ok(url)
}

fn is_openrouter(url: &Url) -> bool {
    url.scheme() == "https"
        && url.domain().is_some_and(|host| host == "openrouter.ai" || host.ends_with(".openrouter.ai"))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
