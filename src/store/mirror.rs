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
use itertools::Itertools;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::buffered::BufWriter;
use object_store::path::Path as ObjectPath;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;

use super::{Folder, MANIFEST, Manifest, Store, Writer};
use crate::capture::s3::{self, block_on};
use crate::model::{Journal, Key, replace_file, user_cache};

const LINK: &str = "mirror.json";
const LABELS: &str = "labels.jsonl";
const ANSWERS: &str = "decisions/";
const DESIGN: &str = "design.tar";
const OVERTAKEN: &str = "another machine changed it meanwhile; run the command again";
const TRANSFERS_AT_ONCE: usize = 8;
const TRIES: usize = 5;

/// Where a local copy came from, and what it last had in common with that place.
#[derive(Default, Serialize, Deserialize)]
struct Link {
    url: String,
    version: Option<String>,
    shared: Manifest,
    design_version: Option<String>,
    design_stamp: Key,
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
            let fresh = || Link { url: self.url.clone(), ..Link::default() };
            let mut link = if self.root.join(LINK).exists() { read_link(&self.root)? } else { fresh() };
            let (json, version) = self.get(MANIFEST)?.unzip();
            let version = version.flatten();
            // If the prefix was emptied on purpose, this empties the copy too.
            if version != link.version {
                let manifest = json.map(|json| Manifest::parse(&json)).transpose()?.unwrap_or_default();
                self.download(&mut writer, &manifest)?;
                (link.version, link.shared) = (version, manifest);
            }
            self.pull_design(&mut link)?;
            self.write_link(&link)?;
            writer.sweep()?;
            self.remote_journals()?.iter().try_for_each(|name| self.pull_journal(name).map(drop))
        };
        pull().with_context(|| format!("cannot read the store at {}", self.url))
    }

    /// Publishes what commands have added to the local copy: labels first, as they cannot be made again.
    pub fn push(&self) -> Result<()> {
        let push = || {
            self.loose_files().iter().filter(|name| is_joined(name)).try_for_each(|name| self.push_journal(name))?;
            let writer = Store::open(&self.root)?.write(|| ())?;
            let mut link = read_link(&self.root)?;
            self.push_design(&mut link)?;
            self.upload(writer.store(), link)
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

    fn write_link(&self, link: &Link) -> Result<()> {
        replace_file(&self.root.join(LINK), serde_json::to_vec(link)?)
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

    fn upload(&self, store: &Store, mut link: Link) -> Result<()> {
        let manifest = store.manifest();
        if (Manifest { published: link.shared.published, ..manifest.clone() }) == link.shared {
            return Ok(());
        }
        let name = |(folder, file): (Folder, &str)| format!("{folder}/{file}");
        transfer(manifest.files_not_in(&link.shared).map(|file| self.send(name(file))))?;
        link.version = self.replace(MANIFEST, serde_json::to_vec(manifest)?, link.version)?.context(OVERTAKEN)?;
        let replaced = std::mem::replace(&mut link.shared, manifest.clone());
        self.write_link(&link)?;
        if store.verdicts_file().exists() {
            block_on(self.send("verdicts/current.parquet".into()))?;
        }
        let delete = async |file| Ok(self.bucket.delete(&self.object(&name(file))).await?);
        transfer(replaced.files_not_in(manifest).map(delete))
    }

    async fn send(&self, name: String) -> Result<()> {
        let mut object = BufWriter::new(self.bucket.clone(), self.object(&name));
        tokio::io::copy(&mut tokio::fs::File::open(self.root.join(&name)).await?, &mut object).await?;
        Ok(object.shutdown().await?)
    }

    /// The names of the files in the store's root and in `decisions/`.
    fn loose_files(&self) -> Vec<String> {
        let names = |folder: &'static str| {
            let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
            let files = entries.filter(|entry| entry.path().is_file());
            files.filter_map(move |entry| Some(format!("{folder}{}", entry.file_name().to_str()?)))
        };
        ["", ANSWERS].into_iter().flat_map(names).sorted().collect()
    }

    fn remote_journals(&self) -> Result<Vec<String>> {
        let listed = block_on(self.bucket.list_with_delimiter(Some(&self.object(ANSWERS))))?.objects;
        let answers = listed.iter().filter_map(|object| Some(format!("{ANSWERS}{}", object.location.filename()?)));
        Ok(answers.chain([LABELS.to_owned()]).filter(|name| is_joined(name)).collect())
    }

    /// Adds the entries that only S3 has. Returns what S3 should hold if it lacks any, and its version.
    fn pull_journal(&self, name: &str) -> Result<Option<(Vec<u8>, Option<String>)>> {
        let (bytes, version) = self.get(name)?.unwrap_or_default();
        let (remote, journal) = (entries::<Box<RawValue>>(&bytes)?, Journal::new(self.root.join(name)));
        if name == LABELS {
            Store::open(&self.root)?.absorb_labels(entries(&bytes)?)?;
        } else {
            journal.absorb(&remote)?;
        }
        let (sent, local): (HashSet<_>, _) = (remote.iter().map(|entry| entry.get()).collect(), journal.read()?);
        let unsent = local.iter().map(|entry| entry.get()).filter(|entry| !sent.contains(entry));
        let unsent: String = unsent.flat_map(|entry| [entry, "\n"]).collect();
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

    /// The draws, their strata and the like. They only make sense together, so they travel as one object.
    fn design_files(&self) -> Vec<String> {
        let is_local = |name: &str| {
            [MANIFEST, LINK].contains(&name)
                || name.starts_with('.')
                || name.ends_with(".lock")
                || name.ends_with(".approved")
        };
        self.loose_files().into_iter().filter(|name| !is_joined(name) && !is_local(name)).collect()
    }

    fn design_stamp(&self) -> Result<Key> {
        let stamp = |name: String| {
            let file = fs::metadata(self.root.join(&name))?;
            anyhow::Ok(format!("{name} {} {:?}", file.len(), file.modified()?))
        };
        self.design_files().into_iter().map(stamp).process_results(|stamps| Key::of(stamps))
    }

    fn pull_design(&self, link: &mut Link) -> Result<()> {
        let version = match block_on(self.bucket.head(&self.object(DESIGN))) {
            Err(Error::NotFound { .. }) => None,
            found => found?.e_tag,
        };
        if version != link.design_version {
            let (archive, version) = self.get(DESIGN)?.unwrap_or_default();
            self.design_files().iter().try_for_each(|name| fs::remove_file(self.root.join(name)))?;
            tar::Archive::new(&archive[..]).unpack(&self.root)?;
            (link.design_version, link.design_stamp) = (version, self.design_stamp()?);
        }
        Ok(())
    }

    fn push_design(&self, link: &mut Link) -> Result<()> {
        let (stamp, files) = (self.design_stamp()?, self.design_files());
        if stamp == link.design_stamp || (files.is_empty() && link.design_version.is_none()) {
            return Ok(());
        }
        let mut archive = tar::Builder::new(Vec::new());
        files.iter().try_for_each(|name| archive.append_path_with_name(self.root.join(name), name))?;
        let version = self.replace(DESIGN, archive.into_inner()?, link.design_version.clone())?.context(OVERTAKEN)?;
        (link.design_version, link.design_stamp) = (version, stamp);
        self.write_link(link)
    }
}

fn read_link(root: &Path) -> Result<Link> {
    Ok(serde_json::from_slice(&fs::read(root.join(LINK))?)?)
}

/// Whether a file is a journal whose entries stand alone, so that two machines' can be joined.
fn is_joined(name: &str) -> bool {
    name == LABELS || (name.starts_with(ANSWERS) && name.ends_with(".jsonl"))
}

fn entries<T: DeserializeOwned>(lines: &[u8]) -> serde_json::Result<Vec<T>> {
    serde_json::Deserializer::from_slice(lines).into_iter().collect()
}

fn transfer(requests: impl Iterator<Item = impl Future<Output = Result<()>>>) -> Result<()> {
    block_on(stream::iter(requests).buffer_unordered(TRANSFERS_AT_ONCE).try_collect())
}
