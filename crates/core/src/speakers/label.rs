//! The label that a message opens with, by which programs mark what they put in the user's role.

use super::is_attachment;
use crate::cues::Cue;
use crate::loops::text::{Cues, hash, head, words};

/// The longest label.
const LABEL_BYTES: usize = 160;
/// Before a colon, more words than these are a sentence.
const HEADING_WORDS: usize = 4;
/// The most blocks that are taken off a message.
const MOST_BLOCKS: usize = 32;
const RUNTIMES: [Cue; 4] = [Cue::Notice, Cue::Again, Cue::Tick, Cue::Agent];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Form {
    #[default]
    None,
    /// `<tag>…</tag>`, with nothing but such blocks in the message.
    Tagged,
    /// `<tag>…</tag>`, and other text after it.
    Quoted,
    /// `[label] …`
    Bracketed,
    /// `Label: …` or `# Label`
    Heading,
}

#[derive(Debug, Default)]
pub(super) struct Label<'a> {
    form: Form,
    text: &'a str,
    pub cues: Cues,
}

impl<'a> Label<'a> {
    pub fn of(message: &'a str) -> Self {
        let line = head(message, LABEL_BYTES).lines().next().unwrap_or_default();
        let (form, text) = if let Some(block) = Block::opening(message) {
            let is_all = Block::all(message).last().is_some_and(|last| last.after.is_empty());
            let own = Block::all(message).find(|it| is_a_persons(Cues::of_name(it.tag)));
            (if is_all { Form::Tagged } else { Form::Quoted }, own.unwrap_or(block).tag)
        } else if is_attachment(line) {
            return Self::default();
        } else if let Some((label, after)) =
            line.strip_prefix('[').and_then(|it| it.split_once(']'))
        {
            // The heading may go on after the bracket, as in "[read] Result:".
            (Form::Bracketed, if after.ends_with(':') { line } else { label })
        } else if let Some(heading) = line.strip_prefix('#').or(line.strip_prefix("```")) {
            (Form::Heading, heading)
        } else {
            match line.split_once([':', '：']) {
                Some((label, _)) if words(label).count() <= HEADING_WORDS => (Form::Heading, label),
                _ => return Self::default(),
            }
        };
        Self { form, text, cues: Cues::of_name(text) }
    }

    /// Whether it shows by itself that a runtime wrote the message. People write headings and
    /// brackets too, and chat programs put a person's name in them.
    pub fn is_a_runtimes(&self) -> bool {
        let cues = self.cues;
        match self.form {
            Form::Tagged => !is_a_persons(cues),
            Form::Quoted => cues.has(Cue::Tick),
            Form::Bracketed => cues.has_any(&RUNTIMES),
            Form::Heading => {
                cues.has(Cue::Runtime) || (cues.words == 1 && cues.has(Cue::Signature))
            }
            Form::None => false,
        }
    }

    pub fn is_bracketed(&self) -> bool {
        self.form == Form::Bracketed
    }

    pub fn names(&self, tool: &str) -> bool {
        self.form != Form::Heading && self.text.contains(tool)
    }

    /// Equal for labels that open alike.
    pub fn fingerprint(&self) -> Option<u64> {
        words(self.text).next().map(hash)
    }
}

fn is_a_persons(tag: Cues) -> bool {
    tag.has(Cue::Person) && !tag.has_any(&RUNTIMES) && !tag.has(Cue::Result)
}

/// `<tag …>inner</tag>`
pub(super) struct Block<'a> {
    pub name: &'a str,
    /// Its name with its attributes.
    pub tag: &'a str,
    pub inner: &'a str,
    pub after: &'a str,
}

impl<'a> Block<'a> {
    /// The block that `text` opens with.
    pub fn opening(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix('<')?;
        let (tag, _) = head(rest, LABEL_BYTES).split_once('>')?;
        let name = tag.split([' ', '=']).next().filter(|it| it.starts_with(char::is_alphabetic))?;
        let (inner, after) = rest[tag.len() + 1..].split_once(&format!("</{name}>"))?;
        Some(Self { name, tag, inner, after: after.trim_start() })
    }

    /// The blocks that follow each other from the start of `text`.
    fn all(text: &'a str) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::opening(text), |block| Self::opening(block.after))
            .take(MOST_BLOCKS)
    }

    fn is_notice(&self) -> bool {
        let cues = Cues::of_name(self.tag);
        cues.has(Cue::Notice) && !cues.has_any(&[Cue::Again, Cue::Tick])
    }
}

/// A message without the notices that a runtime has put before and after it.
pub(crate) fn without_notices(message: &str) -> &str {
    let message = message.trim();
    let leading = Block::all(message).take_while(Block::is_notice).last();
    let mut rest = leading.map_or(message, |block| block.after);
    for _ in 0..MOST_BLOCKS {
        let Some(start) = last_notice(rest) else { break };
        rest = rest[..start].trim_end();
    }
    rest
}

/// Where the notice begins that `text` ends in.
fn last_notice(text: &str) -> Option<usize> {
    let (before, name) = text.strip_suffix('>')?.rsplit_once("</")?;
    let start = before.rfind(&format!("<{}", head(name, LABEL_BYTES)))?;
    Block::opening(&text[start..]).is_some_and(|block| block.is_notice()).then_some(start)
}
