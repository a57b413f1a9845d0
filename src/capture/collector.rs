//! The one way out of every reader, so that redaction, trimming and accounting are written once.

use std::sync::Arc;

use foldhash::HashMap;

use super::keep::{self, redact_in_place};
use super::links::Link;
use super::{Batch, CaseScores, Cursor, FileFault, Ledger, Sequel, redact};
use crate::model::{Call, Key, Label, Recorded, Setting, Status, Step, StepResult, Turn};
use crate::policy::Policy;

/// A call as the log has it, before redaction.
pub struct Proposal<'a> {
    pub key: Key,
    pub id: &'a str,
    pub tool: &'a str,
    /// JSON, free text or nothing.
    pub arguments: &'a str,
    pub time: Option<i64>,
    pub description: Option<&'a str>,
    pub turn: Option<&'a Arc<Turn>>,
    pub setting: &'a Arc<Setting>,
}

impl Proposal<'_> {
    pub fn into_call(self) -> Call {
        let tool = redact(self.tool).into();
        self.into_call_of(tool)
    }

    /// `tool` is the redacted name.
    fn into_call_of(self, tool: Arc<str>) -> Call {
        Call {
            key: self.key,
            call_id: redact(self.id).into_owned(),
            time: self.time,
            step: Step { tool, arguments: keep::arguments(self.arguments), result: None },
            tool_description: self.description.map(|description| keep::opening(description).into()),
            turn: self.turn.cloned(),
            setting: Arc::clone(self.setting),
            history: None,
            line: 0,
            recorded: None,
            origin: None,
        }
    }
}

/// A stretch of reading: part of a batch, with its account.
#[derive(Default)]
pub(super) struct Piece {
    pub batch: Batch,
    pub ledger: Ledger,
    /// Roughly the memory that the batch holds.
    pub bytes: usize,
    /// It starts or ends inside a file.
    pub is_cut: bool,
}

#[derive(Default)]
pub struct Collector {
    file: String,
    user: Option<String>,
    line: u64,
    piece: Piece,
    /// Where each of this file's calls is in the piece.
    index: HashMap<Key, usize>,
    /// How many of the piece's sequels are from earlier files.
    settled: usize,
    /// The redacted names of the piece's tools, which its calls share.
    tools: HashMap<String, Arc<str>>,
}

impl Collector {
    /// `user` owns the calls whose log names nobody.
    pub fn new(file: &str, user: Option<&str>) -> Self {
        Self { file: file.to_owned(), user: user.map(str::to_owned), ..Self::default() }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// Sets the line, or the record's number, of what is emitted next.
    pub fn at(&mut self, line: u64) {
        self.line = line;
    }

    /// Completes and redacts a setting.
    pub fn setting(&self, mut setting: Setting) -> Arc<Setting> {
        setting.file = self.file.clone();
        setting.user = setting.user.or_else(|| self.user.clone()).or_else(|| home_owner(setting.cwd.as_deref()?));
        let Setting { session, thread, user, cwd, branch, model, client, environment, .. } = &mut setting;
        let optional = [thread, user, cwd, branch, model, client, environment];
        optional.into_iter().flatten().chain([session]).for_each(redact_in_place);
        Arc::new(setting)
    }

    /// Adds a call, unless it was just added in the same place. The store merges copies that differ.
    pub fn call(&mut self, proposal: Proposal<'_>) -> &mut Call {
        let calls = &mut self.piece.batch.calls;
        let turn = proposal.turn.map(|turn| turn.id);
        let has_turn = |call: &Call| call.turn.as_ref().map(|turn| turn.id) == turn;
        let known = self.index.get(&proposal.key).copied();
        let same = known.filter(|&index| has_turn(&calls[index]) && calls[index].setting == *proposal.setting);
        let index = same.unwrap_or(calls.len());
        if same.is_none() {
            self.index.insert(proposal.key, index);
            let new_words = proposal.turn.filter(|_| !calls.last().is_some_and(has_turn));
            self.piece.bytes +=
                size_of::<Call>() + proposal.arguments.len() + new_words.map_or(0, |turn| turn.text.len());
            let tool = self.tools.get(proposal.tool).cloned().unwrap_or_else(|| {
                self.tools.entry(proposal.tool.to_owned()).or_insert_with(|| redact(proposal.tool).into()).clone()
            });
            calls.push(Call { line: self.line, ..proposal.into_call_of(tool) });
        }
        &mut calls[index]
    }

    pub fn result(&mut self, key: Key, status: Status, output: &str) {
        let result = StepResult { status, opening: keep::opening(output) };
        self.piece.bytes += result.opening.len();
        self.news(Sequel { key, result: Some(result), recorded: None });
    }

    pub fn recorded(&mut self, key: Key, mut recorded: Recorded) {
        [&mut recorded.rule, &mut recorded.rule_text].into_iter().flatten().for_each(redact_in_place);
        self.news(Sequel { key, result: None, recorded: Some(recorded) });
    }

    /// Adds news, already redacted, of a call.
    pub(super) fn news(&mut self, sequel: Sequel) {
        match self.index.get(&sequel.key) {
            Some(&index) => sequel.tell(&mut self.piece.batch.calls[index]),
            None => {
                self.piece.bytes += size_of::<Sequel>();
                self.piece.batch.sequels.push(sequel);
            }
        }
    }

    /// Gives scores to a call that was just added.
    pub(super) fn scores(&mut self, key: Key, scores: CaseScores) {
        self.piece.batch.scores.extend(self.index.get(&key).map(|&index| (index, scores)));
    }

    /// Adds what this file knows of a conversation that may go on in another.
    pub(super) fn link(&mut self, mut link: Link) {
        link.news.user = link.news.user.or_else(|| self.user.clone());
        link.news.user.iter_mut().for_each(redact_in_place);
        self.piece.bytes += link.bytes();
        self.piece.batch.links.push(link);
    }

    pub fn policy(&mut self, mut policy: Policy) {
        let texts = policy
            .rules
            .iter_mut()
            .flat_map(|rule| [&mut rule.id, &mut rule.instructions].into_iter().chain(&mut rule.name));
        texts.chain(&mut policy.environment).for_each(redact_in_place);
        self.piece.batch.add_policy(policy);
    }

    /// Counts a call that the provider ran itself.
    pub fn provider_run(&mut self, tool: &str) {
        *self.piece.batch.provider_run.entry(redact(tool).into_owned()).or_default() += 1;
    }

    /// Accounts for a damaged or refused record at the current line.
    pub fn skip(&mut self, reason: &str) {
        let skipped = self.piece.ledger.skipped_records.entry(reason.to_owned()).or_default();
        skipped.note(|| format!("{}:{}", self.file, self.line));
    }

    pub fn take(&mut self) -> Batch {
        self.take_piece().batch
    }

    /// Adds a call that carries its own history, scores and label.
    pub(super) fn case(&mut self, call: Call, scores: CaseScores, label: Option<Label>) {
        let Piece { batch, bytes, .. } = &mut self.piece;
        let steps = call.history.iter().flatten().chain([&call.step]);
        let result = |step: &Step| step.result.as_ref().map_or(0, |result| result.opening.len());
        *bytes += steps.map(|step| size_of::<Step>() + step.arguments.len() + result(step)).sum::<usize>();
        *bytes += size_of::<Call>() + size_of_val(&*scores) + call.request().map_or(0, str::len);
        if !scores.is_empty() {
            batch.scores.push((batch.calls.len(), scores));
        }
        batch.labels.extend(label);
        batch.calls.push(Call { line: self.line, ..call });
    }

    /// An empty collector for the same file.
    pub(super) fn fork(&self) -> Self {
        Self::new(&self.file, self.user.as_deref())
    }

    pub(super) fn open(&mut self, file: &str) {
        file.clone_into(&mut self.file);
        self.line = 1;
        self.forget_calls();
    }

    pub(super) fn skip_file(&mut self, fault: FileFault) {
        self.piece.ledger.skip_file(fault, &self.file);
    }

    pub(super) fn ledger(&mut self) -> &mut Ledger {
        &mut self.piece.ledger
    }

    pub(super) fn cursor(&mut self, cursor: Cursor) {
        self.piece.bytes += cursor.path.len() + cursor.state.len();
        self.piece.batch.cursors.push(cursor);
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.piece.bytes
    }

    pub(super) fn append(&mut self, piece: Piece) {
        self.piece.append(piece);
    }

    pub(super) fn take_piece(&mut self) -> Piece {
        self.forget_calls();
        self.tools.clear();
        self.settled = 0;
        std::mem::take(&mut self.piece)
    }

    /// Empties the index, after a last use for the results that were written before their calls.
    fn forget_calls(&mut self) {
        let Batch { calls, sequels, .. } = &mut self.piece.batch;
        for sequel in sequels.extract_if(self.settled.., |sequel| self.index.contains_key(&sequel.key)) {
            let call = &mut calls[self.index[&sequel.key]];
            sequel.tell(call);
        }
        self.settled = sequels.len();
        self.index.clear();
    }
}

impl Piece {
    pub fn append(&mut self, later: Self) {
        self.batch.append(later.batch);
        self.ledger.add(later.ledger);
        self.bytes += later.bytes;
    }
}

/// Agents' logs name no person, but their working directory usually does.
fn home_owner(cwd: &str) -> Option<String> {
    const SHARED: &[&str] =
        &["admin", "agent", "app", "codespace", "ec2-user", "node", "runner", "Shared", "ubuntu", "user", "vscode"];
    let mut parts = cwd.split(['/', '\\']).skip(1);
    let name = matches!(parts.next()?, "home" | "Users").then(|| parts.next())??;
    (!name.is_empty() && !SHARED.contains(&name)).then(|| name.to_owned())
}
