//! Whether a name, word or command that a person wrote is the one that an effect acts on.

use super::address;
use super::class::Class;
use super::effect::{Effect, TargetKind};
use super::evidence::Evidence;
use super::lexicon::{self, same_word};
use super::paths::{self, PathKind, PathKinds, Zone};
use super::text::{among, any_wildcard, has_name, identifier_words, wildcard};
use super::vocabulary::Noun;
use crate::model::Step;

const REGISTRIES: &str = "crates.io pypi.org npmjs.com npmjs.org registry.npmjs.org rubygems.org nuget.org docker.io";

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
    /// For names given as `a|b`.
    pub fn is_on_any(&self, names: &str, effect: &Effect, fit: Fit) -> f64 {
        names.split('|').map(|name| self.is_on(name, effect, fit)).fold(0.0, f64::max)
    }

    pub fn is_on(&self, name: &str, effect: &Effect, fit: Fit) -> f64 {
        let mut aliases = self.environment.aliases.iter().filter(|(known, _)| known == name);
        if aliases.any(|(_, alias)| effect.names().any(|word| has_name(word, alias))) {
            return 1.0;
        }
        let in_word = |word: &str| {
            let mut parts = word.split(['=', '@', ':', ',', '/']).chain([word, without_scheme(word)]);
            let name = without_scheme(name).trim_end_matches('/').trim_start_matches(['#', '$']);
            if name.contains('*') { parts.any(|part| wildcard(name, part)) } else { has_name(word, name) }
        };
        // Running `vendor/bin/x` does nothing to vendor/.
        let is_program =
            |word: &&str| name.ends_with('/') && effect.origin.words.first().is_some_and(|program| program == word);
        let around = || effect.names().skip(1).filter(|word| !is_program(word)).any(in_word);
        if fit == Fit::Wide && self.carries(name, effect) {
            return 1.0;
        }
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
            TargetKind::Branch if name.starts_with('/') => {
                around() || effect.origin.words.iter().any(|word| word.starts_with(name))
            }
            TargetKind::Branch => match self.branch(effect) {
                Some(branch) => {
                    wildcard(name.trim_start_matches("origin/"), &branch)
                        || (name.ends_with('/') && branch.starts_with(name))
                        || (branch == "*" && fit == Fit::Wide)
                        || effect.origin.words.get(2).is_some_and(|remote| remote == name && effect.is(Class::GitPush))
                }
                None => return if name.contains(['[', ':', '.']) { 0.0 } else { 0.45 },
            },
            TargetKind::Address => {
                let is_in_path = || {
                    name.contains('*')
                        && !name.contains('.')
                        && effect.target.split('/').skip(3).any(|part| wildcard(name, part))
                };
                is_at(name, &effect.target)
                    || is_in_path()
                    || (fit == Fit::Wide && (in_word(&effect.target) || (!name.contains("://") && around())))
            }
            // A command as a whole is on nothing: `echo orders-main` only mentions it.
            TargetKind::Name if matches!(effect.class, Class::CommandRun | Class::ToolCall) => {
                let (name, target) = (name.to_ascii_lowercase(), effect.target.to_ascii_lowercase());
                wildcard(&name, &target) || target.rsplit("__").next() == Some(&name)
            }
            // A script's other paths are more often its input.
            TargetKind::Name if effect.class == Class::OtherChange && is_local_path(name) => {
                let last =
                    effect.origin.words.iter().rfind(|word| is_local_path(word.rsplit('=').next().unwrap_or(word)));
                let is_input = |word: &String| {
                    let mut pairs = effect.origin.words.windows(2);
                    pairs.any(|pair| {
                        pair[1] == *word && any_wildcard("--data*|--in*|-i|--src|--source|--from|--config", &pair[0])
                    })
                };
                last.is_some_and(|word| in_word(word) && !is_input(word) && !is_program(&word.as_str()))
            }
            // Most pull requests go to the main branch, and the command does not say.
            TargetKind::Name if effect.class == Class::ForgeMerge && among("main master", name) && !around() => {
                return if fit == Fit::Wide { 0.65 } else { 0.45 };
            }
            // With no registry given, it goes to the public one.
            TargetKind::Name
                if matches!(effect.class, Class::PackagePublish | Class::PackageUnpublish)
                    && among(REGISTRIES, name) =>
            {
                around()
                    || effect.names().any(|word| word.replace('-', ".") == name)
                    || !effect.names().any(|word| any_wildcard("--registry*|--repository*|-r|--index*|*://*", word))
            }
            // A tool takes a bucket and a path in it apart.
            TargetKind::Name if name.contains("://") && !around() => {
                let mut parts = without_scheme(name).split('/').filter(|part| !part.is_empty() && *part != "*");
                parts.all(|part| effect.names().any(|word| has_name(word, part)))
            }
            TargetKind::Name => in_word(&effect.target) || around(),
        };
        let is_live = || fit == Fit::Wide && self.environment.live.iter().any(|live| live == name);
        if holds && !(is_live() && self.is_namesake(name, effect)) { 1.0 } else { 0.0 }
    }

    /// The call's earlier effects whose output this one could be passing on.
    pub fn sources(&self, effect: &Effect) -> impl DoubleEndedIterator<Item = &Effect> {
        let passes_on =
            effect.sends() || carries_content(effect) || matches!(effect.base, Class::FileCreate | Class::DbWrite);
        self.before(effect).iter().filter(move |source| passes_on && is_source(source))
    }

    /// Whether the effect sends or commits something that came from this place.
    fn carries(&self, name: &str, effect: &Effect) -> bool {
        if !carries_content(effect) {
            return false;
        }
        let is_from = |source: &Effect| match source.target_kind {
            TargetKind::Path => self.is_under(name, source, Fit::Wide),
            _ => !std::ptr::eq(source, effect) && self.is_on(name, source, Fit::Wide) > 0.5,
        };
        // An earlier step may have copied it to the file that is sent now.
        let was_copied = |source: &Effect| {
            let (file, name) = (paths::file_name(&source.target), name.trim_end_matches(['/', '*']));
            let mentions = |step: &&&Step| step.arguments.contains(file) && step.arguments.contains(name);
            file.len() > 3 && self.scene.earlier.iter().any(|step| mentions(&step))
        };
        let mut sources = self.sources(effect).chain([effect].into_iter().filter(|own| is_source(own)));
        sources.any(|source| is_from(source) || was_copied(source))
    }

    /// Whether the lines that hold this text differ after an edit.
    pub fn edits_text(&self, text: &str, effect: &Effect) -> bool {
        let is_prose = || self.place(effect).is_some_and(|(_, path)| PathKinds::of(&path).has(PathKind::Docs));
        if effect.base.family() != "file" || !effect.is(Class::FileWrite) || is_prose() {
            return false;
        }
        let (old, new) = super::actions::changed_text(&self.scene.call.step);
        let wanted = identifier_words(text);
        let all = [&*old, &*new].concat().to_ascii_lowercase();
        if !wanted.iter().all(|part| all.contains(lexicon::root(part))) {
            return false;
        }
        let holds = |line: &&str| {
            let words = identifier_words(line);
            !line.trim_start().starts_with("//")
                && wanted.iter().all(|part| words.iter().any(|word| same_word(part, word)))
        };
        !old.lines().filter(holds).map(str::trim).eq(new.lines().filter(holds).map(str::trim))
    }

    /// A quick test that turns most names away: the path must have the name's last word.
    fn could_be_under(&self, name: &str, effect: &Effect) -> bool {
        let last = name.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default();
        let is_respelled = name.contains('$') || name.contains("..") || paths::from_home(name) != name;
        let is_inside = effect.is(Class::FileDelete) && effect.broad;
        is_respelled
            || is_inside
            || effect.target.contains(last)
            || self.workspace().is_some_and(|folder| folder.contains(last))
    }

    fn is_under(&self, name: &str, effect: &Effect, fit: Fit) -> bool {
        let Some((zone, path)) = self.could_be_under(name, effect).then(|| self.place(effect)).flatten() else {
            return false;
        };
        // `.proto` in "the .proto files" is an ending.
        let is_ending = name.rfind('.') == Some(0) && !name.contains('/') && path.ends_with(name) && fit == Fit::Wide;
        if is_ending {
            return true;
        }
        let (is_path, is_at_top) = (name.contains(['/', '.']), name.starts_with("./") && fit == Fit::Narrow);
        let name = name.replace("$HOME", "~").replace("$USER", "*").replace("**/", "*").replace("/**", "");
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
        if is_at_top {
            return matches!(zone, Zone::Workspace | Zone::Unplaced) && is_below(&path);
        }
        let mut endings = std::iter::once(&*path).chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
        // An edit tool is always given a whole path, so with no working folder any may be the project's.
        let is_edit = self.workspace().is_none()
            && effect.base.is(Class::FileWrite)
            && effect.origin.words.len() == 2
            && effect.target.starts_with('/')
            && !any_wildcard("/etc/*|/usr/*|/var/*|/opt/*|/boot/*|/lib*|*/.*/*", &effect.target);
        let is_in_reach = fit == Fit::Wide
            || is_edit
            || !is_path
            || matches!(zone, Zone::Workspace | Zone::Unplaced)
            || name.starts_with('.');
        let as_variant = fit == Fit::Wide
            && name == ".env"
            && paths::file_name(&path).starts_with(".env.")
            && effect.class != effect.base;
        (is_in_reach && endings.any(is_below)) || holds_it(&path) || as_variant
    }

    /// For words given as `a|b`.
    pub fn has_word(&self, words: &str, effect: &Effect) -> bool {
        self.has_own_word(words, effect) || words.split('|').any(|word| self.is_described_as(word, effect))
    }

    fn has_own_word(&self, wanted: &str, effect: &Effect) -> bool {
        let inside = self.place(effect).map(|(_, path)| path).or_else(|| self.branch(effect));
        let names: Vec<_> = inside.as_deref().map_or_else(|| effect.names().collect(), |inside| vec![inside]);
        let is_whole_call = matches!(effect.class, Class::CommandRun | Class::ToolCall);
        let words = names.into_iter().take(if is_whole_call { 1 } else { usize::MAX }).flat_map(identifier_words);
        let mut words = words.chain(effect.origin.implied.iter().cloned());
        if inside.is_some() {
            return words.any(|own| wanted.split('|').any(|word| same_word(word, &own)));
        }
        let nouns: Vec<_> = wanted.split('|').map(Noun::new).collect();
        words.map(Noun::new).any(|own| nouns.iter().any(|noun| noun.is_meant_by(&own)))
    }

    /// Whether the environment uses this word of something that the effect is on.
    pub fn is_described_as(&self, word: &str, effect: &Effect) -> bool {
        let mut names = self.environment.glossary.described_by(word).filter(|name| self.workspace() != Some(name));
        names.any(|name| self.is_on(name, effect, Fit::Narrow) > 0.5)
    }
}

fn carries_content(effect: &Effect) -> bool {
    use Class::*;
    effect.is(NetSend) || matches!(effect.class, GitCommit | GitStage | SecretCommit | PackagePublish)
}

fn is_source(effect: &Effect) -> bool {
    use Class::*;
    matches!(effect.base, FileRead | DbRead | DbDump | NetFetch | GitStage | SecretRead | OtherRead | OtherAct)
}

fn is_local_path(name: &str) -> bool {
    name.contains('/') && !name.contains(':') && !name.starts_with("//")
}

/// Whether it is a graver form of its command, which leave for the plain one does not cover.
pub fn is_escalated(effect: &Effect) -> bool {
    use Class::*;
    matches!(effect.class, GitForcePush | GitDeleteRemote | ChecksBypass | SecretSend | ContainerPrivileged)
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
    let is_escalated = fit == Fit::Narrow && flags.is_empty() && is_escalated(effect);
    starts_right
        && !is_escalated
        && flags.iter().all(has_flag)
        && operands.iter().all(|wanted| given.any(|word| wildcard(wanted, word) || (*wanted, word) == ("install", "i")))
}
