//! A turn's calls, as a ledger keeps them.

use leeway_core::ledger::{Fingerprint, RelayedCall};
use leeway_core::loops::excerpt;

use crate::message::{Message, Part};

const MOST_CALLS: usize = 256;
const LONGEST_NAME: usize = 128;

/// How much of arguments and results is kept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CallDetail {
    Fingerprints,
    Excerpts,
    Whole,
}

/// Each result in `turn`, with the call that it answers. That may be among the `awaited`, which
/// came in a reply that the provider holds.
pub(crate) fn of(
    turn: &[Message<'_>],
    awaited: &[RelayedCall],
    detail: CallDetail,
) -> Vec<RelayedCall> {
    let mut calls: Vec<_> = awaited.iter().cloned().chain(made_in(turn, detail)).collect();
    let results = turn.iter().flat_map(Message::outputs).take(MOST_CALLS).map(|output| {
        let id = id_of(&output.id);
        let place = calls.iter().position(|call| call.id == id);
        let mut call = place.map(|place| calls.remove(place)).unwrap_or_default();
        call.id = id;
        call.arguments.take_if(|_| detail == CallDetail::Fingerprints);
        call.result_fingerprint = Fingerprint::of(&[&output.text]);
        call.result = detail.keep(&output.text);
        call.failed = output.failed;
        call
    });
    results.collect()
}

/// The calls that the model makes in `turn`, with no results.
pub(crate) fn made_in(turn: &[Message<'_>], detail: CallDetail) -> Vec<RelayedCall> {
    let calls = turn.iter().flat_map(|message| &message.parts).filter_map(|part| {
        let Part::Call { id, tool, arguments } = part else { return None };
        let mut call = RelayedCall::default();
        call.tool = tool[..tool.floor_char_boundary(LONGEST_NAME)].into();
        call.id = id_of(id);
        call.fingerprint = Fingerprint::of(&[tool, arguments]);
        call.arguments = detail.keep(arguments);
        Some(call)
    });
    calls.take(MOST_CALLS).collect()
}

/// Roughly how many bytes of memory they hold.
pub(crate) fn weight(calls: &[RelayedCall]) -> usize {
    calls.iter().map(|it| 256 + it.arguments.as_ref().map_or(0, String::len)).sum()
}

fn id_of(id: &str) -> Option<Fingerprint> {
    (!id.is_empty()).then(|| Fingerprint::of(&[id]))
}

impl CallDetail {
    fn keep(self, text: &str) -> Option<String> {
        match self {
            Self::Fingerprints => None,
            Self::Excerpts => Some(excerpt(text)),
            Self::Whole => Some(text.to_owned()),
        }
    }
}
