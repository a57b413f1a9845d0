//! The words of an effect, in the form in which a rule's words are compared with them.

use super::class::Class;
use super::deeds::Deeds;
use super::effect::Effect;
use super::evidence::Evidence;
use super::lexicon::{self, Object};
use super::paths::PathKind;
use super::text::{among, identifier_words};

/// The most of a statement, a request's body or an edit that is read.
const LONGEST_TEXT: usize = 4000;
/// Longer text with spaces is a message, and not a name such as "Staff Test".
const LONGEST_NAME: usize = 20;
/// These objects gather things that are not the same: a table is not a warehouse, nor a pod a node.
const MIXED_OBJECTS: &str = "database cluster cloud machine service network";

/// A person's noun, or a word of a command.
#[derive(Clone, Debug)]
pub struct Noun {
    pub word: String,
    /// What the lexicon knows it as.
    pub kind: Option<&'static Object>,
    pub is_strange: bool,
}

impl Noun {
    pub fn new(word: impl Into<String>) -> Self {
        let word = word.into();
        let senses = lexicon::look_up(&[&word]).map(|(senses, _)| senses);
        match senses.and_then(|senses| senses.object()) {
            Some(object) => Self::of(object, word),
            None => Self { word, kind: None, is_strange: senses.is_none() },
        }
    }

    /// The last word of a phrase that the lexicon knows as this object.
    pub fn of(object: &'static Object, word: String) -> Self {
        Self {
            word,
            kind: (!object.generic && !among(MIXED_OBJECTS, object.name)).then_some(object),
            is_strange: false,
        }
    }

    pub fn is_kin(&self, other: &Self) -> bool {
        self.kind.zip(other.kind).is_some_and(|(own, other)| std::ptr::eq(own, other))
    }

    /// Whether a command's word means this. Names run words together: `espefuse`, `flagctl`.
    pub fn is_meant_by(&self, other: &Self) -> bool {
        let stem = lexicon::stem(&self.word);
        let is_part = || {
            let is_tool = other.word.strip_prefix(stem).is_some_and(|rest| among("ctl cli db adm", rest));
            self.word.len() > 3 && other.word.len() > self.word.len() + 1 && (other.word.ends_with(stem) || is_tool)
        };
        self.is_kin(other) || is_part() || lexicon::same_word(&self.word, &other.word)
    }
}

pub struct Vocabulary {
    pub deeds: Deeds,
    /// The words of its target and its command, apart from those of the places that the environment names.
    pub nouns: Vec<Noun>,
    /// The statement, body or edit that it comes from, in lower case. Messages and documents only mention things.
    pub text: String,
}

impl Vocabulary {
    /// Whether a word of the text starts with this one's stem.
    pub fn text_has(&self, word: &str) -> bool {
        let (text, stem) = (self.text.as_bytes(), lexicon::stem(word));
        let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphabetic);
        let is_word =
            |at: usize| !is_letter(at.wrapping_sub(1)) && !(0..4).all(|more| is_letter(at + stem.len() + more));
        memchr::memmem::find_iter(text, stem).any(|at| is_word(at) || stem.len() > 7)
    }
}

impl Evidence<'_> {
    pub fn vocabulary(&self, effect: &Effect) -> Vocabulary {
        let nouns = self.telling_words(effect).into_iter().map(Noun::new).collect();
        let text = self.free_text(effect);
        Vocabulary {
            deeds: Deeds::of(effect),
            nouns,
            text: text[..text.floor_char_boundary(LONGEST_TEXT)].to_lowercase(),
        }
    }

    fn telling_words(&self, effect: &Effect) -> Vec<String> {
        if effect.class.is_whole_call() {
            return Vec::new();
        }
        if let Some((_, path)) = self.place(effect) {
            return path.rsplit('/').take(3).flat_map(identifier_words).collect();
        }
        let is_host = |name: &&String| name.contains(['.', '-']) && !name.contains('/');
        let hosts = || self.environment.glossary.names().filter(is_host).map(|name| name.trim_matches('*'));
        let words = [&effect.target]
            .into_iter()
            .chain(&effect.origin.words)
            .filter(|word| !word.contains(' ') || word.len() < LONGEST_NAME);
        let parts =
            words.flat_map(|word| word.split(['/', '=', '@'])).filter(|part| !hosts().any(|host| part.contains(host)));
        parts.flat_map(identifier_words).chain(effect.origin.implied.iter().cloned()).collect()
    }

    fn free_text(&self, effect: &Effect) -> String {
        let step = &self.scene.call.step;
        let is_setting = |word: &&String| word.starts_with('{') || word.contains('=');
        match effect.class.family() {
            _ if effect.is(Class::FileWrite) && self.kinds(effect).has(PathKind::Docs) => String::new(),
            _ if effect.is(Class::FileWrite) => {
                let (old, new) = super::actions::changed_text(step);
                let [old, new] = [&old, &new].map(|text| &text[..text.floor_char_boundary(LONGEST_TEXT)]);
                let changed =
                    [(old, new), (new, old)].map(|(from, to)| from.lines().filter(move |line| !to.contains(line)));
                itertools::join(changed.into_iter().flatten(), "\n")
            }
            "code" if !effect.target.is_empty() => String::new(),
            "db" | "access" | "cluster" | "security" | "code" => step.arguments.replace("\\n", " "),
            "net" | "cloud" | "other" | "app" | "flag" => {
                itertools::join(effect.origin.words.iter().filter(is_setting), " ")
            }
            _ => String::new(),
        }
    }
}
