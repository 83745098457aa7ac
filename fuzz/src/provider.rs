//! What the gateway reads and edits.

use std::num::NonZeroU64;

use leeway_core::loops::{Chant, Detector, Settings};
use leeway_formats::{
    Dialect, OpeningMessages, Places, ReadError, Recapped, ReplyWatcher, Screen, StopReply,
    WatchedConversation, asks_for_a_summary, prune, recap, repaired,
};

use crate::is_json;

/// So small that short inputs are pruned.
const BUDGET: u64 = 64;

/// The reader agrees with serde_json, every edit leaves JSON, and a checkpoint changes nothing.
pub(crate) fn request(body: &[u8]) -> bool {
    let is_valid = is_json(body);
    let keeps_json = |edited: Option<Vec<u8>>| {
        assert!(
            !is_valid || edited.is_none_or(|edited| is_json(&edited)),
            "an edit broke the JSON"
        );
    };
    for second_try in Dialect::ALL.iter().filter_map(|dialect| dialect.second_try.as_ref()) {
        keeps_json((second_try.mend)(body, usize::MAX).ok());
    }
    keeps_json(str::from_utf8(body).ok().and_then(|text| prune(text, BUDGET).ok()).map(Vec::from));
    for held in Dialect::ALL.iter().filter_map(|dialect| dialect.held_history) {
        let Some(continues) = held.continues(body) else { continue };
        let kept = held.unsent(body, "Stopped.");
        let id = kept.as_ref().map(|kept| held.id_with("resp", 1, kept));
        let recovered = id.and_then(|id| held.unpack(&id));
        for unsent in [kept, recovered, held.unpack(continues.id())].into_iter().flatten() {
            keeps_json(held.resume(&unsent, body));
        }
    }
    let mut settings = Settings::default();
    settings.laps = 1;
    settings.grace = 1;
    let conversation = WatchedConversation::new(Detector::new(settings));
    let screen = |dialect| {
        let cold =
            match Screen::new(dialect, conversation.clone(), NonZeroU64::new(BUDGET)).read(body) {
                Ok(cold) => cold,
                Err(error) => {
                    assert!(!(is_valid && matches!(error, ReadError::Syntax { .. })), "{error}");
                    return false;
                }
            };
        keeps_json(cold.edited(body));
        keeps_json(repaired(dialect, body));
        keeps_json(Places::read(dialect, body, 0).with_last("A \"note\"."));
        OpeningMessages::read(dialect, body);
        asks_for_a_summary(dialect, body);
        for entry in recap(dialect, body) {
            if let Recapped::Result(result) = entry {
                result.ending();
            }
        }
        if let Some(checkpoint) = cold.before_turn.clone() {
            let warm = checkpoint.read(body).expect("readable from a checkpoint");
            assert_eq!((warm.edited(body), &warm.alarms), (cold.edited(body), &cold.alarms));
        }
        if let Some(alarm) = cold.alarms.last().filter(|_| !cold.fields.stream) {
            assert!(is_json(&StopReply::new(dialect, &cold.fields, alarm, 1, 1).render().1));
        }
        true
    };
    Dialect::ALL.iter().copied().map(screen).filter(|&is_read| is_read).count() > 0
}

/// How the network cuts a stream up changes nothing, and a cut ends it in well-formed events.
pub(crate) fn stream(bytes: &[u8]) -> bool {
    let watch = |dialect, size| {
        let mut watch = ReplyWatcher::stream(dialect, Some(Chant::default()));
        let mut chunks = bytes.chunks(size).enumerate();
        let cut = chunks
            .find_map(|(n, chunk)| watch.push(chunk).map(|cut| (n * size + cut.keep, cut.ending)));
        (cut, watch.reply().usage.map(|it| it.total()))
    };
    let understood = Dialect::ALL.iter().filter(|&&dialect| {
        let (cut, tokens) = watch(dialect, bytes.len().max(1));
        assert_eq!(watch(dialect, bytes.len() % 61 + 1), (cut.clone(), tokens));
        let ending = String::from_utf8_lossy(cut.as_ref().map_or(&[], |(_, ending)| ending));
        for data in ending.split('\n').filter_map(|line| line.strip_prefix("data: ")) {
            assert!(data == "[DONE]" || is_json(data.as_bytes()), "{data}");
        }
        let mut whole = ReplyWatcher::whole(dialect);
        whole.push(bytes);
        whole.reply().usage.is_some() || cut.is_some() || tokens.is_some()
    });
    understood.count() > 0
}
