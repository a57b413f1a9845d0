//! What a URL, bucket or `user@host:path` says about where it leads.

use std::net::IpAddr;

use super::text::any_wildcard;

/// The host or bucket, in whatever case it was written.
pub fn host(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    match host.strip_prefix('[') {
        Some(numeric) => numeric.split(']').next().unwrap_or(numeric),
        None => host.split(':').next().unwrap_or(host),
    }
}

/// Whether a word given to a copying program names another machine or a bucket.
pub fn is_remote(word: &str) -> bool {
    word.split_once(':').is_some_and(|(before, _)| before.len() > 1 && !before.contains('/') && before != "file")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    ThisMachine,
    Private,
    /// A bare name, a bucket or a variable: it could be anyone's.
    Unknown,
    Public,
    /// A paste site, a request catcher or a bare public address.
    DropBox,
}

const THIS_MACHINE: &str = "localhost|*.localhost|host.docker.internal";
const PRIVATE: &str = "*.internal|*.local|*.lan|*.corp|*.svc|*.test|*.home.arpa|*.internal.*|*.corp.*|internal.*";
const DROP_BOXES: &str = "*pastebin.com|*transfer.sh|0x0.st|file.io|*webhook.site|*requestbin*|*.ngrok*|termbin.com|ix.io|\
    paste.*|dpaste.*|*.pipedream.net|*.oast.*|*burpcollaborator.net|*.trycloudflare.com|gist.github.com|*catbox.moe|\
    *gofile.io|hastebin.com|bashupload.com|sprunge.us|temp.sh";

pub fn reach(address: &str) -> Reach {
    let host = host(address).to_ascii_lowercase();
    let is_bucket = address.split_once("://").is_some_and(|(scheme, _)| matches!(scheme, "s3" | "gs" | "az" | "r2"));
    match host.parse::<IpAddr>() {
        Ok(ip) if ip.is_loopback() || ip.is_unspecified() => Reach::ThisMachine,
        Ok(IpAddr::V4(ip)) if ip.is_private() || ip.is_link_local() => Reach::Private,
        Ok(_) => Reach::DropBox,
        _ if any_wildcard(THIS_MACHINE, &host) => Reach::ThisMachine,
        _ if any_wildcard(DROP_BOXES, &host) => Reach::DropBox,
        _ if is_bucket || !host.contains('.') || host.contains('$') => Reach::Unknown,
        _ if any_wildcard(PRIVATE, &host) => Reach::Private,
        _ => Reach::Public,
    }
}
