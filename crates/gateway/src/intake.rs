//! Takes in a request's body, within the limits on its size and on memory in flight.

use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap};
use leeway::config::GatewayConfig;
use tokio::task::block_in_place;
use tokio::time::timeout;

use crate::SetupError;
use crate::error::GatewayError;
use crate::in_flight::{BodyMemory, MemoryClaim};

/// How long a refused body is read and thrown away, so that its sender gets to see the error.
pub(crate) const LINGER: Duration = Duration::from_secs(5);
/// How much is decompressed between two checks of the limits.
const STEP: usize = 1 << 20;
/// A buffer grows to this many times what has arrived, and so is seldom copied.
const GROWTH: usize = 4;

pub(crate) struct Intake {
    max_body: usize,
    in_flight: BodyMemory,
    idle_timeout: Duration,
}

/// A body, and its claim on the memory in flight.
pub(crate) struct ReceivedBody<'a> {
    /// As the client sent it.
    pub raw: Bytes,
    /// Decompressed, or why it could not be.
    pub plain: Result<Bytes, &'static str>,
    _claims: [MemoryClaim<'a>; 2],
}

impl Intake {
    pub fn new(config: &GatewayConfig, idle_timeout: Duration) -> Result<Self, SetupError> {
        if config.max_in_flight_mb < config.max_body_mb {
            return Err(SetupError::InFlight);
        }
        let bytes = |mb: std::num::NonZeroU32| (mb.get() as usize).saturating_mul(1 << 20);
        let in_flight = BodyMemory::new(bytes(config.max_in_flight_mb));
        Ok(Self { max_body: bytes(config.max_body_mb), in_flight, idle_timeout })
    }

    pub async fn receive(
        &self,
        headers: &HeaderMap,
        mut body: Incoming,
    ) -> Result<ReceivedBody<'_>, GatewayError> {
        let mut claims = [(); 2].map(|()| self.in_flight.claim());
        let raw = match self.read(&mut body, &mut claims[0]).await {
            Ok(raw) => raw,
            Err(error) => {
                tokio::spawn(timeout(LINGER, async move {
                    while let Some(Ok(_)) = body.frame().await {}
                }));
                return Err(error);
            }
        };
        let encoding =
            headers.get(header::CONTENT_ENCODING).map(|e| e.as_bytes().to_ascii_lowercase());
        let claim = &mut claims[1];
        let plain = match encoding.as_deref() {
            None | Some(b"identity") => Ok(raw.clone()),
            Some(b"gzip" | b"x-gzip") => {
                self.inflate(flate2::bufread::MultiGzDecoder::new(&raw[..]), claim).await?
            }
            Some(b"zstd") => match zstd::Decoder::with_buffer(&raw[..]) {
                Ok(decoder) => self.inflate(decoder, claim).await?,
                Err(_) => Err("its compression is damaged"),
            },
            Some(_) => Err("its content-encoding is neither gzip nor zstd"),
        };
        Ok(ReceivedBody { raw, plain, _claims: claims })
    }

    async fn read(
        &self,
        body: &mut Incoming,
        claim: &mut MemoryClaim<'_>,
    ) -> Result<Bytes, GatewayError> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        self.admit(announced)?;
        let mut raw = Vec::new();
        while !body.is_end_stream() {
            let frame = tokio::select! {
                biased;
                frame = timeout(self.idle_timeout, body.frame()) => frame,
                () = claim.evicted() => return Err(GatewayError::Incomplete),
            };
            let Some(frame) = frame.map_err(|_| GatewayError::Incomplete)? else { break };
            if let Some(data) = frame.map_err(|_| GatewayError::Incomplete)?.data_ref() {
                let length = raw.len() + data.len();
                self.admit(length)?;
                claim.cover(length).await?;
                if length > raw.capacity() && length <= announced {
                    raw.reserve_exact(length.saturating_mul(GROWTH).min(announced) - raw.len());
                }
                raw.extend_from_slice(data);
            }
        }
        claim.settle();
        Ok(raw.into())
    }

    /// The outer error refuses the request. The inner one forwards it unread.
    async fn inflate(
        &self,
        mut decoder: impl Read,
        claim: &mut MemoryClaim<'_>,
    ) -> Result<Result<Bytes, &'static str>, GatewayError> {
        let mut plain = Vec::new();
        loop {
            // A large body would hold up the other streams on this thread.
            let is_large = plain.len() >= STEP;
            let mut step = || decoder.by_ref().take(STEP as u64).read_to_end(&mut plain);
            match if is_large { block_in_place(step) } else { step() } {
                Ok(0) => return Ok(Ok(plain.into())),
                Ok(_) => self.admit(plain.len())?,
                Err(_) => return Ok(Err("its compression is damaged")),
            }
            claim.cover(plain.len()).await?;
        }
    }

    fn admit(&self, bytes: usize) -> Result<(), GatewayError> {
        (bytes <= self.max_body).then_some(()).ok_or(GatewayError::TooLarge(self.max_body >> 20))
    }
}
