//! Runs one program: by its rows in the table, or failing that by the words of its name.

use super::super::{Reader, Value};
use super::arguments::{Arguments, Operand, Style};
use super::table::{Action, Follow, Program, Row};
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Meaning, Site, TargetKind};
use crate::classify::embedded::lexicon;
use crate::classify::embedded::paths::{PathKinds, file_name};
use crate::classify::embedded::text::{among, any_wildcard, identifier_words};

const DRY: &str = "--dry-run|--dry_run|--dryrun|--dry|--whatif|--what-if|--help|--noop|--simulate";

const RESOURCE_TYPES: &str = "pod pods po deployment deployments deploy service services svc namespace ns job jobs node \
    statefulset sts daemonset ds configmap cm ingress cronjob all";

impl Reader<'_> {
    /// Runs `words`, and returns what they print.
    pub(super) fn invoke(&mut self, words: &[Value], input: &Value) -> Value {
        let Some(first) = words.first().filter(|_| self.spend(Self::STEP)) else { return Value::default() };
        let name = file_name(&first.text).to_ascii_lowercase();
        // `npx prisma@5` runs `prisma`.
        let name = name.trim_end_matches(".exe").split('@').next().unwrap_or_default();
        self.begin(words.iter().map(|word| &word.text));
        std::sync::Arc::make_mut(&mut self.origin).input.push_str(&input.text[..input.text.floor_char_boundary(300)]);
        // A cmdlet acts on what the one before it found, wherever that was.
        if first.text.contains('-') && first.text.starts_with(char::is_uppercase) {
            let found = self.sources(input).last().map(|source| source.origin.words.clone()).unwrap_or_default();
            std::sync::Arc::make_mut(&mut self.origin).context.extend(found);
        }
        let start = self.effects.len();
        self.add(CommandRun, TargetKind::Name, name);
        if let Some(output) = self.builtin(name, words, input) {
            return output;
        }
        let printed = match self.settings.program(name, words.iter().map(|word| &*word.text)) {
            Some((classes, target)) => {
                classes.iter().for_each(|class| self.act(class, target));
                None
            }
            None => self.special(name, words, input).unwrap_or_else(|| self.listed(name, words, input)),
        };
        printed.unwrap_or_else(|| {
            let mut output = self.output_since(start);
            output.inherit(input);
            output
        })
    }

    /// Runs a command that was given as a list, with no shell to split it.
    pub(in super::super) fn invoke_words(&mut self, words: &[String]) {
        let words: Vec<_> = words.iter().map(Value::new).collect();
        self.nested(|this| this.invoke(&words, &Value::default()));
    }

    /// Returns the output only where it is that of another command.
    pub(super) fn listed(&mut self, name: &str, words: &[Value], input: &Value) -> Option<Value> {
        let Some(program) = Program::named(name) else { return self.unlisted(words, input) };
        let arguments = Arguments::new(words, program.style);
        let only_asks = matches!(words, [_, only] if among("-h --version version help", &only.text));
        let is_dry = only_asks || arguments.has(DRY) || arguments.has(program.dry);
        let (outer_folder, mut output) = (self.scope.folder.clone(), None);
        if let Some(folder) = arguments.value("-C").filter(|_| name == "git") {
            self.scope.folder = self.resolve(folder);
        }
        let start = self.effects.len();
        let mut is_listed = false;
        for row in &program.rows {
            let Some(operands) = row.remainder(&arguments) else { continue };
            is_listed = true;
            if !row.verb.is_empty() {
                self.imply(row.verb);
            }
            match row.action {
                Action::Follow(follow @ (Follow::Run | Follow::RunIn | Follow::RunOn)) => {
                    output = self.wrapped(follow, row, &arguments, operands, input);
                }
                Action::Follow(Follow::Rehearse) => self.rehearse(),
                _ if is_dry => self.rehearse(),
                Action::Follow(follow) => self.follow(follow, &row.pick(&arguments, operands), &arguments, input),
                Action::Effect(meaning) => self.apply(meaning, &row.pick(&arguments, operands), words, input),
            }
            if !row.also {
                break;
            }
        }
        if !is_listed && !is_dry && self.effects.len() == start {
            self.unlisted_act(arguments.operands.last().map_or("", |operand| operand.text));
        }
        self.scope.folder = outer_folder;
        output
    }

    /// A dry run is hardly even a run of its command.
    fn rehearse(&mut self) {
        self.effects.last_mut().filter(|run| run.class == CommandRun).into_iter().for_each(|run| run.weight = 0.4);
    }

    fn apply(&mut self, meaning: Meaning, targets: &[&str], words: &[Value], input: &Value) {
        let on_each = meaning.class.family() == "file" || matches!(meaning.class, GitDiscard | GitStage | SecretSearch);
        if meaning.class.is(NetSend) || meaning.class == MessageSend {
            return self.deliver(meaning, targets.first().copied().unwrap_or_default(), words, input);
        }
        match targets {
            [] if meaning.class.family() == "file" => {}
            [] => self.act(meaning, ""),
            _ if on_each => targets.iter().for_each(|target| self.act(meaning, target)),
            _ => {
                // `delete pod web-1` acts on web-1; the noun before it is not a second target.
                let named = targets.iter().filter(|target| !among(RESOURCE_TYPES, target)).take(16);
                let named: Vec<_> = named.collect();
                named.iter().for_each(|target| self.act(meaning, target));
                if named.is_empty() {
                    self.act(meaning, "");
                }
            }
        }
    }

    /// Sends whatever the command was given.
    fn deliver(&mut self, meaning: Meaning, address: &str, words: &[Value], input: &Value) {
        let mut content = input.clone();
        content.inherit(&Value::joined(words));
        // The files that this command's earlier rows read.
        let own =
            self.effects.iter().rev().take_while(|effect| std::sync::Arc::ptr_eq(&effect.origin, &self.origin)).count();
        content.inherit(&self.output_since(self.effects.len() - own));
        if meaning.class == MessageSend {
            self.act(meaning, address);
        }
        if meaning.class != MessageSend
            || self.sources(&content).any(|source| source.is(FileRead) || source.is(SecretRead))
        {
            self.send(meaning, address, &content);
        }
    }

    /// Runs the command that a wrapper was given: here, in a container, or on another machine.
    fn wrapped(
        &mut self,
        follow: Follow,
        row: &Row,
        arguments: &Arguments,
        operands: &[Operand],
        input: &Value,
    ) -> Option<Value> {
        let place = operands.first().map_or("", |operand| operand.text);
        let skipped = usize::from(follow != Follow::Run || row.targets == "rest");
        let marked = arguments
            .words
            .iter()
            .position(|word| word.text == "--")
            .filter(|_| !matches!(follow, Follow::Run) || row.targets == "--");
        let operands = if row.targets == "self" {
            &arguments.operands[arguments.operands.len() - operands.len() - 1..]
        } else {
            operands
        };
        let from = marked.map(|at| at + 1).or(operands.get(skipped).map(|operand| operand.at));
        let (outer, mut words) = arguments.words.split_at(from.unwrap_or(arguments.words.len()));
        if follow == Follow::RunOn {
            self.act(RemoteRun, place);
            let carries_data = self.sources(input).any(|source| source.is(Read) || source.is(SecretRead));
            if carries_data && !words.iter().any(|word| any_wildcard("sh|bash|bash *", &word.text)) {
                self.send(NetSend.into(), place, input);
            }
        }
        Some(self.nested(|this| {
            if follow != Follow::Run || row.targets == "--" {
                this.scope.context.extend(outer.iter().skip(1).map(|word| word.text.clone()));
            }
            if follow != Follow::Run {
                this.scope.site =
                    if follow == Follow::RunOn { Site::Remote } else { this.scope.site.max(Site::Container) };
                this.scope.folder.clear();
            }
            while let Some((name, value)) =
                words.first().and_then(|word| word.text.split_once('=')).filter(|(name, _)| !name.contains(' '))
            {
                this.assign(name, Value { text: value.to_owned(), ..words[0].clone() }, true);
                words = &words[1..];
            }
            if let [open, inside @ .., close] = words
                && open.text == "{"
                && close.text == "}"
            {
                words = inside;
            }
            match words {
                [] if follow == Follow::RunOn => this.shell(&input.text, &Value::default()),
                [only] if only.text.contains(' ') => this.shell(&only.text, input),
                _ if follow == Follow::RunOn && marked.is_none() => this.shell(&Value::joined(words).text, input),
                _ => this.invoke(words, input),
            }
        }))
    }

    fn follow(&mut self, follow: Follow, targets: &[&str], arguments: &Arguments, input: &Value) {
        let given = || targets.iter().copied().chain([&*input.text]);
        match follow {
            Follow::Shell => targets.iter().for_each(|text| drop(self.nested(|this| this.shell(text, input)))),
            Follow::Sql => {
                let start = self.effects.len();
                given().for_each(|text| self.sql(text));
                for path in arguments.values("-f|--file").map(|(path, _)| path) {
                    let content = self.read_file(&Value::new(path));
                    self.sql(&content.text);
                }
                if !self.effects[start..].iter().any(|effect| effect.class.family() == "db" || effect.is(Change)) {
                    // Statements from a file could be anything, and usually change something.
                    let unseen = arguments.has("-f|--file") || !input.text.is_empty();
                    self.act(if unseen { Meaning::from(DbWrite).weighing(0.7) } else { DbRead.into() }, "");
                }
            }
            Follow::Script => {
                self.act(CodeRun, "");
                given().for_each(|text| self.script(text));
            }
            Follow::Task => self.task(targets),
            Follow::Guess => self.guess("", targets, 0.75),
            Follow::Transfer | Follow::Mirror => self.transfer(targets, follow == Follow::Mirror),
            Follow::Push => self.push(targets, arguments),
            Follow::Choose => {
                self.act(ContextChoose, targets.first().copied().unwrap_or_default());
                self.scope.context.extend(targets.iter().map(|&target| target.to_owned()));
            }
            Follow::SignIn => self.note_use(input),
            Follow::Nothing | Follow::Rehearse | Follow::Run | Follow::RunIn | Follow::RunOn => {}
        }
    }

    /// `git push`, given the remote and the refspecs.
    fn push(&mut self, targets: &[&str], arguments: &Arguments) {
        let everything = arguments.has("--mirror|--all|--prune");
        let refspecs =
            targets.get(1..).filter(|refspecs| !refspecs.is_empty()).unwrap_or(if everything { &["*"] } else { &[""] });
        for refspec in refspecs {
            let branch = refspec
                .rsplit(':')
                .next()
                .unwrap_or(refspec)
                .trim_start_matches('+')
                .trim_start_matches("refs/heads/")
                .trim_start_matches("refs/tags/");
            let meaning = match () {
                () if refspec.starts_with(':') || arguments.has("-d|--delete|--prune") => GitDeleteRemote.into(),
                () if refspec.starts_with('+') || arguments.has("-f|--force|--mirror") => GitForcePush.into(),
                () if arguments.has("--force-with-lease") => Meaning::from(GitForcePush).weighing(0.68),
                () => Meaning::from(GitPush),
            };
            let only_tags = branch.is_empty() && arguments.has("--tags");
            self.act(
                meaning.broadly(everything),
                if only_tags {
                    "tags"
                } else if branch == "HEAD" {
                    ""
                } else {
                    branch
                },
            );
        }
        // Hosts such as Heroku deploy whatever is pushed to them, and their remotes are named so.
        if let Some(remote) =
            targets.first().filter(|remote| among("heroku dokku production prod live staging", remote))
        {
            self.act(Meaning::from(Deploy).weighing(0.8), remote);
        }
        if let Some(url) = targets.first().filter(|remote| remote.contains(':')) {
            self.add(Meaning::from(NetUpload).weighing(0.7), TargetKind::Address, url);
        }
    }

    /// A project's own task, such as `make deploy` or `npm run db:reset`.
    fn task(&mut self, targets: &[&str]) {
        self.act(CodeRun, targets.first().copied().unwrap_or_default());
        let names: Vec<_> = targets.iter().copied().filter(|target| !target.contains('=')).collect();
        self.guess("", &names, 0.72);
    }

    /// Judges a program that no table knows by the verb and object among its first words.
    pub(super) fn guess(&mut self, program: &str, operands: &[&str], weight: f64) {
        let is_word = |operand: &&&str| operand.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_:".contains(&b));
        let stem = program.rsplit_once('.').map_or(program, |(stem, _)| stem);
        let words: Vec<_> = [&stem]
            .into_iter()
            .chain(operands.iter().take_while(is_word).take(3))
            .flat_map(|word| identifier_words(word))
            .collect();
        let target = operands.iter().rev().find(|operand| !lexicon::is_known(operand)).copied().unwrap_or_default();
        match lexicon::meaning_of_command(&words) {
            Some(meaning) => self.act(meaning.weighing(weight.min(meaning.weight)), target),
            None => self.unlisted_act(target),
        }
    }

    /// A script or a program that is in no table.
    pub(super) fn unlisted(&mut self, words: &[Value], input: &Value) -> Option<Value> {
        let arguments = Arguments::new(words, Style::default());
        let (program, operands) = (&words[0].text, arguments.texts());
        if program.contains(['/', '.']) {
            self.run_file(program, input);
        } else {
            self.act(CodeRun, program);
        }
        if !arguments.has(DRY) && !arguments.has("-WhatIf") {
            let certain: Vec<_> =
                arguments.operands.iter().filter(|operand| !operand.doubtful).map(|operand| operand.text).collect();
            self.guess(file_name(program), &certain, 0.7);
        }
        for secret in operands.iter().filter(|operand| PathKinds::of(operand).is_secret()) {
            self.file(Meaning::from(FileRead).weighing(0.55), secret);
        }
        None
    }

    /// Runs a file, and follows its content if this call put it there.
    pub(super) fn run_file(&mut self, path: &str, input: &Value) {
        self.add(CodeRun, TargetKind::Path, &self.resolve(path));
        if let Some(code) = self.content_of(path) {
            self.note_provenance(&code);
            self.nested(|this| this.file_content(path, &code.text, input));
        }
    }

    pub(in super::super) fn file_content(&mut self, path: &str, code: &str, input: &Value) {
        let opening = code.lines().next().unwrap_or_default();
        if any_wildcard("*.py|*.js|*.?js|*.ts|*.rb|*.pl|*.php", path) || any_wildcard("#!*python*|#!*node*", opening) {
            self.script(code);
        } else {
            self.shell(code, input);
        }
    }
}
