//! Changing the policy file, and making the change current.

use std::path::PathBuf;

use anyhow::Result;

use super::judge::POLICY_FILE;
use super::{Judge, PolicySource, Workspace};
use crate::bail_usage;
use crate::policy::{self, Document};
use crate::store::Dataset;

impl Workspace {
    /// The file that [`Self::apply`] writes: the policy's own if it is one `dryfire.toml`. Other
    /// forms are never written, and become a new `./dryfire.toml`.
    pub fn policy_file(&self) -> PathBuf {
        self.own_file().cloned().unwrap_or_else(|| POLICY_FILE.into())
    }

    fn own_file(&self) -> Option<&PathBuf> {
        match self.judge.source.files() {
            [file] if file.exists() && policy::is_own_format(file) => Some(file),
            _ => None,
        }
    }

    /// The chosen policy, ready to be edited.
    pub fn document(&self) -> Result<Document> {
        let Some(file) = self.own_file() else { return Ok(Document::from_policy(&self.judge.policy)) };
        let document = Document::open(file)?;
        if document.policy()? != self.judge.policy {
            bail_usage!(
                "{0} has changed since these figures were made; run the command again with --policy {0}",
                file.display()
            );
        }
        Ok(document)
    }

    /// Saves an edited [`Self::document`], and makes it and its verdicts the store's current ones.
    pub fn apply(&mut self, mut document: Document) -> Result<Dataset> {
        let file = self.policy_file();
        if self.own_file().is_none() && file.exists() {
            bail_usage!(
                "the change would be saved as ./{POLICY_FILE}, which already holds another policy; \
                 move that file away, or leave out --policy to change it"
            );
        }
        let mut writer = self.writer()?;
        let (source, classifier) = (PolicySource::Files(vec![file.clone()]), self.judge.classifier.identity().name);
        let judge = Judge::new(document.policy()?, source, &classifier, writer.store())?;
        document.save(&file)?;
        (self.judge, self.options.policies) = (judge, vec![file]);
        self.publish(&mut writer)
    }
}
