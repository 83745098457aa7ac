//! Undoes a reply's compression as it arrives, for whatever reads it.

use std::io::{self, Write};

use brotli_decompressor::DecompressorWriter;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::header::{self, HeaderMap};

const BROTLI_BUFFER: usize = 32 << 10;

/// A reader of plain bytes, behind what their compression needs.
pub(crate) enum Decoding<W: Write> {
    Plain(W),
    Gzip(Box<MultiGzDecoder<W>>),
    Deflate(Box<ZlibDecoder<W>>),
    Zstd(Box<zstd::stream::write::Decoder<'static, W>>),
    Brotli(Box<DecompressorWriter<W>>),
    Unknown(W),
}

pub(crate) fn is_compressed(headers: &HeaderMap) -> bool {
    let encoding = headers.get(header::CONTENT_ENCODING);
    encoding.is_some_and(|name| !name.as_bytes().eq_ignore_ascii_case(b"identity"))
}

impl<W: Write> Decoding<W> {
    pub fn new(headers: &HeaderMap, reader: W) -> Self {
        let encoding =
            headers.get(header::CONTENT_ENCODING).map(|it| it.as_bytes().to_ascii_lowercase());
        match encoding.as_deref() {
            None | Some(b"identity") => Self::Plain(reader),
            Some(b"gzip" | b"x-gzip") => Self::Gzip(MultiGzDecoder::new(reader).into()),
            Some(b"deflate") => Self::Deflate(ZlibDecoder::new(reader).into()),
            Some(b"br") => Self::Brotli(DecompressorWriter::new(reader, BROTLI_BUFFER).into()),
            Some(b"zstd") if let Ok(raw) = zstd::stream::raw::Decoder::new() => {
                Self::Zstd(zstd::stream::write::Decoder::with_decoder(reader, raw).into())
            }
            Some(_) => Self::Unknown(reader),
        }
    }

    pub fn push(&mut self, chunk: &[u8]) -> io::Result<()> {
        let decoder: &mut dyn Write = match self {
            Self::Plain(reader) => reader,
            Self::Gzip(decoder) => decoder,
            Self::Deflate(decoder) => decoder,
            Self::Zstd(decoder) => decoder,
            Self::Brotli(decoder) => decoder,
            Self::Unknown(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        decoder.write_all(chunk).and_then(|()| decoder.flush())
    }

    pub fn reader(&mut self) -> &mut W {
        match self {
            Self::Plain(reader) | Self::Unknown(reader) => reader,
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Deflate(decoder) => decoder.get_mut(),
            Self::Zstd(decoder) => decoder.get_mut(),
            Self::Brotli(decoder) => decoder.get_mut(),
        }
    }
}
