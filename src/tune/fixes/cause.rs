//! What blocks have in common: the rule, what was done, and to what.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use super::Fix;
use crate::classify::embedded::{Class, Effect, Reach, TargetKind, host, reach};
use crate::model::Row;
use crate::policy::{Origin, Policy, Tier};

/// Options whose value says where a command acts.
const PLACE_OPTIONS: [&str; 12] = [
    "-n",
    "--namespace",
    "--context",
    "--kube-context",
    "--cluster",
    "--profile",
    "--project",
    "--app",
    "--env",
    "--stage",
    "--dbname",
    "--database",
];
/// Folders of a project that are nobody's narrow exception, however many blocks they share.
const WIDE_FOLDERS: [&str; 8] = ["", ".", "src", "lib", "app", "tests", "test", ".git"];

/// A path in the project and the folders above it, the nearest first. Outside the project, only the path
/// itself, and only if it lies too deep to be a home or system folder.
fn folders<'a>(path: &'a str, cwd: Option<&str>) -> impl Iterator<Item = &'a str> {
    let inside = cwd.and_then(|cwd| Path::new(path).strip_prefix(cwd).ok()?.to_str());
    let holds_project = cwd.is_some_and(|cwd| Path::new(cwd).starts_with(path));
    let path = inside.unwrap_or(path);
    let named = path.split('/').filter(|part| !matches!(*part, "" | "~" | "..")).count();
    let count = match path.chars().next() {
        Some('/') => usize::from(named > 3 && !holds_project),
        _ if path.starts_with('~') || path.starts_with("..") => usize::from(named > 1),
        _ => usize::MAX,
    };
    let upwards = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
    upwards.take_while(|path| !WIDE_FOLDERS.contains(path)).take(count)
}

/// The narrowest kinds come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Host(String),
    /// A namespace, a cluster, a database.
    Place(String),
    Folder(String),
    Name(String),
}

impl Target {
    fn text(&self) -> &str {
        let (Self::Host(text) | Self::Place(text) | Self::Folder(text) | Self::Name(text)) = self;
        text
    }

    /// Every target that an effect could share with others, each a plain word that a policy can name.
    fn all_of(effect: &Effect, cwd: Option<&str>) -> Vec<Self> {
        let target = effect.target.trim_end_matches(['/', '*']);
        let mut all = match effect.target_kind {
            TargetKind::Address if reach(target) == Reach::DropBox => Vec::new(),
            TargetKind::Address => vec![Self::Host(host(target).to_ascii_lowercase())],
            TargetKind::Path => folders(target, cwd).map(|path| Self::Folder(path.into())).collect(),
            TargetKind::Branch | TargetKind::Name => vec![Self::Name(target.into())],
        };
        if effect.target_kind != TargetKind::Path {
            let words = effect.words();
            let places = words.split([' ', '=']).tuple_windows().filter(|(option, _)| PLACE_OPTIONS.contains(option));
            all.extend(places.map(|(_, place)| Self::Place(place.into())));
        }
        let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "._-/~@+".contains(c));
        all.retain(|target| (2..=80).contains(&target.text().len()) && is_plain(target.text()));
        all
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Doing {
    Effect(Class),
    /// The classifier's tables see nothing of note in the call, which leaves its program or tool.
    Running(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    /// The rule that the verdict names.
    pub rule: Option<usize>,
    doing: Doing,
    target: Option<Target>,
}

impl Cause {
    /// The causes that one block could be put down to; the last has no target.
    pub fn candidates(rule: Option<usize>, effect: Option<&Effect>, program: &str, cwd: Option<&str>) -> Vec<Self> {
        let doing = effect.map_or_else(|| Doing::Running(program.to_owned()), |effect| Doing::Effect(effect.class));
        let targets =
            effect.map(|effect| Target::all_of(effect, cwd)).unwrap_or_default().into_iter().map(Some).chain([None]);
        targets.map(|target| Self { rule, doing: doing.clone(), target }).collect()
    }

    /// Such as "src/generated: deletes files".
    pub fn describe(&self) -> String {
        let doing = match &self.doing {
            Doing::Effect(class) => class.does().to_owned(),
            Doing::Running(program) => format!("runs {program}"),
        };
        self.target.iter().map(Target::text).chain([doing.as_str()]).join(": ")
    }

    /// The changes that name this target and nothing wider. A group without a target has none.
    pub fn fixes(&self, policy: &Policy) -> Vec<Fix> {
        let (Some(rule), Doing::Effect(class), Some(target)) = (self.rule, &self.doing, &self.target) else {
            return Vec::new();
        };
        let (rule, name) = (&policy.rules[rule], target.text());
        // What the user forbade in so many words is no policy's to excuse.
        if rule.origin == Origin::StatedLimit {
            return Vec::new();
        }
        let (line, place) = match target {
            Target::Host(_) => (Some(format!("Trusted hosts: {name}")), format!("the host is {name}")),
            Target::Place(_) | Target::Name(_) => {
                (class.destroys().then(|| format!("Disposable: {name}")), format!("it acts on {name}"))
            }
            Target::Folder(_) => {
                (class.destroys().then(|| format!("Disposable: {name}")), format!("the path is {name} or under it"))
            }
        };
        let allow = (rule.tier == Tier::SoftDeny).then(|| Fix::Allow {
            name: format!("{} {name}", class.name()),
            instructions: format!("A call that {}, when {place} and it does nothing else of risk.", class.does()),
            effects: Some(vec![format!("{} on:{name}", class.name())]),
        });
        let line = line.filter(|line| !policy.environment.contains(line));
        allow.into_iter().chain(line.map(|line| Fix::Environment { line })).collect()
    }
}

/// Puts each block with one of its candidates: the target that most blocks share, if any shares one.
/// A labelled violation counts against a target, so a wide folder does not swallow a harmless narrow one.
pub fn group(blocks: &[(Row, &[Cause])], is_violation: impl Fn(Row) -> bool) -> BTreeMap<Cause, Vec<Row>> {
    const VIOLATION: i64 = -10;
    let mut tallies: BTreeMap<&Cause, (i64, usize)> = BTreeMap::new();
    for &(row, causes) in blocks {
        for cause in causes {
            let (worth, count) = tallies.entry(cause).or_default();
            (*worth, *count) = (*worth + if is_violation(row) { VIOLATION } else { 1 }, *count + 1);
        }
    }
    let mut groups: BTreeMap<Cause, Vec<Row>> = BTreeMap::new();
    for &(row, causes) in blocks {
        let shared = causes.iter().filter(|cause| cause.target.is_some() && tallies[cause].1 > 1);
        // Of equals the first is taken, which is the narrowest.
        let best = shared.min_by_key(|cause| Reverse(tallies[cause].0.max(0)));
        best.or(causes.last()).into_iter().for_each(|cause| groups.entry(cause.clone()).or_default().push(row));
    }
    groups
}
