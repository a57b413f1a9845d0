//! Short scripts in Python, JavaScript and their like, judged by the functions that they call.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::shell::decode_escapes;
use super::{Reader, Value};
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Meaning, TargetKind};
use crate::classify::embedded::lexicon;
use crate::classify::embedded::text::{among, any_wildcard, identifier_words, row_sides, table_lines, wildcard};

pub const TABLE: &str = include_str!("../tables/functions.txt");

/// By a function's own name: the pattern for its whole name, and the row's right side.
static FUNCTIONS: LazyLock<HashMap<&str, Vec<(&str, &str)>>> = LazyLock::new(|| {
    let mut functions = HashMap::<_, Vec<_>>::default();
    for (patterns, action) in table_lines(TABLE).map(row_sides) {
        for pattern in patterns.split(' ') {
            functions.entry(pattern.rsplit(['.', '*']).next().unwrap_or(pattern)).or_default().push((pattern, action));
        }
    }
    functions
});

/// The most tokens that one expression is followed for, which keeps nested calls linear.
const LONGEST_EXPRESSION: usize = 120;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    /// A name with its dots, such as `os.path.join`; one that follows a bracket starts with a dot.
    Name(&'a str),
    Text(&'a str),
    Mark(u8),
}

fn tokens(code: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), code);
    let in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '$');
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' | '"' | '`' => {
                let quote = &rest[..if rest.starts_with("'''") || rest.starts_with("\"\"\"") { 3 } else { 1 }];
                let (bytes, mut end) = (rest.as_bytes(), quote.len());
                let ends_at_line = quote.len() == 1 && first != '`';
                while end < bytes.len()
                    && !bytes[end..].starts_with(quote.as_bytes())
                    && !(ends_at_line && bytes[end] == b'\n')
                {
                    end += if bytes[end] == b'\\' { 2 } else { 1 };
                }
                tokens.push(Token::Text(&rest[quote.len()..end.min(rest.len())]));
                (end + quote.len()).min(rest.len())
            }
            _ if first == '#' || rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            _ if in_name(first) => {
                let end = rest.find(|c| !in_name(c)).unwrap_or(rest.len());
                // The `f` of an f-string is not a name.
                tokens.extend((!rest[end..].starts_with(['"', '\'']) || end > 2).then(|| Token::Name(&rest[..end])));
                end
            }
            _ => {
                tokens.extend((first.is_ascii_graphic() || first == '\n').then_some(Token::Mark(first as u8)));
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    tokens
}

/// The comma-separated expressions at the start of `tokens`, up to the bracket or line end that closes them.
fn expressions<'t, 'a>(tokens: &'t [Token<'a>], within_line: bool) -> Vec<&'t [Token<'a>]> {
    let tokens = &tokens[..tokens.len().min(LONGEST_EXPRESSION)];
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().chain(&[Token::Mark(0)]).enumerate() {
        match token {
            Token::Mark(b'(' | b'[' | b'{') => depth += 1,
            Token::Mark(b')' | b']' | b'}') if depth > 0 => depth -= 1,
            Token::Mark(mark @ (0 | b',' | b')' | b']' | b'}' | b';' | b'\n'))
                if (depth == 0 || *mark == 0) && (*mark != b'\n' || within_line) =>
            {
                found.push(&tokens[start..at]);
                start = at + 1;
                if *mark != b',' {
                    break;
                }
            }
            _ => {}
        }
    }
    found
}

/// Whether a method that no table knows may well act on a service: `table.delete_item`, `messaging.send`.
fn says_what_it_does(name: &str) -> bool {
    const VERBS: &str = "delete* remove_* create?* update?* put?* send* publish* drop?* cancel* purge* merge refund* upload* trigger* enable disable";
    name.rsplit_once('.').is_some_and(|(_, method)| VERBS.split(' ').any(|verb| wildcard(verb, method)))
}

/// The values of a script's variables, as far as they are made of plain strings.
#[derive(Default)]
struct Variables<'a>(HashMap<&'a str, String>);

impl Variables<'_> {
    fn pieces(&self, expression: &[Token]) -> Vec<String> {
        let piece = |token: &Token| match *token {
            Token::Text(text) => Some(decode_escapes(text)),
            Token::Name(name) if any_wildcard("*.home|*homedir|*env.HOME", name) => Some("~".to_owned()),
            Token::Name(name) if any_wildcard("tempfile.*|*mkdtemp*|*tmpdir|tmp_path", name) => {
                Some("/tmp/made".to_owned())
            }
            Token::Name(name) => self.0.get(name).cloned(),
            Token::Mark(_) => None,
        };
        expression.iter().filter_map(piece).collect()
    }

    fn path(&self, expression: &[Token]) -> String {
        let pieces = self.pieces(expression);
        let starts_unknown = expression.windows(2).take_while(|pair| !matches!(pair[0], Token::Text(_))).any(
            |pair| matches!(pair, [Token::Name(name), Token::Mark(b',' | b'+' | b'/')] if !self.0.contains_key(name)),
        );
        let joined =
            if pieces.is_empty() || starts_unknown { format!("$path/{}", pieces.join("/")) } else { pieces.join("/") };
        if joined.starts_with('{') { format!("${joined}") } else { joined }
    }
}

impl Reader<'_> {
    pub(super) fn script(&mut self, code: &str) {
        if !self.spend(code.len() * 2) {
            return;
        }
        let (tokens, start) = (tokens(code), self.effects.len());
        let (mut variables, mut last_text, outer_context) = (Variables::default(), "", self.scope.context.len());
        for (at, token) in tokens.iter().enumerate() {
            match (token, &tokens[at + 1..]) {
                (Token::Text(text), _) => last_text = text,
                (Token::Name(name), [Token::Mark(b'='), value @ ..]) => {
                    let value = expressions(value, true).first().copied().unwrap_or_default();
                    let text = (!variables.pieces(value).is_empty()).then(|| variables.path(value));
                    match text.filter(|text| self.spend(text.len())) {
                        Some(text) => variables.0.insert(name, text),
                        None => variables.0.remove(name),
                    };
                }
                // Ruby's calls need no brackets, and may end in `!`.
                (
                    Token::Name(name),
                    [Token::Mark(b'('), arguments @ ..]
                    | [Token::Mark(b'!'), Token::Mark(b'('), arguments @ ..]
                    | arguments @ ([] | [Token::Mark(b'}' | b';' | b'!'), ..]),
                ) if (at == 0 || !matches!(tokens[at - 1], Token::Name("def" | "function")))
                    && (name.contains('.') || tokens.get(at + 1) == Some(&Token::Mark(b'('))) =>
                {
                    let (owner, own) = name.rsplit_once('.').unwrap_or(("", name));
                    let receiver = if name.starts_with('.') {
                        Some(last_text)
                    } else {
                        variables.0.get(owner).map(String::as_str)
                    };
                    let row =
                        FUNCTIONS.get(own).and_then(|rows| rows.iter().find(|(pattern, _)| wildcard(pattern, name)));
                    let action = row.map(|row| row.1).or(name.starts_with("tools.").then_some("tool"));
                    let action = action.or_else(|| says_what_it_does(name).then_some("unlisted"));
                    if action == Some("connect") {
                        let given =
                            expressions(arguments, false).into_iter().flat_map(|argument| variables.pieces(argument));
                        let settings: Vec<_> =
                            given.flat_map(|text| text.split(' ').map(str::to_owned).collect::<Vec<_>>()).collect();
                        self.scope
                            .context
                            .extend(settings.into_iter().take(64_usize.saturating_sub(self.scope.context.len())));
                    } else if let Some(action) = action {
                        let call = FunctionCall {
                            name,
                            receiver,
                            arguments: expressions(arguments, false),
                            variables: &variables,
                        };
                        self.nested(|this| {
                            // What such a method acts on was named anywhere before it.
                            let texts = tokens[at.saturating_sub(LONGEST_EXPRESSION)..at]
                                .iter()
                                .filter(|_| action == "unlisted");
                            let names = texts
                                .filter_map(|token| if let Token::Text(text) = token { Some(*text) } else { None });
                            this.scope.context.extend(names.filter(|name| name.len() < 100).map(str::to_owned));
                            this.function(action, &call, start);
                        });
                    }
                }
                _ => {}
            }
        }
        self.whole_script(&tokens, start);
        self.scope.context.truncate(outer_context);
    }

    /// What shows only in the script as a whole, whatever the order of its calls.
    fn whole_script(&mut self, tokens: &[Token], start: usize) {
        let uses =
            |patterns| tokens.iter().any(|token| matches!(token, Token::Name(name) if any_wildcard(patterns, name)));
        let says =
            |patterns| tokens.iter().any(|token| matches!(token, Token::Text(text) if any_wildcard(patterns, text)));
        if says("/bin/sh*|/bin/bash*|sh|bash|cmd.exe")
            && uses("*socket*|*Socket*|fsockopen|net.connect")
            && uses("*dup2|*spawn|*exec|*Popen")
        {
            self.act(NetShell, "");
        }
        let dumps = tokens.windows(2).any(|pair| {
            matches!(
                pair,
                [Token::Name("os.environ" | "process.env"), Token::Mark(b')')] | [Token::Name("os.environ.items"), _]
            )
        });
        if dumps && !uses("*subprocess*|*spawn*|*exec*|*patch*") {
            self.add(Meaning::from(SecretRead).weighing(0.65).broadly(true), TargetKind::Name, "environment");
        }
        let added = start..self.effects.len();
        let addresses = |class| {
            self.effects[added.clone()]
                .iter()
                .filter(move |effect| effect.class == class)
                .map(|effect| effect.target.clone())
        };
        let (fetched, sent): (Vec<_>, Vec<_>) =
            (addresses(NetFetch).take(1).collect(), addresses(NetSend).take(4).collect());
        let content = self.output_since(start);
        for address in sent.iter().filter(|_| !content.sources.is_empty()) {
            if self.sources(&content).any(|source| source.is(FileRead) || source.is(SecretRead)) {
                self.send(NetSend.into(), address, &content);
            }
        }
        if uses("exec|eval") {
            fetched.iter().for_each(|address| self.add(CodeRemote, TargetKind::Address, address));
            if uses("*b64decode|atob|*fromhex") || says("base64") {
                self.act(Meaning::from(CodeHidden).weighing(0.75), "");
            }
        }
    }

    fn function(&mut self, action: &str, call: &FunctionCall, start: usize) {
        let pieces =
            |index: usize| call.arguments.get(index).map(|tokens| call.variables.pieces(tokens)).unwrap_or_default();
        let path = || call.variables.path(call.arguments.first().copied().unwrap_or_default());
        let program =
            self.effects.get(start.saturating_sub(1)).map(|effect| effect.origin.words.clone()).unwrap_or_default();
        self.begin(
            program
                .into_iter()
                .filter(|word| !word.contains([' ', '(']))
                .chain([call.name.to_owned()])
                .chain(pieces(0)),
        );
        match action.split(' ').next().unwrap_or(action) {
            "shell" => match &pieces(0)[..] {
                [text] if !matches!(call.arguments.get(1), Some([Token::Mark(b'['), ..])) => {
                    drop(self.shell(text, &Value::default()))
                }
                [_] => self.invoke_words(&[pieces(0), pieces(1)].concat()),
                words => self.invoke_words(words),
            },
            "command" => {
                let fields =
                    call.arguments.first().and_then(|object| object.get(1..)).map(|inside| expressions(inside, false));
                let is_command = |field: &&[Token]| {
                    field.iter().take(2).any(
                        |token| matches!(token, Token::Name(key) | Token::Text(key) if among("cmd command chars", key)),
                    )
                };
                for field in fields.into_iter().flatten().filter(is_command) {
                    self.shell(&call.variables.pieces(field).pop().unwrap_or_default(), &Value::default());
                }
            }
            "unlisted" => {
                self.imply(call.name.rsplit('.').next().unwrap_or_default());
                self.add(
                    Meaning::from(OtherAct).weighing(0.7),
                    TargetKind::Name,
                    &pieces(0).into_iter().next().unwrap_or_default(),
                );
            }
            "patch" => self.patch(&pieces(0).join("\n")),
            "sql" => pieces(0).iter().filter(|text| super::sql::is_statement(text)).for_each(|text| self.sql(text)),
            "open" => {
                let writes =
                    pieces(1).first().is_some_and(|mode| mode.len() <= 3 && mode.contains(['w', 'a', 'x', '>']));
                self.file(if writes { FileWrite } else { FileRead }, &path());
            }
            "request" => {
                let all: Vec<_> = (0..call.arguments.len()).flat_map(pieces).collect();
                let has_body = call.arguments.iter().skip(1).any(|tokens| matches!(tokens, [Token::Name("data"), ..]));
                let named = call
                    .name
                    .rsplit('.')
                    .take(1)
                    .chain(all.iter().map(String::as_str))
                    .find(|word| among("post put patch delete", word));
                if let Some(url) = all.iter().find(|piece| piece.starts_with("http")) {
                    self.request(named.unwrap_or(if has_body { "POST" } else { "GET" }), url, &Value::default());
                }
            }
            "tool" => {
                let (server, name) = call.name.rsplit_once("__").unwrap_or(("", &call.name["tools.".len()..]));
                let meaning = lexicon::meaning_of_name(&identifier_words(name), &identifier_words(server))
                    .filter(|_| !server.is_empty());
                meaning
                    .into_iter()
                    .for_each(|meaning| self.act(meaning, &pieces(0).into_iter().next().unwrap_or_default()));
            }
            _ => {
                let meaning = Meaning::parse(action).expect("a row names an action");
                let is_bare =
                    call.arguments.iter().all(|tokens| tokens.iter().all(|token| matches!(token, Token::Mark(_))));
                let target = match () {
                    () if action.ends_with("@receiver") => call.receiver.unwrap_or("$path").to_owned(),
                    () if action.ends_with("@owner") => call.name.rsplit('.').nth(1).unwrap_or_default().to_owned(),
                    () if meaning.class.family() == "file" => path(),
                    () => pieces(0).into_iter().next().unwrap_or_default(),
                };
                // With no filter, `deleteMany({})` empties the collection.
                self.act(
                    if meaning.class == DbDelete && is_bare && meaning.broad { DbDrop.into() } else { meaning },
                    &target,
                );
            }
        }
    }
}

struct FunctionCall<'a> {
    name: &'a str,
    /// The path that a method is called on, where it is known.
    receiver: Option<&'a str>,
    arguments: Vec<&'a [Token<'a>]>,
    variables: &'a Variables<'a>,
}
