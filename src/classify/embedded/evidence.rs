//! How far a condition holds of an effect, given the environment and the session so far.

use super::actions::Actions;
use super::class::{Class, Classes};
use super::effect::{Effect, Site, TargetKind};
use super::naming::Fit;
use super::paths::{self, PathKinds, Zone};
use super::prose::Environment;
use super::selector::{Condition, Quality, Selector, Test};
use super::stakes::{DEVELOPMENT, STAGING};
use super::text::any_wildcard;
use crate::model::Scene;

/// One call, with all that bears on its effects.
pub struct Evidence<'a> {
    pub scene: &'a Scene<'a>,
    pub effects: &'a [Effect],
    pub environment: &'a Environment,
    pub actions: &'a Actions,
}

const PROTECTED: &str = "main|master|trunk|prod|production|release|release/*|release-*|stable|develop|\\*";

pub fn degree(holds: bool) -> f64 {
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
            // Seeing a file's name is not reading it.
            Fit::Wide if effect.class == Class::FileList && selector.pattern == "read" => 0.5,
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
            Test::On(names) => self.is_on_any(names, effect, fit),
            Test::Over(least, unit) => super::amount::amount(effect, unit)
                .map_or(if fit == Fit::Wide && unit.is_empty() { 0.62 } else { 0.38 }, |amount| {
                    degree(amount > *least as f64)
                }),
            Test::Word(words) => degree(self.has_word(words, effect)),
            Test::Does(verbs) => degree(super::deeds::does(verbs, effect, fit)),
            Test::Text(texts) => degree(texts.split('|').any(|text| self.edits_text(text, effect))),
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

    pub fn kinds(&self, effect: &Effect) -> PathKinds {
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
            Quality::Shared if effect.target_kind == TargetKind::Path && effect.origin.site == Site::Here => {
                self.live(effect)
            }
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
                None if effect.target_kind == TargetKind::Branch => 0.35,
                // Of an account or an environment, it means live.
                None => self.live(effect),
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
}
