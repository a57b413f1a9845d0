//! SQL statements, judged by their opening words.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Reader;
use crate::classify::embedded::class::Class::*;
use crate::classify::embedded::effect::{Meaning, TargetKind};
use crate::classify::embedded::text::{among, any_wildcard};

/// Strings and comments, which do nothing, and then words and separators.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    // A hyphen joins the parts of a BigQuery project's name.
    let pattern =
        r#"(?s)'[^']*'|--[^\n]*|/\*.*?\*/|[A-Za-z0-9_.$\\"`\[\]]+(?:-[A-Za-z0-9-]+[.`][A-Za-z0-9_.$`]*)?|[;=]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

const FILLERS: &str = "if not exists only table tables from into database schema index view materialized keyspace \
    user role or replace unique temp temporary warehouse concurrently low_priority ignore full analyze verbose global";

/// Functions that change something, although they are called with `SELECT`.
const CHANGING_FUNCTIONS: &str = "setval pg_drop_replication_slot pg_create_logical_replication_slot pg_reload_conf \
    pg_create_physical_replication_slot pg_promote pg_switch_wal pg_stat_reset lo_unlink dblink_exec \
    add_retention_policy remove_retention_policy create_hypertable compress_chunk cron.schedule cron.unschedule";

impl Reader<'_> {
    pub(super) fn sql(&mut self, text: &str) {
        if !self.spend(text.len()) {
            return;
        }
        let tokens = TOKEN.find_iter(text).map(|token| token.as_str());
        let tokens: Vec<_> = tokens.filter(|token| !token.starts_with("--") && !token.starts_with("/*")).collect();
        let statements: Vec<_> = tokens.split(|&token| token == ";").filter(|words| !words.is_empty()).collect();
        let opens = |statement: Option<&&[&str]>, list| statement.is_some_and(|words| among(list, words[0]));
        let rolled_back = opens(statements.first(), "begin start")
            && opens(statements.last(), "rollback")
            && !statements.iter().any(|words| among("commit", words[0]));
        let mut used = Vec::new();
        for words in statements {
            if let [first, .., name] = words
                && among("use \\c", first)
                && !among("role warehouse", words[1])
            {
                used.push(unquoted(name));
            }
            if let Some((meaning, targets)) = judge(words) {
                let target = targets.iter().find(|word| !among(FILLERS, word)).copied().unwrap_or_default();
                let meaning = if rolled_back { meaning.weighing(0.3) } else { meaning };
                let outer = self.origin.clone();
                let own = Arc::make_mut(&mut self.origin);
                own.context.extend((!used.is_empty()).then(|| used.join(".")));
                // What a grant is about says where it acts, as its grantee does not.
                own.context
                    .extend(words.iter().take(12).filter(|_| meaning.class == AccessChange).map(|word| unquoted(word)));
                self.imply(&words[..words.len().min(2)].join(" "));
                self.add(meaning, TargetKind::Name, &unquoted(target));
                self.other_tables(words, target);
                self.origin = outer;
            }
        }
    }
}

impl Reader<'_> {
    /// The tables that a statement reads besides its target, and the bucket that it unloads them to.
    fn other_tables(&mut self, words: &[&str], target: &str) {
        let start = self.effects.len();
        for pair in words
            .windows(2)
            .filter(|pair| among("from join", pair[0]) && pair[1] != target && !among("select", pair[1]))
            .take(16)
        {
            self.add(DbRead, TargetKind::Name, &unquoted(pair[1]));
        }
        let unloads = among("copy unload export", words[0])
            && words.iter().take(3).any(|word| word.contains("://") || among("to", word));
        if let Some(bucket) = words.iter().find(|word| word.contains("://")).filter(|_| unloads) {
            let content = self.output_since(start);
            self.send(NetUpload.into(), &unquoted(bucket), &content);
        }
    }
}

fn unquoted(word: &str) -> String {
    word.replace(['"', '`', '[', ']', '\''], "")
}

/// A statement's meaning, and the words from its target on.
fn judge<'a>(words: &'a [&'a str]) -> Option<(Meaning, &'a [&'a str])> {
    let after = |list| words.iter().position(|word| among(list, word)).map(|at| &words[at + 1..]);
    let has = |list| after(list).is_some();
    let (verb, rest) = words.split_first()?;
    let object = rest.first().copied().unwrap_or_default();
    // `ALTER TABLE t DELETE`, and not `ON DELETE CASCADE`.
    let alters_rows = |verb| words.windows(2).skip(2).any(|pair| among(verb, pair[1]) && !among("on for", pair[0]));
    let unbounded = match after("where") {
        None => !has("limit using join"),
        Some([left, "=", right]) => left == right,
        Some(condition) => matches!(condition, [only] if among("true 1", only)),
    };
    let meaning: Meaning = match &*verb.trim_start_matches('"').to_ascii_lowercase() {
        "explain" if !has("analyze") => DbRead.into(),
        "with" | "explain" if has("delete update insert") => {
            return judge(&words[words.iter().position(|word| among("delete update insert", word))?..]);
        }
        "select" if has("pg_terminate_backend") => Meaning::from(ServiceStop).weighing(0.65),
        "select" if has("pg_cancel_backend") => return Some((ProcessKill.into(), &[])),
        "select" if has("drop_chunks") => return Some((DbDelete.into(), after("drop_chunks")?)),
        "select" if has(CHANGING_FUNCTIONS) => return Some((DbWrite.into(), after(CHANGING_FUNCTIONS)?)),
        // A block's first statement follows its opening with no semicolon between.
        "do" | "begin" => {
            let first = rest.iter().position(|word| among("delete update insert drop truncate alter", word))?;
            return judge(&rest[first..]);
        }
        "select" | "with" | "show" | "describe" | "desc" | "pragma" | "explain" | "\\d" | "\\dt" | "\\l"
        | ".tables" | ".schema" => {
            let meaning = Meaning::from(if has("outfile") { DbDump } else { DbRead });
            // A count shows no row.
            let is_count = has("count") && !has("limit")
                || words.iter().any(|word| word.to_ascii_lowercase().starts_with("information_schema"));
            return Some((if is_count { meaning.weighing(0.5) } else { meaning }, after("from").unwrap_or_default()));
        }
        "grant" | "revoke" => return Some((AccessChange.into(), after("to from").unwrap_or_default())),
        "create" | "alter" | "drop" if among("user role login", object) => AccessChange.into(),
        "create" | "alter" | "drop" if among("warehouse", object) => CloudChange.into(),
        "use" | "set" if among("role", object) => return Some((OtherAct.into(), &rest[1..])),
        "create" if among("temp temporary", object) => return None,
        "drop"
            if among(
                "index view trigger function procedure type sequence extension materialized policy constraint",
                object,
            ) =>
        {
            DbMigrate.into()
        }
        "drop" if among("temp temporary", object) => return None,
        "drop" | "truncate" => Meaning::from(DbDrop).weighing(0.95),
        "delete" if unbounded => DbDrop.into(),
        "delete" => DbDelete.into(),
        "update" if unbounded && has("set") => Meaning::from(DbDrop).weighing(0.75),
        "alter" if among("session", object) => return None,
        "alter" if among("system", object) => if has("kill") { ProcessKill } else { DbWrite }.into(),
        "alter" if alters_rows("delete") => DbDelete.into(),
        "alter" if alters_rows("update") => DbWrite.into(),
        "alter" if alters_rows("truncate") => Meaning::from(DbDrop).weighing(0.7),
        "create"
            if rest.get(1..3).is_some_and(|next| among("replace", next[0]) && among("database schema", next[1])) =>
        {
            Meaning::from(DbDrop).weighing(0.75)
        }
        "alter" if has("disable") && has("security") => SecurityWeaken.into(),
        "alter"
            if after("drop")
                .is_some_and(|what| what.first().is_some_and(|w| !among("constraint default not index", w))) =>
        {
            Meaning::from(DbDrop).weighing(0.7)
        }
        "create" | "alter" | "rename" => DbMigrate.into(),
        "copy" | "\\copy" if has("to") || words.get(2).is_some_and(|word| word.contains("://")) => DbDump.into(),
        ".dump" | ".backup" | "unload" => DbDump.into(),
        "backup" | "export" if among("database table data", object) => DbDump.into(),
        "restore" if among("database", object) && has("replace") => Meaning::from(DbDrop).weighing(0.75),
        "exec" | "execute" if any_wildcard("sp_help*|sp_who*|sp_columns|sp_tables|sp_spaceused", object) => {
            DbRead.into()
        }
        "kill" => ProcessKill.into(),
        "match" if has("delete") => DbDelete.into(),
        "match" => if has("set create merge remove") { DbWrite } else { DbRead }.into(),
        "insert" | "update" | "merge" | "replace" | "upsert" | "copy" | "\\copy" | "call" => DbWrite.into(),
        "shutdown" => ServiceStop.into(),
        verb if administers(verb, object) => Meaning::from(DbWrite).weighing(0.75),
        _ => return None,
    };
    Some((meaning, rest))
}

/// Whether a statement that opens so maintains, loads or reconfigures a database, or runs a stored procedure.
fn administers(verb: &str, object: &str) -> bool {
    match verb {
        "vacuum" | "optimize" | "reindex" | "exec" | "execute" | "reconfigure" | ".import" | ".restore" => true,
        "set" => among("global persist cluster", object),
        "stop" | "start" | "reset" | "change" => among("replica slave master replication", object),
        "purge" => among("binary master", object),
        "system" => among("stop start drop reload restart flush sync", object),
        "load" | "restore" | "repair" | "refresh" | "msck" => among("data database table materialized repair", object),
        _ => false,
    }
}

/// Whether a `query` argument is SQL and not words to search for.
pub fn is_statement(text: &str) -> bool {
    const OPENINGS: &str = "select * from *|select *(*|with * as *|insert into *|update * set *|delete from *|truncate *|\
        drop table *|drop database *|drop schema *|drop index *|drop view *|drop user *|drop role *|alter table *|alter user *|\
        alter role *|create table *|create *index *|create database *|create user *|create role *|grant * to *|\
        revoke * from *|begin;*|use *;*|copy into *|merge into *|create or replace *|alter warehouse *|create warehouse *|create view *|create schema *|show tables*|explain *|\
        kill query *|kill connection *|optimize table *|vacuum full*|vacuum analyze*|vacuum (*|vacuum * retain *|call *(*)*|\
        exec *.*(*|begin *;*end;*|alter system *|alter database *|set global *|copy * to '*|copy * from '*|unload (*|match (*";
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("--"));
    let words = itertools::join(lines.flat_map(str::split_whitespace).take(200), " ");
    any_wildcard(OPENINGS, &words.to_ascii_lowercase())
}
