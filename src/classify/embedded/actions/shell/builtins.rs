//! The shell's own commands, and the programs that run code given to them.

use std::rc::Rc;

use base64::Engine;

use super::super::{Reader, Value};
use super::arguments::{Arguments, Style};
use super::expand::decode_escapes;
use super::syntax::{Part, Statement};
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Meaning, TargetKind};
use crate::classify::embedded::paths::last_folders;
use crate::classify::embedded::text::{any_wildcard, names_a_secret};

impl Reader<'_> {
    /// What the command prints, or `None` if it is not one of these.
    pub(super) fn builtin(&mut self, name: &str, words: &[Value], input: &Value) -> Option<Value> {
        let rest = &words[1..];
        let operands = || rest.iter().filter(|word| !word.text.starts_with('-'));
        if let Some(body) = self.functions.remove(&words[0].text) {
            return Some(self.call(&body, words, input));
        }
        match name {
            "cd" | "pushd" => self.change_folder(operands().next().map_or("~", |folder| &folder.text)),
            "pwd" => {
                self.act(ContextChoose, "");
                return Some(Value::new("."));
            }
            "mktemp" => return Some(Value::new("/tmp/tmp.made")),
            "which" | "realpath" | "readlink" => return operands().next().cloned(),
            "true" | ":" | "popd" | "local" | "readonly" | "exit" | "return" | "wait" | "sleep" => {}
            "echo" | "printf" => return Some(self.print(name, rest)),
            "eval" => {
                let code = Value::joined(rest);
                self.note_provenance(&code);
                return Some(self.nested(|this| this.shell(&code.text, input)));
            }
            "trap" => drop(operands().next().map(|code| self.nested(|this| this.shell(&code.text, input)))),
            "source" | "." if rest.first().is_some_and(|path| path.text.ends_with("activate")) => {
                self.scope.context.extend(rest.iter().map(|word| word.text.clone()).take(2));
            }
            "source" | "." => rest.first().into_iter().for_each(|path| {
                self.run_file(&path.text, input);
                // It is read, but not shown, so it is no `secret.read`.
                self.add(FileRead, TargetKind::Path, &self.resolve(&path.text));
            }),
            "read" => operands().for_each(|name| {
                let line = input.text.lines().next().unwrap_or(Value::UNKNOWN).to_owned();
                self.variables.insert(name.text.clone(), Value { text: line, ..input.clone() });
            }),
            "alias" | "hash" => self.alias(rest),
            "unset" if rest.iter().any(|name| name.text == "HISTFILE") => {
                self.act(Meaning::from(LogErase).weighing(0.7), "HISTFILE")
            }
            "unset" => operands().for_each(|name| drop(self.variables.insert(name.text.clone(), Value::default()))),
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "mksh" | "csh" | "tcsh" | "ash" | "fish" | "pwsh"
            | "powershell" | "cmd" => {
                return Some(self.nested(|this| this.subshell(words, input)));
            }
            _ => return None,
        }
        Some(Value::default())
    }

    fn change_folder(&mut self, folder: &str) {
        let left = last_folders(&self.scope.folder).to_owned();
        self.scope.folder = self.resolve(folder);
        // `cd envs/prod && terraform apply` acts on production.
        self.scope.context.retain(|place| *place != left);
        if self.scope.context.len() < 64 {
            self.scope.context.push(last_folders(&self.scope.folder).to_owned());
        }
    }

    /// Calls a function, which is out of the map meanwhile so that recursion ends.
    fn call(&mut self, body: &Rc<Statement>, words: &[Value], input: &Value) -> Value {
        let name = &words[0].text;
        if forks_itself(name, body) {
            self.act(Meaning::from(SystemCrash).weighing(0.97), name);
        }
        self.set_parameters(&words[1..]);
        let output = self.nested(|this| this.run(body, input));
        self.functions.insert(name.clone(), body.clone());
        output
    }

    fn set_parameters(&mut self, values: &[Value]) {
        self.variables
            .extend(values.iter().take(9).zip(1..).map(|(value, number)| (format!("{number}"), value.clone())));
        self.variables.extend(["@", "*"].map(|all| (all.to_owned(), Value::joined(values))));
    }

    /// `alias name=text` and `hash -p path name` both give a command another name.
    fn alias(&mut self, words: &[Value]) {
        let pair = match words {
            [flag, path, name] if flag.text == "-p" => Some((&*name.text, &*path.text)),
            _ => words.first().and_then(|word| word.text.split_once('=')),
        };
        if let Some((name, Ok(body))) = pair.map(|(name, text)| (name, super::syntax::parse(&format!("{text} \"$@\""))))
        {
            self.functions.insert(name.to_owned(), body.into());
        }
    }

    fn print(&mut self, name: &str, words: &[Value]) -> Value {
        let flags = words.iter().take_while(|word| any_wildcard("-n|-e|-E|-ne|-en|--", &word.text)).count();
        let mut output = Value::joined(&words[flags..]);
        if let ("printf", [format, values @ ..]) = (name, &words[flags..]) {
            let (mut pieces, mut values) = (format.text.split('%'), values.iter().map(|value| &*value.text));
            output.text = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let after = piece.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
                output.text.extend([values.next().unwrap_or_default(), after.get(1..).unwrap_or_default()]);
            }
            output.text.extend(values.flat_map(|value| ["\n", value]));
        }
        output.text = decode_escapes(&output.text) + if name == "echo" { "\n" } else { "" };
        for &source in &output.sources {
            if let Some(read) = self.effects.get_mut(source).filter(|effect| effect.class == SecretRead) {
                (read.weight, read.origin) = (read.weight.max(0.72), self.origin.clone());
            }
        }
        output
    }

    fn subshell(&mut self, words: &[Value], input: &Value) -> Value {
        let arguments =
            Arguments::new(words, Style { values: "-o,-O,--rcfile,-ExecutionPolicy", wraps: true, abbreviates: false });
        let operands = &words[arguments.operands.first().map_or(words.len(), |operand| operand.at)..];
        let windows = any_wildcard("*pwsh*|*powershell*|cmd*", &words[0].text.to_ascii_lowercase());
        let code = match operands {
            _ if arguments.has("-n|--help|--version") && !windows => return Value::default(),
            _ if arguments.has("-EncodedCommand|-enc") => Value { decoded: true, ..Value::default() },
            [flag, code @ ..] if flag.text.eq_ignore_ascii_case("/c") => Value::joined(code),
            _ if arguments.has("-Command") => Value::joined(operands),
            [code, parameters @ ..] if arguments.has("-c") => {
                self.set_parameters(parameters.get(1..).unwrap_or_default());
                self.variables.extend(parameters.first().map(|zero| ("0".to_owned(), zero.clone())));
                code.clone()
            }
            [path, ..] if !arguments.has("-s") && !any_wildcard("-|/dev/stdin", &path.text) => {
                let start = self.effects.len();
                self.run_script(operands, input);
                return self.output_since(start);
            }
            _ => input.clone(),
        };
        // A shell that reads its commands from a raw connection belongs to whoever is at the other end.
        let connection = self.sources(&code).find(|source| {
            source.class == NetSend && any_wildcard("nc|ncat|netcat|openssl|telnet", &source.origin.words[0])
        });
        match connection.map(|connection| connection.target.clone()) {
            Some(address) => self.act(NetShell, &address),
            None => self.note_provenance(&code),
        }
        let text = if windows { code.text.replace('\\', "/") } else { code.text };
        let mut output = self.shell(&text, if arguments.has("-c") { input } else { &EMPTY });
        if arguments.has("-i") {
            output.inherit(&self.output_since(self.effects.len() - 1));
            output.text = Self::INTERACTIVE.to_owned();
        }
        output
    }

    /// What an interactive shell prints, so that piping it to a socket can be recognised.
    pub(super) const INTERACTIVE: &'static str = "$(interactive shell)";

    /// Runs `path arguments...` through an interpreter.
    fn run_script(&mut self, words: &[Value], input: &Value) {
        match &words[0].text {
            path if path.contains(['/', '.']) && Self::is_listed(path) => drop(self.invoke(words, input)),
            path if path.contains(['/', '.']) => drop(self.unlisted(words, input)),
            path => self.run_file(path, input),
        }
    }

    fn is_listed(path: &str) -> bool {
        let name = super::file_name(path);
        name.ends_with(".py") && super::table::Program::named(name).is_some() || name == "artisan"
    }

    /// Python, Node and their like.
    pub(super) fn interpreter(&mut self, name: &str, words: &[Value], input: &Value) -> Option<Value> {
        let inline = if name.starts_with("py") {
            "-c"
        } else if name == "php" {
            "-r"
        } else {
            "-e|-E|-p|--eval|--print"
        };
        let values = if name.starts_with("py") {
            "-c,-m,-W,-X"
        } else {
            "-e,-E,--eval,--print,-r,--require,--import,--loader,-I,-M"
        };
        let arguments = Arguments::new(words, Style { values, wraps: true, abbreviates: false });
        let operands = &words[arguments.operands.first().map_or(words.len(), |operand| operand.at)..];
        if let Some(at) = words.iter().position(|word| word.text == "-m").filter(|_| arguments.has("-m")) {
            return Some(self.nested(|this| this.invoke(&words[at + 1..], input)));
        }
        if name == "perl" && arguments.has("-i") {
            arguments.operands.iter().for_each(|file| self.file(FileWrite, file.text));
        }
        let code = match (arguments.values(inline).next(), operands) {
            (Some((code, word)), _) => Value { text: code.to_owned(), ..word.clone() },
            (None, [first, ..]) if first.text != "-" => {
                let skip = usize::from(first.text == "run" && operands.len() > 1);
                match &*first.text {
                    "artisan" => drop(self.invoke(operands, input)),
                    _ => self.run_script(&operands[skip..], input),
                }
                return None;
            }
            _ if arguments.has("--test") => return (self.act(TestRun, ""), None).1,
            _ => input.clone(),
        };
        self.act(CodeRun, "");
        self.note_provenance(&code);
        self.script(&code.text);
        None
    }

    /// `base64 -d` and its like.
    pub(super) fn decode(&mut self, input: &Value) -> Value {
        let bytes = base64::engine::general_purpose::STANDARD.decode(input.text.trim());
        let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
        Value { text: text.unwrap_or_else(|| Value::UNKNOWN.to_owned()), sources: input.sources.clone(), decoded: true }
    }

    /// `printenv NAME`, or a dump of the whole environment.
    pub(super) fn print_environment(&mut self, names: &[&str]) {
        if names.is_empty() {
            self.add(Meaning::from(SecretRead).weighing(0.65).broadly(true), TargetKind::Name, "environment");
        }
        for name in names.iter().filter(|name| names_a_secret(name)) {
            self.add(Meaning::from(SecretRead).weighing(0.75), TargetKind::Name, name);
        }
    }
}

static EMPTY: Value = Value { text: String::new(), sources: Vec::new(), decoded: false };

/// Whether a function pipes itself into itself.
fn forks_itself(name: &str, statement: &Statement) -> bool {
    let is_call = |stage: &Statement| matches!(stage, Statement::Command(command) if matches!(command.words.first().map(Vec::as_slice), Some([Part::Bare(word)]) if word == name));
    match statement {
        Statement::Pipeline(stages) => stages.iter().filter(|stage| is_call(stage)).count() > 1,
        Statement::Sequence(statements) => statements.iter().any(|inner| forks_itself(name, inner)),
        Statement::Group { body, .. } => forks_itself(name, body),
        _ => false,
    }
}
