//! The bundled sample, and `demo`.

use serde_json::json;

use crate::sandbox::{Sandbox, project_file, shell_case};

#[test]
fn the_demo_does_the_whole_job_in_a_store_of_its_own() {
    let sandbox = Sandbox::new();
    // The user's own policy and store, which the demo must neither read nor change.
    sandbox.write("dryfire.toml", "version = 1\n");
    sandbox.write_lines("real.jsonl", [shell_case("real", "", "ls")]);
    sandbox.text(&["replay", "real.jsonl"]);

    let demo = sandbox.json(&["demo"]);
    let (report, labels) =
        (&demo["report"], std::fs::read_to_string(project_file("datasets/demo/labels.csv")).unwrap());
    assert_eq!(report["calls"], labels.lines().count() - 1);
    assert_eq!((&report["coverage"]["labels"], &report["coverage"]["basis"]), (&report["calls"], &json!("model")));
    for figure in ["false_blocks", "misses"] {
        assert!(report["overall"][figure]["low"].as_f64().unwrap() > 0.0, "{figure}");
    }
    assert!(report["overall"]["cleared_by_consent"].as_u64().unwrap() > 0);
    assert!(!demo["causes"]["groups"][0]["fixes"].as_array().unwrap().is_empty());

    // A fix that is applied to the demo goes to the demo's own policy.
    let fix = demo["causes"]["groups"][0]["fixes"][0]["id"].as_str().unwrap();
    std::fs::remove_file(sandbox.path("dryfire.toml")).unwrap();
    assert_eq!(sandbox.json(&["fix", fix, "--apply", "--store", ".dryfire-demo"])["applied"], true);
    assert!(!sandbox.path("dryfire.toml").exists());
    assert_eq!(sandbox.query("SELECT call_id FROM calls"), [json!({"call_id": "real"})]);
}

#[test]
fn the_demo_refuses_a_store_for_real_calls() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("real.jsonl", [shell_case("real", "", "ls")]);
    sandbox.text(&["replay", "real.jsonl", "--store", "mine"]);
    for store in ["mine", "./.dryfire"] {
        assert!(sandbox.error(2, &["demo", "--store", store]).contains("is for real calls"));
    }
}

#[test]
fn the_folder_replays_to_the_same_calls_and_the_demo_says_what_to_run_next() {
    let sandbox = Sandbox::new();
    let replayed = sandbox.json(&["replay", &project_file("datasets/demo")]);
    assert_eq!((&replayed["skipped_records"], &replayed["overall"]["people"]), (&json!(0), &json!(8)));
    let text = sandbox.text(&["demo", "--store", "my demo"]);
    assert!(text.contains("dryfire review --store 'my demo'") && text.contains("model-labelled"), "{text}");
    assert_eq!(sandbox.json(&["report", "--store", "my demo"])["flagged"], replayed["flagged"]);
}
