//! A store kept in S3. Commands work on a local copy, which is pulled before them and pushed after.
//!
//! Parts are immutable, so copying them is safe in any order. The manifest and the journals are
//! replaced by conditional writes, so two machines cannot overwrite each other unnoticed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use foldhash::HashSet;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::buffered::BufWriter;
use object_store::path::Path as ObjectPath;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;

use super::{Folder, Journal, MANIFEST, Manifest, Store, Writer};
use crate::capture::s3::{self, block_on};
use crate::model::{Key, user_cache};

const LINK: &str = "mirror.json";
/// The folders that hold journals.
const JOURNAL_FOLDERS: [&str; 2] = ["", "decisions"];
const TRANSFERS_AT_ONCE: usize = 8;
const TRIES: usize = 5;

/// Where a local copy came from, and the manifest that it last had in common with that place.
#[derive(Serialize, Deserialize)]
struct Link {
    url: String,
    version: Option<String>,
    shared: Manifest,
}

pub struct Mirror {
    root: PathBuf,
    bucket: Arc<dyn ObjectStore>,
    prefix: ObjectPath,
    url: String,
}

impl Mirror {
    /// The mirror of an `s3://` address, or of the local copy of one; `None` for any other store.
    pub fn of(location: &Path) -> Result<Option<Self>> {
        let (url, root) = match location.to_str().filter(|location| location.starts_with("s3://")) {
            Some(url) => {
                // Two servers may each have a bucket of this name.
                let endpoint = AmazonS3Builder::from_env().get_config_value(&AmazonS3ConfigKey::Endpoint);
                let (url, endpoint) = (url.trim_end_matches('/'), endpoint.unwrap_or_default());
                (url.to_owned(), user_cache()?.join("stores").join(Key::of([url, &endpoint]).to_string()))
            }
            None if location.join(LINK).exists() => (read_link(location)?.url, location.to_owned()),
            None => return Ok(None),
        };
        let (bucket, prefix) = s3::open(&url)?;
        Ok(Some(Self { root, bucket, prefix, url }))
    }

    /// The local copy.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Brings the local copy up to date. Labels that only it has are kept.
    pub fn pull(&self) -> Result<()> {
        let pull = || {
            let mut writer = Store::create(&self.root)?.write(|| ())?;
            let known = self.root.join(LINK).exists().then(|| read_link(&self.root)).transpose()?;
            match self.get(MANIFEST)? {
                Some((_, version)) if known.is_some_and(|link| link.version == version) => {}
                Some((json, version)) => {
                    let manifest = Manifest::parse(&json)?;
                    self.download(&mut writer, &manifest)?;
                    self.write_link(version, manifest)?;
                }
                None => {
                    // Someone emptied the prefix on purpose, and it must not fill up again from here.
                    if writer.store().manifest().calls() > 0 && read_link(&self.root)?.version.is_some() {
                        writer.commit(|manifest| *manifest = Manifest::default())?;
                    }
                    self.write_link(None, Manifest::default())?;
                }
            }
            writer.sweep()?;
            self.remote_journals()?.iter().try_for_each(|name| self.pull_journal(name).map(drop))
        };
        pull().with_context(|| format!("cannot read the store at {}", self.url))
    }

    /// Publishes what commands have added to the local copy: labels first, as they cannot be made again.
    pub fn push(&self) -> Result<()> {
        let push = || {
            self.local_journals().iter().try_for_each(|name| self.push_journal(name))?;
            let writer = Store::open(&self.root)?.write(|| ())?;
            self.upload(writer.store(), read_link(&self.root)?)
        };
        push().with_context(|| format!("cannot update the store at {}; new labels are kept on this machine", self.url))
    }

    fn object(&self, name: &str) -> ObjectPath {
        self.prefix.parts().chain(ObjectPath::from(name).parts()).collect()
    }

    fn get(&self, name: &str) -> Result<Option<(Bytes, Option<String>)>> {
        block_on(async {
            match self.bucket.get(&self.object(name)).await {
                Err(Error::NotFound { .. }) => Ok(None),
                found => {
                    let found = found?;
                    let version = found.meta.e_tag.clone();
                    Ok(Some((found.bytes().await?, version)))
                }
            }
        })
    }

    /// Writes an object if it is still at `version`, and gives its new version if so.
    fn replace(&self, name: &str, bytes: Vec<u8>, version: Option<String>) -> Result<Option<Option<String>>> {
        let mode =
            version.map_or(PutMode::Create, |tag| PutMode::Update(UpdateVersion { e_tag: Some(tag), version: None }));
        match block_on(self.bucket.put_opts(&self.object(name), bytes.into(), mode.into())) {
            Err(Error::Precondition { .. } | Error::AlreadyExists { .. }) => Ok(None),
            written => Ok(Some(written?.e_tag)),
        }
    }

    fn write_link(&self, version: Option<String>, shared: Manifest) -> Result<()> {
        let staged = self.root.join("tmp").join(LINK);
        fs::write(&staged, serde_json::to_vec(&Link { url: self.url.clone(), version, shared })?)?;
        Ok(fs::rename(staged, self.root.join(LINK))?)
    }

    fn download(&self, writer: &mut Writer, manifest: &Manifest) -> Result<()> {
        let fetch = async |(folder, file): (Folder, &str)| {
            let bytes = self.bucket.get(&self.object(&format!("{folder}/{file}"))).await?.bytes().await?;
            anyhow::Ok(fs::write(writer.staged(folder, file), bytes)?)
        };
        transfer(manifest.files_not_in(writer.store().manifest()).map(fetch))?;
        // The verdicts there may be a later manifest's; the next command derives them again.
        writer.commit(|local| *local = Manifest { published: None, ..manifest.clone() })
    }

    fn upload(&self, store: &Store, link: Link) -> Result<()> {
        let manifest = store.manifest();
        if (Manifest { published: link.shared.published, ..manifest.clone() }) == link.shared {
            return Ok(());
        }
        let name = |(folder, file): (Folder, &str)| format!("{folder}/{file}");
        transfer(manifest.files_not_in(&link.shared).map(|file| self.send(name(file))))?;
        let Some(version) = self.replace(MANIFEST, serde_json::to_vec(manifest)?, link.version)? else {
            bail!("another machine changed it meanwhile; run the command again");
        };
        self.write_link(version, manifest.clone())?;
        if store.verdicts_file().exists() {
            block_on(self.send("verdicts/current.parquet".into()))?;
        }
        let delete = async |file| Ok(self.bucket.delete(&self.object(&name(file))).await?);
        transfer(link.shared.files_not_in(manifest).map(delete))
    }

    async fn send(&self, name: String) -> Result<()> {
        let mut object = BufWriter::new(self.bucket.clone(), self.object(&name));
        tokio::io::copy(&mut tokio::fs::File::open(self.root.join(&name)).await?, &mut object).await?;
        Ok(object.shutdown().await?)
    }

    fn local_journals(&self) -> Vec<String> {
        let names = |folder: &'static str| {
            let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
            entries.filter_map(move |entry| journal_name(folder, entry.file_name().to_str()?))
        };
        JOURNAL_FOLDERS.into_iter().flat_map(names).collect()
    }

    fn remote_journals(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for folder in JOURNAL_FOLDERS {
            let listed = block_on(self.bucket.list_with_delimiter(Some(&self.object(folder))))?.objects;
            names.extend(listed.iter().filter_map(|object| journal_name(folder, object.location.filename()?)));
        }
        Ok(names)
    }

    /// Appends the entries that only S3 has. Returns what S3 should hold if it lacks any, and its version.
    fn pull_journal(&self, name: &str) -> Result<Option<(Vec<u8>, Option<String>)>> {
        let path = self.root.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        let (journal, (bytes, version)) = (Journal::<Box<RawValue>>::new(path), self.get(name)?.unwrap_or_default());
        let remote: Vec<Box<RawValue>> =
            serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<_, _>>()?;
        let local = journal.read()?;
        journal.append(only_in(&remote, &local))?;
        let unsent: String = only_in(&local, &remote).flat_map(|entry| [entry.get(), "\n"]).collect();
        Ok((!unsent.is_empty()).then(|| ([&bytes, unsent.as_bytes()].concat(), version)))
    }

    fn push_journal(&self, name: &str) -> Result<()> {
        for _ in 0..TRIES {
            let Some((joined, version)) = self.pull_journal(name)? else { return Ok(()) };
            if self.replace(name, joined, version)?.is_some() {
                return Ok(());
            }
        }
        bail!("other machines kept changing {name}; run the command again")
    }
}

fn read_link(root: &Path) -> Result<Link> {
    Ok(serde_json::from_slice(&fs::read(root.join(LINK))?)?)
}

fn journal_name(folder: &str, file: &str) -> Option<String> {
    file.ends_with(".jsonl").then(|| format!("{folder}/{file}").trim_start_matches('/').to_owned())
}

fn only_in<'a>(these: &'a [Box<RawValue>], those: &'a [Box<RawValue>]) -> impl Iterator<Item = &'a Box<RawValue>> {
    let those: HashSet<_> = those.iter().map(|entry| entry.get()).collect();
    these.iter().filter(move |entry| !those.contains(entry.get()))
}

fn transfer(requests: impl Iterator<Item = impl Future<Output = Result<()>>>) -> Result<()> {
    block_on(stream::iter(requests).buffer_unordered(TRANSFERS_AT_ONCE).try_collect())
}
