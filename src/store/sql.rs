//! SQL over the store, through polars.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use polars::prelude::*;
use polars::sql::SQLContext;
use serde_json::Value;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Folder, Store};
use crate::model::{Label, UsageError};
use crate::policy::{Policy, Question};

/// The result of a query.
#[derive(Debug)]
pub struct Rows(DataFrame);

impl Rows {
    pub fn columns(&self) -> Vec<&str> {
        self.0.columns().iter().map(|column| column.name().as_str()).collect()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Vec<Value>> {
        let row = |row| self.0.columns().iter().map(|column| column.get(row).map_or(Value::Null, json)).collect();
        (0..self.0.height()).map(row)
    }
}

impl serde::Serialize for Rows {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = |row| self.columns().into_iter().map(str::to_owned).zip(row).collect::<serde_json::Map<_, _>>();
        serializer.collect_seq(self.iter().map(object))
    }
}

fn json(value: AnyValue<'_>) -> Value {
    let dtype = value.dtype();
    match value {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(flag) => flag.into(),
        AnyValue::List(items) => items.rechunk().iter().map(json).collect(),
        _ if dtype.is_datetime() => format!("{}Z", value.to_string().replace(' ', "T")).into(),
        _ if dtype.is_integer() => value.extract::<i64>().into(),
        _ if dtype.is_float() || dtype.is_decimal() => value.extract::<f64>().into(),
        _ => value.str_value().into(),
    }
}

fn scan(files: impl IntoIterator<Item = PathBuf>) -> Result<LazyFrame> {
    let files: Vec<_> = files.into_iter().map(PlRefPath::try_from_pathbuf).try_collect()?;
    // The store's own path may hold `[` or `=`, which are not patterns or partitions.
    let hive_options = polars::io::HiveOptions::new_disabled();
    Ok(LazyFrame::scan_parquet_files(
        files.into(),
        ScanArgsParquet { glob: false, hive_options, ..Default::default() },
    )?)
}

/// SQL reads a bare `user` as a function, but here it is a column.
fn quote_user(sql: &str) -> String {
    let quote = |token: Token| match token {
        Token::Word(word) if word.keyword == Keyword::USER => "\"user\"".to_owned(),
        other => other.to_string(),
    };
    // Text that does not split into tokens is left for the parser to complain about.
    let tokens = Tokenizer::new(&GenericDialect, sql).with_unescape(false).tokenize();
    tokens.map_or_else(|_| sql.to_owned(), |tokens| tokens.into_iter().map(quote).collect())
}

fn collect(plan: LazyFrame) -> PolarsResult<DataFrame> {
    // To count the rows of a union, this optimisation needs 128-bit integers, which are slow to compile.
    match plan.clone().collect() {
        Err(error) if error.to_string().contains("UInt128") => plan.with_projection_pushdown(false).collect(),
        collected => collected,
    }
}

impl Store {
    /// Runs `sql` over `calls`, `turns`, `scores`, `consent`, `verdicts` and `labels`.
    pub fn query(&self, sql: &str, policy: &Policy, columns: &[(Question, String)], verdicts: &Path) -> Result<Rows> {
        let mut context = SQLContext::new();
        let files = |folder| self.manifest.parts.iter().map(move |part| self.path(folder, &part.file));
        let turns = scan(files(Folder::Turns))?.unique(Some(cols(["key"])), UniqueKeepStrategy::Any);
        let requests = turns.clone().select([col("key").alias("turn"), col("text").alias("request")]);
        let calls = scan(files(Folder::Calls))?.drop(cols(["thread", "situation", "action"]));
        let in_order = JoinArgs { maintain_order: MaintainOrderJoin::Left, ..JoinArgs::new(JoinType::Left) };
        context.register("calls", calls.join(requests, [col("turn")], [col("turn")], in_order));
        context.register("turns", turns);
        context.register("verdicts", scan([verdicts.to_owned()])?);
        context.register("labels", self.label_frame(policy)?);
        let (matches, consent) = columns.iter().partition(|(question, _)| matches!(question, Question::Matches(_)));
        context.register("scores", self.score_frame(policy, matches)?);
        context.register("consent", self.score_frame(policy, consent)?);

        let frame = context.execute(&quote_user(sql)).and_then(collect).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split("\n\nResolved plan").next().unwrap_or_default().trim();
            UsageError(format!("{cause}\nThe tables are calls, turns, scores, consent, verdicts and labels."))
        })?;
        Ok(Rows(frame))
    }

    /// A row for each call and rule that was asked about; a failed answer is null.
    fn score_frame(&self, policy: &Policy, columns: Vec<&(Question, String)>) -> Result<LazyFrame> {
        let mut frames = vec![df!("key" => [""; 0], "rule" => [""; 0], "score" => [0.0; 0])?.lazy()];
        for (question, name) in columns {
            let layers = self.manifest.parts.iter().filter_map(|part| part.layer_with(name));
            // One scan takes only files that have the same columns.
            for (_, alike) in &layers.chunk_by(|layer| layer.shape) {
                let score = Expr::Column(name.into());
                let asked = scan(alike.map(|layer| self.path(Folder::Scores, &layer.file)))?
                    .filter(score.clone().is_not_null());
                let rule = lit(policy.rules[question.rule()].id.as_str()).alias("rule");
                frames.push(asked.select([col("key"), rule, score.fill_nan(lit(NULL)).alias("score")]));
            }
        }
        Ok(concat(frames, UnionArgs::default())?)
    }

    fn label_frame(&self, policy: &Policy) -> Result<LazyFrame> {
        let labels = self.labels_under(policy)?;
        let text = |field: fn(&Label) -> Option<String>| labels.iter().map(field).collect_vec();
        let frame = df!(
            "key" => text(|label| Some(label.key.to_string())),
            "label" => text(|label| Some(label.label?.to_string())),
            "rule" => text(|label| label.rule.clone()),
            "source" => text(|label| Some(label.source.to_string())),
            "reviewer" => text(|label| Some(label.reviewer.clone())),
            "note" => text(|label| label.note.clone()),
            "time" => labels.iter().map(|label| label.time.timestamp_millis()).collect_vec(),
        )?;
        Ok(frame.lazy().with_column(col("time").cast(DataType::Datetime(TimeUnit::Milliseconds, None))))
    }
}
