//! A call that a model writes in its reply's text, for a runtime that reads it from there.

use super::label::Block;
use crate::cues::Cue;
use crate::loops::text::{Cues, head};

const FENCE: &str = "```";
/// The most lines opening with a tag that are tried, since each may search the whole reply.
const MOST_TAGS: usize = 16;
/// The tool of a fence that names no language.
const CODE: &str = "code";

/// What would be the call if the next message were its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WrittenCall<'a> {
    /// The text before it.
    pub thought: &'a str,
    pub tool: &'a str,
    pub arguments: &'a str,
}

impl<'a> WrittenCall<'a> {
    /// The last tagged block or fenced code in a reply, or else all from an "Action:" line on.
    pub fn in_reply(reply: &'a str) -> Option<Self> {
        let mut last = None;
        let mut action = None;
        let mut tags = 0;
        let mut rest = reply.trim();
        let reply = rest;
        while !rest.is_empty() {
            let thought = reply[..reply.len() - rest.len()].trim_end();
            let (line, mut after) = rest.split_once('\n').unwrap_or((rest, ""));
            tags += usize::from(line.starts_with('<'));
            if let Some(block) = (tags <= MOST_TAGS).then(|| Block::opening(rest)).flatten() {
                if !Cues::of_name(block.name).has(Cue::Thinking) {
                    // A tag with attributes, such as `<invoke name="read">`, is part of the call.
                    let whole = rest[..rest.len() - block.after.len()].trim_end();
                    let arguments =
                        if block.tag == block.name { block.inner.trim() } else { whole };
                    last = Some(Self { thought, tool: block.name, arguments });
                }
                after = block.after;
            } else if let Some(language) = line.strip_prefix(FENCE).filter(|it| !it.contains('`')) {
                let code;
                (code, after) = after.split_once(FENCE).unwrap_or((after, ""));
                let tool = language.split_whitespace().next().unwrap_or(CODE);
                last = Some(Self { thought, tool, arguments: code.trim() });
            } else if let Some((label, _)) = head(line, 24).split_once(':')
                && action.is_none()
                && Cues::of(label).has(Cue::Action)
            {
                let tool = label.split_whitespace().next().unwrap_or(label);
                action = Some(Self { thought, tool, arguments: rest[label.len() + 1..].trim() });
            }
            rest = after.trim_start();
        }
        last.or(action)
    }
}
