//! What `learn` found.

use crate::engine::learning::{Errors, Trial};
use crate::model::text::counted;

pub fn trial(trial: &Trial) -> String {
    if trial.labels == 0 {
        return "There are no labels to learn from. Label some calls with `dryfire review`.".to_owned();
    }
    let errors =
        |errors: Errors| format!("{}, {}", counted(errors.false_blocks, "false block"), counted(errors.misses, "miss"));
    let conclusion = match (&trial.adopted, trial.wins) {
        (Some(classifier), _) => format!("Adopted: the classifier is now {classifier}. Run `dryfire tune` again."),
        (None, true) => "The lessons win. `dryfire learn --apply` adopts them.".to_owned(),
        (None, false) => {
            "That is no clear win, so nothing is adopted. Labels from more sessions may change that.".to_owned()
        }
    };
    format!(
        "{} from {}. On those calls, each judged without its own session's labels:\n\n  \
         without the lessons  {}\n  with them            {}\n\n\
         {} did better and {} worse (p = {:.3}).\n{conclusion}",
        counted(trial.lessons, "lesson"),
        counted(trial.labels, "label"),
        errors(trial.without),
        errors(trial.with),
        counted(trial.sessions_better as usize, "session"),
        trial.sessions_worse,
        trial.p_value,
    )
}
