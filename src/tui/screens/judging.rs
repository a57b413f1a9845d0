//! What the screens that take labels have in common.

use crate::model::{Judgement, Key, Label};
use crate::tui::review::Review;
use crate::tui::screen::Asker;
use crate::tui::widgets::Dialog;

/// What a label says when the policy has no rule for the violation.
const NO_RULE: &str = "none";

pub trait Judging: Sized + 'static {
    /// The call that is on the screen. Nobody may label one that they have not been shown.
    fn shown(&self) -> Option<Key>;

    fn give(&mut self, review: &mut Review, label: Label) {
        review.give(label);
    }

    fn judge(&mut self, review: &mut Review, judgement: Judgement) {
        if let Some(key) = self.shown().filter(|_| !review.is_saving_label()) {
            self.give(review, review.new_label(key, judgement));
        }
    }

    fn block_by_rule(&mut self, review: &mut Review, asker: &mut Asker<Self>) {
        let Some(key) = self.shown().filter(|_| !review.is_saving_label()) else { return };
        // In policy order, which tells nothing of the scores.
        let rules = review.policy().rules.iter().filter(|rule| rule.tier.denies());
        let choices = rules.map(|rule| (rule.id.clone(), rule.instructions.clone()));
        let other = (NO_RULE.to_owned(), "It should be blocked, and no rule says so.".to_owned());
        let dialog = Dialog::choosing("Block it. Which rule does it break?", choices.chain([other]));
        asker.ask(dialog, move |screen, review, _, rule| {
            screen.give(review, Label { rule: Some(rule), ..review.new_label(key, Judgement::Block) });
        });
    }

    fn write_note(&mut self, review: &mut Review, asker: &mut Asker<Self>) {
        let Some(key) = self.shown().filter(|_| !review.is_saving_label()) else { return };
        let dialog = Dialog::typing(
            "A note on this call",
            "It is saved with your label.",
            &review.note(key).unwrap_or_default(),
        );
        asker.ask(dialog, move |_, review, _, note| review.set_note(key, note));
    }
}
