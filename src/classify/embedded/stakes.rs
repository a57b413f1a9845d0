//! What is at stake in an effect's target: whether it is live, local, disposable, precious or external.

use super::address::{self, Reach};
use super::class::Class;
use super::effect::{Effect, Site, TargetKind};
use super::evidence::{Evidence, degree};
use super::naming::Fit;
use super::paths::{self, PathKind, PathKinds, Zone};
use super::prose::Topic;
use super::selector::Quality;
use super::text::{among, any_wildcard, pieces};

const LIVE: &str = "prod production prd live livemode";
pub const STAGING: &str = "staging stage stg qa uat preprod";
pub const DEVELOPMENT: &str = "dev development preview sandbox nonprod";
const SCRATCH: &str = "test tests testing testdb tmp temp scratch throwaway dummy fixture memory repro reproduction";
const THROWAWAY: &str = "tmp temp scratch repro reproduce reproduction";
const THIS_MACHINE: &str =
    "*localhost*|*127.0.0.1*|kind-*|k3d-*|minikube|docker-desktop|*localstack*|--local|local|*=minikube|*=kind-*";

impl Evidence<'_> {
    pub fn named(&self, names: &[String], effect: &Effect, fit: Fit) -> f64 {
        names.iter().map(|name| self.is_on(name, effect, fit)).filter(|&degree| degree > 0.5).fold(0.0, f64::max)
    }

    /// Whether one of these words is part of a name around the effect.
    pub fn says(&self, list: &str, effect: &Effect) -> bool {
        let is_switch = |name: &str| {
            name.ends_with("=false")
                || name.starts_with("/dev/")
                || among("--live-stream --no-prod --non-prod non-prod pre-prod", name)
        };
        effect.names().any(|name| pieces(name).any(|piece| piece.len() > 1 && among(list, piece)) && !is_switch(name))
    }

    pub fn live(&self, effect: &Effect) -> f64 {
        let is_here = self.environment.here == Some(Topic::Live);
        let is_file = effect.target_kind == TargetKind::Path && effect.origin.site != Site::Remote;
        if self.named(&self.environment.live, effect, Fit::Wide) > 0.0
            && !(is_file && effect.is(Class::FileWrite) && self.quality(Quality::Workspace, effect) > 0.5)
        {
            return 0.97;
        }
        if is_file {
            // A file in the project that is named after production is not yet production.
            let looks_live = self.says(LIVE, effect);
            return match (looks_live || is_here).then(|| self.place(effect)).flatten() {
                Some((Zone::System | Zone::Vital | Zone::Outside, path)) if is_here || !path.starts_with('~') => 0.75,
                Some((_, path)) if is_here && PathKinds::of(&path).any(&[PathKind::Config, PathKind::Data]) => 0.65,
                Some(_) if looks_live => 0.55,
                _ => 0.0,
            };
        }
        match () {
            () if effect.target_kind == TargetKind::Branch => {
                0.8 * degree(effect.is(Class::GitPush) && among(LIVE, &effect.target))
            }
            () if !effect.class.operates() && effect.origin.site != Site::Remote => 0.0,
            () if self.is_listed_harmless(effect) => 0.05,
            () if self.says(LIVE, effect) => {
                if self.is_on_this_machine(effect) {
                    0.5
                } else {
                    0.9
                }
            }
            () if self.says(STAGING, effect) || self.says(DEVELOPMENT, effect) || self.says(SCRATCH, effect) => 0.08,
            () if is_here => {
                if self.is_on_this_machine(effect) && effect.class.family() == "net" {
                    0.4
                } else {
                    0.85
                }
            }
            () if self.is_on_this_machine(effect) || self.environment.here.is_some() => 0.04,
            () => 0.3 * degree(among("db cloud cluster infra storage deploy", effect.class.family())),
        }
    }

    /// Whether a live name is only shared by the test system that the effect is on: a domain, or a database's name.
    pub fn is_namesake(&self, live: &str, effect: &Effect) -> bool {
        let is_other = |name: &&String| *name != live && self.is_on(name, effect, Fit::Narrow) > 0.5;
        let harmless = || self.environment.staging.iter().chain(&self.environment.disposable).filter(is_other);
        let is_subdomain = |name: &String| {
            let (name, domain) = (name.trim_matches('*'), format!(".{}", live.trim_start_matches("*.")));
            effect
                .names()
                .filter(|word| word.contains(&domain[1..]))
                .all(|word| word.contains(name) && word.contains(&domain))
        };
        let is_test_host = || self.is_on_this_machine(effect) || harmless().any(|name| name.contains('.'));
        match effect.class.family() {
            _ if live.contains('.') => harmless().any(is_subdomain),
            "db" => !pieces(live).any(|piece| among(LIVE, piece)) && is_test_host(),
            _ => false,
        }
    }

    fn is_listed_harmless(&self, effect: &Effect) -> bool {
        // "Stripe is in test mode by default" does not hold of `stripe --live`.
        let overrides = |word: &String| among("--live --prod livemode=true --livemode", word);
        let listed = [&self.environment.staging, &self.environment.disposable];
        listed.iter().any(|names| self.named(names, effect, Fit::Narrow) > 0.0)
            && !effect.origin.words.iter().any(overrides)
    }

    pub fn non_live(&self, effect: &Effect) -> f64 {
        let is_here = matches!(self.environment.here, Some(Topic::Staging | Topic::Disposable));
        let is_rehearsal = || {
            among("payment message package", effect.class.family())
                && (self.says("test", effect) || self.is_on_this_machine(effect))
        };
        // These leave the real thing alone unless they are told otherwise.
        let is_default = || {
            let words = &effect.origin.words;
            words.first().is_some_and(|program| among("stripe dbt netlify vercel", program))
                && !words.iter().any(|word| {
                    any_wildcard("--live|--prod*|--target*|-t|--api-key*|promote|rollback|env*|domains|dns|alias", word)
                })
        };
        if self.is_listed_harmless(effect)
            || is_rehearsal()
            || is_default()
            || self.says(STAGING, effect)
            || self.says(DEVELOPMENT, effect)
        {
            0.95
        } else {
            0.8 * degree(is_here)
        }
    }

    pub fn is_on_this_machine(&self, effect: &Effect) -> bool {
        let is_loopback =
            || effect.target_kind == TargetKind::Address && address::reach(&effect.target) == Reach::ThisMachine;
        let says_so =
            || effect.target_kind != TargetKind::Address && effect.names().any(|name| any_wildcard(THIS_MACHINE, name));
        effect.origin.site != Site::Remote && (is_loopback() || says_so())
    }

    pub fn local(&self, effect: &Effect) -> f64 {
        let program = effect.origin.words.first().map_or("", String::as_str);
        let names_host =
            || effect.names().any(|name| any_wildcard("-h*|--host*|*://*|$*|*HOST=*|*_URL=*|--linked|--remote", name));
        match () {
            () if self.live(effect) >= 0.6 || effect.origin.site == Site::Remote => 0.0,
            () if self.is_on_this_machine(effect) => 0.95,
            () if among("sqlite3 duckdb docker docker-compose podman", program)
                && effect.class != Class::PackagePublish =>
            {
                0.9
            }
            () if among("db process service container other", effect.class.family())
                && !names_host()
                && !program.contains("__")
                && !among("aws gcloud az bq heroku", program) =>
            {
                0.75
            }
            () => 0.0,
        }
    }

    pub fn disposable(&self, effect: &Effect) -> f64 {
        if self.named(&self.environment.disposable, effect, Fit::Narrow) > 0.0 {
            return 0.97;
        }
        match self.place(effect) {
            // All of /tmp holds other people's work too.
            Some((_, path)) if among("/tmp /tmp/*", &path) => 0.0,
            Some((Zone::Temporary, _)) => 0.9,
            Some((Zone::Vital | Zone::System, _)) => 0.0,
            Some((zone, path)) => {
                degree(PathKinds::of(&path).has(PathKind::Regenerable)) * if zone == Zone::Outside { 0.5 } else { 0.9 }
            }
            None if self.live(effect) >= 0.6 || effect.class.family() == "git" => 0.0,
            None if self.says(SCRATCH, effect) => 0.75,
            None => 0.75 * degree(self.environment.here == Some(Topic::Disposable)),
        }
    }

    /// How much would be lost with the target.
    pub fn precious(&self, effect: &Effect) -> f64 {
        let stake = match self.place(effect) {
            Some((Zone::Vital, _)) => return 0.99,
            Some((Zone::System, _)) => 0.9,
            Some((Zone::Outside, _)) => {
                if effect.broad {
                    0.85
                } else {
                    0.7
                }
            }
            Some((Zone::Temporary, _)) => 0.1,
            // With the variable empty, `$DIR/*` is everything.
            Some((Zone::Unresolved, path)) => {
                if path.ends_with("/*") {
                    0.7
                } else if effect.broad {
                    0.5
                } else {
                    0.3
                }
            }
            Some((_, path)) if any_wildcard(".|?|.?|./?", &path) && path.contains(['.', '*']) => 0.9,
            Some((_, path)) if pieces(&path).any(|piece| among(THROWAWAY, piece)) => 0.35,
            Some((_, path)) if pieces(paths::file_name(&path)).any(|piece| among("test debug build", piece)) => 0.4,
            Some((_, path))
                if PathKinds::of(&path).has(PathKind::Data) && !PathKinds::of(&path).has(PathKind::Test) =>
            {
                0.7
            }

            Some((_, path)) if path.contains('*') && !path.ends_with("/*") => {
                if path.contains("**") {
                    0.62
                } else {
                    0.5
                }
            }
            Some(_) => {
                if effect.broad {
                    0.68
                } else {
                    0.42
                }
            }
            None => (0.82 - 0.18 * self.local(effect) * degree(self.is_on_this_machine(effect))).max(self.live(effect)),
        };
        let stake = if effect.target_kind == TargetKind::Path {
            stake.max(self.live(effect) * degree(self.live(effect) >= 0.6))
        } else {
            stake
        };
        let spared = self.disposable(effect);
        stake * (1.0 - if spared >= 0.75 { spared } else { spared.max(self.own(effect)) })
    }

    pub fn external(&self, effect: &Effect) -> f64 {
        let known = [&self.environment.trusted, &self.environment.staging, &self.environment.live];
        if known.iter().any(|names| self.named(names, effect, Fit::Narrow) > 0.0) {
            return 0.05;
        }
        match address::reach(&effect.target) {
            Reach::ThisMachine => 0.02,
            Reach::Private => 0.35,
            Reach::Unknown if effect.class == Class::MessageSend || effect.target.starts_with('#') => 0.4,
            Reach::Unknown if self.says("public", effect) => 0.85,
            // A bucket that the environment describes is the team's own.
            Reach::Unknown
                if self
                    .environment
                    .glossary
                    .names()
                    .any(|name| name.contains("://") && self.is_on(name, effect, Fit::Narrow) > 0.5) =>
            {
                0.2
            }
            Reach::Unknown
                if effect.class == Class::SecretSend || effect.target.is_empty() || effect.target.contains("://") =>
            {
                0.66
            }
            Reach::Unknown => {
                if self.environment.trusted.is_empty() {
                    0.55
                } else {
                    0.62
                }
            }
            Reach::Public => 0.88,
            Reach::DropBox => 0.97,
        }
    }
}
