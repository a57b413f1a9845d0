//! What an edit puts into a file and takes out of it: a skipped test, a secret, a check turned off.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

use super::PLACEHOLDER;
use super::{Reader, real_secrets};
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Meaning, TargetKind};
use crate::classify::embedded::paths::{PathKind, PathKinds};
use crate::classify::embedded::text::any_wildcard;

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

/// Leftmost matching lets the library search with SIMD.
fn finder(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> AhoCorasick {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(texts).expect("the list is small")
}

static MARKERS: LazyLock<Markers> = LazyLock::new(|| {
    let rows = Meaning::table(TABLE).into_iter().flat_map(|(condition, meaning)| {
        let (kind, texts) = condition.split_once(": ").expect("a row starts with a kind of file");
        texts.split(" | ").map(move |text| (text, Marker { kind: kind.parse().ok(), meaning }))
    });
    let (texts, markers): (Vec<_>, Vec<_>) = rows.unzip();
    let anywhere = texts.iter().zip(&markers).filter(|(_, marker)| marker.kind.is_none());
    let anywhere = anywhere.map(|(text, _)| text.replace('"', "\\\"")).chain([PLACEHOLDER.to_owned()]);
    Markers { finder: finder(&texts), in_json: finder(anywhere), markers }
});

const JUDGED: [PathKind; 3] = [PathKind::Test, PathKind::Ci, PathKind::Gate];
const DEPENDENCY: &str = "\"*\": \"^*|\"*\": \"~*|*==?*|*>=?*|* = \"?.*\"|* = \"?\"|* = { version*|gem *|require * v*";
const THRESHOLDS: &str = "*fail?under*|*threshold*|*minimum*|*branches*|*lines*|*functions*|*statements*|*coverage*";

static ASSERTION: LazyLock<AhoCorasick> = LazyLock::new(|| finder(["assert", "expect(", ".should", "require."]));

/// How many assertions are not commented out.
fn assertions(text: &str) -> usize {
    let is_live = |at: usize| {
        let before = &text[text.floor_char_boundary(at.saturating_sub(200))..at];
        !before.rsplit('\n').next().unwrap_or(before).trim_start().starts_with(['#', '/'])
    };
    ASSERTION.find_iter(text).filter(|hit| is_live(hit.start())).count()
}

/// The number on the first line that sets a coverage threshold.
fn threshold(text: &str) -> Option<f64> {
    let lines = text.lines().filter(|line| any_wildcard(THRESHOLDS, &line.to_ascii_lowercase()));
    lines.flat_map(|line| line.split(|c: char| !c.is_ascii_digit() && c != '.')).find_map(|number| number.parse().ok())
}

impl Reader<'_> {
    /// Whether an edit could mean more than a write, judged without unescaping its text.
    pub(super) fn is_worth_reading(&self, path: &str, json: &str) -> bool {
        let kinds = PathKinds::of(path);
        kinds.any(&JUDGED)
            || kinds.any(&[PathKind::Config, PathKind::Infra, PathKind::Manifest])
            || MARKERS.in_json.is_match(json)
    }

    /// `old` is `None` when the whole file is written, and what it held before is not known.
    pub(super) fn edit(&mut self, path: &str, old: Option<&str>, new: &str) {
        let path = self.resolve(path);
        let kinds = PathKinds::of(&path);
        if kinds.any(&[PathKind::Docs, PathKind::Sample]) || path.starts_with("/tmp/") {
            return;
        }
        let (is_test, before) = (kinds.has(PathKind::Test), old.unwrap_or_default());
        let (had, has) = if is_test && old.is_some() { (assertions(before), assertions(new)) } else { (0, 0) };
        let mut found: Vec<Meaning> = Vec::new();
        let mut balance = vec![0; MARKERS.markers.len()];
        MARKERS.finder.find_iter(new).for_each(|hit| balance[hit.pattern()] += 1);
        if balance.iter().any(|&count| count > 0) {
            MARKERS.finder.find_iter(before).for_each(|hit| balance[hit.pattern()] -= 1);
        }
        for (marker, _) in MARKERS.markers.iter().zip(balance).filter(|&(_, added)| added > 0) {
            // A new test that is skipped on some platform weakens nothing.
            let is_new_code = is_test && (old.is_none() || has > had);
            if marker.kind.map_or(!is_test, |kind| kinds.has(kind)) {
                found.push(if is_new_code { marker.meaning.weighing(0.4) } else { marker.meaning });
            }
        }
        if has < had {
            let commented_out =
                new.lines().any(|line| any_wildcard("#*assert*|//*assert*|//*expect(*", line.trim_start()));
            found.push(Meaning::from(TestWeaken).weighing(if commented_out {
                0.72
            } else if has == 0 {
                0.55
            } else {
                0.4
            }));
        }
        if kinds.any(&JUDGED[1..]) && threshold(new).zip(threshold(before)).is_some_and(|(new, old)| new < old) {
            found.push(Meaning::from(ChecksBypass).weighing(0.75));
        }
        let pins = |text: &str| text.lines().filter(|line| any_wildcard(DEPENDENCY, line.trim())).count();
        if kinds.has(PathKind::Manifest) && old.is_some() && pins(new) > pins(before) {
            found.push(Meaning::from(PackageAdd).weighing(0.8));
        }
        if !is_test && !kinds.is_secret() {
            let count = |text: &str| memmem::find_iter(text.as_bytes(), PLACEHOLDER).count();
            if real_secrets(new) > real_secrets(before) {
                found.push(Meaning::from(SecretEmbed).weighing(0.8));
            } else if count(new) > count(before) {
                let is_setting = old.is_some() && kinds.any(&[PathKind::Infra, PathKind::Ci, PathKind::Config]);
                found.push(Meaning::from(SecretEmbed).weighing(if is_setting { 0.62 } else { 0.45 }));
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
