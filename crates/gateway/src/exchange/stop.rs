//! Answers a request in the provider's place.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use hyper::Response;
use hyper::header::HeaderValue;
use leeway_formats::{StopCause, StopReply, asks_for_a_summary};

use super::ScreenedRequest;
use crate::Gateway;
use crate::error::GatewayError;
use crate::headers;
use crate::histories::History;
use crate::relay::{Outgoing, own_response};

impl Gateway {
    pub(super) async fn stop(
        &self,
        exchange: ScreenedRequest,
        body: &Bytes,
        cause: StopCause<'_>,
    ) -> Response<Outgoing> {
        let dialect = exchange.screened.dialect;
        // The client would parse the stop's text, or keep it in the place of its whole history.
        let is_an_error = self.stop_as_error
            || (exchange.screened.fields.is_structured && !dialect.has_refusals)
            || exchange.sender.is_marked_aside
            || asks_for_a_summary(dialect, body);
        let mut response = if is_an_error {
            let own = || format!("Leeway stopped this run. {}", cause.words());
            GatewayError::Stopped(self.stop_text.clone().unwrap_or_else(own)).response(dialect)
        } else {
            self.stop_reply(exchange, body, cause).await
        };
        if let Ok(kind) = HeaderValue::try_from(cause.kind()) {
            response.headers_mut().insert(headers::STOP, kind);
        }
        response
    }

    async fn stop_reply(
        &self,
        mut exchange: ScreenedRequest,
        body: &Bytes,
        cause: StopCause<'_>,
    ) -> Response<Outgoing> {
        let now = leeway::now().0 / 1000;
        let unique = self.secret.hash_one(self.stops.fetch_add(1, Ordering::Relaxed));
        let linking = exchange.linking.take();
        let screened = &exchange.screened;
        let stop = StopReply::new(screened.dialect, &screened.fields, cause, now, unique);
        let mut stop = stop.saying(self.stop_text.as_deref());
        if exchange.can_be_continued() {
            let unsent = stop.leave_unsent(exchange.edited(body).as_ref().unwrap_or(body));
            let history = History { conversation: screened.conversation().clone(), unsent };
            let name = self.histories.keep(
                exchange.tenant,
                exchange.continues.clone(),
                stop.id().into(),
                history,
            );
            if let Some(linking) = linking {
                // Without it, another replica goes by the run that the next request names.
                let _ = linking.link(name, None).await;
            }
        }
        let (media_type, body) = stop.render();
        own_response(media_type, body)
    }
}
