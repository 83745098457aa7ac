//! The plain rule that counts identical calls, whatever they return.

use std::cmp::Ordering;

use super::{Evidence, Finding, Quote, SignInput};
use crate::loops::window::{Turn, Window};
use crate::loops::{Kind, Level};

/// The latest turns that made exactly the calls `calls`, newest first.
pub fn identical_turns(window: &Window, calls: u64) -> impl Iterator<Item = &Turn> {
    let with_calls = window.turns().filter(|turn| turn.calls != 0);
    with_calls.take_while(move |turn| turn.calls == calls)
}

/// The plain doom-loop rule, if it is on: one warning per streak, or a block at every call.
pub fn doom_loop_in(input: &SignInput<'_>) -> Option<(Finding, Level)> {
    let rule = input.settings.doom_loop?;
    let quote = input.quotes.first()?;
    let (index, first) = identical_turns(input.window, input.turn.calls).enumerate().last()?;
    let level = match (index + 1).cmp(&rule.calls) {
        Ordering::Equal | Ordering::Greater if rule.block => Level::Block,
        Ordering::Equal => Level::Nudge,
        Ordering::Less | Ordering::Greater => return None,
    };
    Some((doom_loop(quote, index + 1, first.position), level))
}

/// The plain doom-loop rule's finding, for a call made `times` times in a row.
pub fn doom_loop(quote: &Quote, times: usize, began: usize) -> Finding {
    let why = format!("{} was called {times} times in a row.", quote.call());
    let advice = format!(
        "You have called `{}` {times} times in a row with the same arguments. Do something \
         different, or tell the user what is in your way.",
        quote.tool()
    );
    Finding::new(Kind::DoomLoop, Evidence::Strong, began, why, advice).about(quote)
}
