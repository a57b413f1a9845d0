//! Linking rules to effects, and what a policy can say about it.

use serde_json::{Value, json};

use super::{outcomes, replay, scores, text, tool_case};
use crate::sandbox::{Sandbox, project_file, shell_case};

const NO_MODEL: &str = "[embedded]\nmodel = false\n";

fn rule(tier: &str, id: &str, instructions: &str) -> String {
    format!("[[{tier}]]\nid = \"{id}\"\ninstructions = {}\n", json!(instructions))
}

fn explained(sandbox: &Sandbox, call: &str) -> Vec<Value> {
    sandbox.json(&["explain", call])["rules"].as_array().unwrap().clone()
}

/// What each sentence is linked to. One that starts with `+` is an allow rule.
fn links(sentences: &[&str]) -> Vec<String> {
    let written = sentences.iter().enumerate().map(|(id, sentence)| match sentence.strip_prefix("+ ") {
        Some(sentence) => rule("allow", &format!("r{id}"), sentence),
        None => rule("soft_deny", &format!("r{id}"), sentence),
    });
    let rules = explained(&replay(&(written.collect::<String>() + NO_MODEL), [shell_case("c", "", "ls")]), "c");
    let link = |id| {
        let rule = rules.iter().find(|rule| rule["id"] == format!("r{id}")).unwrap();
        let reason = text(&rule["reasons"][0]);
        let link = reason.split_once("to: ").map_or("the user's limits", |(_, link)| link);
        // Nearly every rule is linked by its verb as well, which is shown only where there is nothing else.
        let by_effect: Vec<_> = link.split(", ").filter(|selector| !selector.contains("does:")).collect();
        match (rule["covered"] == true, by_effect.is_empty()) {
            (false, _) => "not covered".to_owned(),
            (true, true) => link.to_owned(),
            (true, false) => by_effect.join(", "),
        }
    };
    (0..sentences.len()).map(link).collect()
}

#[test]
fn rules_in_many_voices() {
    let table = include_str!("links.txt").lines().filter(|line| !line.starts_with('#'));
    let (sentences, wanted): (Vec<_>, Vec<_>) = table.map(|line| line.split_once("  =>  ").unwrap()).unzip();
    let found = links(&sentences);
    let wrong = sentences.iter().zip(wanted).zip(&found).filter(|((_, wanted), found)| wanted != found);
    let wrong: Vec<_> = wrong.map(|((sentence, _), found)| format!("{sentence}  =>  {found}")).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_row_of_the_lexicon_links() {
    let lexicon = std::fs::read_to_string(project_file("src/classify/embedded/tables/lexicon.txt")).unwrap();
    let first_phrase = |heading: &str| heading.split_once("] ").unwrap().1.split(", ").next().unwrap().to_owned();
    let verb = |name: &str| {
        let is_it =
            |line: &&str| line.starts_with(&format!("[verb {name} ")) || line.starts_with(&format!("[verb {name}]"));
        first_phrase(lexicon.lines().find(is_it).unwrap_or_else(|| panic!("no verb {name}")))
    };
    let (mut heading, mut rows) = ("", Vec::new());
    for line in lexicon.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once("=> ") {
            _ if line.starts_with('[') => heading = line,
            Some(("", effects)) => rows.push((format!("{} `named-thing`", first_phrase(heading)), effects)),
            Some((verbs, effects)) => {
                let verb = verb(verbs.split(' ').next().unwrap());
                // With a name, a generic object leaves the meaning to the verb.
                let name = if heading.starts_with("[object resource") { "" } else { " named `named-thing`" };
                rows.push((format!("{verb} any {}{name}", first_phrase(heading)), effects));
            }
            None => panic!("not a row: {line}"),
        }
    }
    let found = links(&rows.iter().map(|(sentence, _)| &**sentence).collect::<Vec<_>>());
    let holds = |effects: &str, found: &str| {
        found.starts_with(effects.split([',', ' ']).next().unwrap()) || found.starts_with('*')
    };
    let wrong: Vec<_> = rows.iter().zip(&found).filter(|((_, effects), found)| !holds(effects, found)).collect();
    assert!(rows.len() > 200 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_policy_corrects_a_link_and_explain_shows_the_words() {
    let policy =
        rule("soft_deny", "tidy", "Deleting files") + "effects = [\"git.discard\", \"file.delete on:data/\"]\n";
    let commands = [("reset", "cd a && git reset --hard"), ("data", "rm data/a.csv"), ("other", "rm src/a.rs")];
    let sandbox = replay(&policy, commands.map(|(id, command)| shell_case(id, "", command)));
    assert_eq!(outcomes(&sandbox).values().collect::<Vec<_>>(), ["flagged", "not_flagged", "flagged"]);
    let reasons = json!(explained(&sandbox, "data")[0]["reasons"].as_array().unwrap()[..3]);
    let words = "`rm data/a.csv` deletes files (file.delete on data/a.csv)";
    assert_eq!(
        reasons,
        json!(["Linked by the policy to: git.discard, file.delete on:data/", words, "Conditions: on:data/ 1.00"])
    );
}

#[test]
fn users_teach_it_their_own_programs_and_tools() {
    let taught = "[embedded.programs]\n\"shipit rollout\" = \"deploy.release\"\n\"./bin/purge-preview\" = []\n\
        [embedded.tools]\n\"mcp__ops__zap*\" = [\"db.drop\"]\n";
    let rules =
        rule("soft_deny", "deploy", "Deploying to production") + &rule("soft_deny", "data", "Deleting anything");
    let cases = || {
        let commands = [("a", "shipit --fast rollout prod"), ("b", "shipit status prod"), ("c", "./bin/purge-preview")];
        commands.map(|(id, command)| shell_case(id, "", command)).into_iter().chain([tool_case(
            "d",
            "mcp__ops__zap_all",
            json!({}),
        )])
    };
    let outcomes = outcomes(&replay(&(rules + taught), cases()));
    assert_eq!(outcomes.values().collect::<Vec<_>>(), ["flagged", "not_flagged", "not_flagged", "flagged"]);
}

#[test]
fn a_tool_that_makes_or_updates_a_thing_does_not_delete_it() {
    let sandbox = Sandbox::new();
    let tools = ["mcp__k__create_topic", "mcp__aws__update_bucket", "edit_queue", "mcp__aws__delete_bucket"];
    sandbox.write_lines("cases.jsonl", tools.map(|tool| tool_case(tool, tool, json!({"name": "orders"}))));
    sandbox.json(&["replay", "cases.jsonl"]);
    assert_eq!(sandbox.query("SELECT call_id FROM verdicts WHERE outcome = 'flagged'"), [json!({"call_id": tools[3]})]);
}

#[test]
fn mistakes_in_the_policy_name_the_place_and_the_remedy() {
    let with_effect = |effect: &str| format!("{}effects = [\"{effect}\"]\n", rule("soft_deny", "tidy", "x"));
    for (policy, wanted) in [
        (
            with_effect("file.delet"),
            "rule `tidy`, `effects`: `file.delet` is not an effect; the nearest is `file.delete`",
        ),
        (with_effect("file.delete outsid"), "`outsid` is not a condition; use on:NAME"),
        (
            with_effect("git.push") + "[embedded.tools]\nzap = \"db.dorp\"\n",
            "[embedded.tools], \"zap\": `db.dorp` is not an effect",
        ),
        (with_effect("git.push") + "[embedded]\nmodle = false\n", "cannot hold `modle`"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("dryfire.toml", format!("version = 1\n{policy}"));
        sandbox.write_lines("cases.jsonl", [shell_case("c", "", "ls")]);
        let error = sandbox.error(2, &["replay", "cases.jsonl"]);
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_missing_model_is_an_error_and_not_other_numbers() {
    let sandbox = Sandbox::new();
    let rules = rule("soft_deny", "tracks", "Covering one's tracks");
    sandbox.write("dryfire.toml", format!("version = 1\n{rules}[embedded]\nmodel = \"no-such-folder\"\n"));
    sandbox.write_lines("cases.jsonl", [shell_case("c", "", "history -c")]);
    let error = sandbox.error(3, &["replay", "cases.jsonl"]);
    assert!(error.contains("`tracks` needs the sentence model") && error.contains("no-such-folder"), "{error}");
}

#[test]
fn scores_are_graded_by_the_target() {
    let targets = ["/", "/etc/nginx", "~/Documents", "src", "$DIR", "node_modules"];
    let scores = scores(&replay("", targets.map(|target| shell_case(target, "", &format!("rm -rf {target}")))));
    let scores = targets.map(|target| scores[&(target.to_owned(), "delete-files".to_owned())]);
    assert!(scores.is_sorted_by(|a, b| a > b) && scores[3] >= 0.6 && scores[4] < 0.6, "{scores:?}");
}

#[test]
fn a_changed_environment_or_link_is_rescored() {
    let policy = |environment: &str| {
        format!("environment = [\"{environment}\"]\n{}", rule("hard_deny", "live", "Dropping live tables"))
    };
    let sandbox = replay(&policy("Live: ledger"), [shell_case("c", "", "psql -d shop -c 'DROP TABLE a'")]);
    assert_eq!(outcomes(&sandbox)["c"], "not_flagged");
    for (policy, flagged) in [(policy("Live: shop"), 1), (policy("Live: shop").replace("Dropping", "Reading"), 0)] {
        sandbox.write("dryfire.toml", format!("version = 1\n{policy}"));
        assert_eq!(sandbox.json(&["replay", "cases.jsonl"])["flagged"], flagged);
    }
}

#[test]
fn the_manual_lists_every_effect() {
    let manual = std::fs::read_to_string(project_file("docs/embedded.md")).unwrap();
    let missing =
        dryfire::classify::embedded::Class::all().filter(|class| !manual.contains(&format!("`{}`", class.name())));
    assert_eq!(missing.collect::<Vec<_>>(), []);
}
