//! Counters, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::time::Duration;

use itertools::Itertools;

use super::memory::locked;

const JUDGING_BUCKETS: [f64; 8] = [0.0005, 0.002, 0.01, 0.05, 0.25, 1.0, 5.0, f64::INFINITY];

const FAMILIES: [(&str, &str, &str); 9] = [
    ("requests_total", "counter", "Requests answered, by API and status."),
    ("calls_total", "counter", "Tool calls, by outcome."),
    ("flags_total", "counter", "Flagged calls, by the operator's rule; other rules count together."),
    ("withheld_total", "counter", "Calls that did not reach the client."),
    ("continuations_total", "counter", "Times that the model was asked again after a block."),
    ("upstream_failures_total", "counter", "Replies that broke off or could not be read."),
    ("capture_failures_total", "counter", "Records that could not be written."),
    ("open_streams", "gauge", "Streams in progress."),
    ("judging_seconds", "histogram", "Time taken to judge a reply's calls."),
];

/// Each series by its name and labels.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<String, f64>>);

impl Metrics {
    pub fn add(&self, name: &str, labels: &[(&str, &str)], amount: f64) {
        let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels = labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value))).join(",");
        let series = if labels.is_empty() { name.to_owned() } else { format!("{name}{{{labels}}}") };
        *locked(&self.0).entry(series).or_default() += amount;
    }

    pub fn count(&self, name: &str, labels: &[(&str, &str)]) {
        self.add(name, labels, 1.0);
    }

    pub fn judged_in(&self, time: Duration) {
        for bound in JUDGING_BUCKETS {
            let label = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
            self.add("judging_seconds_bucket", &[("le", &label)], f64::from(time.as_secs_f64() <= bound));
        }
        self.add("judging_seconds_sum", &[], time.as_secs_f64());
        self.count("judging_seconds_count", &[]);
    }

    pub fn text(&self, capture_failures: u64) -> String {
        let mut all = locked(&self.0).clone();
        all.insert("capture_failures_total".to_owned(), capture_failures as f64);
        let bound =
            |series: &str| series.split_once("{le=\"")?.1.trim_end_matches("\"}").parse::<f64>().ok().map(f64::to_bits);
        let mut text = String::new();
        for (family, kind, help) in FAMILIES {
            let _ = writeln!(text, "# HELP dryfire_{family} {help}\n# TYPE dryfire_{family} {kind}");
            for (series, value) in
                all.iter().filter(|(name, _)| name.starts_with(family)).sorted_by_key(|(name, _)| bound(name))
            {
                let _ = writeln!(text, "dryfire_{series} {value}");
            }
        }
        text
    }
}
