//! Webhooks: JSON that is signed as Standard Webhooks lays down, or a message for Slack.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use leeway::ReviewId;
use leeway::config::{WebhookConfig, WebhookFormat};
use leeway::ledger::Event;
use leeway::reviews::{Question, Requirement};
use ring::hmac;
use serde_json::{Value, json};

use super::subject::{Change, Subject, name_of};
use super::{Alert, AlertEndpoint, Recipient};
use crate::mirror::ReviewKind;
use crate::slack::blocks;
use crate::{SetupError, pages};

/// The least that Standard Webhooks allows.
const SHORTEST_KEY_BYTES: usize = 24;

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
        let variable =
            |setting, variable| crate::secret(&format!("webhook `{name}`"), setting, variable);
        let url = variable("url_env", &config.url_env)?;
        let endpoint = AlertEndpoint::new(&url, &format!("the URL of webhook `{name}`"))?;
        let key = match &config.secret_env {
            None if config.format == WebhookFormat::Json => {
                return Err(invalid("needs `secret_env`"));
            }
            None => None,
            Some(name) => {
                let secret = variable("secret_env", name)?;
                let bytes = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).ok();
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
    fn wants(&self, event: &Event) -> bool {
        match event {
            Event::AlarmRaised(alarm) => self.config.alarms && alarm.level >= self.config.level,
            Event::ReviewOpened { .. } | Event::ReviewEscalated { .. } => self.config.reviews,
            _ => self.config.decisions,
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
    let subject = &alert.subject;
    let mut data = json!({"run": alert.run, "text": subject.headline(), "url": alert.link});
    match subject {
        Subject::Alarm(alarm) => data["alarm"] = json!(alarm),
        Subject::Review(id, question) => data["review"] = outline(id, question),
        Subject::Change(review, change) => {
            let mut outline = outline(&review.id, &review.question);
            match change {
                Change::Escalated(role) => outline["escalated_to"] = json!(role),
                Change::Decided(ruling) => {
                    outline["decision"] = json!(name_of(&ruling.decision));
                    outline["by"] = json!(ruling.by);
                    outline["channel"] = json!(ruling.channel);
                    outline["approved_by"] = review.approved_by.iter().map(|it| &*it.by).collect();
                }
                Change::Expired => {
                    let rejects = review.approval().is_some_and(|it| it.rejects_on_expiry);
                    outline["rejected"] = json!(rejects);
                }
            }
            data["review"] = outline;
        }
    }
    json!({"type": subject.name(), "timestamp": pages::instant(alert.at), "data": data})
}

fn outline(id: &ReviewId, question: &Question) -> Value {
    let kind = ReviewKind::of(question);
    let requirements = match question {
        Question::Approval(approval) => &approval.requirements[..],
        _ => &[],
    };
    let tool = Some(question.tool()).filter(|tool| !tool.is_empty());
    let mut outline = json!({"id": id, "kind": kind, "tool": tool});
    if !requirements.is_empty() {
        let brief = |it: &Requirement| {
            let role = it.role.as_ref().map(|role| &role.name);
            json!({"rule": it.rule, "role": role, "people": it.people})
        };
        outline["needs"] = requirements.iter().map(brief).collect();
    }
    outline
}

fn slack(alert: &Alert) -> Value {
    let (title, action) = match &alert.subject {
        Subject::Alarm(alarm) if alarm.observed => {
            ("Leeway observed an alarm, and did not act".into(), "See the run")
        }
        Subject::Alarm(alarm) => {
            (format!("Leeway raised an alarm: {}", alarm.level), "See the run")
        }
        Subject::Review(..) | Subject::Change(_, Change::Escalated(_)) => {
            ("Leeway needs a person".into(), "Open the review")
        }
        Subject::Change(_, Change::Decided(_)) => ("A review was decided".into(), "See the review"),
        Subject::Change(_, Change::Expired) => ("A review has expired".into(), "See the review"),
    };
    json!({
        "text": title,
        "unfurl_links": false,
        "blocks": [
            blocks::heading(&title, alert.link.as_deref(), action),
            blocks::brief(&alert.subject.headline()),
            blocks::aside(&format!("Run {}", alert.run)),
        ],
    })
}
