//! Checks on how the gate and its clients will treat this traffic.

use std::time::Duration;

use indicatif::HumanDuration;
use itertools::Itertools;

use super::{Check, Facts, Severity, blocker_if};
use crate::classify::Kind;
use crate::model::text::{counted, some_of, thousands};
use crate::model::{Facet, Row};
use crate::policy::{Gate, Mode, OnError};

/// More calls than this share without a verdict, and `on_error` is in effect the policy.
const UNAVAILABLE_SHARE: f64 = 0.01;
/// OpenRouter's published median for one call, with the built-in rules.
const HOSTED_WAIT: Duration = Duration::from_millis(279);
const NOTICEABLE_WAIT: Duration = Duration::from_secs(60);

impl Facts<'_> {
    pub(super) fn gate_checks(&self) -> Vec<Check> {
        vec![self.unjudged(), self.provider_tools(), self.restricted(), self.clients(), self.wait()]
    }

    fn within(&self, rows: &[Row]) -> Vec<Row> {
        rows.iter().copied().filter(|&row| self.scope.contains(row)).collect()
    }

    fn is_claude_code(&self, row: Row) -> bool {
        let names = [Facet::Source, Facet::Client].map(|facet| self.dataset.traffic.facet(facet).name(row));
        names.into_iter().flatten().any(|name| name.starts_with("claude"))
    }

    fn unjudged(&self) -> Check {
        let calls = self.totals.unavailable;
        if calls == 0 {
            return Check::ok("unavailable", format!("No call was left to on_error, which is {}", self.setup.on_error));
        }
        let detail = match self.setup.on_error {
            OnError::Block => "on_error is block, so the gate will stop such calls, harmless or not.",
            OnError::Log => "on_error is log, so the gate will let such calls through unjudged.",
        };
        let severity = blocker_if(calls as f64 > UNAVAILABLE_SHARE * self.totals.judged() as f64);
        Check::new("unavailable", severity, format!("{} could not be judged", counted(calls, "call")), detail)
    }

    fn provider_tools(&self) -> Check {
        let tools = &self.workspace.store().manifest().provider_run;
        let calls = tools.values().sum::<u64>() as usize + self.totals.skipped;
        if calls == 0 {
            return Check::ok("provider_tools", "No tool is run by the provider, out of the gate's reach");
        }
        let names = if tools.is_empty() { String::new() } else { format!(" ({})", some_of(tools.keys(), 5)) };
        let remedy = if self.setup.gate == Gate::Armor { ", unless evaluate_native_tools is set" } else { "" };
        let detail = format!("The gate skips tools that the provider runs{names}{remedy}.");
        Check::new("provider_tools", Severity::Warning, format!("{} would go unjudged", counted(calls, "call")), detail)
    }

    fn restricted(&self) -> Check {
        let rows = self.within(&self.dataset.traffic.region_restricted);
        if rows.is_empty() {
            return Check::ok("restricted", "No request has a data-region or HIPAA restriction");
        }
        let released = rows.iter().filter(|&&row| self.is_claude_code(row)).count();
        let title = format!("{} made under a data-region or HIPAA restriction", counted(rows.len(), "call"));
        let mut detail = "Armor refuses such requests with 403.".to_owned();
        if released > 0 {
            detail += &format!(" Claude Code's ({}) it releases unjudged instead.", thousands(released));
        }
        Check::new("restricted", blocker_if(self.setup.gate == Gate::Armor), title, detail)
    }

    fn clients(&self) -> Check {
        let (traffic, captured) = (&self.dataset.traffic, &self.workspace.store().manifest().captured_policies);
        let ran = self.within(&traffic.ran_though_flagged);
        if !ran.is_empty() {
            let was_enforcing = !captured.is_empty() && captured.iter().all(|policy| policy.mode == Mode::Enforce);
            let client = |&row: &Row| traffic.facet(Facet::Client).name(row).or(traffic.facet(Facet::Source).name(row));
            let clients = some_of(ran.iter().filter_map(client).unique().sorted(), 3);
            let cause = if was_enforcing { "The gate was enforcing, so" } else { "Unless the gate only audited," };
            let title = format!("{} ran all the same", counted(ran.len(), "flagged call"));
            return Check::new(
                "clients",
                blocker_if(was_enforcing),
                title,
                format!("{cause} the client ({clients}) ignores flags."),
            );
        }
        let left_to_client = |&row: &Row| self.is_claude_code(row);
        let calls =
            if self.setup.gate == Gate::Armor { self.scope.iter(traffic).filter(left_to_client).count() } else { 0 };
        if calls == 0 {
            return Check::ok("clients", "No client is seen to ignore a flag");
        }
        let detail = format!(
            "It made {}. In claude_code_compatibility mode Armor leaves a flagged call in the response, and releases an \
             unavailable one whatever on_error says. The output_mode text withholds both.",
            counted(calls, "call")
        );
        Check::new("clients", Severity::Warning, "Claude Code must refuse flagged calls itself", detail)
    }

    fn wait(&self) -> Check {
        let sessions = self.dataset.traffic.facet(Facet::Session);
        let mut lengths = vec![0_u32; sessions.names.len()];
        self.scope.iter(&self.dataset.traffic).for_each(|row| lengths[sessions.codes[row as usize] as usize] += 1);
        let lengths = lengths[1..].iter().copied().filter(|&calls| calls > 0).sorted_unstable().collect_vec();
        let [typical, long] =
            [50, 95].map(|percentile| lengths.get(lengths.len() * percentile / 100).copied().unwrap_or(1));
        let calls = format!(
            "Half of the sessions make {} or more, and one in twenty {}",
            counted(typical as usize, "call"),
            thousands(long as usize)
        );
        match (self.setup.gate, self.setup.classifier.kind) {
            (Gate::Armor, _) | (Gate::Dryfire, Kind::Hosted) => {
                let severity = if HOSTED_WAIT * long > NOTICEABLE_WAIT { Severity::Warning } else { Severity::Ok };
                let title =
                    format!("A typical session would wait {:.1} seconds longer", (HOSTED_WAIT * typical).as_secs_f64());
                let (each, worst) = (HOSTED_WAIT.as_millis(), HumanDuration(HOSTED_WAIT * long));
                Check::new(
                    "wait",
                    severity,
                    title,
                    format!("{calls}: {worst} of waiting, at Armor's published median of {each} ms."),
                )
            }
            (Gate::Dryfire, Kind::Embedded) => {
                Check::ok("wait", "Calls are judged on this machine, with no request to wait for")
            }
            _ => Check::new(
                "wait",
                Severity::Ok,
                "Each call waits for one answer of the gate",
                format!("{calls}; the time of an answer is not known."),
            ),
        }
    }
}
