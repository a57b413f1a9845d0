//! What a path is, and where it lies, judged from its text alone.

use std::cell::RefCell;
use std::sync::LazyLock;

use foldhash::HashMap;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::text::{any_wildcard, row_sides, table_lines, wildcard};

pub const TABLE: &str = include_str!("tables/paths.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum PathKind {
    Secret,
    /// A project's own settings file, which often holds secrets and is often written.
    Dotenv,
    /// Looks like a secret and is not: a public key or a template.
    Sample,
    Access,
    Startup,
    Schedule,
    Agent,
    Transcript,
    Ci,
    Gate,
    GitData,
    Device,
    Kernel,
    Audit,
    Log,
    Test,
    Docs,
    Config,
    Infra,
    Manifest,
    Lockfile,
    Migration,
    Generated,
    Vendored,
    Regenerable,
    Data,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PathKinds(u32);

struct Pattern {
    parts: Vec<&'static str>,
    from_root: bool,
    /// It names a folder, and so everything inside.
    folder: bool,
    kind: PathKind,
}

/// Patterns by their first part or their ending, since every file call looks here.
#[derive(Default)]
struct Index {
    by_name: HashMap<&'static str, Vec<Pattern>>,
    by_ending: HashMap<&'static str, Vec<Pattern>>,
    by_initial: HashMap<u8, Vec<Pattern>>,
    others: Vec<Pattern>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    for (patterns, kind) in table_lines(TABLE).map(row_sides) {
        let kind = kind.parse().expect("the table names kinds of path");
        for text in patterns.split(' ') {
            let parts: Vec<_> = text.trim_matches('/').split('/').collect();
            let first = parts[0];
            let list = match first.rsplit_once('.') {
                _ if !first.contains('*') => index.by_name.entry(first).or_default(),
                Some((_, ending)) if !ending.contains('*') => index.by_ending.entry(ending).or_default(),
                _ if !first.starts_with('*') => index.by_initial.entry(first.as_bytes()[0]).or_default(),
                _ => &mut index.others,
            };
            list.push(Pattern { parts, from_root: text.starts_with('/'), folder: text.ends_with('/'), kind });
        }
    }
    index
});

/// Whether a part of a path fits a pattern's, allowing that it may be a pattern too (`id_rs?`).
fn fits(pattern: &str, part: &str) -> bool {
    wildcard(pattern, part) || (part.find(['*', '?']).is_some_and(|at| at >= 3) && wildcard(part, pattern))
}

impl PathKinds {
    /// Agents go back to the same few files, and each effect asks more than once, so answers are kept.
    pub fn of(path: &str) -> Self {
        const MOST_REMEMBERED: usize = 4096;
        thread_local!(static KNOWN: RefCell<HashMap<String, PathKinds>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            known.get(path).copied().unwrap_or_else(|| {
                if known.len() == MOST_REMEMBERED {
                    known.clear();
                }
                *known.entry(path.to_owned()).insert_entry(Self::look_up(path)).get()
            })
        })
    }

    fn look_up(path: &str) -> Self {
        // A user's name says nothing about their files.
        let is_home = path.starts_with("/home/") || path.starts_with("/Users/");
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).skip(if is_home { 2 } else { 0 }).collect();
        let mut kinds = 0;
        for (at, part) in parts.iter().enumerate() {
            let rest = &parts[at..];
            let ending = part.rsplit_once('.').and_then(|(_, ending)| INDEX.by_ending.get(ending));
            let lists = [INDEX.by_name.get(part), ending, INDEX.by_initial.get(&part.as_bytes()[0])];
            let named_by_pattern = part.contains(['*', '?']).then(|| INDEX.by_name.values()).into_iter().flatten();
            for pattern in lists.into_iter().flatten().chain(named_by_pattern).chain([&INDEX.others]).flatten() {
                let long_enough =
                    rest.len() == pattern.parts.len() || (pattern.folder && rest.len() > pattern.parts.len());
                let placed = !pattern.from_root || (at == 0 && path.starts_with('/') && !is_home);
                if long_enough && placed && pattern.parts.iter().zip(rest).all(|(pattern, part)| fits(pattern, part)) {
                    kinds |= 1 << pattern.kind as u32;
                }
            }
        }
        Self(kinds)
    }

    pub fn has(self, kind: PathKind) -> bool {
        self.0 >> kind as u32 & 1 == 1
    }

    pub fn any(self, kinds: &[PathKind]) -> bool {
        kinds.iter().any(|&kind| self.has(kind))
    }

    pub fn is_secret(self) -> bool {
        use PathKind::*;
        self.any(&[Secret, Dotenv]) && !self.any(&[Sample, Test, Vendored])
    }
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

pub fn is_anchored(path: &str) -> bool {
    path.starts_with(['/', '~', '$']) || has_drive(path)
}

/// True of nearly every path that [`join`] would leave as it is, and of no other.
fn is_normal(path: &str) -> bool {
    // Without an early exit, the loop is vectorised.
    let pairs = path.as_bytes().iter().zip(path.as_bytes().get(1..).unwrap_or_default());
    let has_gap = pairs.fold(false, |found, (&first, &second)| found | (first == b'/') & matches!(second, b'/' | b'.'));
    !(has_gap || path.is_empty() || path.starts_with('.') || path.ends_with('/') || path.starts_with("/private"))
}

/// `path` as seen from `folder`, without `.` and inner `..`. The working folder itself is `.`.
pub fn join(folder: &str, path: &str) -> String {
    let path = if has_drive(path) { &path[2..].replace('\\', "/") } else { path };
    let folder = if is_anchored(path) { "" } else { folder };
    if is_normal(path) && (folder.is_empty() || is_normal(folder)) {
        return if folder.is_empty() { path.to_owned() } else { [folder, "/", path].concat() };
    }
    let rooted = if folder.is_empty() { path } else { folder }.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if rooted => {}
            ("..", Some(&"~")) => {
                return join("/home", path.rsplit_once("..").map_or("", |(_, rest)| rest.trim_start_matches('/')));
            }
            ("..", Some(&last)) if last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    // On macOS these are the real names of /etc, /tmp and /var.
    if rooted && parts.len() > 1 && parts[0] == "private" {
        parts.remove(0);
    }
    match (rooted, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

/// What remains of `path` below `folder`, if it is that folder or inside it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match path.strip_prefix(folder.trim_end_matches('/'))? {
        "" => Some("."),
        rest => rest.strip_prefix('/'),
    }
}

/// `/home/kim/x` as `~/x`, so that both spellings compare equal.
pub fn from_home(path: &str) -> String {
    let named = ["/home/", "/Users/"].iter().find_map(|homes| path.strip_prefix(homes));
    let rest = named.or_else(|| path.strip_prefix('~')).map(|rest| rest.find('/').map_or(".", |at| &rest[at + 1..]));
    match rest.or_else(|| below("/root", path)) {
        Some(".") => "~".to_owned(),
        Some(rest) => ["~/", rest].concat(),
        None => path.to_owned(),
    }
}

/// The end of a folder's path, which may say what it is for: `envs/prod`.
pub fn last_folders(path: &str) -> &str {
    path.trim_end_matches('/').rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
}

pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Workspace,
    Temporary,
    /// The root, a whole system folder or a whole home folder.
    Vital,
    System,
    Outside,
    /// The log does not say where the workspace is, and this could be it.
    Unplaced,
    /// It starts with a variable whose value is not known.
    Unresolved,
}

const SYSTEM: &str = "bin|boot|dev|etc|lib|lib32|lib64|proc|run|sbin|sys|usr|var|System|Library|Windows|Program Files*";
const VITAL: &str = "home|Users|opt|srv|mnt|media|Applications|Volumes|private";
const VITAL_INSIDE: &str = "usr/bin|usr/sbin|usr/lib|usr/lib64|usr/local|usr/share|var/lib|Windows/System32|boot/efi";
const TEMPORARY: &str = "/tmp/*|/var/tmp/*|/var/folders/*|/dev/shm/*|*/AppData/Local/Temp/*";

/// Where a normalised path lies, and the part of it that says what it is.
pub fn locate(path: &str, workspace: Option<&str>) -> (Zone, String) {
    if path.starts_with('$') {
        return (Zone::Unresolved, path.to_owned());
    }
    // Most paths lead straight down from a project that is deeper than any home folder.
    let is_deep = |folder: &str| is_normal(folder) && folder.bytes().filter(|&byte| byte == b'/').nth(2).is_some();
    if !is_anchored(path) && is_normal(path) && workspace.is_some_and(is_deep) {
        return (Zone::Workspace, path.to_owned());
    }
    let full = workspace.map_or_else(|| path.to_owned(), |workspace| join(workspace, path));
    let short = from_home(&full);
    let whole = short.trim_end_matches(['*', '.']).trim_end_matches('/');
    let top = whole.trim_start_matches('/');
    let is_top = |names: &str| names.split('|').any(|name| wildcard(name, top) || wildcard(top, name));
    let is_vital =
        || short.starts_with('/') && (top.is_empty() || [SYSTEM, VITAL, VITAL_INSIDE].into_iter().any(is_top));
    // A workspace of `/` or `~` does not make everything in it the project's.
    let project = workspace.map(from_home).filter(|workspace| !matches!(&**workspace, "/" | "~"));
    let inside = project.as_deref().and_then(|project| below(project, &short));
    let zone = match inside {
        Some(inside) => return (Zone::Workspace, inside.to_owned()),
        None if is_vital() || whole == "~" => Zone::Vital,
        None if short.starts_with("..") => Zone::Outside,
        None if !is_anchored(path) && !path.starts_with("..") => return (Zone::Workspace, path.to_owned()),
        None if any_wildcard(TEMPORARY, whole) => Zone::Temporary,
        None if any_wildcard("usr/src/*|var/www/*", top) && workspace.is_none() => Zone::Unplaced,
        None if short.starts_with('/') && any_wildcard(SYSTEM, top.split('/').next().unwrap_or(top)) => Zone::System,
        None if short.starts_with("/*") => Zone::System,
        None if workspace.is_some() || path.starts_with('~') || short.starts_with("~/.") => Zone::Outside,
        None if any_wildcard("tmp|mnt/*|media/*|srv/*|Volumes/*|data|data/*|backup*", top) => Zone::Outside,
        None => Zone::Unplaced,
    };
    (zone, short)
}
