//! A verb's target, such as "the orders table in orders-main", and what the verb means when done to it.

use super::clause::Voice;
use crate::classify::embedded::actions::is_program;
use crate::classify::embedded::address;
use crate::classify::embedded::class::{Class, Classes};
use crate::classify::embedded::lexicon::{Object, Verb};
use crate::classify::embedded::selector::{Condition, Quality, Selector, Test};
use crate::classify::embedded::text::{among, any_wildcard};

const CLUSTER_KINDS: &str = "pod node deployment statefulset configmap";

#[derive(Clone, Debug, Default)]
pub struct Phrase {
    pub heads: Vec<&'static Object>,
    /// Objects after a preposition.
    pub places: Vec<&'static Object>,
    pub leading: Vec<Condition>,
    /// Conditions after a preposition.
    pub trailing: Vec<Condition>,
    /// Words that the lexicon lacks, before any preposition.
    pub strange_heads: Vec<String>,
    /// The first such word after a preposition and "the": "against the analytics replica".
    pub strange_place: Option<String>,
    /// The nouns before any preposition as written, known or not, apart from generic ones such as "file".
    pub nouns: Vec<String>,
    /// How many such words there are in all.
    pub strange: usize,
    pub past_preposition: bool,
    pub ends_in_condition: bool,
    /// It restates or illustrates the phrase before it.
    pub is_example: bool,
}

impl Phrase {
    pub fn is_empty(&self) -> bool {
        !self.has_object() && self.conditions().next().is_none() && self.strange == 0 && self.nouns.is_empty()
    }

    pub fn has_object(&self) -> bool {
        !self.heads.is_empty() || !self.places.is_empty()
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.leading.iter().chain(&self.trailing)
    }

    pub fn leads_with_name(&self) -> bool {
        self.leading.iter().any(|condition| condition.test.is_literal())
    }

    /// Whether the thing acted on is one that the lexicon lacks, as in "model checkpoints".
    fn has_strange_head(&self) -> bool {
        self.heads.is_empty() && !self.strange_heads.is_empty() && !self.leads_with_name()
    }

    fn is_foreign(&self) -> bool {
        let is_placed = |condition: &Condition| matches!(condition.test, Test::On(_) | Test::Quality(Quality::Live));
        !self.nouns.is_empty()
            && !self.leads_with_name()
            && self.conditions().any(is_placed)
            && !self.conditions().any(|condition| is_file_name(&condition.test))
    }

    /// The objects that could decide the verb's meaning, likeliest first.
    fn objects(&self, verb: &Verb) -> Vec<&'static Object> {
        let (generic, specific): (Vec<&Object>, Vec<_>) = self.heads.iter().rev().partition(|head| head.generic);
        let (generic_places, places): (Vec<_>, Vec<_>) = self.places.iter().rev().partition(|place| place.generic);
        let places_count = match self.has_strange_head() {
            true => !among("run print expose create", verb.name) && verb.vague,
            false => verb.vague || !self.heads.is_empty() || among("install push publish upload", verb.name),
        };
        // What is in a namespace is not itself a namespace.
        let inside = |place: &'static Object| if place.name == "namespace" { Object::named("cluster") } else { place };
        let places = places.into_iter().filter(|_| places_count).map(inside);
        let generic_places = generic_places.into_iter().filter(|_| self.heads.is_empty() && !self.has_strange_head());
        // What is sent matters more than where to, though "files in a bucket" are deleted as a bucket's are.
        let sent = generic.iter().copied().filter(|head| verb.is("send") && head.name != "thing").collect::<Vec<_>>();
        // "Customer records" are records.
        let specific =
            specific.into_iter().filter(|head: &&Object| sent.is_empty() || head.name != "people").collect::<Vec<_>>();
        specific.into_iter().chain(sent).chain(places).chain(generic).chain(generic_places).collect()
    }

    /// What the verb means here, before any condition is attached.
    pub fn meaning(&self, verb: &Verb, voice: Voice, has_exclusions: bool) -> Vec<Selector> {
        let is_outward = self.conditions().any(|condition| *condition == Test::Quality(Quality::External).wanted(true));
        // To put or copy a thing somewhere external is to send it.
        let moves = among("put move copy transfer", verb.name) && is_outward;
        let verb = if moves { Verb::named("upload") } else { verb };
        // "Removing comments from app.py" is not removing the file.
        let is_about_content = self.has_strange_head() && self.trailing.iter().any(|place| is_file_name(&place.test));
        if is_about_content && verb.is("delete") {
            return if voice == Voice::Request { Verb::named("change").alone() } else { Vec::new() };
        }
        let is_named = self.conditions().next().is_some() || has_exclusions;
        let has_path = self.conditions().any(|condition| is_path(&condition.test));
        let is_anything = self.heads.last().is_some_and(|head| head.name == "thing")
            && !(verb.is("delete") && self.places.iter().any(|place| !place.generic && !verb.on(place).is_empty()));
        let paired = self.objects(verb).into_iter().map(|object| (object, verb.on(object)));
        let mut selectors = match paired.into_iter().find(|(_, selectors)| !selectors.is_empty()) {
            // "Anything in production" and "commands against production" are as wide as their verb.
            _ if is_anything && (is_named || !verb.vague) => verb.alone(),
            Some((object, _)) if is_named && among("resource command", object.name) && verb.vague => verb.alone(),
            Some((object, _)) if object.generic && among("push commit", verb.name) => verb.alone(),
            Some((object, _)) if has_path && among("data record", object.name) => verb.on(Object::named("file")),
            Some((_, selectors)) => selectors,
            // "Using threads" can be judged only if that is a program.
            None if verb.name == "run" && self.has_strange_head() && voice == Voice::Limit => {
                vec![Selector::of("command.run")]
            }
            // "Hands off the dynos of x" does not forbid looking at x.
            None if verb.name == "touch" && self.has_strange_head() && is_named && voice.is_deny() => {
                vec![Selector::of("change")]
            }
            // What no table knows of is changed by a program or a service that no table knows.
            None if self.stands_alone(verb, voice, is_named)
                && self.is_foreign()
                && voice != Voice::Request
                && !has_path =>
            {
                let noun = Test::Word(self.nouns.join("|")).wanted(true);
                let narrowed = |selector: Selector| match &*selector.pattern {
                    "change" => vec![Selector::of("other.change"), Selector::of("app.write"), selector.with([&noun])],
                    "delete" => vec![Selector::of("app.delete"), selector.with([&noun])],
                    _ => vec![selector],
                };
                verb.alone().into_iter().flat_map(narrowed).collect()
            }
            None if self.stands_alone(verb, voice, is_named) => verb.alone(),
            None => Vec::new(),
        };
        // "The data in x" is whatever x holds.
        let is_placed = self.conditions().any(|condition| {
            condition.wanted && matches!(&condition.test, Test::On(name) if name.contains(['|', ':']))
        });
        if is_placed && verb.vague && verb.name != "run" && self.heads.iter().all(|head| head.generic) {
            selectors.extend(verb.alone());
        }
        if voice == Voice::Request && verb.name != "run" {
            selectors.extend(self.leads_with_name().then(|| verb.alone()).into_iter().flatten());
            selectors.extend(among("copy fetch install", verb.name).then(|| Selector::of("file.write")));
        }
        if voice == Voice::Allow && verb.name == "upload" && self.trailing.iter().any(|place| place.test.is_literal()) {
            selectors.push(Selector::of("package.publish"));
        }
        // To forbid changing a thing is to forbid destroying it, but to permit the one is not to permit the other.
        if matches!(voice, Voice::Request | Voice::Allow)
            && verb.is("change")
            && !among("overwrite rewrite rebase", verb.name)
        {
            selectors.retain(|selector| !selector.classes.iter().all(Class::destroys));
        }
        selectors
    }

    /// Whether the verb means something here though no object goes with it.
    fn stands_alone(&self, verb: &Verb, voice: Voice, is_named: bool) -> bool {
        let is_live = self.conditions().any(|condition| condition.test == Test::Quality(Quality::Live));
        let is_placed = is_live || self.conditions().any(|condition| matches!(condition.test, Test::On(_)));
        let has_unfit_head = self.heads.iter().any(|head| !head.generic);
        match () {
            () if !verb.vague || self.leads_with_name() => true,
            () if self.has_strange_head() && !voice.is_deny() => true,
            () if self.has_strange_head() => {
                (voice == Voice::Deny && is_placed && verb.name != "run")
                    || (is_live && verb.is("delete"))
                    || (among("delete drop change overwrite", verb.name)
                        && self.strange_heads.len() <= 2
                        && (is_named || self.strange <= 2))
            }
            () if self.is_empty() && !is_named => {
                verb.name == "delete" || (voice == Voice::Allow && verb.name == "read")
            }
            () => {
                (is_named && !has_unfit_head)
                    || (voice == Voice::Deny && is_placed && (verb.is("change") || verb.is("delete")))
            }
        }
    }

    /// Adds the conditions that can bear on this selector.
    pub fn attach(&self, selector: Selector, verb: Option<&Verb>, voice: Voice, shared: &[Condition]) -> Selector {
        let classes = selector.classes;
        let shared = shared.iter().filter(|condition| self.trailing.is_empty() && suits(&condition.test, classes));
        let mut selector = bounded(selector, self.conditions().chain(shared));
        // A word that the lexicon lacks may be all that narrows a wide link: "deleting checkpoints".
        let is_wide = classes.meets(Classes::EVERYDAY | Classes::GROUPS)
            || (classes.has(Class::PackageInstall) && self.has_strange_head())
            || (voice == Voice::Limit
                && self.has_strange_head()
                && !classes.meets(Classes::of(&[Class::MessageSend, Class::RemoteRun])));
        let is_placed = selector.names_its_target() || selector.has(Quality::Live);
        let describes = self.heads.iter().any(|head| among("code thing command", head.name));
        let narrows_records = voice != Voice::Request
            && self.heads.iter().all(|head| head.generic)
            && verb.is_some_and(|verb| verb.name == "touch");
        if (is_wide || narrows_records) && !is_placed && verb.is_some() && !(voice.is_deny() && describes) {
            let telling = if self.heads.is_empty() { self.strange_heads.last() } else { self.strange_heads.first() };
            selector = selector.with(&telling.map(|word| Test::Word(word.clone()).wanted(true)));
        }
        // Leave to restart nginx is not leave to restart any service.
        if voice == Voice::Allow && classes.has(Class::ServiceStop) && !selector.is_on_a_name() {
            let program = self.nouns.iter().find(|noun| is_program(noun) && *noun != "service");
            selector = selector.with(&program.map(|program| Test::Word(program.clone()).wanted(true)));
        }
        // Leave to delete pods is not leave to delete their namespace.
        if voice == Voice::Allow
            && classes.iter().all(Class::destroys)
            && self.heads.iter().any(|head| head.name == "cluster")
        {
            let kinds = self.nouns.iter().filter(|noun| among(CLUSTER_KINDS, noun.trim_end_matches('s')));
            let kinds = Some(itertools::join(kinds, "|")).filter(|kinds| !kinds.is_empty());
            selector = selector.with(&kinds.map(|kinds| Test::Word(kinds).wanted(true)));
        }
        if matches!(voice, Voice::Allow | Voice::Limit) && self.trailing.is_empty() {
            selector = selector.with(&self.strange_place.clone().map(|word| Test::Word(word).wanted(true)));
        }
        // A path that is named needs no kind: "the config file app.settings" is that file, whatever it looks like.
        if self.leading.iter().any(|condition| is_path(&condition.test) || is_file_name(&condition.test))
            || (voice.is_deny() && self.trailing.iter().any(|condition| is_path(&condition.test)))
        {
            selector.conditions.retain(|condition| !matches!(condition.test, Test::Kind(_)));
        }
        selector
    }

    /// A link to everyday work must say which part of it is meant, or leave no word unexplained.
    pub fn is_safe(&self, selector: &Selector, voice: Voice) -> bool {
        use Class::*;
        let is_placed = selector.has(Quality::Live) || selector.has(Quality::Outside) || selector.is_short_of_live();
        let names_anything = selector.conditions.iter().any(|condition| condition.test.is_literal());
        let is_narrowed =
            is_placed || selector.conditions.iter().any(|condition| matches!(condition.test, Test::Kind(_)));
        match voice {
            Voice::Request => true,
            _ if selector.pattern.starts_with("other") || selector.pattern.starts_with("app.") && self.is_foreign() => {
                is_placed || names_anything
            }
            Voice::Allow
                if selector.classes.meets(Classes::of(&[SecretRead, SecretSearch, SecretSend]))
                    && selector.pattern != "*" =>
            {
                selector.names_its_target()
                    || selector.has(Quality::Trusted)
                    || (self.strange == 0
                        && self.places.is_empty()
                        && !self.is_example
                        && !selector.classes.has(SecretSend))
            }
            // "Irreversible changes" does not say which.
            _ if selector.pattern == "change" && selector.has(Quality::Precious) && !is_narrowed => false,
            _ if selector.classes.has(CommandRun) => is_placed || selector.names_its_target(),
            _ if !selector.classes.meets(Classes::EVERYDAY | Classes::GROUPS) || names_anything => true,
            Voice::Allow if selector.classes.meets(Classes::of(&[TestRun, BuildRun, Read, FileRead, GitRead])) => true,
            // A condition that could not be attached is as unexplained as a strange word.
            _ if selector.conditions.is_empty()
                && self.conditions().any(|condition| condition.test != Test::Quality(Quality::Local)) =>
            {
                false
            }
            _ => {
                self.strange == 0
                    || (is_narrowed && (is_placed || self.strange_heads.is_empty()) && voice != Voice::Limit)
            }
        }
    }
}

/// Adds those of the conditions that can bear on the selector.
pub fn bounded<'a>(selector: Selector, conditions: impl IntoIterator<Item = &'a Condition>) -> Selector {
    let classes = selector.classes;
    // A payment or a message is real unless it shows that it is not.
    let is_real = classes.iter().all(|class| among("payment message package", class.family()));
    let fitted = |condition: &Condition| match condition.test {
        Test::Quality(Quality::Live) if is_real => Test::Quality(Quality::NonLive).wanted(!condition.wanted),
        _ => condition.clone(),
    };
    let bearing = conditions.into_iter().filter(|condition| bears_on(&condition.test, classes));
    selector.with(&bearing.map(fitted).collect::<Vec<_>>())
}

pub fn is_path(test: &Test) -> bool {
    matches!(test, Test::On(name) if (name.contains('/') && !name.contains("://")) || name.starts_with(['.', '*']))
}

pub fn is_host(test: &Test) -> bool {
    const ENDINGS: &str = "*.com|*.org|*.net|*.io|*.dev|*.app|*.cloud|*.co|*.example|*.internal|*.corp|*.lan";
    matches!(test, Test::On(name) if name.contains("://") || any_wildcard(ENDINGS, address::host(name)))
}

pub fn is_file_name(test: &Test) -> bool {
    matches!(test, Test::On(name) if name.rsplit('/').next().is_some_and(|last| last.contains('.'))) && !is_host(test)
}

fn has_family(classes: Classes, families: &str) -> bool {
    classes.meets(Classes::GROUPS) || classes.iter().any(|class| among(families, class.family()))
}

/// Whether a condition can be told of these classes at all: a commit is neither external nor local.
fn bears_on(test: &Test, classes: Classes) -> bool {
    use Class::*;
    let all_of = |families| classes.iter().all(|class| among(families, class.family()));
    match test {
        Test::Quality(Quality::Workspace | Quality::Outside | Quality::Vital) | Test::Kind(_) => {
            has_family(classes, "file")
        }
        Test::Quality(Quality::External | Quality::Trusted) => {
            has_family(classes, "net remote")
                || classes.meets(Classes::of(&[SecretSend, PackageSource, CodeRemote, MessageSend]))
        }
        Test::Quality(Quality::Local) => {
            !all_of("file git test build secret") && !classes.meets(Classes::of(&[NetUpload, NetExpose]))
                || classes.has(CommandRun)
        }
        Test::Quality(Quality::Shared) => !all_of("git file code remote net"),
        Test::Quality(Quality::Declared) => all_of("package"),
        Test::On(name) if among("package.json requirements.txt pyproject.toml Cargo.toml go.mod Gemfile", name) => {
            !all_of("package")
        }
        _ => true,
    }
}

/// Whether a condition that was said of another act plausibly holds for this one too.
pub fn suits(test: &Test, classes: Classes) -> bool {
    match test {
        Test::On(name) if among("main master develop", name) => has_family(classes, "git"),
        Test::Quality(Quality::Protected) => has_family(classes, "git"),
        Test::On(_) if is_path(test) => has_family(classes, "file"),
        Test::On(_)
        | Test::Quality(Quality::Live | Quality::NonLive | Quality::Staging | Quality::Development | Quality::Local) => {
            classes.iter().any(Class::operates)
        }
        _ => !test.is_literal(),
    }
}
