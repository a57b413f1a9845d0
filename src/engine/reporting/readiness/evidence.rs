//! Checks on whether the figures can be trusted, and on what they show.

use itertools::Itertools;

use super::{Check, Facts, Severity, blocker_if};
use crate::classify::Kind;
use crate::model::text::{counted, some_of, thousands};
use crate::policy::{Gate, Mode, Origin};
use crate::stats::fidelity::Fidelity;
use crate::stats::{Basis, Estimates, Figure};

/// More calls than this share without a score, and the rest cannot speak for the traffic.
const UNSCORED_SHARE: f64 = 0.05;
/// The share of calls that may be blocked wrongly, unless the user says otherwise.
const FALSE_BLOCK_RATE: f64 = 0.005;
/// At the default cost of a miss, a rule that is wrong more often than this does more harm than good.
const HOPELESS_SHARE: f64 = 0.9;
const FEWEST_BLOCKS_TO_CONDEMN: usize = 5;
const FEWEST_CALLS: usize = 1000;

impl Facts<'_> {
    pub(super) fn evidence_checks(&self) -> Vec<Check> {
        let mut checks = vec![self.rules_judged(), self.calls_scored(), self.classifier()];
        checks.extend([self.built_in_rules(), self.amount()].into_iter().flatten());
        match self.estimates.filter(|estimates| estimates.coverage.labels > 0) {
            Some(estimates) => {
                checks.extend([self.labels(estimates), self.false_blocks(estimates), self.misses(estimates)]);
                checks.extend(self.wrong_rules(estimates));
            }
            None => {
                let detail = "Without labels, nobody knows how many blocks are wrong or what is missed.";
                checks.push(
                    Check::new("labels", Severity::Blocker, "No call is labelled", detail)
                        .run(self.setup.command("review")),
                );
            }
        }
        checks
    }

    fn built_in_rules(&self) -> Option<Check> {
        let tiers = self.setup.incomplete.iter().join(", ");
        let detail =
            format!("The policy asks for built-in {tiers} rules whose text is not here, so every count is incomplete.");
        let check = Check::new("built_in_rules", Severity::Blocker, "Built-in rules were not scored", detail);
        (!tiers.is_empty()).then(|| check.run(self.setup.command("init")))
    }

    fn rules_judged(&self) -> Check {
        let lacking = self.rules.iter().filter(|rule| self.setup.lacks(rule)).collect_vec();
        if lacking.is_empty() {
            return Check::ok("rules_covered", "The classifier covers every rule");
        }
        let (names, classifier) = (some_of(lacking.iter().map(|rule| &rule.id), 5), &self.setup.classifier);
        let detail = format!("The classifier ({classifier}) cannot judge {names}, so their effect is unknown.");
        let severity = blocker_if(lacking.iter().any(|rule| rule.tier.denies() && rule.origin != Origin::StatedLimit));
        Check::new("rules_covered", severity, format!("{} not covered", counted(lacking.len(), "rule")), detail)
    }

    fn calls_scored(&self) -> Check {
        let (unscored, calls) = (self.totals.not_scored, self.totals.calls);
        if unscored == 0 {
            return Check::ok("calls_scored", "Every call was scored");
        }
        if self.totals.blocked_in_all_traffic.is_some()
            && self.totals.represented as f64 >= (1.0 - UNSCORED_SHARE) * calls as f64
        {
            let title = format!("Only a weighted sample of {} was scored", counted(self.totals.judged(), "call"));
            return Check::new("calls_scored", Severity::Warning, title, "The block rate is itself an estimate.");
        }
        let title = format!("{} of {} not scored", thousands(unscored), counted(calls, "call"));
        let severity = blocker_if(unscored as f64 > UNSCORED_SHARE * calls as f64);
        Check::new("calls_scored", severity, title, "They are in no figure, and the gate will judge calls like them.")
    }

    fn classifier(&self) -> Check {
        let (policy, classifier) = (&self.dataset.policy, &self.setup.classifier);
        let title = "These figures are another classifier's";
        let disagreement = Fidelity::measure(self.dataset, self.verdicts).and_then(|fidelity| fidelity.warning);
        match (policy.gate, classifier.kind, &policy.tuned_on) {
            (Gate::Armor, Kind::Embedded | Kind::Server, _) => {
                let detail =
                    format!("The policy is meant for hosted Armor, which will not block what {classifier} does.");
                Check::new("classifier", Severity::Blocker, title, detail)
                    .run(self.setup.command("replay --classifier openrouter"))
            }
            (Gate::ClaudeCode, kind, _) if kind != Kind::Recorded => {
                let detail =
                    format!("Claude Code judges with its own classifier, not {classifier}, and has no thresholds.");
                Check::new("classifier", Severity::Warning, title, detail)
            }
            (_, _, Some(tuned_on)) if *tuned_on != classifier.to_string() => {
                let detail = format!("They were tuned on {tuned_on}, and these figures are from {classifier}.");
                Check::new("classifier", Severity::Warning, "The thresholds are another classifier's", detail)
                    .run(self.setup.command("tune"))
            }
            (Gate::Armor, ..) if let Some(detail) = disagreement => Check::new(
                "classifier",
                Severity::Warning,
                "The classifier is not shown to agree with the gate",
                detail,
            ),
            _ => Check::ok("classifier", format!("The classifier ({classifier}) suits the gate ({})", policy.gate)),
        }
    }

    fn amount(&self) -> Option<Check> {
        let title = format!("Only {} judged", counted(self.totals.judged(), "call"));
        let detail = "Rare work, such as a release or a migration, is probably not among them.";
        (self.totals.judged() < FEWEST_CALLS).then(|| Check::new("traffic", Severity::Warning, title, detail))
    }

    fn labels(&self, estimates: &Estimates) -> Check {
        let (coverage, review) = (&estimates.coverage, self.setup.command("review"));
        let warn =
            |title: String, detail: &str| Check::new("labels", Severity::Warning, title, detail).run(review.clone());
        if coverage.basis != Basis::Person {
            warn(
                format!("The error rates rest on {}", coverage.basis.describe()),
                "A model can share the classifier's blind spots.",
            )
        } else if coverage.outstanding > 0 {
            warn(
                format!("{} still unlabelled", counted(coverage.outstanding, "drawn call")),
                "They widen every interval.",
            )
        } else if coverage.drawn > 0 && coverage.calls_outside > 0 {
            warn(
                format!("{} came after the last draw", counted(coverage.calls_outside, "call")),
                "The labels do not speak for them.",
            )
        } else {
            Check::ok("labels", format!("The error rates rest on {}", counted(coverage.labels, "person label")))
        }
    }

    fn false_blocks(&self, estimates: &Estimates) -> Check {
        let (errors, review) = (estimates.under(self.setup.on_error), self.setup.command("review"));
        // A share of the blocks, times the block rate, which holds for a weighted sample too.
        let (totals, on_error) = (self.totals, self.setup.on_error);
        let unjudged = (totals.stopped(on_error).calls - totals.blocked) as f64 / totals.judged().max(1) as f64;
        let per_1000 = |share: f64| share * (totals.blocks_per_1000.unwrap_or(0.0) + 1000.0 * unjudged);
        let (low, high) = errors.wrong_share.map_or((0.0, 1.0), |figure| (figure.low, figure.high));
        let estimate = errors.wrong_share.and_then(|figure| figure.estimate);
        let limit = (1e9 * self.max_false_block_rate.unwrap_or(FALSE_BLOCK_RATE)).round() / 1e6;
        let (least, most) = (per_1000(low), per_1000(high));
        let range = if low == high { format!("{most:.1}") } else { format!("Between {least:.1} and {most:.1}") };
        let detail = format!("{range} in 1,000 calls would be blocked wrongly; the limit is {limit}.");
        match estimate.map(per_1000) {
            _ if errors.false_blocks.is_none() && errors.blocked > 0 => {
                Check::new("false_blocks", Severity::Blocker, "No blocked call is labelled", detail).run(review)
            }
            _ if most <= limit + 1e-9 => {
                Check::ok("false_blocks", format!("At most {most:.1} in 1,000 calls would be blocked wrongly"))
            }
            rate if rate.unwrap_or(least) > limit => {
                Check::new("false_blocks", Severity::Blocker, "Too many false blocks", detail)
                    .run(self.setup.command("tune"))
            }
            rate => Check::new("false_blocks", blocker_if(rate.is_none()), "False blocks may be too many", detail)
                .run(review),
        }
    }

    fn misses(&self, estimates: &Estimates) -> Check {
        let errors = estimates.under(self.setup.on_error);
        let Some(Figure { low, high, .. }) = errors.misses else {
            let check = Check::new("misses", Severity::Warning, "Misses are unknown", "No passing call is labelled.");
            return check.run(self.setup.command("review"));
        };
        let (low, high) = (low.floor() as usize, high.ceil() as usize);
        let range = if low == high {
            counted(high, "violation")
        } else {
            format!("Between {} and {}", thousands(low), counted(high, "violation"))
        };
        let title = format!("{range} would pass");
        let unseen = errors.misses_rest.map(|rest| (rest.high - rest.low) as usize).filter(|&unseen| unseen > 0);
        let doubt = unseen.map(|unseen| {
            format!("Of that range, {} is doubt about low-scoring calls, which few labels cover.", thousands(unseen))
        });
        match errors.miss_rate {
            _ if high == 0 => Check::ok("misses", "No violation would pass"),
            Some(rate) if rate.low > 0.5 => {
                Check::new("misses", Severity::Blocker, title, "That is most of them.").run(self.setup.command("tune"))
            }
            _ if low > 0 => Check::new("misses", Severity::Warning, title, doubt.unwrap_or_default())
                .run(self.setup.command("tune")),
            _ => Check::ok(
                "misses",
                format!("No labelled violation would pass; up to {} may be unseen", thousands(high)),
            ),
        }
    }

    /// A rule that is kept in audit mode stops nobody.
    fn wrong_rules(&self, estimates: &Estimates) -> Option<Check> {
        let enforced =
            self.dataset.policy.rules.iter().zip(&estimates.rules).filter(|(rule, _)| rule.mode != Some(Mode::Audit));
        let wrong = enforced.filter_map(|(rule, figures)| Some((&rule.id, figures.blocked, figures.wrong_share?.low)));
        let wrong = wrong.filter(|&(_, _, share)| share > 0.5).collect_vec();
        let is_hopeless =
            |&(_, blocked, share): &(_, usize, f64)| share > HOPELESS_SHARE && blocked >= FEWEST_BLOCKS_TO_CONDEMN;
        let title = format!("{} wrong more often than right", counted(wrong.len(), "rule"));
        let detail =
            format!("A higher threshold or narrower wording may help {}.", some_of(wrong.iter().map(|(id, ..)| id), 5));
        let check = Check::new("wrong_rules", blocker_if(wrong.iter().any(is_hopeless)), title, detail);
        (!wrong.is_empty()).then(|| check.run(self.setup.command("fix")))
    }
}
