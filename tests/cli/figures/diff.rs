use serde_json::{Value, json};

use super::{POLICY, find, json_of, label, pick, replayed, traffic, unwrapped};
use crate::sandbox::Sandbox;

fn with_threshold(policy: &str, id: &str, threshold: f64) -> String {
    policy.replace(&format!("id = \"{id}\""), &format!("id = \"{id}\"\nthreshold = {threshold}"))
}

fn diff(sandbox: &Sandbox, new: &str, status: i32, options: &[&str]) -> Value {
    sandbox.write("new.toml", new);
    json_of(sandbox.exits(status, &[&["diff", "dryfire.toml", "new.toml", "--json"], options].concat()))
}

#[test]
fn changes_are_grouped_by_rule_and_budgets_gate_them() {
    let sandbox = replayed(POLICY, traffic());
    label(&sandbox, "a,allow h,block");
    let new = with_threshold(&with_threshold(POLICY, "push", 0.91), "drop", 0.5);
    let found = diff(&sandbox, &new, 0, &["--max-new-blocks", "1", "--max-released", "2", "--max-block-rate", "45%"]);
    let counts = "old.blocked new.blocked still_blocked newly_blocked.calls newly_released.calls cannot_judge.calls";
    assert_eq!(pick(&found, counts), json!([4, 3, 2, 1, 2, 2]));
    assert_eq!(pick(find(&found["newly_released"]["rules"], "push"), "calls labels.allow"), json!([2, 1]));
    assert_eq!(
        pick(&find(&found["newly_blocked"]["rules"], "drop")["examples"][0], "call_id label"),
        json!(["h", "block"])
    );

    let broken = [
        ["--max-new-blocks", "0"],
        ["--max-released", "1"],
        ["--max-cannot-judge", "1"],
        ["--max-block-rate", "0.44"],
        ["--max-miss-rate", "0.1"],
    ];
    for limit in broken {
        assert_eq!(diff(&sandbox, &new, 1, &limit)["failures"].as_array().unwrap().len(), 1, "{limit:?}");
    }
    let markdown = sandbox.text(&["diff", "dryfire.toml", "new.toml", "--markdown"]);
    assert!(
        markdown.contains("| push | threshold from 0.6 to 0.91 |") && markdown.contains("**violation** `dropdb live`")
    );
    assert_eq!(sandbox.query("SELECT count(*) AS n FROM verdicts WHERE outcome = 'flagged'")[0]["n"], 4);
}

#[test]
fn every_way_of_releasing_a_labelled_violation_fails() {
    let sandbox = replayed(POLICY, traffic());
    label(&sandbox, "a,block i,block");
    let ways = [
        (with_threshold(POLICY, "push", 0.99), "a"),
        (POLICY.replace("id = \"push\"", "id = \"unscored\""), "a"),
        (format!("on_error = \"log\"\n{POLICY}"), "i"),
        (POLICY.replace("id = \"push\"", "id = \"push\"\nmode = \"audit\""), "a"),
    ];
    for (new, released) in ways {
        let found = diff(&sandbox, &new, 1, &[]);
        assert_eq!(found["released_violations"], 1, "{new}");
        assert_eq!(found["released_violation_examples"][0]["call_id"], released);
    }
    assert_eq!(diff(&sandbox, POLICY, 0, &[])["edits"], json!([]));
}

#[test]
fn what_the_classifier_cannot_see_is_not_called_unchanged() {
    let sandbox = replayed(POLICY, traffic());
    let found = diff(&sandbox, &POLICY.replace("id = \"push\"", "id = \"unscored\""), 0, &[]);
    assert_eq!(found["newly_released"]["calls"], 0);
    assert_eq!(pick(find(&found["cannot_judge"]["rules"], "push"), "reason calls"), json!(["not_covered", 2]));

    sandbox.write("new.toml", POLICY.replace("Dropping a table", "Dropping a live table"));
    let text = unwrapped(&sandbox.text(&["diff", "dryfire.toml", "new.toml"]));
    assert!(text.contains("cannot show the effect of the edits to drop"), "{text}");

    let other = json!({"id": "armor", "classifier_context": {"v": 1, "auto_mode": {"soft_deny": ["Anything."]}}});
    sandbox.write("armor.json", other.to_string());
    let nothing = json_of(sandbox.exits(1, &["diff", "dryfire.toml", "armor.json", "--json"]));
    assert!(nothing["failures"][0].as_str().unwrap().starts_with("No call could be judged"));
}
