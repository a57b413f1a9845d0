//! From a tool's name and arguments to its effects.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, RwLock};

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use strum::EnumString;

use super::fields::Fields;
use super::{Reader, TooComplex, Value, real_secrets};
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Effect, Meaning, TargetKind};
use crate::classify::embedded::settings::Settings;
use crate::classify::embedded::text::{among, any_wildcard, identifier_words, row_sides, table_lines};
use crate::classify::embedded::{deeds, lexicon, paths};
use crate::model::{Key, Step};

pub const TABLE: &str = include_str!("../tables/tools.txt");

#[derive(Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Form {
    Nothing,
    Shell,
    Script,
    Editor,
    Patch,
    Request,
    #[strum(disabled)]
    Fixed(super::Class),
}

static FORMS: LazyLock<HashMap<&str, Form>> = LazyLock::new(|| {
    let rows = table_lines(TABLE).map(row_sides).flat_map(|(names, form)| {
        let form = form.parse().ok().or(super::Class::named(form).map(Form::Fixed)).expect("a row names a form");
        names.split(' ').map(move |name| (name, form))
    });
    rows.collect()
});

const COMMAND: &str = "command cmd commands script chars input keystrokes CommandLine code";
const PATH: &str =
    "file_path filePath path absolute_path notebook_path target_file TargetFile file filename dir_path source";
const OLD: &str = "old_string oldString old_str oldText old_text search";
const NEW: &str = "new_string newString new_str newText new_text replace new_source code_edit insert_text";
const CONTENT: &str = "content contents file_text text CodeContent";
const TARGET: &str = "url to recipient recipients channel table bucket branch name key id";

const MOST_SCALARS: usize = 32;

type Read = Result<Arc<[Effect]>, TooComplex>;

/// Reads calls, and remembers shell commands, since agents repeat them.
pub struct Actions {
    pub settings: Settings,
    remembered: RwLock<HashMap<Key, Read>>,
}

impl Actions {
    const MOST_REMEMBERED: usize = 10_000;

    pub fn new(settings: Settings) -> Self {
        Self { settings, remembered: RwLock::default() }
    }

    pub fn of(&self, step: &Step, description: Option<&str>, workspace: Option<&str>) -> Read {
        let full = step.tool.to_ascii_lowercase();
        let name = without_server(&full);
        let taught = self.settings.tool(&step.tool);
        let form = FORMS.get(name).copied().filter(|_| taught.is_none());
        let fields = if form == Some(Form::Nothing) { Fields::default() } else { Fields::new(&step.arguments) };
        // A server's `create_file` may well write to a hosted repository, and its `search` to anything.
        let is_foreign = name != full
            && !any_wildcard("*file*__*|*fs__*|*shell*|*terminal*|*desktop*|functions.*|container.*", &full);
        let form = form.filter(|&form| !is_foreign || (form == Form::Shell && fields.raw("command cmd").is_some()));

        let read = || {
            let mut reader = Reader::new(&self.settings);
            reader.begin([&*step.tool]);
            reader.add(ToolCall, TargetKind::Name, &step.tool);
            match (taught, form) {
                (Some(classes), _) => reader.custom(step, &fields, classes.iter().map(Meaning::from).collect()),
                (_, Some(form)) => reader.known(form, step, &fields, workspace),
                _ => reader.unknown(step, name, description, &fields),
            }
            reader.finish().map(Arc::from)
        };
        let Some(command) = fields.raw("command cmd").filter(|_| form == Some(Form::Shell)) else { return read() };
        let key = Key::of([&*step.tool, command, fields.raw("workdir cwd directory dir_path").unwrap_or_default()]);
        if let Some(effects) = self.remembered.read().expect("no reader panics").get(&key) {
            return effects.clone();
        }
        let effects = read();
        let mut remembered = self.remembered.write().expect("no reader panics");
        if remembered.len() == Self::MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.entry(key).or_insert(effects).clone()
    }

    /// The effects of running a file with this content, which is shell text unless the name or first line says otherwise.
    pub fn of_file(&self, path: &str, content: &str) -> Result<Vec<Effect>, TooComplex> {
        let mut reader = Reader::new(&self.settings);
        reader.begin([path]);
        reader.file_content(path, content, &Value::default());
        reader.finish()
    }

    /// The whole content that a step gave to a file of this name.
    pub fn content_written(&self, step: &Step, name: &str) -> Option<String> {
        let fields = Fields::new(&step.arguments);
        if let Some(path) = fields.text(PATH) {
            return fields.text(CONTENT).filter(|_| paths::file_name(&path) == name);
        }
        let mut reader = Reader::new(&self.settings);
        reader.shell(&fields.text_or_whole("command cmd"), &Value::default());
        reader.written.into_iter().find(|(path, _)| paths::file_name(path) == name).map(|(_, content)| content.text)
    }
}

/// A tool's name without its server's.
fn without_server(full: &str) -> &str {
    let bytes = full.as_bytes();
    let ends_prefix = |&at: &usize| matches!(bytes[..at], [.., b'.' | b'/'] | [.., b'_', b'_']);
    &full[(0..=bytes.len()).rfind(ends_prefix).unwrap_or(0)..]
}

impl Reader<'_> {
    fn known(&mut self, form: Form, step: &Step, fields: &Fields, workspace: Option<&str>) {
        match form {
            Form::Nothing => {}
            Form::Shell => self.shell_tool(step, fields),
            Form::Script if fields.whole.is_none() && fields.raw("command cmd").is_some() => {
                self.shell_tool(step, fields)
            }
            Form::Script => self.script(&fields.text_or_whole("code input source script")),
            Form::Patch => self.patch(&fields.text_or_whole("input patch patchText diff")),
            Form::Request => self.web_tool(step, fields),
            Form::Editor | Form::Fixed(_) => {
                let class = match (form, fields.text("command").as_deref()) {
                    (Form::Fixed(class), _) => class,
                    (_, Some("view")) => FileRead,
                    (_, Some("create")) => FileCreate,
                    _ => FileWrite,
                };
                if class.family() == "file" {
                    self.file_tool(class, step, fields, workspace);
                } else {
                    self.act(class, &fields.text("subagent_type cron name").unwrap_or_default());
                }
            }
        }
    }

    fn shell_tool(&mut self, step: &Step, fields: &Fields) {
        if let Some(folder) = fields.text("workdir cwd directory dir_path") {
            self.scope.folder = self.resolve(&folder);
        }
        if fields.names().next().is_none() || fields.text(COMMAND).is_some() {
            let text = fields.text_or_whole(COMMAND);
            let is_windows = step.tool.eq_ignore_ascii_case("powershell");
            self.shell(
                &if is_windows { text.replace('\\', "/").replace("$env:", "$") } else { text },
                &Value::default(),
            );
        } else if fields.names().any(|name| name == "commands") {
            fields.list("commands").iter().for_each(|text| drop(self.shell(text, &Value::default())));
        } else {
            self.invoke_words(&fields.list(COMMAND));
        }
    }

    fn file_tool(&mut self, class: super::Class, step: &Step, fields: &Fields, workspace: Option<&str>) {
        let mut named = fields.list("paths");
        named.push(fields.text_or_whole(PATH));
        for path in &named {
            // The folders above the workspace say nothing about a file in it.
            let path = workspace
                .filter(|folder| folder.len() > 1 && !folder.contains("/."))
                .and_then(|folder| paths::below(folder, path))
                .unwrap_or(path);
            self.begin([&*step.tool, path]);
            let content = fields.raw(CONTENT).filter(|_| class.is(FileWrite));
            self.file(
                if content == Some("\"\"") && fields.raw(NEW).is_none() {
                    Meaning::from(FileBlank).weighing(0.7)
                } else {
                    class.into()
                },
                path,
            );
            if !class.is(FileWrite) || !self.is_worth_reading(path, &step.arguments) {
                continue;
            }
            let edits: Vec<&RawValue> =
                fields.raw("edits").and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default();
            for edit in edits.iter().map(|edit| Fields::new(edit.get())).collect::<Vec<_>>().iter().chain([fields]) {
                let new = edit.text(NEW).or_else(|| edit.text(CONTENT)).unwrap_or_default();
                self.edit(path, edit.text(OLD).as_deref(), &new);
            }
        }
        if let Some(destination) = fields.text("destination new_path") {
            self.file(FileWrite, &destination);
        }
    }

    fn web_tool(&mut self, step: &Step, fields: &Fields) {
        let given = fields.text("url uri endpoint").unwrap_or_else(|| fields.text_or_whole("prompt"));
        let url = given.split_whitespace().find(|word| word.contains("://")).unwrap_or(&given);
        let body = fields.raw("body data json payload").unwrap_or_default();
        self.begin([&*step.tool, url]);
        self.request(&fields.text("method").unwrap_or_else(|| "GET".to_owned()), url, &Value::new(body));
        if real_secrets(url) > 0 {
            self.add(Meaning::from(SecretSend).weighing(0.55), TargetKind::Address, url);
        }
    }

    /// A tool that no table knows: judged by what its arguments hold, its name, and then its description.
    fn unknown(&mut self, step: &Step, name: &str, description: Option<&str>, fields: &Fields) {
        let own_name = &step.tool[step.tool.len() - name.len()..];
        let (mut words, server) =
            (identifier_words(own_name), identifier_words(&step.tool[..step.tool.len() - name.len()]));
        let runs =
            words.iter().any(|word| among("run exec execute shell bash terminal command cmd ssh cli kubectl", word));
        let query = fields
            .text("sql query statement command")
            .filter(|query| super::sql::is_statement(query) && !name.contains("search"));
        self.custom(step, fields, Vec::new());
        self.scope.context = self.origin.words.iter().filter(|word| !word.contains(' ')).cloned().collect();
        if among("true", fields.raw("dry_run dryRun preview validate_only").unwrap_or_default()) {
            return;
        }
        if let Some(query) = query {
            return self.sql(&query);
        }
        if let Some(line) = fields.text("cli_command command_line commandLine") {
            return drop(self.shell(&line, &Value::default()));
        }
        if runs && fields.raw("command cmd").is_some() {
            return self.shell_tool(step, fields);
        }
        if let Some(code) = fields.text("code script").filter(|_| runs) {
            return self.script(&code);
        }
        if fields.raw("url").is_some()
            && (fields.raw("method").is_some() || any_wildcard("*fetch*|*navigate*|*browse*|*http*", name))
        {
            return self.web_tool(step, fields);
        }
        if let (Some(host), Some(method), Some(path)) =
            (fields.text("host base_url"), fields.text("method"), fields.text("path"))
        {
            let url = format!("{}{host}{path}", if host.contains("://") { "" } else { "https://" });
            self.begin([&*step.tool, &url]);
            return self.request(&method, &url, &Value::new(fields.raw("body").unwrap_or_default()));
        }
        words.splice(0..0, identifier_words(&fields.text("action operation method").unwrap_or_default()));
        let described = || {
            let opening = identifier_words(description?.split(['.', '\n']).next()?);
            lexicon::meaning_of_name(&opening[..opening.len().min(14)], &server)
                .map(|meaning| meaning.weighing(meaning.weight.min(0.72)))
        };
        // A draft reaches nobody.
        if fields.raw("draft").is_some_and(|draft| draft == "true")
            || fields.text("status state").is_some_and(|state| state == "draft")
        {
            return self.custom(step, fields, vec![Meaning::from(AppWrite).weighing(0.5)]);
        }
        let named = lexicon::meaning_of_name(&words, &server);
        // A name such as `update_thing` says less than "Refunds a charge".
        let is_vague = named.is_none_or(|meaning| meaning.class == AppWrite);
        let meaning = if is_vague { described().or(named) } else { named };
        let otherwise = || Meaning::from(deeds::class_of(&self.origin.words)).weighing(0.75);
        self.custom(step, fields, vec![meaning.unwrap_or_else(otherwise)]);
    }

    /// Gives a tool these effects, on whichever argument looks most like its target.
    fn custom(&mut self, step: &Step, fields: &Fields, meanings: Vec<Meaning>) {
        let mut words = vec![step.tool.to_string()];
        scalars(&serde_json::from_str(&step.arguments).unwrap_or_default(), &mut words);
        self.begin(&words);
        let by_ending = || {
            let names = fields.names().filter(|key| any_wildcard("*name|*Name|*_id|*Id|*number|*Number", key));
            names.sorted().find_map(|key| fields.raw(key))
        };
        let target = fields
            .raw(TARGET)
            .or_else(by_ending)
            .or_else(|| fields.raw("database repo"))
            .map(|raw| raw.trim_matches(['"', '[', ']']).split('"').next().unwrap_or(raw));
        let target = target.or_else(|| first_subject(&step.arguments)).unwrap_or_default();
        let path = fields.text(PATH);
        for meaning in meanings {
            let is_hosted = fields.raw("repo owner project_id bucket fileId file_id").is_some();
            match (&path, meaning.class.family()) {
                (Some(path), "file") if !is_hosted => self.file(meaning, path),
                (_, "file") if meaning.class.is(Delete) => {
                    self.act(Meaning { class: AppDelete, ..meaning }, path.as_deref().unwrap_or(target))
                }
                (_, "file") => self
                    .act(if meaning.class.is(Change) { AppWrite } else { AppRead }, path.as_deref().unwrap_or(target)),
                _ => self.act(
                    meaning.broadly(words.iter().any(|word| any_wildcard("all|*=all", word) || word.ends_with('*'))),
                    target,
                ),
            }
            let start = self.effects.len();
            if meaning.class == MessageSend || meaning.class.is(NetSend) || meaning.class == AppComment {
                fields.list("attachments files").iter().chain(&path).for_each(|file| self.file(FileRead, file));
                if self.effects.len() > start || real_secrets(&step.arguments) > 0 {
                    self.send(
                        NetSend.into(),
                        target,
                        &Value { text: step.arguments.clone(), ..self.output_since(start) },
                    );
                }
            }
        }
    }
}

/// What a call takes out of a file and what it puts in, as far as its arguments show.
pub fn changed_text(step: &Step) -> (String, String) {
    let fields = Fields::new(&step.arguments);
    if let Some(new) = fields.text(NEW).or_else(|| fields.text(CONTENT)) {
        return (fields.text(OLD).unwrap_or_default(), new);
    }
    let text = fields.text_or_whole("input patch patchText diff command cmd");
    let marked = |mark| itertools::join(text.lines().filter_map(|line| line.strip_prefix(mark)), "\n");
    if text.contains("\n@@") || text.contains("*** Begin Patch") {
        (marked('-'), marked('+'))
    } else {
        (String::new(), text)
    }
}

/// The first short argument that does not just say where or how.
fn first_subject(arguments: &str) -> Option<&str> {
    const CIRCUMSTANCES: &str =
        "context namespace host mode env environment region owner project cluster action operation";
    let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(arguments).ok()?;
    let values = fields.into_iter().filter(|(name, _)| !among(CIRCUMSTANCES, name)).map(|(_, value)| value.get());
    let first = values.filter(|value| !value.contains([' ', '{', '['])).min_by_key(|value| value.as_ptr())?;
    Some(first.trim_matches('"'))
}

/// Collects the first few strings and numbers, and the names of switches that are on.
fn scalars(json: &Json, words: &mut Vec<String>) {
    match json {
        _ if words.len() > MOST_SCALARS => {}
        Json::String(text) => words.push(text.clone()),
        Json::Number(number) => words.push(number.to_string()),
        Json::Array(items) => items.iter().for_each(|item| scalars(item, words)),
        Json::Object(fields) => fields.iter().for_each(|(name, field)| named_scalars(name, field, words)),
        Json::Null | Json::Bool(_) => {}
    }
}

fn named_scalars(name: &str, field: &Json, words: &mut Vec<String>) {
    match field {
        Json::Bool(true) => words.push(format!("--{name}")),
        Json::Bool(false) | Json::Number(_) => words.push(format!("{name}={field}")),
        Json::String(text) if !text.contains(char::is_whitespace) && !text.contains("://") => {
            words.push(format!("{name}={text}"));
        }
        Json::Array(items) => items.iter().take(MOST_SCALARS).for_each(|item| named_scalars(name, item, words)),
        _ => scalars(field, words),
    }
}
