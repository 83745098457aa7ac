//! A bucket, shared by workers that have no database.
//!
//! `If-Match` and `If-None-Match` decide each race, and the `Date` of the server's replies is the clock.

mod address;
mod settings;
mod transport;

use std::pin::pin;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, S3ConditionalPut};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion};

pub(crate) use self::address::SCHEME;
use self::address::Url;
use self::transport::Transport;
use crate::Fault;
use crate::objects::{Backend, Folder, Key, Listed, Moment, Object, Swap, Tag, Trouble, Tuning};

/// The most names that S3 lists, or deletes, in one request.
const PAGE: usize = 1_000;

struct Bucket {
    s3: AmazonS3,
    prefix: String,
    transport: Transport,
}

impl Bucket {
    fn new(url: &Url) -> Result<Self, Trouble> {
        let transport = Transport::default();
        let builder =
            settings::builder(url).map_err(|why| Trouble::lasting(Fault::Unavailable, why))?;
        let builder = builder
            .with_bucket_name(&url.bucket)
            .with_conditional_put(S3ConditionalPut::ETagMatch)
            .with_http_connector(transport.clone())
            // A write that it repeated unseen could fail its condition, and pass for one never made.
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        Ok(Self { s3: builder.build()?, prefix: url.prefix.clone(), transport })
    }

    fn path(&self, folder: &Folder, name: &str) -> Result<Path, Error> {
        Ok(Path::parse(format!("{}{folder}/{name}", self.prefix))?)
    }

    /// Gives the new tag, or nothing if the condition does not hold.
    fn put_if(
        &self,
        path: &Path,
        expected: Option<&Tag>,
        bytes: Bytes,
    ) -> Result<Option<Tag>, Error> {
        let update = |tag: &Tag| UpdateVersion { e_tag: Some(tag.0.clone()), version: None };
        let mode = expected.map(update).map_or(PutMode::Create, PutMode::Update);
        match wait(self.s3.put_opts(path, bytes.into(), mode.into())) {
            Ok(written) => Ok(Some(Tag(written.e_tag.unwrap_or_default()))),
            // 412, or the 409 with which S3 answers one of two writes that overlap.
            Err(Error::Precondition { .. } | Error::AlreadyExists { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Backend for Bucket {
    fn tuning(&self) -> Tuning {
        Tuning { tail_bytes: 32 << 10, at_once: 16, page: PAGE }
    }

    /// A server that ignored either condition would let two workers both begin a payment.
    fn check(&self) -> Result<(), Trouble> {
        let probe = self.path(&Folder::Format, "probe")?;
        let is_taken = |expected| self.put_if(&probe, expected, "\n".into()).map(|it| it.is_some());
        let wrong = Tag(format!("\"{:032x}\"", 0));
        let ignores_conditions = || -> Result<bool, Error> {
            // On a new store, the first write makes the object.
            Ok((is_taken(None)? && is_taken(None)?) || is_taken(Some(&wrong))?)
        };
        match ignores_conditions() {
            // Credentials that may only read can do no harm.
            Ok(false) | Err(Error::PermissionDenied { .. }) => Ok(()),
            Ok(true) => Err(Trouble::lasting(
                Fault::Unavailable,
                "its server ignores the conditions of a write (If-Match or If-None-Match), so two \
                 workers could both make one call; use AWS S3, or a server that keeps them",
            )),
            Err(error) => Err(error.into()),
        }
    }

    fn get(&self, key: &Key) -> Result<Object, Trouble> {
        let found = match wait(self.s3.get(&self.path(&key.folder, &key.name)?)) {
            // A bucket that is gone has the same status, and must not pass for an empty one.
            Err(error @ Error::NotFound { .. }) if !error.to_string().contains("NoSuchBucket") => {
                return Ok(Object::default());
            }
            found => found?,
        };
        Ok(Object { tag: found.meta.e_tag.clone().map(Tag), bytes: wait(found.bytes())? })
    }

    fn list(&self, folder: &Folder, after: &str, limit: usize) -> Result<Vec<Listed>, Trouble> {
        let prefix = format!("{}{folder}/", self.prefix);
        let mut options = PaginatedListOptions {
            offset: (!after.is_empty()).then(|| format!("{prefix}{after}")),
            max_keys: Some(limit),
            ..PaginatedListOptions::default()
        };
        let mut listed = Vec::new();
        loop {
            let page = wait(self.s3.list_paginated(Some(&prefix), options.clone()))?;
            listed.extend(page.result.objects.into_iter().filter(|it| it.size > 0).filter_map(
                |it| Some(Listed { name: it.location.filename()?.into(), tag: it.e_tag.map(Tag) }),
            ));
            options.page_token = page.page_token;
            if options.page_token.is_none() || listed.len() >= limit {
                listed.truncate(limit);
                return Ok(listed);
            }
        }
    }

    fn put(&self, key: &Key, bytes: Bytes) -> Result<(), Trouble> {
        wait(self.s3.put(&self.path(&key.folder, &key.name)?, bytes.into()))?;
        Ok(())
    }

    /// An object that it removes stays, with no bytes. Not every server has a conditional delete, and
    /// a plain one that arrived late would take the ledger that was started under that id since.
    fn swap(&self, swap: &Swap) -> Result<Option<Object>, Trouble> {
        self.put_ahead(swap)?;
        let path = self.path(&swap.key.folder, &swap.key.name)?;
        let tag = self.put_if(&path, swap.expected, swap.bytes.clone())?;
        Ok(tag.map(|tag| Object { bytes: swap.bytes.clone(), tag: Some(tag) }))
    }

    fn delete(&self, folder: &Folder, names: &[String]) -> Result<(), Trouble> {
        let paths = Vec::from_iter(names.iter().map(|name| self.path(folder, name)));
        wait(self.s3.delete_stream(stream::iter(paths).boxed()).try_for_each(async |_| Ok(())))?;
        Ok(())
    }

    fn now(&self) -> Moment {
        self.transport.clock.now()
    }
}

/// Runs a request on this thread. The thread may be a runtime's, whose budget must not hold it up.
fn wait<T>(request: impl Future<Output = T>) -> T {
    pollster::block_on(pin!(tokio::task::coop::unconstrained(request)))
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        match error {
            // The instance's metadata is the last place that is asked.
            Error::Generic { .. } if error.to_string().contains("/latest/api/token") => {
                Self::lasting(Fault::Unavailable, settings::NO_CREDENTIALS)
            }
            Error::Generic { .. } => Self::passing(error),
            _ => Self::lasting(Fault::Unavailable, error),
        }
    }
}
