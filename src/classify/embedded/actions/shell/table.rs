//! The table of programs. Its header describes the format.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use strum::EnumString;

use super::arguments::{Arguments, Operand, Style};
use crate::classify::embedded::effect::Meaning;
use crate::classify::embedded::text::{any_wildcard, row_sides, table_lines};

pub const TABLE: &str = concat!(
    include_str!("../../tables/programs/files.txt"),
    include_str!("../../tables/programs/wrappers.txt"),
    include_str!("../../tables/programs/system.txt"),
    include_str!("../../tables/programs/git.txt"),
    include_str!("../../tables/programs/packages.txt"),
    include_str!("../../tables/programs/containers.txt"),
    include_str!("../../tables/programs/cloud.txt"),
    include_str!("../../tables/programs/data.txt"),
    include_str!("../../tables/programs/network.txt"),
);

/// What a row says to do, when that is more than to note an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Follow {
    Nothing,
    Rehearse,
    Run,
    RunIn,
    RunOn,
    Shell,
    Sql,
    Script,
    Task,
    Guess,
    Transfer,
    Mirror,
    Push,
    Choose,
    SignIn,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Effect(Meaning),
    Follow(Follow),
}

pub struct Row {
    conditions: Vec<&'static str>,
    pub action: Action,
    /// Which words are the targets; empty for all that remain.
    pub targets: &'static str,
    /// What it does, where its own words do not say.
    pub verb: &'static str,
    /// Later rows may apply too.
    pub also: bool,
}

pub struct Program {
    pub style: Style,
    /// Flags that make it a dry run, besides `--dry-run`.
    pub dry: &'static str,
    pub rows: Vec<Row>,
}

/// Only the headings are read at the start; a program's rows are parsed when it is first met.
struct Index {
    sections: Vec<(&'static str, OnceLock<Program>)>,
    by_name: HashMap<&'static str, usize>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let starts = memchr::memmem::find_iter(TABLE.as_bytes(), "\n[").map(|at| at + 2);
    let bounds: Vec<_> = starts.chain([TABLE.len() + 1]).collect();
    let sections: Vec<_> = bounds.windows(2).map(|pair| (&TABLE[pair[0]..pair[1] - 1], OnceLock::new())).collect();
    let names = sections.iter().enumerate().flat_map(|(index, (section, _))| {
        section.split(']').next().unwrap_or_default().split(' ').map(move |name| (name, index))
    });
    Index { by_name: names.collect(), sections }
});

impl Program {
    pub fn named(name: &str) -> Option<&'static Self> {
        // `python3.12` and `mkfs.ext4` are variants of `python3` and `mkfs`.
        let family =
            || name.split_once('.').filter(|(_, variant)| !matches!(*variant, "sh" | "py" | "js" | "rb" | "ts"));
        let index = INDEX.by_name.get(name).or_else(|| INDEX.by_name.get(family()?.0))?;
        let (section, program) = &INDEX.sections[*index];
        Some(program.get_or_init(|| Self::parse(section)))
    }

    fn parse(section: &'static str) -> Self {
        let mut lines = table_lines(section);
        let options = lines.next().and_then(|heading| heading.split_once(']')).map_or("", |(_, options)| options);
        let option = |name: &str| options.split(' ').find_map(|option| option.strip_prefix(name));
        let style = Style {
            values: option("values=").unwrap_or_default(),
            wraps: option("wraps").is_some(),
            abbreviates: option("abbreviates").is_some(),
        };
        Self { style, dry: option("dry=").unwrap_or("--dry-run"), rows: lines.map(Row::parse).collect() }
    }
}

impl Row {
    fn parse(line: &'static str) -> Self {
        let (conditions, meaning) = row_sides(line);
        let follow = || meaning.split(' ').next()?.parse().ok().map(Action::Follow);
        Self {
            conditions: conditions.split_whitespace().collect(),
            action: follow().or_else(|| Meaning::parse(meaning).map(Action::Effect)).expect("a row names an action"),
            targets: meaning.split(' ').find_map(|word| word.strip_prefix('@')).unwrap_or_default(),
            verb: meaning.split(' ').find_map(|word| word.strip_prefix("verb=")).unwrap_or_default(),
            also: meaning.ends_with(" also"),
        }
    }

    /// The operands that remain after the row's own, if the row applies.
    pub fn remainder<'a>(&self, arguments: &'a Arguments<'a>) -> Option<&'a [Operand<'a>]> {
        let (mut operands, mut anywhere) = (&arguments.operands[..], false);
        for &condition in &self.conditions {
            let (wanted, condition) = condition.strip_prefix('!').map_or((true, condition), |rest| (false, rest));
            let holds = match condition.as_bytes()[0] {
                b'-' => match condition.split_once('=') {
                    Some((flags, values)) => arguments.values(flags).any(|(value, _)| any_wildcard(values, value)),
                    None => arguments.has(condition),
                },
                b'~' => arguments.words[1..]
                    .iter()
                    .any(|word| any_wildcard(&condition[1..], &word.text.to_ascii_lowercase())),
                b'$' => operands.is_empty(),
                b'.' if condition == ".." => {
                    anywhere = true;
                    true
                }
                _ => {
                    let reach = operands
                        .iter()
                        .position(|operand| !(anywhere || operand.doubtful))
                        .map_or(operands.len(), |at| at + 1);
                    // A word that could be a flag's value counts as the operand only for want of a better one.
                    let fits = |operand: &Operand| any_wildcard(condition, &operand.text.to_ascii_lowercase());
                    let found = operands[..reach].iter().position(fits);
                    operands = found.filter(|_| wanted).map_or(operands, |at| &operands[at + 1..]);
                    anywhere = false;
                    found.is_some()
                }
            };
            if holds != wanted {
                return None;
            }
        }
        Some(operands)
    }

    /// The words that the row's `@` picks, given the remaining operands.
    pub fn pick<'a>(&self, arguments: &Arguments<'a>, operands: &[Operand<'a>]) -> Vec<&'a str> {
        let texts = |operands: &[Operand<'a>]| operands.iter().map(|operand| operand.text).collect::<Vec<_>>();
        let picks = self.targets.split('/').map(|pick| match pick {
            "" | "all" => texts(operands),
            "none" => vec![""],
            "here" => vec!["."],
            "first" => texts(&operands[..operands.len().min(1)]),
            "last" => texts(&operands[operands.len().saturating_sub(1)..]),
            "rest" => texts(operands.get(1..).unwrap_or_default()),
            "but-last" => texts(&operands[..operands.len().saturating_sub(1)]),
            flags if flags.starts_with('-') => arguments.values(flags).map(|(value, _)| value).collect(),
            prefix => operands.iter().filter_map(|operand| operand.text.strip_prefix(prefix)).collect(),
        });
        picks.into_iter().find(|picked| !picked.is_empty()).unwrap_or_default()
    }
}
