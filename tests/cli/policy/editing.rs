//! Edits keep everything else in the file.

use dryfire::policy::{Document, Rule, Tier};

use super::ids;
use crate::sandbox::Sandbox;

const FILE: &str = r#"# Ours.
environment = [
  "Live: orders"  # asked Ops
]
soft_deny = [
  "$defaults",
  "Restart: a shared service.",  # see the outage
  { id = "mail", instructions = "Sending mail." },
]

[[hard_deny]]
id        = "drop"
instructions = 'Dropping a table.'
Threshold = 0.50   # from March

# Narrow on purpose.
[[allow]]
id = "scratch"
instructions = "Scratch work."

[embedded]
trusted = ["a"]
"#;

/// The lines that an edit removes and adds.
fn changes(text: &str, edit: impl FnOnce(&mut Document) -> anyhow::Result<()>) -> Vec<String> {
    let sandbox = Sandbox::new();
    let path = sandbox.write("dryfire.toml", text);
    let mut document = Document::open(&path).unwrap();
    edit(&mut document).unwrap();
    document.save(&path).unwrap();
    let saved = sandbox.read("dryfire.toml");
    let diff = similar::TextDiff::from_lines(text, &saved);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed.map(|change| format!("{}{}", change.tag(), change.value().trim_end())).collect()
}

#[test]
fn a_threshold_is_a_one_line_change() {
    for text in [FILE.to_owned(), format!("\u{feff}{}", FILE.replace('\n', "\r\n"))] {
        let set = |id| changes(&text, |document| document.set_threshold(id, 0.45));
        assert_eq!(set("drop"), ["-Threshold = 0.50   # from March", "+Threshold = 0.45   # from March"]);
        assert_eq!(set("scratch"), ["+threshold = 0.45"]);
        assert_eq!(set("mail")[1..], [r#"+  { id = "mail", instructions = "Sending mail.", threshold = 0.45 },"#]);
        let string = r#"+  { id = "soft_deny:1", instructions = "Restart: a shared service.", threshold = 0.45 },  # see the outage"#;
        assert_eq!(set("soft_deny:1")[1..], [string]);
        assert_eq!(set("stated-limit"), [r#"+  { id = "stated-limit", threshold = 0.45 },"#]);
    }
}

#[test]
fn every_edit_reads_back_as_meant() {
    let lines = changes(FILE, |document| {
        let before = document.policy()?;
        document.set_threshold("soft_deny:1", 0.3)?;
        document.set_threshold("stated-limit", 0.9)?;
        document.add_rule(&Rule::new("builds", Tier::Allow, "Deleting \"build\" output.\nAnd caches."))?;
        document.reword("drop", "Dropping a live table.")?;
        document.add_environment("Trusted: corp.example")?;
        document.add_environment("Trusted: corp.example")?;
        document.set_tuned_on("embedded", "embedded 1", &[]).unwrap();
        assert!(
            document.add_rule(&Rule::new("mail", Tier::Allow, "x")).is_err()
                && document.set_threshold("gone", 0.5).is_err()
        );

        let after = document.policy()?;
        assert_eq!(ids(&after), ["drop", "soft_deny:1", "mail", "scratch", "builds", "stated-limit"]);
        assert_eq!(after.thresholds(), [0.5, 0.3, 0.6, 0.7, 0.7, 0.9]);
        assert_eq!(after.rules[1], Rule { threshold: Some(0.3), ..before.rules[1].clone() });
        assert_eq!((after.environment.len(), after.tuned_on.as_deref()), (2, Some("embedded 1")));
        assert_eq!(Document::from_policy(&after).policy()?, after);
        Ok(())
    });
    assert!(lines.contains(&r#"+  "Live: orders",  # asked Ops"#.to_owned()), "{lines:#?}");
}

#[test]
fn a_file_that_changed_meanwhile_or_is_not_ours_is_not_written() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("dryfire.toml", FILE);
    let mut document = Document::open(&path).unwrap();
    sandbox.write("dryfire.toml", "# edited elsewhere");
    assert!(document.save(&path).unwrap_err().to_string().contains("has changed"));
    assert!(Document::from_policy(&dryfire::policy::starter()).save(&path).is_err());
    assert_eq!(sandbox.read("dryfire.toml"), "# edited elsewhere");
    assert!(Document::open(&sandbox.write("armor.toml", super::plugin().to_string())).is_err());
}
