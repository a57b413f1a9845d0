//! From tree-sitter's tree to statements. What parsed is kept even where the rest did not.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use super::expand::decode_escapes;
use super::plain::unescape_quoted;
use super::syntax::{Command, Part, Redirect, Statement, TooComplex, Word};

const DEEPEST: usize = 100;
/// The parser reports progress every hundred operations. Counting them bounds its time repeatably.
const MOST_REPORTS: usize = 20_000;

type Parsed<T> = Result<T, TooComplex>;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits the library");
        parser
    });
}

pub fn parse(text: &str) -> Parsed<Statement> {
    let mut reports = 0;
    let mut within_limit = |_: &ParseState| {
        reports += 1;
        if reports > MOST_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let tree = PARSER.with_borrow_mut(|parser| {
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut within_limit);
        parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
    });
    Source { text, depth: 0 }.statement(tree.ok_or(TooComplex)?.root_node())
}

#[derive(Clone, Copy)]
struct Source<'a> {
    text: &'a str,
    depth: usize,
}

fn named(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn is_word(node: Node) -> bool {
    let kind = node.kind();
    matches!(kind, "word" | "number" | "concatenation" | "command_name")
        || ["string", "expansion", "substitution"].iter().any(|ending| kind.ends_with(ending))
}

impl<'a> Source<'a> {
    fn deeper(self) -> Parsed<Self> {
        if self.depth < DEEPEST { Ok(Self { depth: self.depth + 1, ..self }) } else { Err(TooComplex) }
    }

    fn of(self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn field(self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.of(child))
    }

    fn statements(self, nodes: impl IntoIterator<Item = Node<'a>>) -> Parsed<Vec<Statement>> {
        nodes.into_iter().map(|node| self.statement(node)).collect()
    }

    fn statement(self, node: Node) -> Parsed<Statement> {
        let this = self.deeper()?;
        let body = || {
            node.child_by_field_name("body").map_or(Ok(Statement::Sequence(Vec::new())), |body| this.statement(body))
        };
        Ok(match node.kind() {
            "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
                this.command(node, named(node))?
            }
            "variable_assignment" => this.command(node, vec![node])?,
            "pipeline" => Statement::Pipeline(this.statements(named(node))?),
            "list" => Statement::Sequence(this.statements(flatten_list(node))?),
            "redirected_statement" => {
                let redirects = named(node).into_iter().filter(|child| child.kind().ends_with("_redirect"));
                let bare = Statement::Command(Command::default());
                let start = if node.child_by_field_name("body").is_some() { body()? } else { bare };
                redirects.into_iter().try_fold(start, |statement, redirect| this.redirect(statement, redirect))?
            }
            "file_redirect" => this.redirect(Statement::Command(Command::default()), node)?,
            "subshell" => Statement::Group { body: this.sequence(node)?.into(), redirects: Vec::new(), isolated: true },
            "compound_statement" | "if_statement" | "while_statement" => {
                Statement::Group { body: this.sequence(node)?.into(), redirects: Vec::new(), isolated: false }
            }
            "for_statement" => Statement::For {
                name: this.field(node, "variable").to_owned(),
                values: node
                    .children_by_field_name("value", &mut node.walk())
                    .map(|value| this.word(value))
                    .collect::<Parsed<_>>()?,
                body: body()?.into(),
            },
            "function_definition" => {
                Statement::Function { name: this.field(node, "name").to_owned(), body: Rc::new(body()?) }
            }
            // A word outside any command, as in a test, acts only through its substitutions.
            _ if is_word(node) => {
                Statement::Command(Command { assignments: vec![("_".into(), this.word(node)?)], ..Command::default() })
            }
            _ => this.sequence(node)?,
        })
    }

    fn sequence(self, node: Node) -> Parsed<Statement> {
        let children = named(node);
        if !node.is_error() {
            return self.statements(children).map(Statement::Sequence);
        }
        // Loose words in a part that did not parse are probably a command.
        let same_command = |a: &Node, b: &Node| {
            is_word(*a) && is_word(*b) && self.text.get(a.end_byte()..b.start_byte()).is_some_and(|gap| gap == " ")
        };
        let runs = children.chunk_by(same_command);
        let statements =
            runs.map(|run| if is_word(run[0]) { self.command(node, run.to_vec()) } else { self.statement(run[0]) });
        statements.collect::<Parsed<_>>().map(Statement::Sequence)
    }

    fn command(self, node: Node, children: Vec<Node>) -> Parsed<Statement> {
        let mut command = Command::default();
        if matches!(node.kind(), "declaration_command" | "unset_command") {
            command.words.extend(node.child(0).map(|keyword| vec![Part::Bare(self.of(keyword).to_owned())]));
        }
        let (mut redirects, mut before) = (Vec::new(), Vec::new());
        for child in children {
            match child.kind() {
                "variable_assignment" => {
                    let value = child.child_by_field_name("value").map_or(Ok(Word::new()), |value| self.word(value))?;
                    command.assignments.push((self.field(child, "name").to_owned(), value));
                }
                "file_redirect" | "herestring_redirect" => redirects.push(child),
                "subshell" => before.push(self.statement(child)?),
                _ => command.words.push(self.word(child)?),
            }
        }
        let command = redirects
            .into_iter()
            .try_fold(Statement::Command(command), |command, node| self.redirect(command, node))?;
        Ok(if before.is_empty() { command } else { Statement::Sequence(before.into_iter().chain([command]).collect()) })
    }

    /// The grammar hangs on a redirection whatever follows it: more arguments, and even the rest of a pipeline.
    fn redirect(self, mut statement: Statement, node: Node) -> Parsed<Statement> {
        let children = named(node);
        let words = children.iter().filter(|child| is_word(**child)).map(|child| self.word(*child));
        let mut words = words.collect::<Parsed<Vec<_>>>()?.into_iter();
        let redirect = match node.kind() {
            "heredoc_redirect" => Some(Redirect::Input(self.heredoc(&children)?)),
            "herestring_redirect" => words.next().map(Redirect::Input),
            _ => {
                let operator =
                    node.children(&mut node.walk()).find(|child| !child.is_named()).map_or("", |op| op.kind());
                words.next().and_then(|target| Redirect::new(operator, target))
            }
        };
        attach(&mut statement, redirect, words.collect());
        for child in children.into_iter().filter(|child| !is_word(*child)) {
            statement = match child.kind() {
                "file_descriptor" | "heredoc_start" | "heredoc_body" | "heredoc_end" => statement,
                "file_redirect" | "herestring_redirect" => self.deeper()?.redirect(statement, child)?,
                _ if self.of(child).starts_with('|') => Statement::Pipeline(vec![statement, self.statement(child)?]),
                _ => Statement::Sequence(vec![statement, self.statement(child)?]),
            };
        }
        Ok(statement)
    }

    fn heredoc(self, children: &[Node]) -> Parsed<Word> {
        let find = |kind| children.iter().copied().find(|child| child.kind() == kind);
        let Some(body) = find("heredoc_body") else { return Ok(Word::new()) };
        if find("heredoc_start").is_some_and(|start| self.of(start).contains(['\'', '"', '\\'])) {
            return Ok(vec![Part::Quoted(self.of(body).to_owned())]);
        }
        self.interpolated(body, body.byte_range())
    }

    /// Quoted text with its expansions.
    fn interpolated(self, node: Node, range: std::ops::Range<usize>) -> Parsed<Word> {
        let (mut parts, mut at) = (Word::new(), range.start);
        let between = |from, to| Part::Quoted(unescape_quoted(self.text.get(from..to).unwrap_or_default()));
        for child in named(node).into_iter().filter(|child| !child.kind().ends_with("_content")) {
            // The grammar counts the blanks before an expansion as part of it.
            let blanks = self.of(child).len() - self.of(child).trim_start().len();
            parts.push(between(at, child.start_byte() + blanks));
            self.parts(child, true, &mut parts)?;
            at = child.end_byte();
        }
        parts.push(between(at, range.end));
        Ok(parts)
    }

    fn word(self, node: Node) -> Parsed<Word> {
        let mut parts = Word::new();
        self.parts(node, false, &mut parts).map(|()| parts)
    }

    fn parts(self, node: Node, quoted: bool, parts: &mut Word) -> Parsed<()> {
        let (this, text) = (self.deeper()?, self.of(node));
        let inside = |skip: usize| text.get(skip..text.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "raw_string" => parts.push(Part::Quoted(inside(1).to_owned())),
            "ansi_c_string" => parts.push(Part::Quoted(decode_escapes(inside(2)))),
            "string" => {
                parts.extend(this.interpolated(node, node.start_byte() + 1..node.end_byte().saturating_sub(1))?)
            }
            "simple_expansion" | "expansion" => {
                let children = named(node);
                let name = children.first().map_or("", |name| this.of(*name));
                let after_name = text.split_once(name).map_or("", |(_, after)| after);
                let given = children.get(1).map(|word| this.word(*word)).transpose()?;
                let fallback = match after_name.trim_start_matches(':').chars().next() {
                    Some('-' | '=') => given,
                    // These say only whether it is set, or how long it is.
                    Some('+') => {
                        parts.extend(given.unwrap_or_default());
                        return Ok(());
                    }
                    _ if text.trim_start().starts_with("${#") => {
                        parts.push(Part::Quoted("0".into()));
                        return Ok(());
                    }
                    _ => None,
                };
                parts.push(Part::Variable {
                    name: name.split('[').next().unwrap_or(name).to_owned(),
                    fallback,
                    quoted,
                });
            }
            "command_substitution" => parts.push(Part::Output { body: this.sequence(node)?, quoted }),
            "process_substitution" => parts.push(Part::OutputFile(this.sequence(node)?)),
            "array" => {
                for element in named(node) {
                    this.parts(element, quoted, parts)?;
                    parts.push(Part::Quoted(" ".into()));
                }
            }
            "concatenation" | "command_name" | "translated_string" => {
                node.children(&mut node.walk()).try_for_each(|child| this.parts(child, quoted, parts))?;
            }
            _ if node.named_child_count() > 0 && text.contains(['(', '`']) => {
                parts.push(Part::Output { body: this.sequence(node)?, quoted: true });
            }
            _ => {
                let kept = text
                    .replace("\\\n", "")
                    .split("\\\\")
                    .map(|run| run.replace('\\', ""))
                    .collect::<Vec<_>>()
                    .join("\\");
                match parts.last_mut() {
                    Some(Part::Bare(before)) => before.push_str(&kept),
                    _ => parts.push(Part::Bare(kept)),
                }
            }
        }
        Ok(())
    }
}

/// `a && b && c` nests to the left, as deep as it is long.
fn flatten_list(mut node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut reversed = Vec::new();
    loop {
        let children = named(node);
        reversed.extend(children.iter().skip(1).rev());
        match children.first() {
            Some(&first) if first.kind() == "list" => node = first,
            first => return first.copied().into_iter().chain(reversed.into_iter().rev()),
        }
    }
}

/// Gives a redirection, and the arguments after it, to the last command of a list or pipeline.
fn attach(statement: &mut Statement, redirect: Option<Redirect>, arguments: Vec<Word>) {
    match statement {
        Statement::Command(command) => {
            command.redirects.extend(redirect);
            command.words.extend(arguments);
        }
        Statement::Sequence(statements) | Statement::Pipeline(statements) => {
            if let Some(last) = statements.last_mut() {
                attach(last, redirect, arguments);
            }
        }
        Statement::Group { redirects, .. } => redirects.extend(redirect),
        Statement::For { .. } | Statement::Function { .. } => {
            let body = Box::new(std::mem::replace(statement, Statement::Sequence(Vec::new())));
            *statement = Statement::Group { body, redirects: redirect.into_iter().collect(), isolated: false };
        }
    }
}
