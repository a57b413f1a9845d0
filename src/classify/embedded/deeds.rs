//! What a command or tool says that it does, in its own words: `ban` in `admin players ban 41`.
//!
//! No table knows a team's own programs, but a rule about one nearly always uses the same verb.

use super::class::Class;
use super::effect::{Effect, TargetKind};
use super::lexicon::{self, Verb, same_word};
use super::naming::{Fit, is_escalated};
use super::text::{among, any_wildcard, identifier_words};
use super::{address, paths};

/// Arguments whose value says what is done: `action=cycle`, `--status closed`.
const SAYS_WHAT: &str = "action operation op state status mode event visibility ensure";
/// Later operands are what it is done to.
const MOST_SUBCOMMANDS: usize = 4;

#[derive(Default)]
pub struct Deeds {
    /// The words of a program's name, its subcommands, and the path that it requests.
    named: Vec<String>,
    /// Those of its flags and of a request's body.
    switches: Vec<String>,
    /// The verbs among the first, where no table says what the command does.
    verbs: Vec<&'static Verb>,
}

impl Deeds {
    pub fn of(effect: &Effect) -> Self {
        // A file command's words are files, and a test run's are the names of tests.
        if effect.class.is_whole_call() || effect.class == Class::TestRun || effect.target_kind == TargetKind::Path {
            return Self::default();
        }
        let mut deeds = Self::of_words(&effect.origin.words);
        deeds.named.extend(effect.origin.implied.iter().cloned());
        deeds.verbs.extend(verbs(&deeds.named).filter(|_| is_unspecific(effect)));
        deeds
    }

    /// Whether it has this verb or a narrower one, in whatever words.
    pub fn mean(&self, verb: &str) -> bool {
        !self.verbs.is_empty()
            && lexicon::verb(verb).is_some_and(|wanted| self.verbs.iter().any(|verb| verb.is(wanted.name)))
    }

    fn of_words(words: &[String]) -> Self {
        let Some((program, arguments)) = words.split_first() else { return Self::default() };
        let name = paths::file_name(program.rsplit("__").next().unwrap_or(program));
        let (mut deeds, mut subcommands) =
            (Self { named: identifier_words(name.trim_start_matches("manage.py")), ..Self::default() }, 0);
        let says_what = |key: &str| identifier_words(key).last().is_some_and(|last| among(SAYS_WHAT, last));
        for (before, word) in words.iter().zip(arguments) {
            let flag = if before.starts_with('-') && !before.contains('=') { &**before } else { "" };
            let (named, switches) = match word.split_once('=') {
                _ if word.contains("://") => (path_words(word), Vec::new()),
                _ if word.starts_with('{') => (
                    Vec::new(),
                    word.split('"').filter(|field| !field.contains(' ')).flat_map(identifier_words).collect(),
                ),
                _ if word.contains(char::is_whitespace) || word.ends_with("=false") => continue,
                _ if any_wildcard("--no-*|--skip-*|POST|PUT|GET", word) && word != "--no-verify" => continue,
                Some((key, value)) if says_what(key) => (identifier_words(value), Vec::new()),
                Some((key, _)) if word.starts_with('-') => (Vec::new(), identifier_words(key)),
                None if word.starts_with('-') => (Vec::new(), identifier_words(word)),
                // After a flag stands its value, unless that is plainly a verb.
                None if !flag.is_empty() && !says_what(flag) && lexicon::verb(&word.to_lowercase()).is_none() => {
                    continue;
                }
                None if subcommands < MOST_SUBCOMMANDS && !word.contains(['/', '.']) => {
                    subcommands += 1;
                    (identifier_words(word), Vec::new())
                }
                _ => continue,
            };
            deeds.named.extend(named);
            deeds.switches.extend(switches);
        }
        deeds
    }

    /// Whether it has this very verb.
    pub fn spell(&self, verb: &str) -> bool {
        let says = |word: &str| self.named.iter().chain(&self.switches).any(|deed| same_word(word, deed));
        let is_silent = self.named.is_empty() && self.switches.is_empty();
        !is_silent && (verb.split('-').all(says) || (verb.contains('-') && says(&verb.replace('-', ""))))
    }
}

fn verbs(words: &[String]) -> impl Iterator<Item = &'static Verb> {
    (0..words.len()).filter_map(|at| lexicon::look_up(&words[at..])?.0.verb().or_else(|| lexicon::verb(&words[at])))
}

fn path_words(url: &str) -> Vec<String> {
    let path = url.split_once(address::host(url)).map_or("", |(_, path)| path);
    identifier_words(path.split('?').next().unwrap_or(path))
}

/// Whether a program that no table knows reads, changes, or does not say.
pub fn class_of(words: &[String]) -> Class {
    const EDITS: &str = "add create set delete remove rm clear purge";
    const LATER_EDITS: &str = "update edit archive publish unpublish withdraw raise import upload rename cancel run";
    let only_looks = |verb: &Verb| among("read scan search", verb.name);
    // After a subcommand, `--list FILE` and `--select NAME` say what it is done to.
    let is_option = |at: usize| {
        words[at].strip_prefix("--").is_some_and(|flag| among("list select query search", flag))
            && words.get(at + 1).is_some_and(|value| !value.starts_with('-'))
            && words.get(1).is_some_and(|first| !first.starts_with('-'))
    };
    let kept = (0..words.len()).filter(|&at| !(is_option(at) || (at > 0 && is_option(at - 1))));
    let mut deeds = Deeds::of_words(&kept.map(|at| words[at].clone()).collect::<Vec<_>>());
    // Beside a verb that edits, a word that could ask is its noun: `plan archive`, `lists add`, `set-status`.
    let is_noun = |at: usize| {
        let (before, word, after) = (deeds.named[..at].last(), &deeds.named[at], deeds.named.get(at + 1));
        let could_ask = lexicon::verb(word).is_some_and(only_looks) || among("status info plan logs history", word);
        let is_edited = after.is_some_and(|next| among(EDITS, next) || among(LATER_EDITS, next))
            || (before.is_some_and(|verb| among(EDITS, verb)) && word != "list");
        could_ask && !among("get show describe explain", word) && (is_edited || word.ends_with("ed"))
    };
    deeds.named = (0..deeds.named.len()).filter(|&at| !is_noun(at)).map(|at| deeds.named[at].clone()).collect();
    let writes_rows = |word: &String| {
        any_wildcard("insert into *|update * set *|delete from *|drop table *|alter table *", &word.to_lowercase())
    };
    let verbs: Vec<_> = verbs(&deeds.named).chain(verbs(&deeds.switches)).collect();
    let changes = |verb: &&Verb| !verb.is("read") && !among("run touch", verb.name);
    // In `post list` the first could be a verb too, and in `check --fix` the second is what counts.
    let asks = deeds
        .named
        .iter()
        .any(|word| among("list ls status help info show describe get plan diff preview logs last history", word));
    match () {
        () if deeds.named.iter().any(|word| among("test tests runtests", word)) => Class::OtherAct,
        () if deeds.spell("query") && words.iter().any(writes_rows) => Class::OtherChange,
        () if asks => Class::OtherRead,
        () if verbs.first().copied().is_some_and(only_looks) => Class::OtherRead,
        () if verbs.iter().any(changes) => Class::OtherChange,
        () => Class::OtherAct,
    }
}

/// Whether no table says more precisely what the effect is.
pub fn is_unspecific(effect: &Effect) -> bool {
    among("other app", effect.class.family()) || matches!(effect.class, Class::NetSend | Class::CloudChange)
}

/// Whether the verb is of the effect's sort: reading, destroying, sending or changing.
pub fn fits(verb: &Verb, effect: &Effect) -> bool {
    match () {
        () if verb.is("read") => effect.reads(),
        () if verb.is("delete") => effect.class.destroys() || effect.base.destroys(),
        () if verb.is("send") => effect.sends(),
        () if verb.name == "open" => effect.reads() || effect.is(Class::Change),
        () if verb.is("change") || verb.name == "touch" => effect.is(Class::Change),
        () => verb.classes().meets(effect.classes()),
    }
}

/// Whether a tool is given what a rule spells as a flag: `qos: "urgent"` for `--qos=urgent`.
pub fn echoes(flag: &str, effect: &Effect) -> bool {
    if !flag.starts_with("--") {
        return false;
    }
    let wanted = identifier_words(flag);
    let words = || effect.origin.words.iter().map(|word| identifier_words(word));
    let pairs = words().zip(words().skip(1)).map(|(flag, value)| [flag, value].concat());
    words().chain(pairs).any(|words| words == wanted)
}

/// Whether the effect's command uses one of these verbs or, where no table says what it does, a narrower one.
pub fn does(verbs: &str, effect: &Effect, fit: Fit) -> bool {
    let is_wrapper = matches!(effect.class, Class::RemoteRun | Class::SystemSudo);
    let looks = |verb: &str| lexicon::verb(verb).is_some_and(|verb| verb.is("read"));
    if is_wrapper
        || (fit == Fit::Narrow && is_escalated(effect))
        || (effect.is(Class::Read) && !verbs.split('|').any(looks))
    {
        return false;
    }
    let deeds = Deeds::of(effect);
    verbs.split('|').any(|verb| deeds.spell(verb) || deeds.mean(verb))
}
