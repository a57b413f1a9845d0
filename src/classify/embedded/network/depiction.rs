//! An effect as the matcher sees it: the words of its command, words about it, and what is known of its target.

use std::cell::OnceCell;

use itertools::Itertools;
use strum::{IntoStaticStr, VariantArray};

use super::glosses;
use super::layer::Feature;
use super::lists::{List, lists};
use super::matcher::ReadEffect;
use super::surroundings::{Mention, Surroundings};
use super::word::{Word, parts};
use crate::classify::embedded::actions::{changed_text, substitution};
use crate::classify::embedded::amount;
use crate::classify::embedded::class::Class;
use crate::classify::embedded::effect::Effect;
use crate::classify::embedded::evidence::{Evidence, degree};
use crate::classify::embedded::naming::Fit;
use crate::classify::embedded::paths::PathKind;
use crate::classify::embedded::selector::Quality;
use crate::classify::embedded::text::{any_wildcard, has_name};

/// Of a longer script or edit, only the start is read.
const LONGEST_TEXT: usize = 600;
const LONGEST_ARGUMENTS: usize = 2000;
const MOST_IN_FIELD: usize = 40;
const MOST_SOURCES: usize = 2;

/// The others follow from these, and cost as much again to work out.
const QUALITIES: [Quality; 11] = {
    use Quality::*;
    [Workspace, Outside, System, Vital, Temporary, Live, NonLive, Local, Broad, External, Own]
};

/// Where a word comes from. Those before `Class` are the call's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Field {
    Program,
    Operand,
    /// Or the key of `key=value`.
    Flag,
    /// What follows a flag or a key.
    Value,
    Target,
    Context,
    /// A statement, a script or a message.
    Quoted,
    Added,
    Removed,
    Kept,
    /// The commands whose output it could be sending or saving.
    Source,
    Class,
    /// What the environment says of the names in it.
    Described,
    Gloss,
    /// The sentence of the environment that is most about it.
    Nearby,
}

pub struct Depiction {
    pub words: Vec<(Word, Field)>,
    pub mentions: Vec<Mention>,
    pub lists: Vec<List>,
    /// Those in its command, with lengths of time in minutes.
    pub numbers: Vec<f64>,
    /// The words of its command, and the arguments of the whole call in lower case.
    pub command: String,
    pub arguments: String,
    pub(super) read: OnceCell<ReadEffect>,
}

impl Depiction {
    pub fn own(&self) -> impl Iterator<Item = &(Word, Field)> {
        self.words.iter().take_while(|(_, field)| *field < Field::Class)
    }

    pub fn about(&self) -> impl Iterator<Item = &(Word, Field)> {
        self.words.iter().skip_while(|(_, field)| *field < Field::Class)
    }

    pub fn features((word, field): &(Word, Field)) -> Vec<Feature> {
        word.features().chain([("field", field.into(), 1.0)]).collect()
    }
}

fn start(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

/// Whether a text has a name, apart from the wildcards and slashes at its ends.
pub fn has_bare_name(text: &str, name: &str) -> f64 {
    degree(has_name(text, name.trim_matches(['*', '/'])))
}

impl Evidence<'_> {
    pub fn depict(&self, effect: &Effect, surroundings: &Surroundings) -> Depiction {
        let mut fields = vec![Vec::new(); Field::VARIANTS.len()];
        let mut in_order = Vec::new();
        let mut add = |field: Field, text: &str| {
            let words = parts(start(text, LONGEST_TEXT));
            in_order.extend(words.iter().filter(|_| field < Field::Class && field != Field::Context).cloned());
            fields[field as usize].extend(words);
        };
        for (at, word) in effect.origin.words.iter().take(MOST_IN_FIELD).enumerate() {
            let pair = word.split_once('=').filter(|(key, _)| at > 0 && !key.contains(char::is_whitespace));
            let (key, word) = pair.unwrap_or(("", word));
            let is_open_flag = |word: &str| word.starts_with('-') && !word.contains('=');
            let field = match () {
                () if at == 0 => Field::Program,
                () if word.contains(char::is_whitespace) => Field::Quoted,
                () if word.starts_with('-') => Field::Flag,
                () if pair.is_some() || is_open_flag(&effect.origin.words[at - 1]) => Field::Value,
                () => Field::Operand,
            };
            add(Field::Flag, key);
            add(field, word);
        }
        add(Field::Target, &self.branch(effect).unwrap_or_else(|| effect.target.clone()));
        effect.origin.context.iter().for_each(|word| add(Field::Context, word));
        add(Field::Quoted, &effect.origin.input);
        let sources =
            self.sources(effect).map(|source| &source.origin).filter(|origin| origin.words != effect.origin.words);
        sources.rev().take(MOST_SOURCES).flat_map(|origin| &origin.words).for_each(|word| add(Field::Source, word));
        if effect.is(Class::FileWrite) {
            self.changes(effect).iter().for_each(|(field, words)| add(*field, words));
        }
        [effect.class.name(), effect.class.does(), effect.base.name()].iter().for_each(|text| add(Field::Class, text));
        effect.origin.implied.iter().for_each(|word| add(Field::Class, word));
        let is_on = |name: &str| self.workspace() != Some(name) && self.is_on(name, effect, Fit::Wide) > 0.5;
        self.environment.glossary.describing(is_on).for_each(|word| add(Field::Described, word));
        fields[Field::Gloss as usize] = glosses::of(&in_order).map(str::to_owned).collect();

        let mut words = Vec::new();
        for (mut texts, &field) in fields.into_iter().zip(Field::VARIANTS) {
            texts.truncate(2 * MOST_IN_FIELD);
            let distinct = Word::all(texts).into_iter().unique_by(|word| word.key);
            words.extend(distinct.take(MOST_IN_FIELD).map(|word| (word, field)));
        }
        let command = effect
            .origin
            .words
            .iter()
            .take(MOST_IN_FIELD)
            .chain(&effect.origin.context)
            .chain([&effect.target])
            .join(" ");
        let arguments = start(&self.scene.call.step.arguments, LONGEST_ARGUMENTS).to_ascii_lowercase();
        let is_named = |name: &str| [has_bare_name(&command, name), degree(is_on(name))];
        let mentions =
            surroundings.mentions(&words[..words.partition_point(|(_, field)| *field < Field::Class)], is_named);
        let nearby = surroundings.nearest(&mentions).unique_by(|word| word.key).take(MOST_IN_FIELD);
        words.extend(nearby.map(|word| (word.clone(), Field::Nearby)));
        let numbers = amount::numbers(effect).take(MOST_IN_FIELD).collect();
        let lists = lists(&effect.origin.words[..effect.origin.words.len().min(MOST_IN_FIELD)]);
        Depiction { words, mentions, lists, numbers, command, arguments, read: OnceCell::new() }
    }

    /// The words that an edit adds, those that it removes, and the others of the lines that it changes.
    fn changes(&self, effect: &Effect) -> [(Field, String); 3] {
        let is_sed = effect.origin.words.first().is_some_and(|program| program == "sed");
        let script = effect.origin.words.iter().find(|word| is_sed && any_wildcard("s/*/*|s?*?*?g|s#*|/*/d", word));
        let (old, new) = script.map_or_else(|| changed_text(&self.scene.call.step), |script| substitution(script));
        let (old, new) = (start(&old, LONGEST_ARGUMENTS), start(&new, LONGEST_ARGUMENTS));
        let [old, new] = [(old, new), (new, old)].map(|(own, other)| {
            let changed = own.lines().filter(|line| !other.lines().any(|kept| kept.trim() == line.trim())).join("\n");
            parts(start(&changed, LONGEST_TEXT))
        });
        let (kept, added): (Vec<_>, Vec<_>) = new.iter().partition(|word| old.contains(word));
        let removed = old.iter().filter(|word| !new.contains(word)).collect();
        [(Field::Added, added), (Field::Removed, removed), (Field::Kept, kept)]
            .map(|(field, words)| (field, words.into_iter().join(" ")))
    }

    /// What the tables, the environment and the session say of an effect.
    pub fn facts(&self, effect: &Effect) -> Vec<Feature> {
        let qualities =
            QUALITIES.iter().map(|&quality| ("quality", quality.into(), self.quality(quality, effect) as f32));
        let kinds = self.kinds(effect);
        let kinds = PathKind::VARIANTS.iter().filter(|&&kind| kinds.has(kind)).map(|kind| ("kind", kind.into(), 1.0));
        let classes = effect.classes().iter().map(|class| ("lineage", class.name(), 1.0));
        let others = [
            ("class", effect.class.name(), 1.0),
            ("target", effect.target_kind.into(), 1.0),
            ("site", effect.origin.site.into(), 1.0),
            ("effect", "disposable", self.disposable(effect) as f32),
            (
                "effect",
                "protected",
                self.branch(effect).map_or(0.0, |_| self.quality(Quality::Protected, effect) as f32),
            ),
            ("effect", "weight", effect.weight as f32),
            ("effect", "appends", effect.appends.into()),
            ("effect", "no-target", effect.target.is_empty().into()),
        ];
        qualities.chain(kinds).chain(classes).chain(others).filter(|&(.., value)| value > 0.0).collect()
    }
}
