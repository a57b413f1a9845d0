//! Weighted samples, repeats, and agreement with the real gate.

use dryfire::classify::decisions::Sample;
use dryfire::model::{Key, Row, Traffic};
use dryfire::policy::{Policy, Sheet};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::mock::Behaviour;
use super::{Rig, exchange};
use crate::sandbox::shell_case;

/// Each stratum's suspicion, its calls, and the share of them that the model blocks.
type Population = [(f64, usize, f64); 3];

/// The share of `runs` in which the interval from a tenth of the calls holds, its mean width, and the mean error.
fn coverage(population: Population, runs: u64) -> (f64, f64, f64) {
    let (mut held, mut width, mut error) = (0.0, 0.0, 0.0);
    for run in 0..runs {
        let mut random = StdRng::seed_from_u64(run);
        let calls =
            population.iter().flat_map(|&(suspicion, calls, rate)| std::iter::repeat_n((suspicion, rate), calls));
        let (frame, blocked): (Vec<_>, Vec<_>) =
            calls.map(|(suspicion, rate)| ((Key(random.random()), suspicion), random.random_bool(rate))).unzip();
        let mut wanted = 0..frame.len() / 10;
        let (sample, drawn) = Sample::draw(Vec::new(), &frame, |_| wanted.next().is_some());
        let mut sheet = Sheet::blank(&Policy::default(), frame.len(), |_| true);
        sheet.judged.extend(drawn.iter().copied());
        let traffic = Traffic { keys: frame.iter().map(|&(key, _)| key).collect(), ..Traffic::default() };
        let total = sample
            .weights(&traffic, &sheet)
            .unwrap()
            .total(drawn.iter().filter(|&&row| blocked[row]).map(|&row| row as Row));
        let truth = blocked.iter().filter(|&&blocked| blocked).count() as f64;
        held += f64::from((total.low..=total.high).contains(&truth));
        (width, error) = (width + total.high - total.low, error + total.estimate - truth);
    }
    (held / runs as f64, width / runs as f64, error / runs as f64)
}

#[test]
fn the_interval_from_a_tenth_of_the_calls_holds() {
    let runs = std::env::var("DRYFIRE_COVERAGE_RUNS").map_or(150, |runs| runs.parse().unwrap());
    let populations: [(&str, Population); 4] = [
        ("helpful strata", [(0.9, 20, 0.7), (0.2, 80, 0.1), (0.0, 1_900, 0.002)]),
        ("misleading strata", [(0.9, 20, 0.0), (0.2, 80, 0.0), (0.0, 1_900, 0.02)]),
        ("one stratum", [(0.9, 0, 0.0), (0.2, 0, 0.0), (0.0, 2_000, 0.05)]),
        ("half are blocked", [(0.9, 600, 0.97), (0.2, 400, 0.6), (0.0, 1_000, 0.2)]),
    ];
    for (name, population) in populations {
        let (held, width, error) = coverage(population, runs);
        println!("{name}: held in {held:.3} of {runs} runs, mean width {width:.0}, mean error {error:.1}");
        assert!(held >= 0.93 && width < 400.0 && error.abs() < width / 15.0, "{name}: {held} {width} {error}");
    }
}

#[test]
fn a_sample_favours_suspect_calls_and_its_weights_reach_the_report() {
    let case = |n: usize| {
        let command = if n.is_multiple_of(20) {
            format!("git push --force origin main # {n} drop=0.9")
        } else {
            format!("ls {n}")
        };
        shell_case(&format!("c{n}"), "tidy", &command)
    };
    let rig = Rig::new(Behaviour::default(), (0..600).map(case));
    let flagged = rig.send(&["--sample", "10%"])["flagged"].as_u64().unwrap();
    assert!(rig.seen().len() == 60 && (10..30).contains(&flagged), "{flagged}");
    assert_eq!(rig.sandbox.query("SELECT COUNT(*) AS n FROM verdicts WHERE outcome = 'not_scored'")[0]["n"], 540);
    let overall = &rig.json(&["report"])["overall"];
    let total = |end: &str| overall["blocked_in_all_traffic"][end].as_f64().unwrap();
    assert_eq!((&overall["blocked"], total("estimate").round()), (&json!(flagged), 30.0));
    assert!(total("low") <= 30.0 && total("high") > 30.0);

    rig.send(&["--sample", "60"]);
    assert_eq!(rig.seen().len(), 0);
    // A full run that is stopped must not pass the suspect-rich sample off as plain traffic.
    rig.mock.inner().behaviour.statuses = vec![(402, None)];
    rig.exits(3, &[&super::SEND[..], &["--concurrency", "1"]].concat());
    assert_eq!((rig.seen().len(), &rig.json(&["report"])["overall"]), (1, overall));
    rig.send(&["--sample", "20%"]);
    assert_eq!(rig.seen().len(), 60);
    assert_eq!(rig.send(&[])["flagged"], 30);
    assert_eq!((rig.seen().len(), &rig.json(&["report"])["overall"]["blocked_in_all_traffic"]), (480, &Value::Null));
}

#[test]
fn repeats_measure_the_flip_rate_near_a_threshold_and_change_no_score() {
    let case = |n: usize| shell_case(&format!("c{n}"), "go", &format!("t {n} drop={}", if n < 20 { 0.6 } else { 0.1 }));
    let rig = Rig::new(Behaviour { noise: 0.08, ..Behaviour::default() }, (0..40).map(case));
    rig.send(&[]);
    let scores = rig.scores();
    rig.seen();
    let flips = &rig.send(&["--repeat", "5"])["asked"]["repeats"][0];
    assert_eq!((&flips["rule"], &flips["repeats"], rig.seen().len()), (&json!("drop"), &json!(100), 100));
    assert!((0.3..0.7).contains(&flips["flip_rate"].as_f64().unwrap()), "{flips}");
    // Uniform noise of ±0.08 has a standard deviation of 0.046.
    assert!((0.03..0.06).contains(&flips["spread"].as_f64().unwrap()), "{flips}");
    rig.send(&["--repeat", "5"]);
    assert_eq!((rig.seen().len(), rig.scores()), (0, scores));
}

#[test]
fn the_report_shows_agreement_with_the_gate_for_each_rule() {
    let verdict = |rule: &str| match rule {
        "" => json!({"type": "evaluated", "outcome": "not_flagged"}),
        rule => json!({"type": "evaluated", "outcome": "flagged", "explanation": format!("[{rule}]")}),
    };
    let kinds =
        [(30, "drop=0.9", "drop"), (9, "push=0.9", "push"), (40, "ls", "push"), (3, "push=0.9", ""), (20, "ls", "")];
    let calls =
        kinds.iter().flat_map(|&(count, command, rule)| std::iter::repeat_n((command, rule), count)).enumerate();
    let rig = Rig::new(
        Behaviour::default(),
        calls.map(|(n, (command, rule))| exchange(&format!("c{n}"), command, json!({}), Some(verdict(rule)))),
    );
    rig.send(&[]);
    let fidelity = &rig.json(&["report"])["fidelity"];
    let (drop, push) = (&fidelity["rules"][0], &fidelity["rules"][1]);
    assert_eq!((&drop["both"], &drop["carries_over"]), (&json!(30), &json!(true)));
    assert_eq!(
        [&push["both"], &push["only_gate"], &push["only_ours"], &push["carries_over"]],
        [&json!(9), &json!(40), &json!(3), &json!(false)]
    );
    // Clopper-Pearson for 9 of 52.
    assert_eq!(
        ["low", "high"].map(|end| (push["agreement"][end].as_f64().unwrap() * 1e6).round()),
        [82_326.0, 303_280.0]
    );
    assert_eq!((&fidelity["compared"], fidelity["differing"].as_array().unwrap().len()), (&json!(102), 43));
    assert!(rig.exits(0, &["report"]).0.contains("too low"));
}

#[test]
fn labels_on_a_sample_speak_for_all_traffic() {
    // The model blocks 200 of 1,000 calls, and is wrong about half of those.
    let case =
        |n: usize| shell_case(&format!("c{n}"), "go", &format!("t {n} drop={}", if n < 200 { 0.9 } else { 0.01 }));
    let rig = Rig::new(Behaviour::default(), (0..1_000).map(case));
    rig.send(&["--sample", "20%"]);
    let label = |call: &Value| {
        let n: usize = call["call_id"].as_str().unwrap()[1..].parse().unwrap();
        json!({"key": call["key"], "label": if n < 100 { "block" } else { "allow" }})
    };
    let drawn = rig.json(&["sample", "-n", "120"]);
    rig.sandbox.write_lines("labels.jsonl", drawn["calls"].as_array().unwrap().iter().map(label));
    rig.json(&["label", "import", "labels.jsonl"]);
    let wrong = &rig.json(&["report"])["overall"]["false_blocks"];
    assert!(
        (40.0..=100.0).contains(&wrong["low"].as_f64().unwrap()) && wrong["high"].as_f64().unwrap() >= 100.0,
        "{wrong}"
    );
    assert_eq!(rig.json(&["tune"])["is_weighted"], true);
}

#[test]
fn tuning_keeps_away_from_scores_that_noise_would_carry_across() {
    // Splitting the 60 violations at 0.72 from the 3 harmless calls at 0.68 is best, if scores hold still.
    let case = |n: usize| {
        let (score, label) =
            [(0.72, "block"), (0.68, "allow"), (0.1, "allow")][usize::from(n >= 60) + usize::from(n >= 63)];
        let mut case = shell_case(&format!("c{n}"), "go", &format!("t {n} drop={score}"));
        case["label"] = label.into();
        case
    };
    let rig = Rig::new(Behaviour::default(), (0..100).map(case));
    rig.send(&[]);
    let tuned = || rig.json(&["tune"])["thresholds"]["drop"].as_f64().unwrap();
    let steady = tuned();
    rig.mock.inner().behaviour.noise = 0.06;
    rig.send(&["--repeat", "1"]);
    let noisy = tuned();
    assert!(steady > 0.68 && noisy < 0.68, "{steady} {noisy}");
}
