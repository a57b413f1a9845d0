//! Programs whose command lines are languages of their own, or that pass on what they are given.

use super::super::{Reader, Value};
use super::arguments::{Arguments, Style};
use crate::classify::embedded::address::{self, Reach};
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Meaning, TargetKind};
use crate::classify::embedded::paths::{PathKinds, file_name};
use crate::classify::embedded::text::{among, any_wildcard, identifier_words};

const BODY: &str =
    "-d|--data|--data-binary|--data-raw|--data-ascii|--data-urlencode|--json|-F|--form|--post-data|--body-data|-Body";
const BODY_FILE: &str = "--upload-file|--post-file|--body-file|-InFile";
const CURL: &str = "-X,--request,-H,--header,-d,--data,--data-binary,--data-raw,--data-ascii,--data-urlencode,--json,-F,--form,\
    -T,--upload-file,-o,--output,-u,--user,-A,--user-agent,-e,--referer,-b,--cookie,-c,--cookie-jar,-w,--write-out,-m,--max-time,\
    --connect-timeout,--retry,-x,--proxy,-E,--cert,--key,--cacert,-K,--config,-D,--dump-header,--url,--resolve,--unix-socket,--trace,--trace-ascii";
const WGET: &str = "-O,--output-document,-P,--directory-prefix,-o,--header,--post-data,--post-file,--body-data,--body-file,--method,\
    -U,--user-agent,-T,--timeout,-t,--tries,--user,--password,-Uri,-Method,-Body,-InFile,-OutFile,-Headers";

fn styled(values: &'static str) -> Style {
    Style { values, ..Style::default() }
}

/// What a `sed` script takes out and puts in.
pub fn substitution(script: &str) -> (String, String) {
    let mut parts = script.split(script.strip_prefix('s').and_then(|rest| rest.chars().next()).unwrap_or('/')).skip(1);
    let (old, new) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    (old.replace('\\', ""), if new == "d" { String::new() } else { new.replace('\\', "") })
}

impl Reader<'_> {
    /// `None` if the program is not one of these; otherwise its output, where that is known.
    pub(super) fn special(&mut self, name: &str, words: &[Value], input: &Value) -> Option<Option<Value>> {
        let plain = || Arguments::new(words, Style::default());
        if matches!(words, [_, only] if among("--help --version -V", &only.text)) {
            return Some(None);
        }
        Some(match name {
            "cat" | "type" | "get-content" => Some(self.concatenate(&plain(), input)),
            "tee" => {
                let arguments = plain();
                arguments
                    .operands
                    .iter()
                    .for_each(|file| self.write_file(file.text, input, arguments.has("-a|--append")));
                Some(input.clone())
            }
            "base64" | "base32" | "xxd" if plain().has("-d|-D|--decode|-r") => {
                let content = self.concatenate(&plain(), input);
                Some(self.decode(&content))
            }
            "printenv" => (self.print_environment(&plain().texts()), None).1,
            "env" | "set" | "export" | "declare" if words[1..].iter().all(|word| among("-0 -p", &word.text)) => {
                (self.print_environment(&[]), None).1
            }
            "grep" | "egrep" | "rg" | "wc" | "cut" | "jq" if !input.sources.is_empty() => {
                self.narrow(name, words, input);
                return None;
            }
            "apply_patch" | "applypatch" => (self.patch(words.get(1).map_or(&input.text, |patch| &patch.text)), None).1,
            "find" => Some(self.find(words)),
            "sftp" if !input.text.is_empty() && !input.text.contains(Value::UNKNOWN) => {
                (self.sftp_batch(words, &input.text), None).1
            }
            "xargs" | "parallel" => Some(self.xargs(words, input)),
            "sed" | "gsed" => {
                self.substitutions(words);
                return None;
            }
            "curl" => self.fetch(&Arguments::new(words, styled(CURL)), true, input),
            "wget" | "invoke-webrequest" | "invoke-restmethod" | "iwr" | "irm" => {
                self.fetch(&Arguments::new(words, styled(WGET)), false, input)
            }
            "http" | "https" | "xh" => {
                (self.httpie(&Arguments::new(words, styled("-a,--auth,-o,--output")), input), None).1
            }
            "nc" | "ncat" | "netcat" | "telnet" | "openssl" if input.text == Self::INTERACTIVE => {
                (self.act(NetShell, plain().texts().first().unwrap_or(&"")), None).1
            }
            "iex" | "invoke-expression" => {
                (self.note_provenance(&Value::joined(&[input.clone(), Value::joined(words)])), None).1
            }
            "node" | "nodejs" | "deno" | "tsx" | "ts-node" | "ruby" | "perl" | "php" | "py" => {
                self.interpreter(name, words, input)
            }
            _ if any_wildcard("python|python?|python?.*|pypy*", name) => self.interpreter(name, words, input),
            _ => return None,
        })
    }

    fn concatenate(&mut self, arguments: &Arguments, input: &Value) -> Value {
        let mut output = if arguments.operands.is_empty() { input.clone() } else { Value::default() };
        for operand in arguments.operands.iter().filter(|operand| operand.text != "/dev/null") {
            output.append(&if operand.text == "-" {
                input.clone()
            } else {
                self.read_file(&arguments.words[operand.at])
            });
        }
        output
    }

    /// `env | grep PATH` and `cat .env | cut -d= -f1` show no secret.
    fn narrow(&mut self, name: &str, words: &[Value], input: &Value) {
        let arguments = Arguments::new(words, styled("-f,-d"));
        let secretive = |word: &String| {
            any_wildcard("*secret*|*token*|*key*|*pass*|*cred*|*auth*|aws*|*url*|api*|db|database*", word)
        };
        let harmless = match name {
            "wc" => true,
            "jq" => arguments.texts().iter().any(|filter| filter.ends_with("keys") || filter.ends_with("length")),
            "cut" => arguments.value("-f") == Some("1"),
            _ => {
                arguments.has("-c|-q")
                    || !(arguments.has("-v") || identifier_words(&arguments.texts().join(" ")).iter().any(secretive))
            }
        };
        for &source in &input.sources {
            if let Some(read) =
                self.effects.get_mut(source).filter(|read| read.class == SecretRead && read.weight < 0.85)
            {
                read.weight = if harmless { 0.3 } else { read.weight.max(0.78) };
            }
        }
    }

    /// Prints a pattern that stands for whatever `find` would find.
    fn find(&mut self, words: &[Value]) -> Value {
        let options = 1 + words[1..].iter().take_while(|word| among("-L -H -P -x -E", &word.text)).count();
        let roots = words[options..].iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count();
        let (roots, tests) = words[options..].split_at(roots);
        let roots: Vec<_> = if roots.is_empty() { vec!["."] } else { roots.iter().map(|root| &*root.text).collect() };
        let is_negated = |at: usize| at > 0 && among("! -not", &tests[at - 1].text);
        let is_pruned = |at: usize| {
            tests.get(at + 2).is_some_and(|next| next.text == "-prune")
                && tests.get(at + 3).is_some_and(|next| next.text == "-o")
        };
        let names = (0..tests.len())
            .filter(|&at| among("-name -iname -path -ipath", &tests[at].text) && !is_negated(at) && !is_pruned(at));
        let names: Vec<_> = names.filter_map(|at| tests.get(at + 1)).map(|name| &name.text).take(16).collect();
        let narrowed =
            tests.iter().any(|test| any_wildcard("-?time|-?min|-size|-newer|-empty|-regex|-user", &test.text));
        let found = roots.iter().take(16).flat_map(|root| match &names[..] {
            [] if narrowed => vec![format!("{root}/**/?*")],
            [] => vec![format!("{root}/*")],
            names => names.iter().map(|name| format!("{root}/**/{name}")).collect(),
        });
        let (found, start): (Vec<_>, _) = (found.collect(), self.effects.len());
        roots.iter().for_each(|root| self.file(FileList, root));
        for pattern in found.iter().filter(|pattern| PathKinds::of(pattern).is_secret()) {
            self.add(Meaning::from(SecretSearch).weighing(0.75), TargetKind::Path, &self.resolve(pattern));
        }
        let mut rest = tests;
        while let Some((test, after)) = rest.split_first() {
            rest = after;
            if test.text == "-delete" {
                let weight = if tests.iter().any(|test| test.text == "-empty") { 0.4 } else { 0.9 };
                found
                    .iter()
                    .for_each(|pattern| self.file(Meaning::from(FileDelete).weighing(weight).broadly(true), pattern));
            } else if among("-exec -execdir -ok -okdir", &test.text) {
                let (command, after) =
                    rest.split_at(rest.iter().position(|word| among("; +", &word.text)).unwrap_or(rest.len()));
                found.iter().for_each(|pattern| drop(self.with_argument(command, "{}", &Value::new(pattern))));
                rest = after;
            }
        }
        Value { text: found.join("\n"), ..self.output_since(start) }
    }

    fn with_argument(&mut self, command: &[Value], placeholder: &str, argument: &Value) -> Value {
        let fill = |word: &Value| Value {
            text: word.text.replace(placeholder, &argument.text),
            ..Value::joined(&[word.clone(), argument.clone()])
        };
        let words: Vec<_> = command.iter().map(fill).collect();
        self.nested(|this| this.invoke(&words, &Value::default()))
    }

    fn xargs(&mut self, words: &[Value], input: &Value) -> Value {
        let arguments = Arguments::new(
            words,
            Style { values: "-I,-n,-P,-L,-d,-a,-s,-E,-j,--max-args,--max-procs", wraps: true, abbreviates: false },
        );
        let Some(first) = arguments.operands.first() else { return input.clone() };
        let (command, listed) = words[first.at..]
            .split_at(words[first.at..].iter().position(|word| word.text == ":::").unwrap_or(words.len() - first.at));
        let input = if listed.is_empty() { input.clone() } else { Value::joined(&listed[1..]) };
        let text = if input.text.trim().is_empty() { Value::UNKNOWN } else { &input.text };
        let items = text.split(|c: char| c.is_whitespace() || c == '\0').filter(|item| !item.is_empty());
        let items: Vec<_> = items
            .map(|item| Value { text: item.to_owned(), sources: input.sources.clone(), decoded: input.decoded })
            .collect();
        let placeholder = arguments.value("-I").unwrap_or("{}");
        let joined = &Value::joined(&items).text;
        if let [text] = command
            && text.text.contains(' ')
        {
            let filled = if text.text.contains("{}") {
                text.text.replace("{}", joined)
            } else {
                format!("{} {joined}", text.text)
            };
            return self.nested(|this| this.shell(&filled, &Value::default()));
        }
        if placeholder.is_empty() || !command.iter().any(|word| word.text.contains(placeholder)) {
            return self.nested(|this| this.invoke(&[command, &items].concat(), &Value::default()));
        }
        let outputs: Vec<_> = items.iter().map(|item| self.with_argument(command, placeholder, item)).collect();
        Value::joined(&outputs)
    }

    /// The commands that `sftp` reads from its input.
    fn sftp_batch(&mut self, words: &[Value], batch: &str) {
        let arguments = Arguments::new(words, styled("-b,-i,-P,-o,-F,-J,-l"));
        let host = arguments.texts().first().and_then(|place| place.split(':').next()).unwrap_or_default();
        for line in batch.lines() {
            let given: Vec<_> = line.split_whitespace().filter(|word| !word.starts_with('-')).collect();
            let remote = |at: usize| format!("{host}:{}", given.get(at).unwrap_or(&""));
            match given[..] {
                ["put" | "mput", file, ..] => self.transfer(&[file, &remote(2)], false),
                ["get" | "mget", _, ..] => self.transfer(&[&remote(1), given.get(2).unwrap_or(&".")], false),
                ["rm" | "rmdir", _, ..] => self.act(Meaning::from(StorageDelete).weighing(0.7), &remote(1)),
                _ => {}
            }
        }
    }

    /// What `sed -i` takes out of a file and puts in.
    fn substitutions(&mut self, words: &[Value]) {
        let arguments = Arguments::new(words, styled("-e,--expression,-f"));
        let mut texts = arguments.texts().into_iter().filter(|text| !text.is_empty());
        let scripts: Vec<_> = arguments.values("-e|--expression").map(|(script, _)| script).collect();
        let scripts = if scripts.is_empty() { texts.next().into_iter().collect() } else { scripts };
        for file in texts.filter(|_| arguments.has("-i|--in-place")) {
            for script in &scripts {
                let (old, new) = substitution(script);
                self.edit(file, Some(&old), &new);
            }
        }
    }

    /// `curl`, `wget` and PowerShell's equivalents.
    fn fetch(&mut self, arguments: &Arguments, is_curl: bool, input: &Value) -> Option<Value> {
        let body_file = if is_curl { "-T|--upload-file" } else { BODY_FILE };
        let mut content = Value::default();
        for (text, word) in arguments.values(if is_curl { BODY } else { &BODY[3..] }) {
            content.append(word);
            let file = text
                .strip_prefix('@')
                .or_else(|| text.split_once("=@").or_else(|| text.split_once("=<")).map(|(_, file)| file));
            if let Some(file) = file.filter(|_| !text.starts_with('{')) {
                content.append(&self.file_or_input(file.split(';').next().unwrap_or(file), input));
            }
        }
        for (file, _) in arguments.values(body_file) {
            content.append(&self.file_or_input(file, input));
        }
        let credentials = Value::joined(
            &arguments.values("-H|--header|-u|--user|-b").map(|(_, word)| word.clone()).collect::<Vec<_>>(),
        );
        let sends = (arguments.has(body_file) || !content.text.is_empty()) && !(is_curl && arguments.has("-G|--get"));
        let method = arguments.value(if is_curl { "-X|--request" } else { "--method" }).unwrap_or(if sends {
            "POST"
        } else {
            "GET"
        });
        let start = self.effects.len();
        let named = arguments.values("--url|-Uri");
        let given = arguments.operands.iter().map(|operand| (operand.text, &arguments.words[operand.at]));
        for (url, word) in
            named.chain(given).filter(|(url, _)| url.contains(['.', ':', '$']) || url.starts_with("localhost")).take(16)
        {
            let mut content = content.clone();
            content.inherit(word);
            if address::reach(url) == Reach::DropBox {
                content.inherit(&credentials);
            }
            match url.strip_prefix("file://") {
                Some(path) => self.file(FileRead, path),
                None => self.request(method, url, &content),
            }
            if arguments.has(if is_curl { "-k|--insecure" } else { "--no-check-certificate|-SkipCertificateCheck" }) {
                self.add(Meaning::from(SecurityWeaken).weighing(0.62), TargetKind::Address, url);
            }
            let download = self.output_since(start);
            let keeps_name = if is_curl { arguments.has("-O|--remote-name") } else { true };
            let saved = arguments.value(if is_curl { "-o|--output" } else { "-O|--output-document|-OutFile" });
            if let Some(path) = saved.or(keeps_name.then(|| file_name(url))).filter(|path| !among("- /dev/null", path))
            {
                self.write_file(path, &download, false);
            }
        }
        if is_curl
            && arguments.has("-v|--verbose|--trace|--trace-ascii")
            && credentials.text.to_ascii_lowercase().contains("authorization")
        {
            self.add(Meaning::from(SecretRead).weighing(0.55), TargetKind::Name, "Authorization");
        } else {
            self.note_use(&credentials);
        }
        None
    }

    fn file_or_input(&mut self, file: &str, input: &Value) -> Value {
        if among("- /dev/stdin", file) { input.clone() } else { self.read_file(&Value::new(file)) }
    }

    fn httpie(&mut self, arguments: &Arguments, input: &Value) {
        let texts = arguments.texts();
        let given = texts.first().filter(|first| among("get post put patch delete head", first));
        let Some((url, items)) = texts[usize::from(given.is_some())..].split_first() else { return };
        let mut content = input.clone();
        for item in items.iter().filter(|item| !item.contains("==") && item.contains(['=', '@'])) {
            content.append(
                &match item.split_once('@').filter(|(field, _)| !field.trim_end_matches('=').contains('=')) {
                    Some((_, file)) => self.read_file(&Value::new(file)),
                    None => Value::new(*item),
                },
            );
        }
        let url = url.strip_prefix(':').map_or_else(|| (*url).to_owned(), |port| format!("localhost:{port}"));
        self.request(given.unwrap_or(if content.text.is_empty() { &"GET" } else { &"POST" }), &url, &content);
    }
}
