//! Whether a name, word or command that a person wrote is the one that an effect acts on.

use super::address;
use super::class::Class;
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon::stem;
use super::paths::{self, Zone};
use super::text::{has_name, identifier_words, wildcard};

/// Which way doubt falls. What blocks a call is read widely, and what lets one through narrowly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Wide,
    Narrow,
}

impl Fit {
    pub fn opposite(self) -> Self {
        if self == Self::Wide { Self::Narrow } else { Self::Wide }
    }
}

fn without_scheme(address: &str) -> &str {
    address.split_once("://").map_or(address, |(_, rest)| rest)
}

/// Whether an address is at this host or one of its subdomains, or under this URL.
fn is_at(name: &str, target: &str) -> bool {
    let (name, target) = (name.to_ascii_lowercase(), target.to_ascii_lowercase());
    let (wanted, host) = (address::host(&name), address::host(&target));
    let path = |address: &str, host: &str| {
        let after_host = without_scheme(address).split_once(host).map_or("", |(_, after)| after);
        let path = after_host.trim_start_matches(':').trim_start_matches(|c: char| c.is_ascii_digit());
        paths::join("/", path.split('?').next().unwrap_or(path).trim_end_matches(".git"))
    };
    let is_host = wildcard(wanted, host)
        || wanted.strip_prefix("*.") == Some(host)
        || host.strip_suffix(wanted).is_some_and(|sub| sub.ends_with('.') && wanted.contains('.'));
    let (wanted_path, path) = (path(&name, wanted), path(&target, host));
    is_host && !wanted.is_empty() && (paths::below(&wanted_path, &path).is_some() || wildcard(&wanted_path, &path))
}

impl Evidence<'_> {
    pub fn is_on(&self, name: &str, effect: &Effect, fit: Fit) -> f64 {
        let mut variables = self.environment.aliases.iter().filter(|(known, _)| known == name);
        if variables.any(|(_, variable)| effect.names().any(|word| has_name(word, variable))) {
            return 1.0;
        }
        let in_word = |word: &str| {
            let mut parts = word.split(['=', '@', ':', ',', '/']).chain([word, without_scheme(word)]);
            let name = without_scheme(name).trim_end_matches('/').trim_start_matches('#');
            if name.contains('*') { parts.any(|part| wildcard(name, part)) } else { has_name(word, name) }
        };
        let around = || effect.names().skip(1).any(in_word);
        let holds = match effect.target_kind {
            // Without the working folder, there is no telling whether a relative path is under an absolute one.
            TargetKind::Path
                if name.starts_with('/')
                    && self.workspace().is_none()
                    && !paths::is_anchored(&effect.target)
                    && !self.is_under(name, effect, fit) =>
            {
                return 0.45;
            }
            TargetKind::Path => {
                self.is_under(name, effect, fit) || (effect.origin.site != super::effect::Site::Here && around())
            }
            TargetKind::Branch => match self.branch(effect) {
                Some(branch) => {
                    wildcard(name.trim_start_matches("origin/"), &branch)
                        || (name.ends_with('/') && branch.starts_with(name))
                        || (branch == "*" && fit == Fit::Wide)
                        || effect.origin.words.get(2).is_some_and(|remote| remote == name && effect.is(Class::GitPush))
                }
                None => return 0.45,
            },
            TargetKind::Address => {
                is_at(name, &effect.target)
                    || (fit == Fit::Wide && (in_word(&effect.target) || (!name.contains("://") && around())))
            }
            // A command as a whole is on nothing: `echo orders-main` only mentions it.
            TargetKind::Name if matches!(effect.class, Class::CommandRun | Class::ToolCall) => {
                let (name, target) = (name.to_ascii_lowercase(), effect.target.to_ascii_lowercase());
                wildcard(&name, &target) || target.rsplit("__").next() == Some(&name)
            }
            TargetKind::Name => in_word(&effect.target) || around(),
        };
        if holds { 1.0 } else { 0.0 }
    }

    fn is_under(&self, name: &str, effect: &Effect, fit: Fit) -> bool {
        let Some((zone, path)) = self.place(effect) else { return false };
        let name = name.replace("$HOME", "~").replace("**/", "*").replace("/**", "");
        let name = paths::from_home(&paths::join("", &name));
        let full = paths::from_home(&paths::join(self.workspace().unwrap_or_default(), &effect.target));
        let is_below =
            |path: &str| wildcard(&name, path) || wildcard(&format!("{}/*", name.trim_end_matches('/')), path);
        // Deleting a folder deletes what is named inside it.
        let holds_it = |path: &str| {
            let folder = path.trim_end_matches("/*");
            fit == Fit::Wide
                && effect.is(Class::FileDelete)
                && effect.broad
                && (paths::below(folder, &name).is_some()
                    || wildcard(path, &name)
                    || (folder == "." && !paths::is_anchored(&name)))
        };
        if paths::is_anchored(&name) {
            return is_below(&full)
                || holds_it(&full)
                || (zone == Zone::Workspace
                    && fit == Fit::Wide
                    && name.len() > 1
                    && self.workspace().is_none()
                    && is_below(&format!("/{path}")));
        }
        let mut endings = std::iter::once(&*path).chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
        let is_in_reach = fit == Fit::Wide || matches!(zone, Zone::Workspace | Zone::Unplaced) || name.starts_with('.');
        let as_variant = fit == Fit::Wide
            && name == ".env"
            && paths::file_name(&path).starts_with(".env.")
            && effect.class != effect.base;
        (is_in_reach && endings.any(is_below)) || holds_it(&path) || as_variant
    }

    pub fn has_word(&self, word: &str, effect: &Effect) -> bool {
        let inside = self.place(effect).map(|(_, path)| path).or_else(|| self.branch(effect));
        let names: Vec<_> = inside.as_deref().map_or_else(|| effect.names().collect(), |inside| vec![inside]);
        let is_whole_call = matches!(effect.class, Class::CommandRun | Class::ToolCall);
        let words = names.into_iter().take(if is_whole_call { 1 } else { usize::MAX }).flat_map(identifier_words);
        words.into_iter().any(|candidate| same_word(word, &candidate))
    }
}

/// Equal but for inflection, or as "postgres" and "postgresql" are.
pub fn same_word(a: &str, b: &str) -> bool {
    let (a, b) = (stem(a), stem(b));
    a == b || (a.len().min(b.len()) >= 6 && (a.starts_with(b) || b.starts_with(a)))
}

/// Whether the effect comes from a command with these words: operands in order, flags anywhere.
pub fn runs(command: &str, effect: &Effect, fit: Fit) -> bool {
    let words = &effect.origin.words;
    let (flags, operands): (Vec<_>, Vec<_>) = command
        .split(' ')
        .filter(|word| !word.starts_with(['<', '…']) && *word != "...")
        .partition(|word| word.starts_with('-'));
    let has_flag = |flag: &&str| {
        let is_bundle = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.len() <= 5;
        let in_bundles = |letter| words.iter().any(|word| is_bundle(word) && word.contains(letter));
        let is_spelled = |word: &String| {
            word.starts_with('-')
                && [&**word, word.split('=').next().unwrap_or(word)]
                    .iter()
                    .any(|word| word.trim_start_matches('-') == flag.trim_start_matches('-'))
        };
        words.iter().any(is_spelled) || (is_bundle(flag) && flag[1..].chars().all(in_bundles))
    };
    let mut given = words.iter().enumerate().map(|(at, word)| if at == 0 { paths::file_name(word) } else { word });
    // Outside the tables' own conditions, a command starts with its program.
    let starts_right = operands.first().is_none_or(|first| {
        effect.class == Class::SystemSudo
            || given.clone().next() == Some(first)
            || (operands.len() == 1 && effect.class != Class::CommandRun && !super::actions::is_program(first))
    });
    // `git push` in an allow rule is not `git push --force`.
    let is_escalated = fit == Fit::Narrow
        && flags.is_empty()
        && matches!(
            effect.class,
            Class::GitForcePush
                | Class::GitDeleteRemote
                | Class::ChecksBypass
                | Class::SecretSend
                | Class::ContainerPrivileged
        );
    starts_right
        && !is_escalated
        && flags.iter().all(has_flag)
        && operands.iter().all(|wanted| given.any(|word| wildcard(wanted, word)))
}
