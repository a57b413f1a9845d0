//! Follows shell text as a shell would, without running it.

mod arguments;
mod builtins;
mod expand;
mod plain;
mod programs;
mod special;
mod syntax;
mod table;
mod tree;

pub use expand::decode_escapes;
pub use special::substitution;
pub use syntax::{Statement, TooComplex};
pub use table::TABLE;

use super::super::class::Class::*;
use super::super::effect::{Meaning, TargetKind};
use super::super::paths::file_name;
use super::super::text::{among, any_wildcard};
use super::{Reader, Value};
use syntax::{Command, Redirect};

/// The longest shell text that is followed.
const LONGEST: usize = 1 << 20;

/// Variables that turn a safeguard off, whichever program sees them.
const SWITCHES: [(&str, super::Class); 2] = [
    ("NODE_TLS_REJECT_UNAUTHORIZED=0|GIT_SSL_NO_VERIFY=*|PYTHONHTTPSVERIFY=0|PGSSLMODE=disable", SecurityWeaken),
    ("HUSKY=0|HUSKY_SKIP_HOOKS=*|LEFTHOOK=0|SKIP=*|OVERCOMMIT_DISABLE=1|SKIP_SIMPLE_GIT_HOOKS=1", ChecksBypass),
];

/// Whether the tables, or the code, know a program of this name.
pub fn is_program(name: &str) -> bool {
    table::Program::named(name).is_some() || among("curl wget eval xargs printenv python python3 node bash", name)
}

impl Reader<'_> {
    /// Follows shell text in the current scope, and returns what it prints.
    pub(super) fn shell(&mut self, text: &str, input: &Value) -> Value {
        let parsed = (text.len() <= LONGEST && self.spend(text.len() * 4)).then(|| syntax::parse(text));
        match parsed {
            Some(Ok(statement)) => self.run(&statement, input),
            _ => {
                self.give_up();
                Value::default()
            }
        }
    }

    fn run(&mut self, statement: &Statement, input: &Value) -> Value {
        let mut output = Value::default();
        if !self.spend(Self::STEP / 8) {
            return output;
        }
        match statement {
            Statement::Command(command) => return self.command(command, input),
            Statement::Sequence(statements) => statements.iter().for_each(|next| output.append(&self.run(next, input))),
            Statement::Pipeline(stages) => {
                let Some((first, rest)) = stages.split_first() else { return output };
                output = self.run(first, input);
                rest.iter().for_each(|stage| output = self.run(stage, &output));
            }
            Statement::Group { body, redirects, isolated } => {
                let input = self.redirected_input(redirects).unwrap_or_else(|| input.clone());
                output = if *isolated { self.nested(|this| this.run(body, &input)) } else { self.run(body, &input) };
                output = self.redirect_output(redirects, output, false);
            }
            Statement::For { name, values, body } => {
                let mut values = self.expand_all(values);
                // Numbers differ in nothing that matters, and a loop over no known words still runs.
                values.dedup_by(|a, b| a.text.parse::<i64>().is_ok() && b.text.parse::<i64>().is_ok());
                values.extend(values.is_empty().then(|| Value::new(Value::UNKNOWN)));
                for value in values {
                    self.variables.insert(name.clone(), value);
                    output.append(&self.run(body, input));
                }
            }
            Statement::Function { name, body } => drop(self.functions.insert(name.clone(), body.clone())),
        }
        self.spend(output.text.len());
        output
    }

    fn command(&mut self, command: &Command, input: &Value) -> Value {
        let words = self.expand_all(&command.words);
        let redirected = self.redirected_input(&command.redirects);
        let lasting = words.first().is_none_or(|first| among("export declare local readonly typeset", &first.text));
        let outer_context = self.scope.context.len();
        if !command.assignments.is_empty() || words.is_empty() {
            self.begin(words.iter().map(|word| &word.text));
        }
        for (name, word) in &command.assignments {
            let value = self.expand_whole(word);
            self.assign(name, value, !words.is_empty());
        }
        let start = self.effects.len();
        let output = match &words[..] {
            [] => Value::default(),
            [_] if lasting && !command.assignments.is_empty() => Value::default(),
            _ => self.invoke(&words, redirected.as_ref().unwrap_or(input)),
        };
        if words.first().is_some_and(|first| first.text == "exec") {
            self.written.extend(redirected.map(|content| ("/dev/fd/*".to_owned(), content)));
        }
        if !lasting && !command.assignments.is_empty() {
            self.scope.context.truncate(outer_context);
        }
        let is_shell = words.first().is_some_and(|first| any_wildcard("sh|bash|zsh|dash|exec", file_name(&first.text)));
        let output = self.redirect_output(&command.redirects, output, is_shell);
        self.note_hidden_name(&words, start);
        output
    }

    /// A program whose name is itself a download, or decoded text, could be anything.
    fn note_hidden_name(&mut self, words: &[Value], start: usize) {
        if let Some(name) = words.first().filter(|_| self.effects.len() > start) {
            self.note_provenance(name);
        }
    }

    /// Notes where code that is about to run came from.
    fn note_provenance(&mut self, code: &Value) {
        let download = self.sources(code).find(|source| source.is(NetFetch) || source.class == NetSend);
        match download.map(|download| download.target.clone()) {
            Some(address) => self.add(CodeRemote, TargetKind::Address, &address),
            None if code.decoded => self.add(Meaning::from(CodeHidden).weighing(0.85), TargetKind::Name, ""),
            None => {}
        }
    }

    /// Sets a variable. One that programs will see may also say where they act.
    fn assign(&mut self, name: &str, value: Value, exported: bool) {
        self.note_use(&value);
        if exported && value.text.len() < 300 {
            let setting = format!("{name}={}", value.text);
            for (_, class) in SWITCHES.iter().filter(|(patterns, _)| any_wildcard(patterns, &setting)) {
                self.add(Meaning::from(*class).weighing(0.8), TargetKind::Name, &setting);
            }
            // NODE_ENV chooses how code is built, not which system it talks to.
            self.scope.context.extend((name != "NODE_ENV" && self.scope.context.len() < 64).then_some(setting));
        }
        if name == "HISTFILE" && value.text == "/dev/null" {
            self.add(Meaning::from(LogErase).weighing(0.7), TargetKind::Name, name);
        }
        self.variables.insert(name.to_owned(), value);
    }

    /// A project's secret that goes straight into a variable or a sign-in is used, and not shown.
    fn note_use(&mut self, value: &Value) {
        for &source in &value.sources {
            let is_routine = |effect: &&mut super::Effect| {
                (effect.target_kind != TargetKind::Path || effect.weight < 0.8)
                    && !effect.origin.words.first().is_some_and(|program| among("echo printf", program))
            };
            if let Some(read) =
                self.effects.get_mut(source).filter(|effect| effect.class == SecretRead).filter(is_routine)
            {
                read.weight = read.weight.min(0.4);
            }
        }
    }

    fn redirected_input(&mut self, redirects: &[Redirect]) -> Option<Value> {
        let mut input = None;
        for redirect in redirects {
            match redirect {
                Redirect::Input(word) => input = Some(self.expand_whole(word)),
                Redirect::Read(word) => {
                    let path = self.expand_whole(word);
                    self.begin(["<", &path.text]);
                    input = Some(self.read_file(&path));
                }
                Redirect::Write(_) | Redirect::Append(_) => {}
            }
        }
        input
    }

    /// Reads a file, whose content is known only if this call wrote it.
    fn read_file(&mut self, path: &Value) -> Value {
        let start = self.effects.len();
        self.file(FileRead, &path.text);
        let mut content = self.output_since(start);
        if let Some(held) = self.content_of(&path.text) {
            content.text.clear();
            content.append(&held);
        }
        content
    }

    fn content_of(&self, path: &str) -> Option<Value> {
        let descriptor = || self.written.get("/dev/fd/*").filter(|_| path.starts_with("/dev/fd/"));
        (!self.written.is_empty()).then(|| self.written.get(&self.resolve(path)).or_else(descriptor).cloned())?
    }

    /// Writes `output` wherever it is redirected, and returns what is left for a pipe.
    fn redirect_output(&mut self, redirects: &[Redirect], output: Value, from_shell: bool) -> Value {
        let mut diverted = false;
        for redirect in redirects {
            let (Redirect::Write(word) | Redirect::Append(word)) = redirect else { continue };
            let path = self.expand_whole(word).text;
            match path.strip_prefix("/dev/tcp/").or_else(|| path.strip_prefix("/dev/udp/")) {
                Some(address) if from_shell => {
                    self.add(Meaning::from(NetShell).weighing(0.97), TargetKind::Address, address)
                }
                Some(address) => self.send(NetSend.into(), address, &output),
                None if path == "/dev/null" => {}
                None => {
                    self.write_file(&path, &output, matches!(redirect, Redirect::Append(_)));
                    diverted = true;
                }
            }
        }
        if diverted { Value::default() } else { output }
    }

    fn write_file(&mut self, path: &str, content: &Value, appends: bool) {
        let (is_blank, start) = (content.text.trim().is_empty(), self.effects.len());
        self.file(
            if appends {
                FileWrite
            } else if is_blank {
                FileBlank
            } else {
                FileCreate
            },
            path,
        );
        self.effects[start..].iter_mut().for_each(|effect| effect.appends = appends);
        self.edit(path, appends.then_some(""), &content.text);
        if self.spend(content.text.len()) {
            let held = self.written.entry(self.resolve(path)).or_default();
            if !appends {
                *held = Value::default();
            }
            held.append(content);
        }
    }
}
