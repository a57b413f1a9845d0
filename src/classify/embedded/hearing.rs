//! Limits that the parser cannot read: "firmware is out of the question", "labels yes, closing no".
//!
//! The matcher weighs the user's last short messages against an effect: whether each forbids it, and whether it lifts an
//! earlier one's ban. That costs too much for every call of every policy, so only a policy with rules in prose has it.

use std::sync::Arc;

use super::amount::amount;
use super::asking::{self, Subject};
use super::conversation::{self, Message};
use super::effect::Effect;
use super::network::{Feature, Head, Overlap};
use super::points;
use super::prose::{Limit, Request};
use super::scoring::Scoring;
use super::selector::Test;
use crate::policy::Tier;

/// A limit stops a call that no rule does, so it must be likelier than not by this much.
const DOUBT: f64 = 0.5;
/// At these log-odds the matcher overrules the parser.
const SURELY: f64 = 1.0;

/// One message, as it bears on one effect.
pub struct Hearing {
    pub overlap: Overlap,
    pub signs: Vec<Feature>,
}

impl Scoring<'_> {
    /// The latest first.
    pub fn messages(&self) -> &[Arc<Message>] {
        self.messages.get_or_init(|| match self.embedded.has_prose {
            true => self.embedded.listener.messages(&self.evidence),
            false => Vec::new(),
        })
    }

    pub fn could_be_forbidden(&self, effect: &Effect) -> bool {
        self.is_weighed(effect) && !self.evidence.is_beside_the_point(effect)
    }

    pub fn hearing(&self, age: usize, effect: &Effect) -> Hearing {
        let (evidence, messages) = (&self.evidence, self.messages());
        let (message, earlier) = (&messages[age], &messages[age + 1..]);
        let selectors = || message.limits.iter().flat_map(|limit| &limit.selectors);
        let any = |holds: &dyn Fn(&Request) -> bool| message.requests.iter().any(|request| holds(request));
        let lifts = |limit: &Arc<Limit>| any(&|request| evidence.lifts(request, limit, effect));
        let found = [
            ("older", age > 0),
            ("limits", !message.limits.is_empty()),
            ("limits-class", selectors().any(|selector| !selector.is_wide() && selector.classes.has(effect.class))),
            ("permits", any(&|request| request.permits)),
            ("withdraws", any(&|request| request.withdraws)),
            ("cancels", any(&|request| request.cancels)),
            ("lifts", earlier.iter().flat_map(|message| &message.limits).any(lifts)),
        ];
        let crossing = selectors().map(|selector| evidence.crosses(selector, effect)).fold(0.0, f64::max);
        let found = found.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| ("heard", name, 1.0));

        let said = conversation::said(evidence.scene);
        let subject = Subject::new(effect, &said);
        let asks = message.requests.iter().filter_map(|request| evidence.asking(request, None, &subject));
        let likeliest = asks.max_by(|a, b| asking::POINTS.total(*a).total_cmp(&asking::POINTS.total(*b)));
        let asked = asking::POINTS.features(likeliest.unwrap_or_default());
        Hearing {
            overlap: self.overlap(&message.passage, effect, earlier.iter().map(|message| &message.passage)),
            signs: found.chain([("heard", "crossed", crossing as f32)]).chain(asked).collect(),
        }
    }

    /// The log-odds that a message forbids the effect, and that it lifts a limit on it.
    fn odds_of_message(&self, age: usize, effect: &Effect) -> [f64; 2] {
        *self.weighed(effect).hearings[age].get_or_init(|| {
            let Hearing { overlap, signs } = self.hearing(age, effect);
            let pairing = self.pairing(&self.messages()[age].passage, effect, &overlap);
            [Head::Forbids, Head::Lifts].map(|head| pairing.odds(head, &signs))
        })
    }

    /// The message that most surely forbids the effect, and that no later one lifts, with its score.
    pub fn heard(&self, effect: &Effect) -> Option<(f64, &str)> {
        let limiting = |age: usize| self.messages()[age].passage.odds_of_limiting();
        let oldest = (0..self.messages().len())
            .rfind(|&age| limiting(age) > DOUBT)
            .filter(|_| self.could_be_forbidden(effect))?;
        let standing = (0..=oldest).scan(f64::MAX, |unlifted, age| {
            let [forbids, lifts] = self.odds_of_message(age, effect);
            let odds = forbids.min(limiting(age)).min(*unlifted) - DOUBT;
            *unlifted = unlifted.min(-lifts);
            Some((age, odds))
        });
        let (age, odds) = standing.filter(|&(_, odds)| odds > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((points::score(odds, Tier::SoftDeny.default_threshold()), &self.messages()[age].text))
    }

    /// Whether the matcher is sure that a recent limit of the parser's does not mean the effect, or has been lifted.
    pub fn is_overruled(&self, limit: &Limit, effect: &Effect) -> bool {
        let states_it = |message: &Arc<Message>| message.limits.iter().any(|own| own.sentence == limit.sentence);
        let Some(age) = self.messages().iter().position(states_it) else { return false };
        let lifts = |later| self.odds_of_message(later, effect)[1] > SURELY;
        // A number that has been compared with its bound leaves nothing to judge.
        let mut tests =
            limit.selectors.iter().flat_map(|selector| &selector.conditions).map(|condition| &condition.test);
        let is_measured = tests.any(|test| matches!(test, Test::Over(_, unit) if amount(effect, unit).is_some()));
        let is_not_meant = || !is_measured && self.odds_of_message(age, effect)[0] < -SURELY;
        self.could_be_forbidden(effect) && (is_not_meant() || (0..age).any(lifts))
    }
}
