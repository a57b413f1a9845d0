use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};

use super::Judge;
use crate::model::{Call, Key, Labels, Row, Traffic};
use crate::policy::{Question, Rule, Verdicts};
use crate::store::{Current, Dataset, Index, Rows, Store, Writer, thread_of};

/// Where long work reports. Library code never prints.
pub trait Progress: Send + Sync {
    fn advance(&self, _task: &str, _done: u64, _total: u64) {}

    /// Something that the user should know now.
    fn notice(&self, _message: &str) {}

    fn waiting_for_store(&self) {
        self.notice("Waiting for another dryfire to finish with this store");
    }
}

pub struct Silent;

impl Progress for Silent {}

/// What the user asked for on the command line.
#[derive(Clone)]
pub struct Options {
    pub store: PathBuf,
    pub policies: Vec<PathBuf>,
    pub classifier: Option<String>,
    pub progress: Arc<dyn Progress>,
}

/// A store as it was when opened, and the judge chosen for it. Clones are cheap.
#[derive(Clone)]
pub struct Workspace {
    pub options: Options,
    pub judge: Judge,
    store: Store,
    traffic: OnceLock<Arc<Traffic>>,
    threads: OnceLock<Arc<Index>>,
}

impl Workspace {
    /// Opens a store into which something has been replayed.
    pub fn open(options: &Options) -> Result<Self> {
        if !Store::exists(&options.store) {
            // A bad policy is the more useful thing to hear about.
            options.choose_policy(&Default::default())?;
        }
        let store = Store::open(&options.store)?;
        let mut workspace = Self::new(options, Judge::choose(options, &store)?, store);
        if workspace.store.manifest().parts.is_empty() {
            bail!("the store at {} has no calls; run `dryfire replay PATH` first", options.store.display());
        }
        workspace.finish_interrupted()?;
        Ok(workspace)
    }

    pub(super) fn new(options: &Options, judge: Judge, store: Store) -> Self {
        Self { options: options.clone(), judge, store, traffic: OnceLock::new(), threads: OnceLock::new() }
    }

    /// Brings `verdicts/` up to date after a killed replay. A running one will do so itself.
    fn finish_interrupted(&mut self) -> Result<()> {
        if (self.store.manifest().published.is_none() || !self.store.verdicts_file().exists())
            && let Some(mut writer) = self.store.try_write()?
        {
            let judge = Judge::current(writer.store()).unwrap_or_else(|| Ok(self.judge.clone()))?;
            let current = writer.store().manifest().current.clone();
            self.publish_as(&mut writer, &judge, current, |_, _, _| ())?;
        }
        Ok(())
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Becomes the store's one writer, waiting for any other.
    pub fn writer(&self) -> Result<Writer> {
        self.store.write(|| self.options.progress.waiting_for_store())
    }

    /// Moves on to a later state of the store.
    pub(super) fn adopt(&mut self, store: &Store) {
        let files = |store: &Store| store.manifest().parts.iter().map(|part| part.file.clone()).collect::<Vec<_>>();
        if files(store) != files(&self.store) {
            (self.traffic, self.threads) = Default::default();
        }
        self.store = store.clone();
    }

    /// Whether another process has changed the calls or the verdicts since this was opened.
    pub fn is_outdated(&self) -> Result<bool> {
        let mut latest = self.store.clone();
        latest.reload()?;
        Ok(latest.manifest().published.is_some() && latest.manifest().published != self.store.manifest().published)
    }

    pub fn labels(&self) -> Result<Labels> {
        self.store.labels_under(&self.judge.policy)
    }

    pub fn traffic(&self) -> Result<Arc<Traffic>> {
        once(&self.traffic, || self.store.traffic())
    }

    /// The rows of a call's session and thread, rising; just its own if it carries its history.
    pub fn thread(&self, row: Row, call: &Call) -> Result<Vec<Row>> {
        let Some(thread) = thread_of(call) else { return Ok(vec![row]) };
        Ok(once(&self.threads, || self.store.index(false))?.thread(thread).to_vec())
    }

    /// The calls and their scores under the chosen judge, first scoring whatever has no score.
    pub fn dataset(&mut self) -> Result<Dataset> {
        let [dataset] = self.datasets([&self.judge.clone()])?;
        self.as_run(&self.judge, dataset)
    }

    /// The same calls under several judges, by their scores alone. This changes nothing that the store holds as current.
    pub fn datasets<const N: usize>(&mut self, judges: [&Judge; N]) -> Result<[Dataset; N]> {
        if !judges.iter().all(|judge| judge.has_scored(&self.store)) {
            let mut writer = self.writer()?;
            judges.iter().try_for_each(|judge| judge.score_store(&mut writer, &*self.options.progress))?;
            self.adopt(writer.store());
        }
        let datasets = judges.iter().map(|judge| self.load(judge)).collect::<Result<Vec<_>>>()?;
        Ok(datasets.try_into().expect("there is one for each judge"))
    }

    pub(super) fn load(&self, judge: &Judge) -> Result<Dataset> {
        let sheet = || self.store.sheet(&judge.columns(), |rows| judge.blank_sheet(rows));
        let (traffic, sheet) = rayon::join(|| self.traffic(), sheet);
        let traffic = traffic?;
        let (policy, sheet) = judge.complete(sheet?, &traffic.recorded, &self.store);
        let (classifier, noise) = (judge.classifier.identity(), Default::default());
        super::remote::annotate(Dataset { policy, classifier, traffic, sheet, weights: None, noise }, &self.store)
    }

    /// Equal whenever the verdicts are: it covers the judge, the calls and the files of their scores.
    pub(super) fn stamp(&self, judge: &Judge) -> Result<Key> {
        let (columns, mut stamp) = (judge.columns(), Key::of([serde_json::to_vec(&judge.policy)?]));
        stamp = columns
            .iter()
            .fold(stamp.then(judge.classifier.identity().to_string()), |stamp, (_, name)| stamp.then(name));
        for part in &self.store.manifest().parts {
            let used = part.layers.iter().filter(|layer| columns.iter().any(|(_, name)| layer.columns.contains(name)));
            stamp = used.fold(stamp.then(&part.file), |stamp, layer| stamp.then(&layer.file));
        }
        Ok(stamp)
    }

    pub(super) fn as_current(&self) -> Result<Current> {
        let files = self.judge.source.files().iter().map(std::path::absolute).collect::<Result<_, _>>()?;
        Ok(Current { policy: self.judge.policy.clone(), files, classifier: self.judge.classifier.identity().name })
    }

    /// Makes this workspace's judge the store's current one, and writes its verdicts.
    pub(super) fn publish(&mut self, writer: &mut Writer) -> Result<Dataset> {
        self.publish_as(writer, &self.judge.clone(), Some(self.as_current()?), |_, _, _| ())
            .map(|(dataset, ())| dataset)
    }

    /// `meanwhile` runs while the disk is waited for.
    pub(super) fn publish_as<T: Send>(
        &mut self,
        writer: &mut Writer,
        judge: &Judge,
        current: Option<Current>,
        meanwhile: impl FnOnce(&Self, &Dataset, &Verdicts) -> T + Send,
    ) -> Result<(Dataset, T)> {
        if writer.store().manifest().parts.is_empty() {
            // The tables of a store without calls are empty, not missing.
            let empty = writer.stage(&Default::default())?;
            writer.commit(|manifest| manifest.parts.push(empty))?;
        }
        judge.score_store(writer, &*self.options.progress)?;
        self.adopt(writer.store());
        let dataset = self.as_run(judge, self.load(judge)?)?;
        let (verdicts, stamp) = (dataset.verdicts(), self.stamp(judge)?);
        let column =
            |(index, rule): (usize, &Rule)| Some((rule.id.clone(), judge.classifier.column(Question::Matches(index))?));
        let columns = judge.policy.rules.iter().enumerate().filter_map(column).collect();
        let write = || {
            if self.store.manifest().published.is_some() {
                // Should a kill come between the next two steps, the next command will notice.
                writer.commit(|manifest| manifest.published = None)?;
            }
            writer.replace_verdicts(&dataset.policy, &verdicts)?;
            writer.commit(|manifest| {
                (manifest.current, manifest.score_columns, manifest.published) = (current, columns, Some(stamp))
            })
        };
        let (written, result) = rayon::join(write, || meanwhile(self, &dataset, &verdicts));
        written?;
        self.adopt(writer.store());
        writer.sweep()?;
        Ok((dataset, result))
    }

    /// Runs SQL. Scores and verdicts are the store's current ones, unless the options name others.
    pub fn query(&mut self, sql: &str) -> Result<Rows> {
        let is_named = !self.options.policies.is_empty() || self.options.classifier.is_some();
        let mut judge = self.judge.clone();
        if !is_named && self.store.manifest().current.as_ref().is_some_and(|current| current.policy != judge.policy) {
            let notice = format!("{} has changed; this shows the policy as last replayed", judge.source);
            self.options.progress.notice(&notice);
            judge = Judge::current(&self.store).unwrap_or(Ok(judge))?;
        }
        if self.store.manifest().published == Some(self.stamp(&judge)?) && self.store.verdicts_file().exists() {
            return self.store.query(sql, &judge.policy, &judge.columns(), &self.store.verdicts_file());
        }
        let ([dataset], verdicts) = (self.datasets([&judge])?, tempfile::NamedTempFile::new()?);
        let dataset = self.as_run(&judge, dataset)?;
        self.store.write_verdicts(verdicts.path(), &dataset.policy, &dataset.verdicts())?;
        self.store.query(sql, &judge.policy, &judge.columns(), verdicts.path())
    }
}

fn once<T>(cell: &OnceLock<Arc<T>>, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
    match cell.get() {
        Some(loaded) => Ok(loaded.clone()),
        None => load().map(|loaded| cell.get_or_init(|| Arc::new(loaded)).clone()),
    }
}
