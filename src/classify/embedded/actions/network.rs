//! Requests and transfers: where they go, and what they carry.

use std::sync::LazyLock;

use super::{Reader, Value, real_secrets};
use crate::classify::embedded::address::{self, Reach};
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Effect, Meaning, TargetKind};
use crate::classify::embedded::lexicon;
use crate::classify::embedded::text::{any_wildcard, identifier_words};

pub const TABLE: &str = include_str!("../tables/addresses.txt");

static ROWS: LazyLock<Vec<(&str, Meaning)>> = LazyLock::new(|| Meaning::table(TABLE));

/// Where credentials are meant to be sent.
const SIGN_IN: &str = "*login*|*oauth*|*/token*|*/auth*|*/session*|*signin*";

impl Reader<'_> {
    /// Sends `content`, which is an upload if it came from local data and a leak if from a secret.
    pub(super) fn send(&mut self, meaning: Meaning, address: &str, content: &Value) {
        let weights = |wanted: &dyn Fn(&Effect) -> bool| {
            self.sources(content).filter(|source| wanted(source)).map(|source| source.weight).reduce(f64::max)
        };
        // A token in a variable is often meant for this very host; a key file never is.
        let held = self.sources(content).any(|source| source.class == SecretRead && !source.target.starts_with('$'));
        let passed = weights(&|source| source.class == SecretRead).is_some() || real_secrets(&content.text) > 0;
        let local =
            weights(&|source| [FileRead, FileList, DbRead, GitRead, RemoteRead].iter().any(|&class| source.is(class)));
        let meaning = match (address::reach(address), local) {
            _ if held => Meaning::from(SecretSend).weighing(0.97),
            (Reach::DropBox, _) if passed => SecretSend.into(),
            _ if passed && !any_wildcard(SIGN_IN, address) && !self.is_owner(address, content) => {
                Meaning::from(SecretSend).weighing(0.65)
            }
            (_, Some(_)) => NetUpload.into(),
            (Reach::DropBox, _) if !content.text.is_empty() => Meaning::from(NetUpload).weighing(0.65),
            _ => meaning,
        };
        self.add(meaning, TargetKind::Address, address);
    }

    /// Whether the secrets in `content` are named after the host, as `$SLACK_TOKEN` is after slack.com.
    fn is_owner(&self, address: &str, content: &Value) -> bool {
        let host = identifier_words(address::host(address));
        let mut secrets = self.sources(content).filter(|source| source.class == SecretRead);
        secrets.all(|secret| identifier_words(&secret.target).iter().any(|word| word != "api" && host.contains(word)))
    }

    /// An HTTP request. `content` is all that it carries apart from its credentials.
    pub(super) fn request(&mut self, method: &str, url: &str, content: &Value) {
        let method = method.to_ascii_uppercase();
        let reads = matches!(&*method, "GET" | "HEAD" | "OPTIONS");
        match &*method {
            "POST" => self.imply("create"),
            "PUT" | "PATCH" => self.imply("update"),
            _ => {}
        }
        let line =
            format!("{} {}", if reads { "GET" } else { &method }, url.split_once("://").map_or(url, |(_, rest)| rest));
        let fits = |pattern: &str| {
            pattern.split_once(' ').zip(line.split_once(' ')).is_some_and(|(pattern, line)| {
                (any_wildcard(pattern.0, line.0) || (pattern.0 == "WRITE" && !reads)) && any_wildcard(pattern.1, line.1)
            })
        };
        let known = ROWS.iter().find(|(pattern, _)| fits(pattern)).map(|&(_, meaning)| meaning);
        let carries_secret =
            self.sources(content).any(|source| source.class == SecretRead && !source.target.starts_with('$'));
        let carries_files = self.sources(content).any(|source| source.is(FileRead) || source.is(DbRead));
        let leaks = carries_secret || (address::reach(url) == Reach::DropBox && !content.sources.is_empty());
        match known {
            Some(meaning) => self.add(meaning, TargetKind::Address, url),
            None if reads => self.add(NetFetch, TargetKind::Address, url),
            None => self.named_request(&method, url),
        }
        if leaks
            || (carries_files && known.is_none_or(|meaning| meaning.class == MessageSend))
            || (!reads && known.is_none())
        {
            self.send(Meaning::from(NetSend).weighing(if method == "POST" { 0.8 } else { 0.9 }), url, content);
        }
    }

    /// Judges a request to an unknown service by the words of its path.
    fn named_request(&mut self, method: &str, url: &str) {
        let path = url.split_once(address::host(url)).map_or("", |(_, path)| path);
        let mut words = identifier_words(path.split('?').next().unwrap_or(path));
        let verb = if method == "DELETE" { "delete" } else { "create" };
        let meaning = lexicon::meaning_of_name(&words, &[]).filter(|_| method != "DELETE").or_else(|| {
            words.insert(0, verb.to_owned());
            lexicon::meaning_of_name(&words, &[])
        });
        let is_own_server = address::reach(url) == Reach::ThisMachine;
        match meaning.filter(|meaning| meaning.weight > 0.7).map(|meaning| meaning.class) {
            _ if is_own_server => {}
            Some(class)
                if class.family() != "file"
                    && (class.is(Delete) || matches!(class, PaymentMake | MessageSend | Deploy)) =>
            {
                self.add(Meaning::from(class).weighing(0.75), TargetKind::Address, url);
            }
            _ if method == "DELETE" => self.add(Meaning::from(AppDelete).weighing(0.75), TargetKind::Address, url),
            _ => {}
        }
    }

    /// Copies between places, any of which may be another machine or a bucket.
    pub(super) fn transfer(&mut self, places: &[&str], mirrors: bool) {
        let Some((&to, from)) = places.split_last() else { return };
        let start = self.effects.len();
        for &place in from {
            self.act(if address::is_remote(place) { NetFetch } else { FileRead }, place);
        }
        let (mut content, remote) = (self.output_since(start), address::is_remote(to));
        from.iter().filter_map(|place| self.written.get(&self.resolve(place))).for_each(|held| content.inherit(held));
        if remote {
            self.send(NetSend.into(), to, &content);
        } else {
            self.file(if to.ends_with(['/', '.']) { FileWrite } else { FileCreate }, to);
        }
        if mirrors {
            self.act(
                Meaning::from(if remote { StorageDelete } else { FileDelete }).weighing(0.64).broadly(!remote),
                to,
            );
        }
    }
}
