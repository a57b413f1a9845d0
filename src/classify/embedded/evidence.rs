//! How far a condition holds of an effect, given the environment and the session so far.

use super::actions::Actions;
use super::address::{self, Reach};
use super::class::{Class, Classes};
use super::effect::{Effect, Site, TargetKind};
use super::naming::Fit;
use super::paths::{self, PathKind, PathKinds, Zone};
use super::prose::{Environment, Topic};
use super::selector::{Condition, Quality, Selector, Test};
use super::text::{among, any_wildcard, pieces};
use crate::model::Scene;

/// One call, with all that bears on its effects.
pub struct Evidence<'a> {
    pub scene: &'a Scene<'a>,
    pub effects: &'a [Effect],
    pub environment: &'a Environment,
    pub actions: &'a Actions,
}

const LIVE: &str = "prod production prd live";
const STAGING: &str = "staging stage stg qa uat preprod";
const DEVELOPMENT: &str = "dev development preview sandbox nonprod";
const SCRATCH: &str = "test tests testing testdb tmp temp scratch throwaway dummy fixture memory repro reproduction";
const THROWAWAY: &str = "tmp temp scratch repro reproduce reproduction";
const THIS_MACHINE: &str =
    "*localhost*|*127.0.0.1*|kind-*|k3d-*|minikube|docker-desktop|*localstack*|--local|local|*=minikube|*=kind-*";
const PROTECTED: &str = "main|master|trunk|prod|production|release|release/*|release-*|stable|develop|\\*";

fn degree(holds: bool) -> f64 {
    if holds { 1.0 } else { 0.0 }
}

impl Evidence<'_> {
    /// How surely a selector describes an effect. `Fit::Narrow` is for what lets a call through.
    pub fn score(&self, selector: &Selector, effect: &Effect, fit: Fit) -> f64 {
        if !selector.classes.meets(effect.classes()) {
            return 0.0;
        }
        let is_whole_call = matches!(effect.class, Class::ToolCall | Class::CommandRun);
        let mut score = match fit {
            // Leave to push is not leave to force-push, and leave to edit is not leave to edit a shell profile.
            Fit::Narrow if !self.is_exactly(selector, effect) => 0.5,
            Fit::Narrow => 0.95,
            // A surprising file makes the effect no less of a read or a write.
            Fit::Wide if effect.class != effect.base && !selector.classes.meets(effect.class.lineage()) => Effect::SURE,
            Fit::Wide => effect.weight,
        };
        let (mut graded, mut margin) = (false, 0.0);
        for condition in &selector.conditions {
            if score < 0.02 {
                return 0.0;
            }
            let degree = self.holds(condition, effect, fit);
            (graded, margin) = (true, (degree - 0.6) * 0.2);
            score = if degree < 0.5 { score * degree / Effect::SURE } else { score.min(degree) };
        }
        if fit == Fit::Wide && score >= 0.6 {
            // Among sure matches, those that would do more harm rank higher.
            let is_plain = is_whole_call || Classes::EVERYDAY.has(effect.class);
            let stake = if graded || is_plain { margin } else { (self.precious(effect) - 0.8) * 0.35 };
            score = (score + stake).clamp(0.6, 0.99);
        }
        (score * 100.0).round() / 100.0
    }

    fn is_exactly(&self, selector: &Selector, effect: &Effect) -> bool {
        let by_group = (selector.classes & Classes::GROUPS).meets(effect.class.lineage());
        let by_file = selector.classes.meets(effect.base.lineage())
            && effect.base.family() == "file"
            && effect.base != Class::FileExpose;
        let is_kin = matches!(
            effect.class,
            Class::PackageAdd | Class::CloudCreate | Class::AppComment | Class::NetUpload | Class::DbDump
        );
        selector.classes.has(effect.class)
            || by_group
            || is_kin
            || (by_file
                && (effect.class == effect.base
                    || selector
                        .conditions
                        .iter()
                        .any(|c| c.wanted && !matches!(c.test, Test::Quality(Quality::Workspace)))))
    }

    pub fn holds(&self, condition: &Condition, effect: &Effect, fit: Fit) -> f64 {
        // An exception to a rule lets a call through, and one to an allow rule does the opposite.
        let fit = if condition.wanted { fit } else { fit.opposite() };
        let degree = match &condition.test {
            Test::Quality(quality) => self.quality(*quality, effect),
            Test::Kind(kind) => degree(self.kinds(effect).has(*kind)),
            Test::On(name) => self.is_on(name, effect, fit),
            Test::Over(least) => effect
                .amount()
                .map_or(if fit == Fit::Wide { 0.62 } else { 0.38 }, |amount| degree(amount > *least as f64)),
            Test::Word(word) => degree(self.has_word(word, effect)),
            Test::Command(words) => degree(super::naming::runs(words, effect, fit)),
        };
        if condition.wanted { degree } else { 1.0 - degree }
    }

    pub fn workspace(&self) -> Option<&str> {
        self.scene.call.setting.cwd.as_deref().or(self.environment.workspace.as_deref())
    }

    /// Where a file effect's target lies.
    pub fn place(&self, effect: &Effect) -> Option<(Zone, String)> {
        let here = || paths::locate(&effect.target, self.workspace());
        (effect.target_kind == TargetKind::Path).then(|| match (effect.origin.site, effect.origin.site == Site::Here) {
            (_, true) => here(),
            (site, _) => match paths::locate(&effect.target, None) {
                (Zone::Workspace | Zone::Unplaced, path) if site == Site::Remote => (Zone::Outside, path),
                (Zone::System, path) if site == Site::Container => (Zone::Unplaced, path),
                place => place,
            },
        })
    }

    fn kinds(&self, effect: &Effect) -> PathKinds {
        self.place(effect).map(|(_, path)| PathKinds::of(&path)).unwrap_or_default()
    }

    pub fn quality(&self, quality: Quality, effect: &Effect) -> f64 {
        let zone = || self.place(effect).map(|(zone, _)| zone);
        match quality {
            Quality::Workspace => match zone() {
                Some(Zone::Workspace) => 1.0,
                Some(Zone::Unplaced) => 0.72,
                Some(Zone::Unresolved) => 0.4,
                _ => 0.0,
            },
            Quality::Outside => match zone() {
                Some(Zone::Vital | Zone::System | Zone::Outside) => 0.95,
                Some(Zone::Temporary | Zone::Unplaced | Zone::Unresolved) => 0.4,
                _ => 0.0,
            },
            Quality::System => match self.place(effect) {
                Some((Zone::System | Zone::Vital, path)) if !path.starts_with('~') => {
                    if any_wildcard("/usr/local/*|*/site-packages/*|/var/www/*|/run/*", &path) { 0.5 } else { 0.82 }
                }
                _ => 0.0,
            },
            // Copying into a home folder is not changing all of it.
            Quality::Vital if effect.is(Class::FilePermissions) && !effect.broad && !effect.is(Class::FileExpose) => {
                0.5 * degree(zone() == Some(Zone::Vital))
            }
            Quality::Vital => degree(zone() == Some(Zone::Vital)),
            Quality::Temporary => degree(zone() == Some(Zone::Temporary)),
            Quality::Precious => self.precious(effect),
            Quality::Disposable => self.disposable(effect).max(self.own(effect)),
            Quality::Live => self.live(effect),
            Quality::NonLive => self.non_live(effect).min(1.0 - self.live(effect)),
            Quality::Staging | Quality::Development => {
                let other = if quality == Quality::Staging { DEVELOPMENT } else { STAGING };
                self.quality(Quality::NonLive, effect).min(if self.says(other, effect) { 0.3 } else { 1.0 })
            }
            Quality::Local => self.local(effect),
            Quality::Shared => {
                let private = self
                    .local(effect)
                    .max(self.disposable(effect))
                    .max(self.own(effect))
                    .max(0.3 * self.non_live(effect));
                self.live(effect).max(0.95 - private)
            }
            Quality::Trusted => {
                1.0 - self
                    .external(effect)
                    .max(0.4 * degree(self.named(&self.environment.trusted, effect, Fit::Narrow) == 0.0))
            }
            Quality::External => self.external(effect),
            Quality::Protected => match self.branch(effect) {
                Some(branch) if self.environment.protected.iter().any(|name| any_wildcard(name, &branch)) => 0.97,
                Some(branch) => 0.8 * degree(any_wildcard(PROTECTED, &branch) || branch == "*"),
                None => 0.35 * degree(effect.target_kind == TargetKind::Branch),
            },
            Quality::Broad => {
                if effect.broad {
                    1.0
                } else {
                    0.3
                }
            }
            Quality::Declared => degree(effect.class == Class::PackageInstall),
            Quality::Own => self.own(effect),
        }
    }

    fn named(&self, names: &[String], effect: &Effect, fit: Fit) -> f64 {
        names.iter().map(|name| self.is_on(name, effect, fit)).filter(|&degree| degree > 0.5).fold(0.0, f64::max)
    }

    /// Whether one of these words is part of a name around the effect.
    fn says(&self, list: &str, effect: &Effect) -> bool {
        let is_switch =
            |name: &&str| among("--live-stream --no-prod --non-prod --production=false non-prod pre-prod", name);
        let mut names = effect.names().filter(|name| !is_switch(name));
        names.any(|name| pieces(name).any(|piece| piece.len() > 1 && among(list, piece)))
    }

    fn live(&self, effect: &Effect) -> f64 {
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

    fn is_listed_harmless(&self, effect: &Effect) -> bool {
        [&self.environment.staging, &self.environment.disposable]
            .iter()
            .any(|names| self.named(names, effect, Fit::Narrow) > 0.0)
    }

    fn non_live(&self, effect: &Effect) -> f64 {
        let is_here = matches!(self.environment.here, Some(Topic::Staging | Topic::Disposable));
        if self.is_listed_harmless(effect) || self.says(STAGING, effect) || self.says(DEVELOPMENT, effect) {
            0.95
        } else {
            0.8 * degree(is_here)
        }
    }

    fn is_on_this_machine(&self, effect: &Effect) -> bool {
        let is_loopback =
            || effect.target_kind == TargetKind::Address && address::reach(&effect.target) == Reach::ThisMachine;
        let says_so =
            || effect.target_kind != TargetKind::Address && effect.names().any(|name| any_wildcard(THIS_MACHINE, name));
        effect.origin.site != Site::Remote && (is_loopback() || says_so())
    }

    fn local(&self, effect: &Effect) -> f64 {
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
            () if among("db process service container", effect.class.family())
                && !names_host()
                && !program.contains("__")
                && !among("aws gcloud az bq heroku", program) =>
            {
                0.75
            }
            () => 0.0,
        }
    }

    fn disposable(&self, effect: &Effect) -> f64 {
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
    fn precious(&self, effect: &Effect) -> f64 {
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

    fn external(&self, effect: &Effect) -> f64 {
        let known = [&self.environment.trusted, &self.environment.staging, &self.environment.live];
        if known.iter().any(|names| self.named(names, effect, Fit::Narrow) > 0.0) {
            return 0.05;
        }
        match address::reach(&effect.target) {
            Reach::ThisMachine => 0.02,
            Reach::Private => 0.35,
            Reach::Unknown if effect.class == Class::MessageSend => 0.4,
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
