use fixedbitset::FixedBitSet;

use super::{Policy, Question, Tier, Verdict};
use crate::model::{Answer, Row};

/// One question's answers over many calls. Scores under `floor` are left out, since no threshold
/// reaches them; that is what lets millions of calls fit in memory.
#[derive(Clone, Debug, Default)]
pub struct ScoreColumn {
    /// Rising, and parallel to `scores`.
    pub rows: Vec<Row>,
    pub scores: Vec<f64>,
    /// Judged calls that have no answer to this question, rising.
    pub unanswered: Vec<Row>,
    pub floor: f64,
}

impl ScoreColumn {
    /// The score, if there is one of at least `floor`.
    pub fn score(&self, row: Row) -> Option<f64> {
        self.rows.binary_search(&row).ok().map(|index| self.scores[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Row, f64)> {
        self.rows.iter().copied().zip(self.scores.iter().copied())
    }

    /// The calls that match at this threshold, with their scores.
    pub fn matching(&self, threshold: f64) -> impl Iterator<Item = (Row, f64)> {
        self.iter().filter(move |&(_, score)| score >= threshold)
    }

    fn append(&mut self, other: &Self, offset: Row) {
        self.rows.extend(other.rows.iter().map(|row| row + offset));
        self.scores.extend(&other.scores);
        self.unanswered.extend(other.unanswered.iter().map(|row| row + offset));
    }
}

#[derive(Clone, Debug)]
pub struct RuleScores {
    pub tier: Tier,
    /// False when the classifier cannot judge the rule: show "not covered", never "0 fires".
    pub covered: bool,
    pub matches: ScoreColumn,
    /// Holds only the calls for which the user gave consent; empty unless the rule is soft.
    pub consent: ScoreColumn,
}

/// A policy's scores over many calls: all that a verdict under any thresholds needs.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    /// Parallel to the policy's rules.
    pub rules: Vec<RuleScores>,
    /// The calls that a classifier was asked about; as long as the sheet.
    pub judged: FixedBitSet,
    /// Verdicts that were recorded without scores, which no threshold changes; by rising row.
    pub fixed: Vec<(Row, Verdict)>,
}

impl Sheet {
    /// The lowest threshold that can be proposed or tried, unless the policy already has a lower one.
    pub const FLOOR: f64 = 0.05;

    /// A sheet of `rows` calls that nobody has judged yet.
    pub fn blank(policy: &Policy, rows: usize, covers: impl Fn(Question) -> bool) -> Self {
        let column = |floor| ScoreColumn { floor, ..ScoreColumn::default() };
        let rules = policy.rules.iter().enumerate().map(|(index, rule)| RuleScores {
            tier: rule.tier,
            covered: covers(Question::Matches(index)),
            matches: column(rule.threshold().min(Self::FLOOR)),
            consent: column(Question::CONSENT_THRESHOLD),
        });
        Self { rules: rules.collect(), judged: FixedBitSet::with_capacity(rows), fixed: Vec::new() }
    }

    /// The lowest score that is kept for a question.
    pub fn floor(&self, question: Question) -> f64 {
        match question {
            Question::Matches(rule) => self.rules[rule].matches.floor,
            Question::Consent(rule) => self.rules[rule].consent.floor,
        }
    }

    /// Enters the answers to one covered question for every call. Call [`Self::settle`] after the last.
    pub fn enter(&mut self, question: Question, answers: impl Iterator<Item = Answer>) {
        let rule = &mut self.rules[question.rule()];
        let (column, required) = match question {
            Question::Matches(_) => (&mut rule.matches, true),
            Question::Consent(_) => (&mut rule.consent, false),
        };
        let all_judged = self.judged.is_full();
        for (row, answer) in answers.enumerate() {
            match answer.score() {
                Some(score) if score >= column.floor => {
                    column.rows.push(row as Row);
                    column.scores.push(score);
                }
                None if required || answer.was_asked() => column.unanswered.push(row as Row),
                _ => {}
            }
            if !all_judged && answer.was_asked() {
                self.judged.insert(row);
            }
        }
    }

    /// A call with no answers at all is not scored, which differs from lacking one answer.
    pub fn settle(&mut self) {
        for rule in &mut self.rules {
            rule.matches.unanswered.retain(|&row| self.judged[row as usize]);
        }
    }

    /// Adds the calls of another sheet for the same policy after this one's.
    pub fn append(&mut self, other: &Self) {
        let offset = self.len();
        self.judged.grow(offset + other.len());
        if other.judged.is_full() {
            self.judged.insert_range(offset..);
        } else {
            self.judged.extend(other.judged.ones().map(|row| row + offset));
        }
        for (mine, theirs) in self.rules.iter_mut().zip(&other.rules) {
            mine.matches.append(&theirs.matches, offset as Row);
            mine.consent.append(&theirs.consent, offset as Row);
        }
        self.fixed.extend(other.fixed.iter().map(|&(row, verdict)| (row + offset as Row, verdict)));
    }

    pub fn len(&self) -> usize {
        self.judged.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
