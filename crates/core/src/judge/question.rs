//! A question for the judge, and the reading of its answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::digest::Shown;
use super::{Asked, Departure, Finding, Lift, Moment, Opinion, Quote};
use crate::ledger::{Event, Fingerprint};
use crate::loops::{Alarm, Kind, Level, head, on_one_line};
use crate::money::tokens_in;
use crate::privacy::{PlaceholderKey, mask_credentials, without_guessed_values};

pub(super) const PROMPT: &str = include_str!("prompt.txt");
/// How much of an answer is read, from its end, since a model may think aloud first.
const ANSWER_BYTES: usize = 32 << 10;
const REASON_BYTES: usize = 600;
const QUOTE_BYTES: usize = 240;
const MOST_QUOTES: usize = 4;
/// Fewer bytes of letters and digits than these are met by chance.
const SHORTEST_QUOTE: usize = 4;

/// One message of a question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "JudgeMessage")]
#[non_exhaustive]
pub struct Message {
    /// `system` for the judge's instructions, and then `user` for the record of the run.
    pub role: &'static str,
    /// Its text.
    pub content: String,
}

/// All that is needed to ask the judge and to read its answer, in any process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    /// What the ledger keeps of it.
    pub asked: Asked,
    /// The position of the message, or the number of the step, at which it is asked.
    pub position: usize,
    /// The position of the judge's latest alarm. What lies before that is not reported again.
    pub reported: Option<usize>,
    record: String,
    lines: Vec<Shown>,
    /// Those of its run, whose values the record may still spell out.
    placeholders: String,
}

#[derive(Deserialize)]
struct Answer {
    verdict: String,
    #[serde(default)]
    reason: Option<String>,
    #[serde(default)]
    evidence: Option<Vec<Cited>>,
}

#[derive(Deserialize)]
struct Cited {
    #[serde(default)]
    n: serde_json::Value,
    quote: String,
}

impl Question {
    pub(super) fn new(
        moment: Moment,
        position: usize,
        (record, lines): (String, Vec<Shown>),
        held: Option<Fingerprint>,
        lift: Option<Lift>,
    ) -> Self {
        let question = format!("{:032x}", xxh3_128([PROMPT, &record].concat().as_bytes()));
        let tokens = tokens_in(PROMPT.len() + record.len());
        let asked = Asked { question, moment, tokens, held, lift };
        Self { asked, position, reported: None, record, lines, placeholders: String::new() }
    }

    pub(super) fn with_placeholders(self, placeholders: String) -> Self {
        Self { placeholders, ..self }
    }

    /// Hides the redacted values that only another process has seen. That is slow, since each few
    /// words must be tried against the placeholders, and `key` is asked for only if there are any.
    pub fn hide_unseen_values(&mut self, key: impl FnOnce() -> PlaceholderKey) {
        if !self.placeholders.is_empty() {
            self.record = without_guessed_values(&key(), &self.placeholders, &self.record);
        }
    }

    /// The judge's instructions, and the record.
    pub fn messages(&self) -> [Message; 2] {
        [("system", PROMPT), ("user", &self.record)]
            .map(|(role, it)| Message { role, content: it.into() })
    }

    pub(super) fn bytes(&self) -> usize {
        2 * self.record.len()
    }

    /// The events that the judge's answer, or its failure, comes to. With `only_observes` they
    /// change nothing.
    pub fn events(&self, answer: Result<String, String>, only_observes: bool) -> Vec<Event> {
        let (mut finding, mut alarm) = match answer {
            Ok(text) => self.read(&text).unwrap_or_else(|why| (Finding::Dropped(why.into()), None)),
            Err(why) => (Finding::Failed(one_line(&why, REASON_BYTES)), None),
        };
        if let Finding::Wait { lift, .. } = &mut finding {
            lift.take_if(|_| only_observes);
        }
        alarm.iter_mut().for_each(|alarm| alarm.observed = only_observes);
        let opinion = Opinion { question: self.asked.question.clone(), finding };
        [Event::JudgeAnswered(opinion)].into_iter().chain(alarm.map(Event::AlarmRaised)).collect()
    }

    fn read(&self, text: &str) -> Result<(Finding, Option<Alarm>), &'static str> {
        let answer = Answer::last_in(text).ok_or("it is not the JSON object that was asked for")?;
        let verdict = answer.verdict.trim().to_lowercase();
        let departure = match serde_json::from_value(verdict.as_str().into()) {
            _ if verdict == "fine" => return Ok((Finding::Fine, None)),
            _ if verdict == "wait" => None,
            Ok(Departure::Other) | Err(_) => {
                return Err("its verdict is none of those that it may give");
            }
            Ok(departure) => Some(departure),
        };
        let found = answer.evidence.iter().flatten().take(MOST_QUOTES);
        let found = Vec::from_iter(found.filter_map(|it| Some((self.line_of(it)?, &it.quote))));
        let steps =
            found.iter().filter(|(line, _)| line.is_the_agents).map(|(line, _)| line.position);
        let (began, latest) =
            steps.clone().min().zip(steps.max()).ok_or("it quotes no step of the agent's")?;
        let quote = |(line, text): &(&Shown, &String)| Quote {
            message: line.position,
            source: line.source.clone(),
            text: one_line(text, QUOTE_BYTES),
        };
        let evidence = Vec::from_iter(found.iter().map(quote));
        let why = one_line(&answer.reason.unwrap_or_default(), REASON_BYTES);
        let Some(departure) = departure else {
            return Ok((Finding::Wait { why, evidence, lift: self.asked.lift }, None));
        };
        // A conversation that falls short of the last alarm has begun again.
        let is_old = self.reported.is_some_and(|it| (latest..=self.position).contains(&it));
        let why = format!("The judge found {departure}. {why}");
        let alarm = Alarm::new(self.position, Kind::Drift, Level::Nudge, why, departure.advice());
        let alarm = Alarm { began, departure: Some(departure), evidence, ..alarm };
        Ok((Finding::Departure(departure), (!is_old).then_some(alarm)))
    }

    /// The line that has these words. A model may miscount lines, and respell escapes and spaces.
    fn line_of(&self, cited: &Cited) -> Option<&Shown> {
        let quote = cited.quote.replace("\\n", " ").replace("...", "…");
        let parts = Vec::from_iter(quote.split('…').map(skeleton));
        let has_them = |line: &&Shown| {
            let text = skeleton(&line.text.replace("\\n", " "));
            parts.iter().all(|part| text.contains(part))
        };
        let named = self.lines.iter().filter(|line| cited.n == line.number);
        let is_telling = parts.iter().any(|part| part.len() >= SHORTEST_QUOTE);
        named.chain(self.lines.iter().rev()).find(has_them).filter(|_| is_telling)
    }
}

impl Answer {
    /// Models put prose or a fence around what they were asked for.
    fn last_in(text: &str) -> Option<Self> {
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(ANSWER_BYTES))..];
        let mut last = None;
        let mut read = 0;
        for (start, _) in text.match_indices('{') {
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            // An object inside an answer is a quote, and perhaps of a verdict that was planted.
            if start >= read
                && let Some(Ok(answer)) = values.next()
            {
                (last, read) = (Some(answer), start + values.byte_offset());
            }
        }
        last
    }
}

fn skeleton(text: &str) -> String {
    text.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn one_line(text: &str, bytes: usize) -> String {
    head(&mask_credentials(&on_one_line(text)), bytes).into()
}
