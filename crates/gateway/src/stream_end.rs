//! Follows a streamed reply to its end, through any compression, and leaves its bytes as they are.

use std::io::Write;

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::header::{self, HeaderMap};
use leeway_formats::{Dialect, StreamEnding};
use serde_json::Value;

pub(crate) enum StreamEnd {
    Plain(StreamEnding),
    Gzip(Box<MultiGzDecoder<StreamEnding>>),
    Deflate(Box<ZlibDecoder<StreamEnding>>),
    Zstd(Box<zstd::stream::write::Decoder<'static, StreamEnding>>),
    /// Its compression is unknown, or damaged, which the client will find for itself.
    Unread,
}

pub(crate) fn is_stream(dialect: &Dialect, headers: &HeaderMap) -> bool {
    let name = dialect.stream_type.as_bytes();
    let start = headers.get(header::CONTENT_TYPE).and_then(|it| it.as_bytes().get(..name.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(name))
}

impl StreamEnd {
    pub fn new(dialect: &'static Dialect, headers: &HeaderMap) -> Self {
        let ending = StreamEnding::new(dialect);
        let encoding =
            headers.get(header::CONTENT_ENCODING).map(|it| it.as_bytes().to_ascii_lowercase());
        match encoding.as_deref() {
            None | Some(b"identity") => Self::Plain(ending),
            Some(b"gzip" | b"x-gzip") => Self::Gzip(MultiGzDecoder::new(ending).into()),
            Some(b"deflate") => Self::Deflate(ZlibDecoder::new(ending).into()),
            Some(b"zstd") => zstd::stream::write::Decoder::new(ending)
                .map_or(Self::Unread, |decoder| Self::Zstd(decoder.into())),
            Some(_) => Self::Unread,
        }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let reader: &mut dyn Write = match self {
            Self::Plain(ending) => ending,
            Self::Gzip(decoder) => decoder,
            Self::Deflate(decoder) => decoder,
            Self::Zstd(decoder) => decoder,
            Self::Unread => return,
        };
        if reader.write_all(chunk).and_then(|()| reader.flush()).is_err() {
            *self = Self::Unread;
        }
    }

    pub fn is_whole(&self) -> bool {
        match self {
            Self::Plain(ending) => ending.is_whole(),
            Self::Gzip(decoder) => decoder.get_ref().is_whole(),
            Self::Deflate(decoder) => decoder.get_ref().is_whole(),
            Self::Zstd(decoder) => decoder.get_ref().is_whole(),
            Self::Unread => true,
        }
    }

    /// Nothing can be added to a compressed stream.
    pub fn error_event(&self, error: Value) -> Option<Vec<u8>> {
        match self {
            Self::Plain(ending) => ending.error_event(error),
            Self::Gzip(_) | Self::Deflate(_) | Self::Zstd(_) | Self::Unread => None,
        }
    }
}
