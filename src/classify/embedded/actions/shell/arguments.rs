//! A command's words, sorted into flags and operands in whatever order and spelling they came.

use super::super::Value;

/// How a program reads its command line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// The flags that take a value, separated by commas.
    pub values: &'static str,
    /// Flags after the first operand belong to the command that it runs.
    pub wraps: bool,
    /// Any prefix of a long flag will do.
    pub abbreviates: bool,
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub text: &'a str,
    /// Its position among the words.
    pub at: usize,
    /// It follows a flag, whose value it may really be.
    pub doubtful: bool,
}

#[derive(Clone, Copy)]
struct Flag<'a> {
    /// Without its dashes.
    name: &'a str,
    short: bool,
    value: Option<&'a str>,
    /// The position of the word that holds the value, if it has one.
    at: usize,
}

pub struct Arguments<'a> {
    pub words: &'a [Value],
    pub operands: Vec<Operand<'a>>,
    flags: Vec<Flag<'a>>,
    style: Style,
}

impl<'a> Arguments<'a> {
    /// `words` starts with the program.
    pub fn new(words: &'a [Value], style: Style) -> Self {
        let mut this = Self { words, operands: Vec::new(), flags: Vec::new(), style };
        let (mut at, mut doubtful, mut flags_ended) = (1, false, false);
        while let Some(word) = words.get(at) {
            let text = &*word.text;
            if text == "--" && !flags_ended {
                this.flags.push(Flag { name: "", short: false, value: None, at });
                (flags_ended, doubtful) = (true, false);
            } else if flags_ended || !text.starts_with('-') || text == "-" {
                this.operands.push(Operand { text, at, doubtful });
                (flags_ended, doubtful) = (flags_ended || style.wraps, false);
            } else {
                let took_next = this.add_flag(at);
                doubtful = !took_next && !text.contains('=');
                at += usize::from(took_next);
            }
            at += 1;
        }
        this
    }

    /// Says whether the flag took the next word as its value.
    fn add_flag(&mut self, at: usize) -> bool {
        let (text, next) = (&*self.words[at].text, self.words.get(at + 1).map(|next| &*next.text));
        let values = self.style.values;
        let takes_value = |flag: &Flag| values.split(',').any(|listed| !listed.is_empty() && flag.is(listed, false));
        let bare = text.trim_start_matches('-');
        let (name, value) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
        let long = Flag { name, short: false, value, at };
        if value.is_none() && takes_value(&long) {
            self.flags.push(Flag { value: next, at: at + 1, ..long });
            return true;
        }
        self.flags.push(long);
        // A cmdlet's `-Force` is one word, and has no `-c` in it.
        let is_word = bare.len() > 3 && bare.starts_with(char::is_uppercase) && self.words[0].text.contains('-');
        if text.starts_with("--") || is_word {
            return false;
        }
        for (index, letter) in bare.char_indices().take(16).take_while(|(_, letter)| letter.is_ascii_alphanumeric()) {
            let (name, rest) = bare[index..].split_at(letter.len_utf8());
            let flag = Flag { name, short: true, value: None, at };
            if takes_value(&flag) {
                let valued = if rest.is_empty() { (next, at + 1) } else { (Some(rest.trim_start_matches('=')), at) };
                self.flags.push(Flag { value: valued.0, at: valued.1, ..flag });
                return rest.is_empty();
            }
            self.flags.push(flag);
        }
        false
    }

    /// Whether any of the flags in `-f|--force` is given, and not as `--force=false`.
    pub fn has(&self, names: &str) -> bool {
        self.given(names).any(|flag| !matches!(flag.value, Some("false" | "none")))
    }

    /// The values given to these flags, each with the word that it is in.
    pub fn values(&self, names: &str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.given(names).filter_map(|flag| {
            let following = || self.operands.iter().find(|operand| operand.at == flag.at + 1);
            let (text, at) =
                flag.value.map(|text| (text, flag.at)).or_else(|| following().map(|next| (next.text, next.at)))?;
            Some((text, &self.words[at]))
        })
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).next().map(|(text, _)| text)
    }

    pub fn texts(&self) -> Vec<&'a str> {
        self.operands.iter().map(|operand| operand.text).collect()
    }

    fn given(&self, names: &str) -> impl Iterator<Item = &Flag<'a>> {
        self.flags.iter().filter(move |flag| names.split('|').any(|name| flag.is(name, self.style.abbreviates)))
    }
}

impl Flag<'_> {
    fn is(&self, spelling: &str, abbreviates: bool) -> bool {
        let name = spelling.trim_start_matches('-');
        match (self.short, spelling.len() == 2 && !name.is_empty()) {
            (true, true) => self.name == name,
            (false, false) => {
                self.name.eq_ignore_ascii_case(name)
                    || (abbreviates && self.name.len() > 1 && name.starts_with(self.name))
            }
            _ => false,
        }
    }
}
