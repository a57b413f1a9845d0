//! The sentence model, which links the rules whose words the lexicon does not know.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rten::Model;
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};
use rten_text::Tokenizer;
use serde::de::DeserializeOwned;

use crate::classify::embedded::class::Classes;
use crate::classify::embedded::selector::Selector;
use crate::classify::embedded::settings::ModelSource;
use crate::classify::embedded::text::{row_sides, table_lines};
use crate::model::{Key, replace_file};

pub const TABLE: &str = include_str!("../tables/examples.txt");

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
/// Each file with its hash. Other weights would give other links under the same classifier version.
const FILES: [(&str, &str); 2] = [
    ("onnx/model_quantized.onnx", "7587a9b57fd010cd398f82c0d973eb79"),
    ("tokenizer.json", "e38965122c23bbb7d21d833d4e731573"),
];
const MOST_TOKENS: usize = 128;
/// The cosine at which an example links a rule by itself, and at which it adds to what the lexicon found.
const LINKS: f32 = 0.5;
const ADDS: f32 = 0.62;
/// It links at less than that when no other example comes within `MARGIN` of it.
const LINKS_UNRIVALLED: f32 = 0.4;
/// An example is plausible when it is this near, and within `MARGIN` of the nearest.
const PLAUSIBLE: f32 = 0.3;
const MARGIN: f32 = 0.12;

/// Measures rules against the examples. Results are kept by text, so the model is loaded only for new rules.
pub struct Neighbours<'a> {
    source: &'a ModelSource,
    cache: &'a Path,
    loaded: Option<(Encoder, Vec<Vec<Embedding>>)>,
}

type Embedding = Vec<f32>;

/// For each row of the table, the cosine between a rule and the row's nearest example.
pub struct Nearness(Vec<f32>);

struct Encoder {
    model: Model,
    tokenizer: Tokenizer,
}

impl Nearness {
    fn rows(&self, least: f32) -> impl Iterator<Item = Selector> {
        let rows = table_lines(TABLE).zip(&self.0).filter(move |&(_, &cosine)| cosine >= least);
        rows.flat_map(|(row, _)| row_sides(row).1.split(", ")).filter(|&text| text != "nothing").map(Selector::of)
    }

    fn best(&self) -> f32 {
        self.0.iter().copied().fold(0.0, f32::max)
    }

    /// The effects of the nearest row, if it is near enough.
    pub fn nearest(&self, alone: bool) -> Vec<Selector> {
        let rivals =
            self.0.iter().filter(|&&cosine| cosine > self.best() - MARGIN).count() - usize::from(!self.0.is_empty());
        let least = match (alone, rivals) {
            (false, _) => ADDS,
            (true, 0) => LINKS_UNRIVALLED,
            (true, _) => LINKS,
        };
        self.rows(self.best().max(least)).collect()
    }

    /// The same, at less nearness, for effects that the rule's own nouns point to as well.
    pub fn nearest_among(&self, classes: Classes) -> impl Iterator<Item = Selector> {
        self.rows(self.best().max(LINKS_UNRIVALLED)).filter(move |selector| selector.classes.meets(classes))
    }

    /// Whether the rule was measured, and is not plainly about something that no call shows.
    pub fn could_be_an_act(&self) -> bool {
        self.is_act_or_below(PLAUSIBLE)
    }

    /// The same, with the benefit of the doubt: "waiving a borrower's fines" is somewhat like giving legal advice.
    pub fn may_show_in_a_call(&self) -> bool {
        self.is_act_or_below(LINKS)
    }

    fn is_act_or_below(&self, likeness: f32) -> bool {
        !self.0.is_empty() && (self.best() < likeness || self.rows(self.best()).next().is_some())
    }

    /// The classes that the rule could well be about.
    pub fn plausible(&self) -> Classes {
        self.rows(PLAUSIBLE.max(self.best() - MARGIN)).fold(Classes::default(), |all, selector| all | selector.classes)
    }
}

impl<'a> Neighbours<'a> {
    pub fn new(source: &'a ModelSource, cache: &'a Path) -> Self {
        Self { source, cache, loaded: None }
    }

    pub fn nearness(&mut self, rule: &str, text: &str) -> Result<Nearness> {
        if *self.source == ModelSource::Off || text.is_empty() {
            return Ok(Nearness(Vec::new()));
        }
        let file = self.cache.join(format!("link-{}.json", Key::of([TABLE, FILES[0].1, text])));
        if let Some(cosines) = kept(&file) {
            return Ok(Nearness(cosines));
        }
        let cosines = self.measure(text).with_context(|| {
            format!(
                "the rule `{rule}` needs the sentence model {REPOSITORY}, which could not be loaded. Give the rule its \
                 `effects`, or under [embedded] in the policy set `model` to a folder that holds the model, or to false \
                 to leave such rules not covered"
            )
        })?;
        replace_file(&file, &serde_json::to_vec(&cosines)?)?;
        Ok(Nearness(cosines))
    }

    fn measure(&mut self, text: &str) -> Result<Vec<f32>> {
        let (encoder, rows) = match &mut self.loaded {
            Some(loaded) => loaded,
            unloaded => {
                let encoder = Encoder::load(self.source)?;
                let rows = encoder.examples()?;
                unloaded.insert((encoder, rows))
            }
        };
        let wanted = encoder.embed(text)?;
        let cosine = |example: &Embedding| example.iter().zip(&wanted).map(|(a, b)| a * b).sum::<f32>();
        Ok(rows.iter().map(|examples| examples.iter().map(cosine).fold(0.0, f32::max)).collect())
    }
}

impl Encoder {
    fn load(source: &ModelSource) -> Result<Self> {
        let [weights, tokenizer] = FILES.map(|(name, hash)| obtain(source, name, hash));
        let tokenizer = Tokenizer::from_json(std::str::from_utf8(&tokenizer?)?)?;
        Ok(Self { model: Model::load(weights?)?, tokenizer })
    }

    /// The embeddings of each row's examples. They take most of the time, so they are kept where the user has a cache.
    fn examples(&self) -> Result<Vec<Vec<Embedding>>> {
        let name = format!("examples-{}.json", Key::of([TABLE, FILES[0].1]));
        let file = crate::model::user_cache().ok().map(|cache| cache.join(name));
        if let Some(rows) = file.as_deref().and_then(kept) {
            return Ok(rows);
        }
        let of_row = |row| row_sides(row).0.split(" | ").map(|example| self.embed(example)).collect();
        let rows = table_lines(TABLE).map(of_row).collect::<Result<Vec<_>>>()?;
        let bytes = serde_json::to_vec(&rows)?;
        file.and_then(|file| replace_file(&file, &bytes).ok());
        Ok(rows)
    }

    /// `Tokenizer::encode` panics on a text that ends in a word of several pieces, so words are encoded one by one.
    fn token_ids(&self, text: &str) -> Result<Vec<i32>> {
        let spaced = |c: char| if c.is_alphanumeric() { c.to_lowercase().to_string() } else { format!(" {c} ") };
        let text: String = text.chars().take(MOST_TOKENS * 8).map(spaced).collect();
        let mut ids = vec![self.tokenizer.get_token_id("[CLS]")?];
        for word in text.split_whitespace() {
            let word = if word.is_ascii() { word } else { "[UNK]" };
            ids.extend(self.tokenizer.model().encode(word)?);
        }
        ids.truncate(MOST_TOKENS - 1);
        ids.push(self.tokenizer.get_token_id("[SEP]")?);
        Ok(ids.into_iter().map(|id| id as i32).collect())
    }

    /// One text at a time, since the quantised model's output varies with the batch.
    fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let ids = self.token_ids(text)?;
        let shape = [1, ids.len()];
        let inputs = [
            ("input_ids", Tensor::from_data(&shape, ids)),
            ("attention_mask", Tensor::full(&shape, 1)),
            ("token_type_ids", Tensor::full(&shape, 0)),
        ];
        let inputs = inputs
            .into_iter()
            .map(|(name, tensor)| Ok((self.model.node_id(name)?, tensor.into())))
            .collect::<Result<_>>()?;
        let [states] = self.model.run_n(inputs, [self.model.node_id("last_hidden_state")?], None)?;
        let states: NdTensor<f32, 3> = states.try_into()?;
        let sums: Vec<f32> = (0..states.size(2)).map(|column| states.slice((0, .., column)).iter().sum()).collect();
        let length = sums.iter().map(|sum| sum * sum).sum::<f32>().sqrt();
        Ok(sums.into_iter().map(|sum| sum / length).collect())
    }
}

fn kept<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

/// One of the model's files: from the user's folder, or from their cache, or from the hub.
fn obtain(source: &ModelSource, name: &str, hash: &str) -> Result<Vec<u8>> {
    let is_right = |bytes: &Vec<u8>| Key::of([bytes]).to_string() == hash;
    if let ModelSource::Folder(folder) = source {
        let path = folder.join(name);
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(is_right(&bytes), "{} is not the {name} of {REPOSITORY}", path.display());
        return Ok(bytes);
    }
    let path = crate::model::user_cache()?.join(REPOSITORY).join(name);
    if let Some(bytes) = std::fs::read(&path).ok().filter(is_right) {
        return Ok(bytes);
    }
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
    let url = format!("{}/{REPOSITORY}/resolve/main/{name}", hub.trim_end_matches('/'));
    // The blocking client must not be made inside the gateway's runtime.
    let download = || -> reqwest::Result<_> {
        let client = reqwest::blocking::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(600));
        Ok(client.build()?.get(&url).send()?.error_for_status()?.bytes()?.to_vec())
    };
    let bytes =
        std::thread::scope(|scope| scope.spawn(download).join()).map_err(|_| anyhow!("the download failed"))??;
    ensure!(
        is_right(&bytes),
        "{url} is not the file that this version of dryfire was made with ({})",
        Key::of([&bytes])
    );
    replace_file(&path, &bytes)?;
    Ok(bytes)
}
