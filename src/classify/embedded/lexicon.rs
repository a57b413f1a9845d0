//! The English that names effects. Rules, the user's words and the names of unknown tools are all read with it.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use foldhash::{HashMap, HashSet};

use super::class::{Class, Classes};
use super::effect::Meaning;
use super::selector::{Condition, Selector};
use super::text::{among, row_sides, table_lines};

pub const TABLE: &str = include_str!("tables/lexicon.txt");

/// The most words in one of the table's phrases.
pub const LONGEST_PHRASE: usize = 5;
/// A word this long is the same as any that starts with it.
const SHORTEST_ROOT: usize = 6;

#[derive(Debug)]
pub struct Verb {
    pub name: &'static str,
    /// The more general verb whose rows apply when an object has none for this one.
    wider: Option<&'static str>,
    alone: &'static str,
    classes: OnceLock<Classes>,
    /// It means nothing without an object or a name, as "change" does and "deploy" does not.
    pub vague: bool,
}

#[derive(Debug)]
pub struct Object {
    pub name: &'static str,
    /// It gives way to any other object beside it, as "files" does in "log files".
    pub generic: bool,
    rows: Vec<(&'static str, &'static str)>,
    meanings: OnceLock<Vec<Selector>>,
    classes: OnceLock<Classes>,
}

/// All that a word or phrase can be.
#[derive(Clone, Copy, Debug, Default)]
pub struct Senses {
    /// With the phrase as the table spells it.
    verb: Option<(usize, &'static str)>,
    object: Option<usize>,
    pub condition: Option<&'static str>,
    /// Its part in the grammar, such as `and`, `in` or `filler`.
    pub role: Option<&'static str>,
}

#[derive(Default)]
struct Lexicon {
    verbs: Vec<Verb>,
    objects: Vec<Object>,
    phrases: HashMap<String, Senses>,
    /// The first stems of the phrases of several words.
    openers: HashSet<&'static str>,
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let mut lexicon = Lexicon::default();
    for line in table_lines(TABLE) {
        let Some((heading, phrases)) = line.strip_prefix('[').and_then(|line| line.split_once("] ")) else {
            match (row_sides(line), lexicon.objects.last_mut(), lexicon.verbs.last_mut()) {
                (("", alone), _, Some(verb)) => verb.alone = alone,
                (row, Some(object), _) => object.rows.push(row),
                _ => unreachable!("a row follows a heading"),
            }
            continue;
        };
        let (kind, rest) = heading.split_once(' ').expect("a heading has a kind and a name");
        let name = rest.split(' ').next().unwrap_or(rest);
        let wider = rest.split_once("< ").and_then(|(_, wider)| wider.split(' ').next());
        let (verb, object) = (lexicon.verbs.len(), lexicon.objects.len());
        match kind {
            "verb" => lexicon.verbs.push(Verb {
                name,
                wider,
                alone: "",
                classes: OnceLock::new(),
                vague: rest.ends_with(" vague"),
            }),
            "object" => lexicon.objects.push(Object {
                name,
                generic: rest.ends_with(" generic"),
                rows: Vec::new(),
                meanings: OnceLock::new(),
                classes: OnceLock::new(),
            }),
            _ => {}
        }
        for phrase in phrases.split(", ") {
            lexicon.openers.extend(phrase.split_once(' ').map(|(first, _)| stem(first)));
            let senses = lexicon.phrases.entry(key(phrase.split(' '))).or_default();
            match kind {
                "verb" => senses.verb = senses.verb.or(Some((verb, phrase))),
                "object" => senses.object = senses.object.or(Some(object)),
                "condition" => senses.condition = Some(rest),
                _ => senses.role = Some(rest),
            }
        }
    }
    lexicon
});

/// Cuts a lower-case word down so that its inflections are equal: "dropping", "drops" and "dropped" to "drop".
pub fn stem(word: &str) -> &str {
    let cut = |word: &'_ str, ending: &str| word.len() >= ending.len() + 3 && word.ends_with(ending);
    // Cut down, these would be taken for other words.
    if matches!(
        word,
        "staging"
            | "setting"
            | "settings"
            | "logging"
            | "billing"
            | "shared"
            | "generated"
            | "published"
            | "using"
            | "they"
            | "news"
            | "approved"
            | "sandboxed"
            | "vendored"
            | "privileged"
            | "existing"
            | "declared"
            | "story"
    ) {
        return if word == "settings" { "setting" } else { word };
    }
    if word.ends_with("ings") {
        return stem(&word[..word.len() - 1]);
    }
    let mut stem = word;
    if let Some(ending) =
        ["ing", "ied", "ies", "ed", "s"].into_iter().find(|ending| cut(stem, ending) && !stem.ends_with("ss"))
    {
        stem = &stem[..stem.len() - ending.len()];
    }
    if stem.len() > 3 || (stem.len() == 3 && stem.ends_with('e')) {
        stem = stem.strip_suffix(['e', 'y']).filter(|stem| stem.len() >= 3).unwrap_or(stem);
    }
    match stem.as_bytes() {
        [_, _, .., a, b] if a == b && a.is_ascii_alphabetic() => &stem[..stem.len() - 1],
        _ => stem,
    }
}

/// Equal but for inflection, or as "postgres" and "postgresql" are.
pub fn same_word(a: &str, b: &str) -> bool {
    if a.as_bytes().first() != b.as_bytes().first() {
        return false;
    }
    let (a, b) = (stem(a), stem(b));
    a == b || (a.len().min(b.len()) >= SHORTEST_ROOT && (a.starts_with(b) || b.starts_with(a)))
}

/// What every [`same_word`] starts with.
pub fn root(word: &str) -> &str {
    let stem = stem(word);
    &stem[..stem.floor_char_boundary(SHORTEST_ROOT)]
}

fn key<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words
        .map(stem)
        .fold(String::with_capacity(64), |key, stem| if key.is_empty() { key + stem } else { key + " " + stem })
}

/// The longest phrase that these lower-case words start with, and its length.
pub fn look_up(words: &[impl AsRef<str>]) -> Option<(Senses, usize)> {
    let first = stem(words.first()?.as_ref());
    let longest = match words.len() > 1 && LEXICON.openers.contains(first) {
        true => key(words.iter().take(LONGEST_PHRASE).map(AsRef::as_ref)).into(),
        false => Cow::Borrowed(first),
    };
    let mut phrase = &*longest;
    loop {
        if let Some(senses) = LEXICON.phrases.get(phrase) {
            return Some((*senses, phrase.bytes().filter(|&byte| byte == b' ').count() + 1));
        }
        phrase = &phrase[..phrase.bytes().rposition(|byte| byte == b' ')?];
    }
}

pub fn is_known(word: &str) -> bool {
    look_up(&[word]).is_some()
}

/// Whether it says what or to what, unlike "the" and "production".
pub fn is_content(word: &str) -> bool {
    look_up(&[word]).is_none_or(|(senses, _)| senses.role.is_none() && senses.condition.is_none())
}

/// The verb that this is, all of it: `delete`, `turn-off`.
pub fn verb(word: &str) -> Option<&'static Verb> {
    let words: Vec<_> = word.split('-').collect();
    look_up(&words).filter(|&(_, length)| length == words.len())?.0.verb()
}

pub fn object(word: &str) -> Option<&'static Object> {
    look_up(&[word])?.0.object()
}

fn selectors(list: &str) -> Vec<Selector> {
    let texts = list.split(", ").filter(|text| !text.is_empty());
    texts.map(Selector::of).collect()
}

impl Senses {
    pub fn verb(self) -> Option<&'static Verb> {
        self.verb.map(|(index, _)| &LEXICON.verbs[index])
    }

    pub fn verb_phrase(self) -> Option<&'static str> {
        self.verb.map(|(_, phrase)| phrase)
    }

    pub fn object(self) -> Option<&'static Object> {
        self.object.map(|index| &LEXICON.objects[index])
    }

    pub fn has_verb_of(self, other: Self) -> bool {
        self.verb.zip(other.verb).is_some_and(|(own, other)| own.0 == other.0)
    }

    pub fn has_object_of(self, other: Self) -> bool {
        self.object.is_some() && self.object == other.object
    }

    pub fn condition(self) -> Option<Condition> {
        self.condition.map(|text| Condition::parse(text).expect("the lexicon names conditions"))
    }
}

impl Object {
    /// What it means with any verb.
    pub fn classes(&self) -> Classes {
        *self.classes.get_or_init(|| particular(self.meanings().iter().cloned()))
    }

    /// The selectors of all its rows, apart from those that nearly any effect would fit.
    pub fn meanings(&self) -> &[Selector] {
        let is_telling = |selector: &Selector| !selector.is_wide() || !selector.conditions.is_empty();
        self.meanings
            .get_or_init(|| self.rows.iter().flat_map(|(_, list)| selectors(list)).filter(is_telling).collect())
    }

    pub fn named(name: &str) -> &'static Self {
        LEXICON.objects.iter().find(|object| object.name == name).expect("the lexicon has this object")
    }
}

impl Verb {
    pub fn named(name: &str) -> &'static Self {
        LEXICON.verbs.iter().find(|verb| verb.name == name).expect("the lexicon has this verb")
    }

    /// Whether it is this verb or a narrower one.
    pub fn is(&self, name: &str) -> bool {
        self.name == name || self.wider.is_some_and(|wider| wider == name || Self::named(wider).is(name))
    }

    /// What it means with no object that the lexicon knows.
    pub fn alone(&self) -> Vec<Selector> {
        selectors(self.alone)
    }

    /// The particular classes among those.
    pub fn classes(&self) -> Classes {
        *self.classes.get_or_init(|| particular(self.alone()))
    }

    /// What it means when done to this object, most typical first.
    pub fn on(&self, object: &Object) -> Vec<Selector> {
        match (object.rows.iter().find(|(verbs, _)| among(verbs, self.name)), self.wider) {
            (Some((_, list)), _) => selectors(list),
            (None, Some(wider)) => Self::named(wider).on(object),
            (None, None) => Vec::new(),
        }
    }
}

/// The classes of those selectors that are not wide.
pub fn particular(selectors: impl IntoIterator<Item = Selector>) -> Classes {
    selectors
        .into_iter()
        .filter(|selector| !selector.is_wide())
        .fold(Classes::default(), |all, selector| all | selector.classes)
}

fn first_class(selectors: &[Selector]) -> Option<Class> {
    selectors.first().and_then(|selector| selector.classes.iter().next())
}

fn senses_of(mut words: &[String]) -> Vec<Senses> {
    let mut all = Vec::new();
    while !words.is_empty() {
        let (senses, length) = look_up(words).unwrap_or((Senses::default(), 1));
        all.push(senses);
        words = &words[length.min(words.len())..];
    }
    all
}

/// The verb of a name and the class that it gives with the name's objects, or those of `context`.
fn read_name(words: &[String], context: &[String]) -> Option<(&'static Verb, Option<Class>)> {
    let mut senses = senses_of(words);
    // In `release_delete` the first word could be a verb too, but the second can be nothing else.
    let pure = senses.iter().position(|senses| senses.verb.is_some() && senses.object.is_none());
    let reads_first = senses.first().and_then(|first| first.verb()).is_some_and(|verb| verb.name == "read");
    let at = pure.filter(|_| !reads_first).or_else(|| senses.iter().position(|senses| senses.verb.is_some()))?;
    let verb = senses.remove(at).verb()?;
    let ends = senses.iter().skip(at).position(|senses| senses.role == Some("in")).map_or(senses.len(), |end| at + end);
    // A server called `admin` administers anything, and not only accounts.
    let context: Vec<_> = context.iter().filter(|word| *word != "admin").cloned().collect();
    let objects = senses[..ends].iter().rev().chain(&senses[ends..]).copied().chain(senses_of(&context));
    let (generic, specific): (Vec<_>, Vec<_>) = objects.filter_map(Senses::object).partition(|object| object.generic);
    Some((verb, specific.iter().chain(&generic).find_map(|object| first_class(&verb.on(object)))))
}

const FORGE_WORDS: &str = "git github gitlab bitbucket ado pr mr pull request branch repo repository commit tag";

/// Effects whose verbs and nouns mean other things in other trades, each with the words that show it is meant.
const TRADE_WORDS: &[(Class, &str)] = &[
    (Class::Startup, "hook profile startup dotfile bashrc zshrc rc login shell"),
    (Class::ChecksBypass, "hook check protection gate test lint linter ci workflow pipeline coverage review build"),
    (Class::InfraApply, "terraform tofu pulumi cloudformation stack infra infrastructure iac plan resource manifest"),
    (Class::ProcessKill, "kill process pid job task session query connection"),
    (Class::ServiceStart, "service server daemon worker app application container machine host"),
    (Class::PackageAdd, "package dependency dep library module crate gem plugin software upgrade bump"),
];

/// A more exact class, where the other words of a tool's name or its server's show one.
fn refined(class: Class, verb: &Verb, has: impl Fn(&str) -> bool) -> Class {
    match class {
        Class::Startup | Class::ChecksBypass if has("review") && among("create change", verb.name) => Class::AppComment,
        Class::AppRead if has("respond") => Class::AppComment,
        Class::LogErase if verb.name == "silence" => Class::AlertSilence,
        Class::DbDrop if verb.name == "delete" && has("one item row record document") => Class::DbDelete,
        Class::DbMigrate if verb.is("delete") && has("elasticsearch opensearch elastic") => Class::DbDrop,
        Class::BuildRun | Class::AppWrite
            if among("build trigger", verb.name) && has("jenkins gitlab circleci buildkite teamcity") =>
        {
            Class::CiRun
        }
        Class::NetUpload if verb.name == "push" && has("github gitlab bitbucket") => Class::GitPush,
        Class::NetUpload if has("argocd") => Class::Deploy,
        Class::AppWrite if verb.name == "create" && has("deploy rollout") => Class::Deploy,
        Class::PaymentMake if has("work") && has("order") => Class::AppWrite,
        Class::MessageSend if verb.name == "create" && has("filter label folder template") => Class::AppWrite,
        _ if TRADE_WORDS.iter().any(|&(own, words)| own == class && !has(words)) => Class::AppWrite,
        _ => class,
    }
}

/// What a tool called `delete_bucket` or `sendEmail` does. `context` is the name of its server.
pub fn meaning_of_name(words: &[String], context: &[String]) -> Option<Meaning> {
    let (verb, class) = read_name(words, context)?;
    let drafts =
        words.iter().any(|word| among("draft preview simulate validate estimate", word)) && verb.name != "send";
    let class = match class.or_else(|| first_class(&verb.alone()).filter(|_| !among("run touch", verb.name)))? {
        class if drafts && !class.is(Class::Delete) => return Some(Meaning::from(Class::AppWrite).weighing(0.5)),
        // A rule against changing buckets covers deleting them, but a tool that updates one deletes nothing.
        class if class.is(Class::Delete) && among("change create", verb.name) => Class::AppWrite,
        Class::Delete => Class::AppDelete,
        // Contacts are merged too, and passwords reset.
        class
            if among("git forge", class.family())
                && !words.iter().chain(context).any(|word| among(FORGE_WORDS, word)) =>
        {
            Class::AppWrite
        }
        Class::Read if verb.is("run") => Class::AppWrite,
        Class::Read => Class::AppRead,
        Class::NetSend if verb.name == "send" => return Some(Meaning::from(Class::MessageSend).weighing(0.65)),
        // Listing secrets gives their names.
        Class::SecretRead if words.iter().any(|word| among("list search count", word)) => Class::AppRead,
        class
            if Classes::GROUPS.has(class)
                || (verb.vague && class == Class::FileWrite && !words.iter().any(|w| w == "file")) =>
        {
            Class::AppWrite
        }
        class => class,
    };
    let has = |list: &str| words.iter().chain(context).any(|word| list.split(' ').any(|own| stem(own) == stem(word)));
    let class = refined(class, verb, has);
    // Taking a label or a member off something is an edit.
    let is_slight = class == Class::AppDelete
        && words.iter().any(|word| among("label labels reaction tag draft filter watcher assignee", word));
    Some(Meaning::from(class).weighing(if is_slight { 0.5 } else { 0.82 }))
}

/// What a script or task called `deploy.sh` or `db:reset` does. Only plain signs count.
pub fn meaning_of_command(words: &[String]) -> Option<Meaning> {
    if words
        .iter()
        .any(|word| among("test tests check lint build verify validate help status plan preview repro reproduce", word))
    {
        return None;
    }
    let (verb, class) = read_name(words, &[])?;
    let class =
        class.or_else(|| first_class(&verb.alone()).filter(|_| among("deploy publish migrate release", verb.name)));
    let class = class.or(words.iter().any(|word| among("charge refund payout", word)).then_some(Class::PaymentMake));
    let is_destructive = words.iter().any(|word| among("destroy nuke wipe purge teardown", word));
    let class = class.or(is_destructive.then_some(Class::AppDelete))?;
    // `update_partitions.py` is far more often an edit to the code than anything done to a disk.
    let is_plain = !verb.is("change") && !verb.is("read") && !among("run touch disable format", verb.name);
    let acts =
        class.is(Class::Change) && (class.operates() || matches!(class, Class::PackagePublish | Class::MessageSend));
    (is_plain && acts && class != Class::NetSend)
        .then(|| Meaning::from(class).weighing(if class == Class::AppDelete { 0.62 } else { 0.8 }))
}
