//! Takes in a request's body, within the limits on its size and on memory in flight.

use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap};
use leeway::config::GatewayConfig;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::block_in_place;
use tokio::time::timeout;

use crate::SetupError;
use crate::refusal::Refusal;

/// Memory in flight is counted in units of this many bytes.
const UNIT: usize = 1 << 10;
/// How long a refused body is read and thrown away, so that its sender gets to see the refusal.
pub(crate) const LINGER: Duration = Duration::from_secs(5);
/// How much is decompressed between two checks of the limits.
const STEP: usize = 1 << 20;

pub(crate) struct Intake {
    max_body: usize,
    in_flight: Semaphore,
    idle_timeout: Duration,
}

/// A body, and its claim on the memory in flight.
pub(crate) struct Received<'a> {
    /// As the client sent it.
    pub raw: Bytes,
    /// Decompressed, or why it could not be.
    pub plain: Result<Bytes, &'static str>,
    _claims: [Claim<'a>; 2],
}

struct Claim<'a> {
    intake: &'a Intake,
    permit: Option<SemaphorePermit<'a>>,
}

impl Intake {
    pub fn new(config: &GatewayConfig, idle_timeout: Duration) -> Result<Self, SetupError> {
        if config.max_in_flight_mb < config.max_body_mb {
            return Err(SetupError::InFlight);
        }
        let bytes = |mb: std::num::NonZeroU32| (mb.get() as usize).saturating_mul(1 << 20);
        let in_flight = Semaphore::new(bytes(config.max_in_flight_mb) / UNIT);
        Ok(Self { max_body: bytes(config.max_body_mb), in_flight, idle_timeout })
    }

    pub async fn receive(
        &self,
        headers: &HeaderMap,
        mut body: Incoming,
    ) -> Result<Received<'_>, Refusal> {
        let mut claims = [(); 2].map(|()| Claim { intake: self, permit: None });
        let raw = match self.read(&mut body, &mut claims[0]).await {
            Ok(raw) => raw,
            Err(refusal) => {
                tokio::spawn(timeout(LINGER, async move {
                    while let Some(Ok(_)) = body.frame().await {}
                }));
                return Err(refusal);
            }
        };
        let encoding =
            headers.get(header::CONTENT_ENCODING).map(|e| e.as_bytes().to_ascii_lowercase());
        let claim = &mut claims[1];
        let plain = match encoding.as_deref() {
            None | Some(b"identity") => Ok(raw.clone()),
            Some(b"gzip" | b"x-gzip") => {
                inflate(flate2::bufread::MultiGzDecoder::new(&raw[..]), claim)?
            }
            Some(b"zstd") => match zstd::Decoder::with_buffer(&raw[..]) {
                Ok(decoder) => inflate(decoder, claim)?,
                Err(_) => Err("its compression is damaged"),
            },
            Some(_) => Err("its content-encoding is neither gzip nor zstd"),
        };
        Ok(Received { raw, plain, _claims: claims })
    }

    async fn read(&self, body: &mut Incoming, claim: &mut Claim<'_>) -> Result<Bytes, Refusal> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        claim.cover(announced)?;
        let mut raw = Vec::with_capacity(announced);
        while !body.is_end_stream() {
            let frame =
                timeout(self.idle_timeout, body.frame()).await.map_err(|_| Refusal::Incomplete)?;
            let Some(frame) = frame else { break };
            if let Some(data) = frame.map_err(|_| Refusal::Incomplete)?.data_ref() {
                claim.cover(raw.len() + data.len())?;
                raw.extend_from_slice(data);
            }
        }
        Ok(raw.into())
    }
}

impl Claim<'_> {
    /// Grows the claim to `bytes`.
    fn cover(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes > self.intake.max_body {
            return Err(Refusal::TooLarge(self.intake.max_body >> 20));
        }
        let held = self.permit.as_ref().map_or(0, SemaphorePermit::num_permits);
        let more = u32::try_from(bytes.div_ceil(UNIT).saturating_sub(held)).unwrap_or(u32::MAX);
        let more = self.intake.in_flight.try_acquire_many(more).map_err(|_| Refusal::Busy)?;
        match &mut self.permit {
            Some(permit) => permit.merge(more),
            None => self.permit = Some(more),
        }
        Ok(())
    }
}

/// The outer error refuses the request. The inner one forwards it unread.
fn inflate(
    mut decoder: impl Read,
    claim: &mut Claim<'_>,
) -> Result<Result<Bytes, &'static str>, Refusal> {
    let mut plain = Vec::new();
    loop {
        // A large body would hold up the other streams on this thread.
        let is_large = plain.len() >= STEP;
        let mut step = || decoder.by_ref().take(STEP as u64).read_to_end(&mut plain);
        match if is_large { block_in_place(step) } else { step() } {
            Ok(0) => return Ok(Ok(plain.into())),
            Ok(_) => claim.cover(plain.len())?,
            Err(_) => return Ok(Err("its compression is damaged")),
        }
    }
}
