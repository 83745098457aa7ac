//! An `s3://` URL.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::Bucket;
use crate::location::{Address, Scheme};
use crate::{Location, Store, StoreError, objects};

pub(crate) const SCHEME: Scheme = Scheme {
    names: &["s3"],
    example: "s3://bucket/prefix",
    parse: |rest| {
        let url = rest.strip_prefix("//").map(Url::parse).transpose()?;
        Ok(url.map(|url| Location(Arc::new(url))))
    },
};

const OPTIONS: [&str; 3] = ["endpoint", "profile", "region"];

#[derive(Clone)]
pub(super) struct Url {
    pub(super) bucket: String,
    /// Empty, or ending with a slash.
    pub(super) prefix: String,
    /// An access key's id and its secret.
    pub(super) key: Option<(String, String)>,
    pub(super) options: HashMap<&'static str, String>,
}

impl Url {
    /// `url` is what follows the scheme's `//`. No error quotes it.
    fn parse(url: &str) -> Result<Self, String> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        // A secret often has a slash in it, and no bucket's name has a colon.
        let has_key = path.split('/').next().is_some_and(|first| first.contains(':'));
        let (login, path) = path.split_once('@').filter(|_| has_key).unwrap_or(("", path));
        let key = login.split_once(':').map(|(id, secret)| (decode(id), decode(secret)));

        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let is_fit = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
        if bucket.is_empty() || !bucket.chars().all(is_fit) {
            return Err("a bucket's name has only letters, digits, `.`, `-` and `_`; \
                        a server is named by AWS_ENDPOINT_URL or `?endpoint=`"
                .into());
        }
        if bucket.ends_with("--x-s3") {
            return Err(
                "a directory bucket lists its objects in no order; use a general one".into()
            );
        }
        let folders = prefix.split('/').filter(|folder| !folder.is_empty());
        let prefix = String::from_iter(folders.map(|folder| format!("{folder}/")));
        if object_store::path::Path::parse(&prefix).is_err() {
            return Err("a prefix has no control character, and no folder named `.` or `..`".into());
        }

        let mut options = HashMap::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let name = OPTIONS.into_iter().find(|it| it.eq_ignore_ascii_case(name));
            let name = name.filter(|_| !value.is_empty());
            let name = name.ok_or("an S3 URL takes only `endpoint=`, `profile=` and `region=`")?;
            options.insert(name, decode(value));
        }
        Ok(Self { bucket: bucket.into(), prefix, key, options })
    }
}

impl Address for Url {
    fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        let url = self.clone();
        objects::open(self.to_string(), move || Ok(Arc::new(Bucket::new(&url)?)))
    }

    fn url(&self) -> String {
        self.to_string()
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.prefix.trim_end_matches('/'))
    }
}
