//! A message's content: a string, or a list of typed blocks.

use std::borrow::Cow;

use leeway_core::speakers::attachment;

use crate::ReadError;
use crate::dialects::messages;
use crate::json::{Object, as_text, unquote};
use crate::message::{Output, Part};

/// Past this many parts, a message's texts are joined, and what cannot be read is passed over. A
/// part takes many times the memory of the smallest block.
const SEPARATE_PARTS: usize = 4_096;
/// The fields in which a picture or a file has its data or its address, at any of three levels.
const DATA_FIELDS: [&str; 10] = [
    "source",
    "image_url",
    "input_audio",
    "file",
    "resource",
    "data",
    "blob",
    "file_data",
    "file_id",
    "url",
];
const DATA_LEVELS: usize = 3;

/// Says whether any is a call that a program has made.
pub(super) fn read<'a>(
    content: Option<&'a str>,
    parts: &mut Vec<Part<'a>>,
) -> Result<bool, ReadError> {
    parts.extend(content.and_then(unquote).map(Part::Text));
    let mut is_programmatic = false;
    for block in Object::list(content) {
        let block = block?;
        let part = part(&block)?;
        is_programmatic |= matches!(part, Part::Call { .. }) && is_a_programs(&block);
        add_part(parts, part);
    }
    Ok(is_programmatic)
}

pub(super) fn is_a_programs(call: &Object<'_>) -> bool {
    call.json("caller").is_some_and(|caller| !caller.contains(r#""direct""#))
}

pub(crate) fn add_part<'a>(parts: &mut Vec<Part<'a>>, part: Part<'a>) {
    match (parts.get_mut(SEPARATE_PARTS..), part) {
        (Some([.., Part::Text(earlier)]), Part::Text(text)) => {
            earlier.to_mut().extend(["\n", &text]);
        }
        (Some(_), Part::Attachment(_) | Part::Nameless) => {}
        (_, part) => parts.push(part),
    }
}

fn part<'a>(block: &Object<'a>) -> Result<Part<'a>, ReadError> {
    let kind = block.string("type").unwrap_or_default();
    if let Some(part) = messages::request::read_block(&kind, block)? {
        return Ok(part);
    }
    Ok(match block.string("text") {
        Some(text) if matches!(&*kind, "summary_text" | "reasoning_text") => Part::Reasoning(text),
        Some(text) => Part::Text(text),
        None => Part::Attachment(data(block, DATA_LEVELS).unwrap_or(block.raw)),
    })
}

/// A result, with its blocks joined into one text.
pub(crate) fn result<'a>(
    id: Cow<'a, str>,
    content: Option<&'a str>,
    failed: bool,
) -> Result<Part<'a>, ReadError> {
    let joined = join(content)?;
    let editable = content.filter(|raw| joined.is_some() || raw.starts_with('"'));
    let (text, attachments) = joined.unwrap_or_else(|| (as_text(content), 0));
    // Such a block is what gives the model a tool that it has searched for.
    let editable = editable.filter(|raw| attachments == 0 || !raw.contains(r#""tool_reference""#));
    Ok(Part::Result(Output { id, text, failed, attachments, content: editable }))
}

/// A line for each block, and how many are attachments. `None` unless it is a list of blocks.
fn join(content: Option<&str>) -> Result<Option<(Cow<'_, str>, u64)>, ReadError> {
    let mut joined: Option<Cow<'_, str>> = None;
    let mut attachments = 0;
    for block in Object::list(content) {
        let block = block?;
        if block.json("type").is_none() {
            return Ok(None);
        }
        let line = block.string("text").unwrap_or_else(|| {
            attachments += 1;
            attachment_line(&block).into()
        });
        match &mut joined {
            Some(text) => text.to_mut().extend(["\n", &line]),
            None => joined = Some(line),
        }
    }
    Ok(joined.map(|text| (text, attachments)))
}

/// It must not change when a client moves its cache mark to the block, or off it.
fn attachment_line(block: &Object<'_>) -> String {
    if let Some(data) = data(block, DATA_LEVELS) {
        return attachment(data.as_bytes());
    }
    let mut unmarked = String::new();
    block.for_each(|name, value| {
        if !matches!(name, "cache_control" | "prompt_cache_breakpoint") {
            unmarked.extend([name, value]);
        }
    });
    attachment(unmarked.as_bytes())
}

fn data<'a>(block: &Object<'a>, levels: usize) -> Option<&'a str> {
    let value = block.first(&DATA_FIELDS).filter(|_| levels > 0)?;
    let inner = || data(&Object::of(Some(value)).ok()?, levels - 1);
    Some(if value.starts_with('{') { inner().unwrap_or(value) } else { value })
}
