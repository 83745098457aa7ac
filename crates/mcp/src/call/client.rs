//! The client's side of one call: its latest request, and the ways to answer it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use leeway::Notes;
use serde_json::{Value, json};

use super::holder::TicketHolder;
use super::result::ToolResult;
use super::{CallRequest, Parked};
use crate::message::RpcMessage;
use crate::proxy::ProxyState;
use crate::router::{Mail, ReservedId};

/// How long the client's user may take over a form.
pub(super) const FORM_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// How often a call that is held checks whether it may go on.
pub(super) const POLL: Duration = Duration::from_millis(100);
/// How often the client is told what such a call waits for.
pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct ClientCall {
    pub proxy: Arc<ProxyState>,
    pub request: CallRequest,
    /// None once the request is answered or cancelled.
    pub reserved: Option<ReservedId>,
    pub holder: Arc<TicketHolder>,
    pub mail: Receiver<Mail>,
    pub output_schema: Option<Arc<Value>>,
    pub progress_sent: u32,
}

impl Drop for ClientCall {
    fn drop(&mut self) {
        self.proxy.calls.running.fetch_sub(1, Ordering::SeqCst);
    }
}

impl ClientCall {
    /// For use only while no answer is awaited, since it drops all other mail.
    pub fn is_cancelled(&self) -> bool {
        self.mail.try_iter().any(|mail| matches!(mail, Mail::Cancelled(_)))
    }

    /// Answers the latest request, unless that needs no answer any more.
    pub fn send(&mut self, answer: &RpcMessage) {
        let Some(reserved) = self.reserved.take() else { return };
        // The client may use the id again as soon as it has the answer.
        drop(reserved);
        if !self.proxy.router.send_to_client(answer) {
            self.holder.give_up(&self.proxy);
        }
    }

    pub fn reply(&mut self, mut result: ToolResult, notes: &Notes) {
        let stated: Option<serde_json::Value> =
            self.request.meta.get("io.modelcontextprotocol/clientInfo");
        let is_claude_code = stated.is_some_and(|it| it["name"] == "claude-code")
            || *self.proxy.client_name.lock() == "claude-code";
        result.annotate(notes, self.output_schema.as_deref(), is_claude_code);
        self.send(&result.into_answer(&self.request));
    }

    /// Says what the call waits for, if the client asked for progress.
    pub fn report_progress(&mut self, message: &str) {
        let Some(token) = self.request.meta.get::<Value>("progressToken") else { return };
        // Progress must rise, and the server's own will follow.
        self.progress_sent += 1;
        let progress = f64::from(self.progress_sent) / 1e9;
        let params = json!({"progressToken": token, "progress": progress, "message": message});
        let notice = RpcMessage::notification("notifications/progress", &params);
        self.proxy.router.send_to_client(&notice);
    }

    /// Tells the model why it gets no result.
    pub fn decline(&mut self, why: &str) {
        self.reply(ToolResult::error(why), &Notes::default());
    }

    /// Sends an `input_required` answer, and waits for the client to repeat the call. Returns the
    /// request that was answered, if it does.
    pub fn park(&mut self, answer: &RpcMessage, state: Option<String>) -> Option<CallRequest> {
        // With no id in the router, it would not hear that the proxy ends.
        let _reserved = self.proxy.router.reserve_new(&self.holder.mailbox);
        let call = self.request.call.clone();
        self.proxy.calls.parked.lock().push(Parked { call, state, holder: self.holder.clone() });
        self.send(answer);

        let deadline = Instant::now() + FORM_TIMEOUT;
        let mut last = None;
        while !self.proxy.calls.is_closed()
            && !matches!(last, Some(Mail::Retry(..) | Mail::GivenUp))
        {
            let left = deadline.saturating_duration_since(Instant::now());
            let Ok(next) = self.mail.recv_timeout(left) else { break };
            last = Some(next);
        }
        self.proxy.calls.parked.lock().retain(|it| it.holder.ticket != self.holder.ticket);
        // The retry may have come just before the call was taken off the list.
        for mail in last.into_iter().chain(self.mail.try_iter()) {
            if let Mail::Retry(request, reserved) = mail {
                self.reserved = Some(reserved);
                self.progress_sent = 0;
                return Some(std::mem::replace(&mut self.request, *request));
            }
        }
        None
    }
}
