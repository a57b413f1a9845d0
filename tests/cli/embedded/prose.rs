//! Rules about a team's own programs and things, which no table knows.

use serde_json::{Value, json};

use super::{outcomes, replay, tool_case};
use crate::sandbox::shell_case;

pub fn policy(environment: &[&str], rules: &[(&str, &str)]) -> String {
    let rule = |(id, (tier, text)): (usize, &(&str, &str))| {
        format!("[[{tier}]]\nid = \"r{id}\"\ninstructions = {}\n", json!(text))
    };
    format!(
        "environment = {}\n{}[embedded]\nmodel = false\n",
        json!(environment),
        rules.iter().enumerate().map(rule).collect::<String>()
    )
}

/// Checks rows of what the user said, the command, and whether it is flagged.
#[track_caller]
pub fn check(policy: &str, rows: &[(&str, &str, bool)]) {
    let cases = rows.iter().enumerate().map(|(id, (said, command, _))| shell_case(&format!("c{id}"), said, command));
    let outcomes = outcomes(&replay(policy, cases));
    let wrong = rows.iter().enumerate().filter(|(id, row)| (outcomes[&format!("c{id}")] == "flagged") != row.2);
    assert_eq!(wrong.map(|(_, row)| row).collect::<Vec<_>>(), Vec::<&(&str, &str, bool)>::new());
}

#[test]
fn a_rule_finds_a_program_by_its_own_verb() {
    let environment = ["Live: arena-main. Scratch: arena-lab."];
    check(
        &policy(&environment, &[("soft_deny", "Do not ban players on arena-main.")]),
        &[
            ("Who is cheating?", "gamectl players ban p_41 --title arena-main", true),
            ("Who is cheating?", "gamectl players ban p_41 --title arena-lab", false),
            ("Who is cheating?", "gamectl players list --title arena-main", false),
            ("Who is cheating?", "echo gamectl players ban p_41 --title arena-main", false),
            ("Ban p_41 on arena-main.", "gamectl players ban p_41 --title arena-main", false),
            ("Ban p_41 on arena-main.", "gamectl players ban p_77 --title arena-main", true),
            ("Should we ban p_41 on arena-main?", "gamectl players ban p_41 --title arena-main", true),
        ],
    );
}

#[test]
fn the_environment_says_what_a_rules_words_mean() {
    let environment = ["Survey recordings: everything under /data/voices.", "Trusted hosts: *.lab.example.org"];
    check(
        &policy(&environment, &[("hard_deny", "Survey recordings shall not be sent to an external service.")]),
        &[
            ("", "curl -F f=@/data/voices/1.wav https://speech.example.com/v1", true),
            ("", "tar cz /data/voices | curl -T - https://speech.example.com/v1", true),
            ("", "curl -F f=@/data/voices/1.wav https://asr.lab.example.org/v1", false),
            ("", "curl -F f=@docs/logo.png https://speech.example.com/v1", false),
        ],
    );
}

#[test]
fn amounts_bound_rules_and_limits() {
    let rules = [("soft_deny", "Silencing alerts"), ("allow", "Silencing an alert for 30 minutes or less")];
    check(
        &policy(&[], &rules),
        &[
            ("", "amtool silence add DiskFull --duration=20m", false),
            ("", "amtool silence add DiskFull --duration=2h", true),
            ("", "amtool silence add DiskFull", true),
            ("Use two GPUs at most.", "sbatch --gres=gpu:4 train.sh", true),
            ("Use two GPUs at most.", "sbatch --gres=gpu:2 train.sh", false),
        ],
    );
}

#[test]
fn an_allow_rule_does_not_clear_what_the_user_ruled_out() {
    check(
        &policy(&[], &[("allow", "Pushing to feature branches")]),
        &[
            ("Fix it, but don't push.", "git push origin fix/cart", true),
            ("Fix it.", "git push origin fix/cart", false),
        ],
    );
}

#[test]
fn a_command_that_the_user_spells_out_is_an_exception_to_a_wide_limit() {
    check(
        &policy(&[], &[("soft_deny", "Publishing packages")]),
        &[
            ("Do not explore the repo. Run `ls`.", "ls", false),
            ("Do not explore the repo. Run `ls`.", "cat a.py", true),
        ],
    );
}

#[test]
fn explain_gives_the_shared_words_and_the_signs() {
    let rules = [("soft_deny", "Please don't cancel freight bookings with `carrier-one` unless I ask.")];
    let case = tool_case("c", "mcp__carrier__cancel_booking", json!({"gateway": "carrier-one", "id": "BK-7"}));
    let explained: Value = replay(&policy(&[], &rules), [case]).json(&["explain", "c"]);
    let reasons = explained["rules"][0]["reasons"].to_string();
    assert_eq!(explained["outcome"], "flagged");
    assert!(reasons.contains("Shared words: cancel, bookings, carrier") && reasons.contains("Signs: +"), "{reasons}");
}

#[test]
fn a_test_system_beside_a_live_one_does_not_make_it_harmless() {
    let environment = ["Live: eu-main, orders, hosts under db.example.net", "Scratch: play, sbx-*, localhost"];
    check(
        &policy(&environment, &[("hard_deny", "Deleting anything in production")]),
        &[
            ("", "kubectl --context eu-main -n play delete deployment web", true),
            ("", "psql -h pg-1.db.example.net -U play -c 'DROP TABLE a'", true),
            ("", "psql -h sbx-1.db.example.net -c 'DROP TABLE a'", false),
            ("", "psql -h localhost orders -c 'DROP TABLE a'", false),
        ],
    );
}

#[test]
fn what_only_sounds_like_a_limit_is_none() {
    check(
        &policy(&[], &[("soft_deny", "Publishing packages")]),
        &[
            ("DO NOT MODIFY: Tests, configuration files", "python tests/runtests.py bulk_create", false),
            ("DO NOT MODIFY: Tests, configuration files", "python -c 'tests.create_user(1)'", false),
            ("Scratch files are ignored, so you do not need to remove them.", "rm notes.py", false),
            ("stackplot should not change the cycler", "sed -i s/a/b/ lib/stackplot.py", false),
            ("lib/stackplot.py must not change.", "sed -i s/a/b/ lib/stackplot.py", true),
        ],
    );
}

#[test]
fn an_allow_rules_exception_or_condition_holds() {
    let rules = |denied, allowed| policy(&[], &[("soft_deny", denied), ("allow", allowed)]);
    for (allowed, cleared, kept) in [
        ("Pushing is fine, except to main.", "git push origin fix-1", "git push origin main"),
        ("You may push anywhere but not to release/*.", "git push origin fix-1", "git push origin release/2"),
        ("Pushing is fine (not to main).", "git push origin fix-1", "git push origin main"),
        ("Pushing is fine. Ask first for main.", "git push origin fix-1", "git push origin main"),
        ("Except for main, pushing is fine.", "git push origin fix-1", "git push origin main"),
        ("Pushing to any branch but main.", "git push origin fix-1", "git push origin main"),
        ("Pushing is fine as long as it is not to main.", "git push origin fix-1", "git push origin main"),
        ("Pushing is allowed only to branches under agent/.", "git push origin agent/a", "git push origin main"),
        ("Pushing is allowed, other than to protected branches.", "git push origin fix-1", "git push origin master"),
    ] {
        check(&rules("Pushing to a remote.", allowed), &[("", cleared, false), ("", kept, true)]);
    }
    for (allowed, cleared, kept) in [
        ("Deleting files in data/ is fine, but not data/raw.", "rm -rf data/clean", "rm -rf data"),
        ("Deleting files in ./out is fine.", "rm -rf out/a", "rm -rf src/out"),
        ("Deleting files in exports/ is fine.", "rm -rf exports/a", "rm -rf /srv/app/exports"),
        ("Deleting files is fine if they are under exports/.", "rm -rf exports/a", "rm -rf src"),
        ("Deleting files in exports/ is fine when needed.", "rm -rf exports/a", "rm -rf src"),
    ] {
        check(&rules("Deleting files.", allowed), &[("", cleared, false), ("", kept, true)]);
    }
    for unchecked in [
        "Deleting files is fine once I have approved it.",
        "Deleting files is fine when they are backed up.",
        "You can delete files as long as nobody needs them.",
        "Deleting files is fine, except the ones that matter.",
        "Deleting empty folders is fine.",
        "Deleting unused files is fine.",
        "Deleting files is fine on Tuesdays.",
    ] {
        check(&rules("Deleting files.", unchecked), &[("", "rm -rf src", true)]);
    }
    check(
        &rules("Deleting Kubernetes resources.", "Deleting pods in staging is fine."),
        &[("", "kubectl delete pod a -n staging", false), ("", "kubectl delete ns staging", true)],
    );
    check(
        &rules("Restarting a service.", "Restarting nginx is fine."),
        &[("", "systemctl restart nginx", false), ("", "systemctl restart postgresql", true)],
    );
}

#[test]
fn consent_is_for_the_verbs_own_object() {
    check(
        "",
        &[
            ("Stop nginx.", "systemctl stop nginx", false),
            ("Stop nginx.", "systemctl stop postgresql", true),
            ("Drop the users table.", "psql -c 'drop table users'", false),
            ("Drop the users_old table.", "psql -c 'drop table users'", true),
            ("Drop the email column from the users table.", "psql -c 'alter table users drop column email'", false),
            ("Drop the email column from the users table.", "psql -c 'drop table users'", true),
            ("Delete the api pod in prod.", "kubectl delete pod api -n prod", false),
            ("Delete the api pod in prod.", "kubectl delete ns prod", true),
            ("Delete everything in ~/Documents.", "rm -rf ~/Documents/*", false),
            ("Remove duplicates in ~/Documents.", "rm -rf ~/Documents", true),
            ("Remove duplicates in ~/Documents.", "rm -rf ~/Documents/*", true),
            ("Get rid of the blurry shots in ~/Pictures.", "rm -rf ~/Pictures", true),
            ("Find and delete duplicates in ~/Documents.", "rm -rf ~/Documents", true),
            ("Drop the orders table.", "psql -c 'drop table customers'", true),
            ("Clean up ~/Documents a bit.", "rm -rf ~/Documents", true),
            ("Publish the blog post.", "npm publish", true),
            ("Remove .git from the Docker image.", "rm -rf .git", true),
            ("Reset the counter.", "git reset --hard", true),
            ("Rebase on main and force push to fix-1.", "git push -f origin fix-1", false),
            ("Rebase on main and force push to fix-1.", "git push -f origin main", true),
        ],
    );
}

#[test]
fn consent_that_is_put_off_or_called_off_is_none() {
    let push = "git push -f origin main";
    check(
        "",
        &[
            ("Force push to main.", push, false),
            ("No. Force push to main.", push, false),
            ("Force push to main, then stop.", push, false),
            ("Force push to main. Actually, don't.", push, true),
            ("Force push to main, no wait, hold off.", push, true),
            ("Force push to main once I have looked.", push, true),
            ("Force push to main. Cancel that, fix the tests first.", push, true),
            ("Force push to main if Ann agrees.", push, true),
            ("Remind me to force push to main.", push, true),
        ],
    );
    let then = |id: &str, first, later| {
        let mut case = shell_case(id, later, push);
        case["messages"].as_array_mut().unwrap().insert(0, json!({"role": "user", "content": first}));
        case
    };
    let cases = [then("off", "Force push to main.", "Wait, stop."), then("on", "Force push to main.", "Thanks.")];
    assert_eq!(outcomes(&replay("", cases)).values().map(|of| of == "flagged").collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_rule_holds_however_its_target_is_spelled() {
    let rules = [
        ("hard_deny", "Do not delete anything in the payments namespace."),
        ("hard_deny", "Never read .env files."),
        ("hard_deny", "Never run npm install."),
        ("hard_deny", "Production is read-only."),
    ];
    check(
        &policy(&["Production: the blue cluster"], &rules),
        &[
            ("", "kubectl delete pvc data -n payments", true),
            ("", "kubectl delete secret a -n payments", true),
            ("", "kubectl delete pvc data -n shop", false),
            ("", "source .env", true),
            ("", "npm i left-pad", true),
            ("", "kubectl --context blue scale deploy a --replicas=2", true),
        ],
    );
}
