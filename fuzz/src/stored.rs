//! What goes into a ledger, and what comes out.

use leeway::{Arguments, Json, audit};
use serde_json::Value;

/// Key order, spacing and escapes make no other identity, and numbers are ordered as doubles are.
pub(crate) fn arguments(input: &[u8]) -> bool {
    let Ok(Ok(arguments)) = str::from_utf8(input).map(Arguments::from_text) else { return false };
    let Ok(value) = arguments.json().parse::<Value>() else { return true };
    // serde_json rounds what a double cannot hold, which rightly makes other arguments.
    let is_exact =
        !input.windows(2).any(|pair| pair[0].is_ascii_digit() && b".eE".contains(&pair[1]))
            && !input.windows(15).any(|run| run.iter().all(u8::is_ascii_digit));
    if is_exact {
        assert_eq!(Arguments::from_text(&format!("{value:#}")).ok().as_ref(), Some(&arguments));
    }
    let number = |name| {
        let json: Json = arguments.json().member(name)?;
        Some((json.text().parse::<f64>().ok()?, json))
    };
    if let (Some((a, exact_a)), Some((b, exact_b))) = (number("a"), number("b"))
        && a != b
    {
        assert_eq!(exact_a.compare(&exact_b), a.partial_cmp(&b));
    }
    true
}

/// Whatever verifies under the signer's key is the chain that was signed.
pub(crate) fn audit(export: &[u8]) -> bool {
    let original = include_bytes!("../../tests/promises/format-1/audit.jsonl");
    for line in export.split(|&byte| byte == b'\n') {
        // A hash hides the events from the fuzzer, so they are read without one too.
        drop(serde_json::from_slice::<leeway::ledger::Event>(line));
    }
    let Ok(head) = audit::verify(export, None) else { return false };
    let signed = audit::verify(&original[..], None).expect("the fixture verifies");
    assert_eq!((head.run, head.length, head.hash), (signed.run, signed.length, signed.hash));
    true
}
