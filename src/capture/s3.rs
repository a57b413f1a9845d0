//! `s3://` addresses, set up from the usual `AWS_*` variables.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

use crate::bail_usage;
use crate::model::Key;

/// The bucket of `s3://BUCKET/PREFIX`, and the prefix in it.
pub fn open(url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let (bucket, prefix) = split(url);
    let (false, Ok(prefix)) = (bucket.is_empty(), Path::parse(prefix)) else {
        bail_usage!("{url} is not an address of the form s3://BUCKET/PREFIX");
    };
    let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    // Whoever names an http:// endpoint means it.
    let plain = builder.get_config_value(&AmazonS3ConfigKey::Endpoint).is_some_and(|url| url.starts_with("http://"));
    let builder = builder.with_allow_http(plain).with_retry(RetryConfig { max_retries: 5, ..RetryConfig::default() });
    // The default of 30 seconds covers the whole download, which is too short for a large archive.
    let builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "1h");
    Ok((Arc::new(builder.build().with_context(|| format!("cannot open {url}"))?), prefix))
}

/// Waits for a request to an object store.
pub fn block_on<T>(request: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads can be started"));
    RUNTIME.block_on(request)
}

fn split(url: &str) -> (&str, &str) {
    let address = url.strip_prefix("s3://").unwrap_or_default();
    address.split_once('/').unwrap_or((address, ""))
}

pub(super) struct Object {
    store: Arc<dyn ObjectStore>,
    bucket: Arc<str>,
    meta: ObjectMeta,
}

/// The objects under a prefix, or else the one with that name.
pub(super) fn list(url: &str) -> Result<Vec<Object>> {
    let ((store, prefix), bucket) = (open(url)?, Arc::<str>::from(split(url).0));
    let listed = block_on(store.list(Some(&prefix)).try_collect::<Vec<_>>());
    let mut metas = listed.with_context(|| format!("cannot list {url}; check AWS_REGION and the AWS_* credentials"))?;
    if metas.is_empty() && prefix.filename().is_some() {
        metas.push(block_on(store.head(&prefix)).with_context(|| format!("nothing is at {url}"))?);
    }
    let object = |meta| Object { store: Arc::clone(&store), bucket: Arc::clone(&bucket), meta };
    Ok(metas.into_iter().filter(|meta| meta.size > 0).map(object).collect())
}

impl Object {
    pub fn url(&self) -> String {
        format!("s3://{}/{}", self.bucket, self.meta.location)
    }

    pub fn size(&self) -> u64 {
        self.meta.size
    }

    pub fn version(&self) -> Key {
        Key::of(&self.meta.e_tag).then(self.meta.last_modified.timestamp().to_le_bytes())
    }

    pub fn open(&self) -> io::Result<impl Read> {
        let stream = block_on(self.store.get(&self.meta.location))?.into_stream().fuse().boxed();
        Ok(Download { stream, chunk: Bytes::new() })
    }
}

struct Download {
    stream: BoxStream<'static, object_store::Result<Bytes>>,
    chunk: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(chunk) = block_on(self.stream.try_next())? else { break };
            self.chunk = chunk;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
