//! A turn's calls, as a ledger keeps them.

use leeway_core::ledger::{Fingerprint, RelayedCall};
use leeway_core::loops::excerpt;

use crate::message::{Message, Part};

const MOST_CALLS: usize = 256;
const LONGEST_NAME: usize = 128;

/// How much of arguments and results is kept.
#[derive(Clone, Copy)]
pub(crate) enum CallDetail {
    Fingerprints,
    Excerpts,
    Whole,
}

/// Each result in `turn`, with the call that it answers.
pub(crate) fn of(turn: &[Message<'_>], detail: CallDetail) -> Vec<RelayedCall> {
    let calls = turn.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
        Part::Call { id, tool, arguments } => Some((&**id, &**tool, &**arguments)),
        _ => None,
    });
    let mut calls: Vec<_> = calls.take(MOST_CALLS).collect();
    let kept = |text: &str| match detail {
        CallDetail::Fingerprints => None,
        CallDetail::Excerpts => Some(excerpt(text)),
        CallDetail::Whole => Some(text.to_owned()),
    };
    let results = turn.iter().flat_map(Message::outputs).take(MOST_CALLS).map(|output| {
        let place = calls.iter().position(|call| call.0 == output.id);
        let (_, tool, arguments) = place.map(|place| calls.remove(place)).unwrap_or_default();
        let mut call = RelayedCall::default();
        call.tool = tool[..tool.floor_char_boundary(LONGEST_NAME)].into();
        call.fingerprint = Fingerprint::of(&[tool, arguments]);
        call.result_fingerprint = Fingerprint::of(&[&output.text]);
        call.arguments = kept(arguments);
        call.result = kept(&output.text);
        call.failed = output.failed;
        call
    });
    results.collect()
}
