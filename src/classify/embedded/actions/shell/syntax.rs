//! Shell text, reduced to what decides its effects. Branches and loops become plain sequences.

use std::rc::Rc;

#[derive(Debug)]
pub enum Statement {
    Command(Command),
    Sequence(Vec<Statement>),
    Pipeline(Vec<Statement>),
    /// `( ... )` when isolated, otherwise any compound statement that has redirections.
    Group {
        body: Box<Statement>,
        redirects: Vec<Redirect>,
        isolated: bool,
    },
    For {
        name: String,
        values: Vec<Word>,
        body: Box<Statement>,
    },
    Function {
        name: String,
        body: Rc<Statement>,
    },
}

#[derive(Debug, Default)]
pub struct Command {
    pub assignments: Vec<(String, Word)>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub enum Redirect {
    Read(Word),
    Write(Word),
    Append(Word),
    /// A here-document or a here-string.
    Input(Word),
}

impl Redirect {
    /// `None` for an operator that only joins or closes descriptors.
    pub fn new(operator: &str, target: Word) -> Option<Self> {
        let is_descriptor = matches!(&target[..], [Part::Bare(text)] if text == "-" || text.parse::<u8>().is_ok());
        match operator {
            ">&" | "<&" if is_descriptor => None,
            ">>" | "&>>" => Some(Self::Append(target)),
            "<" | "<&" => Some(Self::Read(target)),
            _ => Some(Self::Write(target)),
        }
    }
}

pub type Word = Vec<Part>;

#[derive(Debug)]
pub enum Part {
    /// Unquoted text, in which braces expand.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        fallback: Option<Word>,
        quoted: bool,
    },
    Output {
        body: Statement,
        quoted: bool,
    },
    /// `<( ... )`: a file that holds the output.
    OutputFile(Statement),
}

/// The text was past a limit of size or nesting, so its effects are not known.
#[derive(Clone, Copy, Debug)]
pub struct TooComplex;

pub fn parse(text: &str) -> Result<Statement, TooComplex> {
    super::plain::parse(text).map_or_else(|| super::tree::parse(text), Ok)
}
