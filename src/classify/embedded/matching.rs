//! Puts the matcher's questions about one call: whether a rule in prose describes an effect, and whether it was asked for.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashSet;

use super::asking::Ask;
use super::class::Class;
use super::effect::{Effect, TargetKind};
use super::network::{Depiction, Feature, Head, Overlap, Pairing, Passage, Word};
use super::points::{self, Signs};
use super::prose::{Gist, Request};
use super::scoring::Scoring;
use super::selector::Selector;
use super::signs::Sharing;
use super::text::{among, identifier_words};
use super::vocabulary::Vocabulary;
use super::{asking, conversation, paths, signs};
use crate::policy::{Question, Tier};

/// At these log-odds the matcher overrules a consent that the points have found.
const OVERRULES: f64 = -2.0;

/// Consent lets a call through, so it must be likelier than not by this much.
const DOUBT: f64 = 0.5;

/// Of a call with more effects, such as an `rm` of thousands of files, the rest are left to the links.
const MOST_EFFECTS: usize = 100;

/// What has been worked out about one effect so far.
#[derive(Default)]
pub struct Weighed {
    words: OnceCell<Vocabulary>,
    depiction: OnceCell<Depiction>,
    /// For each rule.
    grounds: Vec<OnceCell<Ground>>,
    odds: Vec<OnceCell<f64>>,
    /// The same for all rules that are not in prose.
    consent: OnceCell<Option<Consent>>,
    /// For each recent message, the log-odds that it forbids the effect and that it lifts a limit on it.
    pub hearings: [OnceCell<[f64; 2]>; conversation::CONSENT_TURNS],
}

/// What a rule's score for an effect rests on.
#[derive(Clone, Copy)]
pub enum Ground {
    Nothing,
    Link,
    Matcher(Signs),
}

/// A score, and the request that it is for.
pub type Consent = (f64, Arc<Request>);

/// A sentence that could be asking for an effect.
pub struct Asked<'a> {
    pub request: Arc<Request>,
    pub effect: &'a Effect,
    signs: Signs,
}

impl Asked<'_> {
    /// "Delete marker.txt" leaves the matcher nothing to weigh, however long a path the call gives it.
    fn is_exact(&self) -> bool {
        let name = |path: &str| paths::file_name(path.trim_end_matches(['/', '*'])).to_owned();
        let mut object = self.request.object.rsplit(' ').filter(|word| !among("folder directory file", word));
        self.effect.target_kind == TargetKind::Path
            && object.next().is_some_and(|last| name(last) == name(&self.effect.target))
            && self.signs.has(Ask::Plainly)
            && !self.signs.has(Ask::Grave)
            && asking::consent(self.signs).is_some()
    }

    pub fn features(&self) -> Vec<Feature> {
        asking::POINTS.features(self.signs)
    }
}

impl<'a> Scoring<'a> {
    pub fn is_weighed(&self, effect: &Effect) -> bool {
        self.evidence.effects.element_offset(effect) < Some(MOST_EFFECTS)
    }

    pub fn weighed(&self, effect: &Effect) -> &Weighed {
        let (effects, rules) = (self.evidence.effects, self.embedded.rules.len());
        let unweighed = |_| Weighed {
            grounds: vec![OnceCell::new(); rules],
            odds: vec![OnceCell::new(); rules],
            ..Weighed::default()
        };
        let at = effects.element_offset(effect).expect("only the call's own effects are weighed");
        &self.weighed.get_or_init(|| effects.iter().map(unweighed).collect())[at]
    }

    pub fn depiction(&self, effect: &Effect) -> &Depiction {
        self.weighed(effect).depiction.get_or_init(|| self.evidence.depict(effect, &self.embedded.surroundings))
    }

    /// `beside` are other passages that bear on the question.
    pub fn overlap<'p>(
        &self,
        passage: &Passage,
        effect: &Effect,
        beside: impl IntoIterator<Item = &'p Passage>,
    ) -> Overlap {
        let keys = || {
            identifier_words(&conversation::said(self.evidence.scene))
                .iter()
                .map(|word| Word::key_of(word))
                .collect::<HashSet<_>>()
        };
        let typed = self.typed.get_or_init(keys);
        let (depiction, is_typed) = (self.depiction(effect), |word: &Word| typed.contains(&word.key));
        let mut overlap = self.evidence.overlap(passage, effect, depiction, &self.embedded.surroundings, is_typed);
        beside.into_iter().for_each(|other| overlap.add_beside(passage, depiction, other));
        overlap
    }

    pub fn pairing(&self, passage: &Passage, effect: &Effect, overlap: &Overlap) -> Pairing {
        Pairing::new(passage, self.depiction(effect), overlap, &self.embedded.surroundings, || {
            self.evidence.facts(effect)
        })
    }

    pub fn pairing_with_rule(&self, passage: &Passage, effect: &Effect) -> Pairing {
        self.pairing(passage, effect, &self.overlap(passage, effect, None))
    }

    pub fn ground(&self, rule: usize, effect: &Effect) -> Ground {
        let linked = &self.embedded.rules[rule];
        let (Some(link), Some(gist), Some(passage)) = (&linked.link, self.gist(rule), &linked.passage) else {
            return Ground::Link;
        };
        if !self.is_weighed(effect) {
            return Ground::Link;
        }
        *self.weighed(effect).grounds[rule].get_or_init(|| match self.signs(&link.selectors, gist, passage, effect) {
            None => Ground::Nothing,
            Some(signs) if signs::is_settled(signs, gist, effect) => Ground::Link,
            Some(signs) if signs::is_excluded(signs, gist, effect) => Ground::Nothing,
            Some(signs) => Ground::Matcher(signs),
        })
    }

    fn signs(&self, selectors: &[Selector], gist: &Gist, passage: &Passage, effect: &Effect) -> Option<Signs> {
        let weighed = self.weighed(effect);
        let words = || weighed.words.get_or_init(|| self.evidence.vocabulary(effect));
        // Edits are many and costly to depict, so their text is searched first.
        let is_in_edit = |word: &Word| words().text_has(&word.text) || effect.target.contains(word.stem());
        let could_share =
            || !effect.is(Class::FileWrite) || passage.content().filter(|word| word.is_rare()).any(is_in_edit);
        let shared = || passage.shared(self.depiction(effect)).map(Word::is_rare).max();
        let sharing = || match could_share().then(shared).flatten() {
            None => Sharing::Nothing,
            Some(false) => Sharing::CommonWord,
            Some(true) => Sharing::RareWord,
        };
        self.evidence.signs(selectors, gist, effect, words, sharing)
    }

    /// The signs, and how well the link fits by itself.
    pub fn signs_with_link(&self, rule: usize, effect: &Effect, signs: Signs) -> Vec<Feature> {
        let mut features = signs::POINTS.features(signs);
        features.push(("link", "score", self.link_score(rule, effect) as f32));
        features
    }

    pub fn head(&self, rule: usize) -> Head {
        if self.embedded.rules[rule].tier == Tier::Allow { Head::Allow } else { Head::Deny }
    }

    /// The score of a rule whose ground is the matcher.
    pub fn matched(&self, rule: usize, effect: &Effect, signs: Signs) -> f64 {
        let linked = &self.embedded.rules[rule];
        let odds = |passage| {
            self.pairing_with_rule(passage, effect).odds(self.head(rule), &self.signs_with_link(rule, effect, signs))
        };
        let odds = self.weighed(effect).odds[rule].get_or_init(|| linked.passage.as_ref().map_or(f64::MIN, odds));
        points::score(*odds, linked.tier.default_threshold())
    }

    /// The sentences that could be asking for an effect that a rule objects to.
    pub fn asking(&self, rule: usize, effect: &'a Effect) -> impl Iterator<Item = Asked<'a>> {
        self.readings(effect).flat_map(move |effect| {
            let found = self.embedded.listener.asking(&self.stated, &self.evidence, self.gist(rule), effect);
            found.into_iter().map(move |(signs, request)| Asked { request, effect, signs })
        })
    }

    pub fn overlap_of_asking(&self, rule: usize, asked: &Asked) -> Overlap {
        self.overlap(asked.request.passage(), asked.effect, &self.embedded.rules[rule].passage)
    }

    fn odds_of_asking(&self, rule: usize, asked: &Asked) -> f64 {
        let pairing = self.pairing(asked.request.passage(), asked.effect, &self.overlap_of_asking(rule, asked));
        pairing.odds(Head::Consent, &asked.features())
    }

    /// The sentence that asks for it most surely. The matcher was trained on short messages, so in a long one it only overrules.
    pub fn consent(&self, rule: usize, effect: &'a Effect) -> Option<Consent> {
        // "Delete my branches, but spare exp/" does not ask for what it forbids.
        if self.embedded.rules[rule].link.is_none() && self.heard(effect).is_some() {
            return None;
        }
        let is_prose = self.gist(rule).is_some();
        let score = |asked: &Asked| match is_prose && asked.request.is_typed {
            _ if asked.is_exact() => asking::consent(asked.signs),
            true => Some(self.odds_of_asking(rule, asked))
                .map(|odds| odds - DOUBT)
                .filter(|&odds| odds > 0.0)
                .map(|odds| points::score(odds, Question::CONSENT_THRESHOLD)),
            false => asking::consent(asked.signs).filter(|_| self.odds_of_asking(rule, asked) > OVERRULES),
        };
        let surest = || {
            self.asking(rule, effect)
                .filter_map(|asked| Some((score(&asked)?, asked.request)))
                .max_by(|a, b| a.0.total_cmp(&b.0))
        };
        if is_prose { surest() } else { self.weighed(effect).consent.get_or_init(surest).clone() }
    }
}
