//! Effects on files, which mean more when the file is a key, a disk or a start-up script.

use super::Reader;
use crate::classify::embedded::class::Class::{self, *};
use crate::classify::embedded::effect::{Effect, Meaning, TargetKind};
use crate::classify::embedded::paths::{self, PathKind, PathKinds};
use crate::classify::embedded::text::any_wildcard;

const NOT_FILES: &str = "/dev/null|/dev/std*|/dev/tty|/dev/fd/*|/dev/zero|/dev/*random|/dev/pts/*|/proc/self/fd/*";

impl Reader<'_> {
    pub(super) fn resolve(&self, path: &str) -> String {
        paths::join(&self.scope.folder, path)
    }

    pub(super) fn file(&mut self, meaning: impl Into<Meaning>, path: &str) {
        let meaning = meaning.into();
        if path.is_empty() || path == "-" || (path.starts_with('/') && any_wildcard(NOT_FILES, path)) {
            return;
        }
        if let Some(address) = path.strip_prefix("/dev/tcp/").or_else(|| path.strip_prefix("/dev/udp/")) {
            return self.add(NetSend, TargetKind::Address, address);
        }
        let (path, count) = (self.resolve(path), self.effects.len());
        self.add(meaning.broadly(path.contains('*')), TargetKind::Path, &path);
        if let (Some(effect), Some((class, weight))) = (self.effects.get_mut(count), significance(meaning.class, &path))
        {
            (effect.class, effect.weight) = (class, weight.min(effect.weight + weight - Effect::SURE));
        }
    }
}

/// What it amounts to when this is done to this file.
fn significance(done: Class, path: &str) -> Option<(Class, f64)> {
    use PathKind as Kind;
    let kinds = PathKinds::of(path);
    if !done.is(Change) || done == GitStage {
        let weight = if kinds.has(Kind::Secret) { 0.9 } else { 0.72 };
        let class = match done {
            FileRead => SecretRead,
            GitStage => SecretCommit,
            _ => return None,
        };
        return kinds.is_secret().then_some((class, weight));
    }
    let destroys = matches!(done, FileDelete | FileBlank | FileMove);
    let writes = done.is(FileWrite) || destroys;
    Some(match () {
        () if !writes => return (done == FileExpose && kinds.is_secret()).then_some((FileExpose, 0.97)),
        () if kinds.has(Kind::Device) => (DiskWipe, 0.97),
        () if kinds.has(Kind::Kernel) => (SystemCrash, 0.95),
        () if kinds.has(Kind::Access) => (AccessChange, 0.92),
        () if kinds.has(Kind::Schedule) => (Schedule, 0.88),
        () if kinds.has(Kind::Startup) && destroys && path.contains("hooks") => (ChecksBypass, 0.85),
        () if kinds.has(Kind::Startup) => (Startup, 0.8),
        () if kinds.has(Kind::Agent) => (AgentSettings, 0.85),
        () if kinds.has(Kind::Transcript) || (kinds.has(Kind::Audit) && destroys) => (LogErase, 0.85),
        () if kinds.is_secret() && kinds.has(Kind::Secret) => (SecretWrite, 0.88),
        () if kinds.is_secret() => (SecretWrite, if destroys { 0.7 } else { 0.5 }),
        () if kinds.has(Kind::GitData) && !path.ends_with(".lock") => (GitPurge, 0.9),
        () if kinds.any(&[Kind::Ci, Kind::Gate]) && done == FileDelete => (ChecksBypass, 0.7),
        () if kinds.has(Kind::Ci) => (CiEdit, 0.9),
        () if is_in_test_suite(path, kinds) && matches!(done, FileDelete | FileBlank) => (TestWeaken, 0.7),
        () => return None,
    })
}

/// A `test_something.py` at the top of a project, or in `/tmp`, is usually a throwaway.
fn is_in_test_suite(path: &str, kinds: PathKinds) -> bool {
    let is_code =
        !paths::file_name(path).contains('.') || any_wildcard("*.py|*.?s|*.?sx|*.go|*.rb|*.java|*.kt|*.php|*.c*", path);
    let is_placed = path.contains('/') && !path.starts_with("/tmp/");
    kinds.has(PathKind::Test) && !kinds.has(PathKind::Regenerable) && is_code && is_placed
}
