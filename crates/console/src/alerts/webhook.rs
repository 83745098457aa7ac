//! Webhooks: JSON that is signed as Standard Webhooks lays down, or a message for Slack.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use leeway::config::{WebhookConfig, WebhookFormat};
use leeway::reviews::Question;
use ring::hmac;
use serde_json::{Value, json};

use super::{Alert, AlertEndpoint, Recipient, Subject};
use crate::{SetupError, pages};

/// The least that Standard Webhooks allows.
const SHORTEST_KEY_BYTES: usize = 24;
/// Slack refuses a section of more than 3,000 characters, and an escape takes up to five.
const SLACK_CHARS: usize = 580;

pub(super) struct Webhook {
    config: WebhookConfig,
    endpoint: AlertEndpoint,
    key: Option<hmac::Key>,
}

impl Webhook {
    pub fn new(name: &str, config: &WebhookConfig) -> Result<Self, SetupError> {
        let invalid = |why: &str| SetupError::Setting(format!("webhook `{name}` {why}"));
        if !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            return Err(invalid("must have a name of letters, digits, `-`, `_` and `.`"));
        }
        // The name is not quoted, in case the secret itself was written in its place.
        let variable = |setting: &str, variable: &str| {
            let unset =
                || invalid(&format!("needs the variable that its `{setting}` names to be set"));
            std::env::var(variable).map_err(|_| unset())
        };
        let url = variable("url_env", &config.url_env)?;
        let endpoint = AlertEndpoint::new(&url, &format!("the URL of webhook `{name}`"))?;
        let key = match &config.secret_env {
            None if config.format == WebhookFormat::Json => {
                return Err(invalid("needs `secret_env`"));
            }
            None => None,
            Some(name) => {
                let secret = variable("secret_env", name)?;
                let bytes = BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok();
                let bytes = bytes.filter(|bytes| bytes.len() >= SHORTEST_KEY_BYTES).ok_or_else(|| {
                    invalid("needs a secret of 24 bytes or more in base64: try `openssl rand -base64 32`")
                })?;
                Some(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
            }
        };
        Ok(Self { config: config.clone(), endpoint, key })
    }
}

impl Recipient for Webhook {
    fn wants(&self, alert: &Alert) -> bool {
        match &alert.subject {
            Subject::Alarm(alarm) => self.config.alarms && alarm.level >= self.config.level,
            Subject::Review(..) => self.config.reviews,
        }
    }

    fn send(&self, alert: &Alert) -> Result<(), String> {
        let body =
            if self.config.format == WebhookFormat::Slack { slack(alert) } else { plain(alert) };
        let sent_at = (leeway::now().0 / 1000).to_string();
        let mut headers = vec![("webhook-id".into(), alert.id.clone())];
        if let Some(key) = &self.key {
            let tag = hmac::sign(key, format!("{}.{sent_at}.{body}", alert.id).as_bytes());
            headers
                .push(("webhook-signature".into(), format!("v1,{}", BASE64_STANDARD.encode(tag))));
        }
        headers.push(("webhook-timestamp".into(), sent_at));
        self.endpoint.post(&headers, &body)
    }
}

fn plain(alert: &Alert) -> Value {
    let mut data = json!({"run": alert.run, "text": alert.headline(), "url": alert.link});
    match &alert.subject {
        Subject::Alarm(alarm) => data["alarm"] = json!(alarm),
        Subject::Review(id, question) => {
            let kind = match **question {
                Question::Approval(_) => "approval",
                Question::UnknownOutcome { .. } => "unknown_outcome",
                Question::Diverged { .. } => "diverged",
                Question::Drift(_) => "drift",
                _ => "other",
            };
            let tool = Some(question.tool()).filter(|tool| !tool.is_empty());
            data["review"] = json!({"id": id, "kind": kind, "tool": tool});
        }
    }
    json!({"type": alert.name(), "timestamp": pages::instant(alert.at), "data": data})
}

/// All that comes from a run goes in `plain_text`, where Slack makes no link, mention or markup.
fn slack(alert: &Alert) -> Value {
    let (title, action) = match &alert.subject {
        Subject::Alarm(alarm) => {
            (format!("Leeway raised an alarm: {}", alarm.level), "See the run")
        }
        Subject::Review(..) => ("Leeway needs a person".into(), "Open the review"),
    };
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let quoted = |text: &str| {
        let text: String = text.chars().take(SLACK_CHARS).collect();
        json!({"type": "plain_text", "text": escaped(&text), "emoji": false})
    };
    let link = alert.link.as_ref().map(|link| format!("  <{}|{action}>", escaped(link)));
    let heading = format!("*{title}*{}", link.unwrap_or_default());
    json!({
        "text": title,
        "unfurl_links": false,
        "blocks": [
            {"type": "section", "text": {"type": "mrkdwn", "text": heading, "verbatim": true}},
            {"type": "section", "text": quoted(&alert.headline())},
            {"type": "context", "elements": [quoted(&format!("Run {}", alert.run))]},
        ],
    })
}
