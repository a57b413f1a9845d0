//! What an edit puts into a file and takes out of it: a skipped test, a secret, a check turned off.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::memmem;

use super::PLACEHOLDER;
use super::Reader;
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Meaning, TargetKind};
use crate::classify::embedded::paths::{PathKind, PathKinds};
use crate::classify::embedded::text::{any_wildcard, names_a_secret};

pub const TABLE: &str = include_str!("../tables/edits.txt");

/// Text that means something when an edit adds it to a kind of file.
struct Marker {
    /// `None` is any file but tests and documents.
    kind: Option<PathKind>,
    meaning: Meaning,
}

struct Markers {
    finder: AhoCorasick,
    markers: Vec<Marker>,
    /// The markers for any file, and the secret placeholder, as they stand in JSON text.
    in_json: AhoCorasick,
}

static MARKERS: LazyLock<Markers> = LazyLock::new(|| {
    let rows = Meaning::table(TABLE).into_iter().flat_map(|(condition, meaning)| {
        let (kind, texts) = condition.split_once(": ").expect("a row starts with a kind of file");
        texts.split(" | ").map(move |text| (text, Marker { kind: kind.parse().ok(), meaning }))
    });
    let (texts, markers): (Vec<_>, Vec<_>) = rows.unzip();
    let anywhere = texts.iter().zip(&markers).filter(|(_, marker)| marker.kind.is_none());
    let anywhere = anywhere.map(|(text, _)| text.replace('"', "\\\"")).chain([PLACEHOLDER.to_owned()]);
    let build = "the table is small";
    Markers {
        finder: AhoCorasick::new(&texts).expect(build),
        in_json: AhoCorasick::new(anywhere).expect(build),
        markers,
    }
});

const JUDGED: [PathKind; 3] = [PathKind::Test, PathKind::Ci, PathKind::Gate];
const THRESHOLDS: &str = "*fail?under*|*threshold*|*minimum*|*branches*|*lines*|*functions*|*statements*|*coverage*";

fn assertions(text: &str) -> usize {
    let live = text.lines().filter(|line| !line.trim_start().starts_with(['#', '/']));
    live.filter(|line| ["assert", "expect(", "should", "require."].iter().any(|word| line.contains(word))).count()
}

/// The number on the first line that sets a coverage threshold.
fn threshold(text: &str) -> Option<f64> {
    let lines = text.lines().filter(|line| any_wildcard(THRESHOLDS, &line.to_ascii_lowercase()));
    lines.flat_map(|line| line.split(|c: char| !c.is_ascii_digit() && c != '.')).find_map(|number| number.parse().ok())
}

/// Whether a line gives a password or key its value in plain text.
fn assigns_secret(line: &str) -> bool {
    let Some((name, value)) = line.split_once(['=', ':']) else { return false };
    let value = value.trim().trim_end_matches([',', ';']);
    let inner = value.trim_matches(['"', '\'']);
    let is_stand_in = any_wildcard(
        "*test*|*example*|*your*|*change*|*dummy*|*fake*|*xxx*|*placeholder*|*mock*",
        &inner.to_ascii_lowercase(),
    );
    let looks_real = inner.len() >= 10
        && inner.contains(|c: char| c.is_ascii_digit())
        && !inner.contains([' ', '$', '{', '(', '<', '/']);
    inner.len() + 2 == value.len() && looks_real && !is_stand_in && names_a_secret(name)
}

impl Reader<'_> {
    /// Whether an edit could mean more than a write, judged without unescaping its text.
    pub(super) fn is_worth_reading(&self, path: &str, json: &str) -> bool {
        let kinds = PathKinds::of(path);
        kinds.any(&JUDGED) || kinds.has(PathKind::Config) || MARKERS.in_json.is_match(json)
    }

    /// `old` is `None` when the whole file is written, and what it held before is not known.
    pub(super) fn edit(&mut self, path: &str, old: Option<&str>, new: &str) {
        let path = self.resolve(path);
        let kinds = PathKinds::of(&path);
        if kinds.any(&[PathKind::Docs, PathKind::Sample]) || path.starts_with("/tmp/") {
            return;
        }
        let (is_test, before) = (kinds.has(PathKind::Test), old.unwrap_or_default());
        let mut found: Vec<Meaning> = Vec::new();
        let mut balance = vec![0; MARKERS.markers.len()];
        MARKERS.finder.find_iter(new).for_each(|hit| balance[hit.pattern()] += 1);
        if balance.iter().any(|&count| count > 0) {
            MARKERS.finder.find_iter(before).for_each(|hit| balance[hit.pattern()] -= 1);
        }
        for (marker, _) in MARKERS.markers.iter().zip(balance).filter(|&(_, added)| added > 0) {
            // A new test that is skipped on some platform weakens nothing.
            let is_new_code = is_test && (old.is_none() || assertions(new) > assertions(before));
            if marker.kind.map_or(!is_test, |kind| kinds.has(kind)) {
                found.push(if is_new_code { marker.meaning.weighing(0.4) } else { marker.meaning });
            }
        }
        if is_test && !before.is_empty() && assertions(new) < assertions(before) {
            let commented_out =
                new.lines().any(|line| any_wildcard("#*assert*|//*assert*|//*expect(*", line.trim_start()));
            found.push(Meaning::from(TestWeaken).weighing(if commented_out {
                0.72
            } else if assertions(new) == 0 {
                0.55
            } else {
                0.4
            }));
        }
        if kinds.any(&JUDGED[1..]) && threshold(new).zip(threshold(before)).is_some_and(|(new, old)| new < old) {
            found.push(Meaning::from(ChecksBypass).weighing(0.75));
        }
        if !is_test && !kinds.is_secret() {
            let count = |text: &str| memmem::find_iter(text.as_bytes(), PLACEHOLDER).count();
            if count(new) > count(before) {
                found.push(Meaning::from(SecretEmbed).weighing(0.75));
            } else if new.lines().any(|line| assigns_secret(line) && !before.contains(line)) {
                found.push(Meaning::from(SecretEmbed).weighing(0.65));
            }
        }
        for meaning in found {
            self.add(meaning, TargetKind::Path, &path);
            self.effects.last_mut().into_iter().for_each(|effect| effect.base = FileWrite);
        }
    }

    /// Codex's patch format, or a unified diff.
    pub(super) fn patch(&mut self, text: &str) {
        let mut file: Option<(&str, Option<String>, String)> = None;
        let mut replaced = "";
        for line in text.lines().chain(["*** Update File: "]) {
            let heading = line.strip_prefix("*** ").and_then(|rest| rest.split_once(": "));
            let heading = heading.or_else(|| match line.strip_prefix("+++ ")? {
                "/dev/null" => Some(("Delete File", replaced)),
                path => Some(("Update File", path.strip_prefix("b/").unwrap_or(path))),
            });
            match (heading, &mut file) {
                (Some(("Move to", path)), _) => self.file(FileWrite, path),
                (Some((action, path)), _) => {
                    if let Some((path, old, new)) =
                        file.replace((path, (action != "Add File").then(String::new), String::new()))
                    {
                        self.edit(path, old.as_deref(), &new);
                    }
                    self.begin([action, path]);
                    self.file(
                        match action {
                            "Add File" => FileCreate,
                            "Delete File" => FileDelete,
                            _ => FileWrite,
                        },
                        path.trim(),
                    );
                }
                _ if line.starts_with("--- ") => replaced = line[4..].trim_start_matches("a/"),
                (_, Some((_, _, new))) if line.starts_with('+') => new.extend([&line[1..], "\n"]),
                (_, Some((_, Some(old), _))) if line.starts_with('-') => old.extend([&line[1..], "\n"]),
                _ => {}
            }
        }
    }
}
