//! Chants that have no punctuation.

use leeway_core::loops::Chant;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// How many bytes are taken before `text` chants, when it comes `piece` characters at a time.
fn cut_at(text: &str, piece: usize) -> Option<usize> {
    let (mut chant, mut taken) = (Chant::default(), 0);
    Vec::from_iter(text.chars()).chunks(piece).map(String::from_iter).find_map(|piece| {
        taken += piece.len();
        chant.push(&piece).map(|_| taken)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_verse_is_found_after_six_times_and_a_thousand_bytes(
        opening in "([A-Z][a-z ]{0,300})?",
        verse in "([g-z]{2,9},? ){1,30}|([g-z]{2,9} ){200,400}|[g-z]{1,200}|[一-龥]{1,150}\
            |[ก-ฮ]{1,60}|([а-я]{1,8} ){1,20}",
        piece in 2..500_usize,
    ) {
        let due = opening.len() + (6 * verse.len()).max(1_000);
        let text = opening + &verse.repeat(2 * due / verse.len());
        let at = cut_at(&text, 1).expect("it chants");
        prop_assert!((1_000..due + 132).contains(&at), "{at}, where {due} is due");
        let characters = text[..at].chars().count().next_multiple_of(piece);
        let expected = text.chars().take(characters).map(char::len_utf8).sum();
        prop_assert_eq!(cut_at(&text, piece), Some(expected));
    }

    #[test]
    fn long_text_that_does_not_repeat_is_left_alone(text in "[a-c ]{20000}|[一-丅]{8000}") {
        prop_assert_eq!(cut_at(&text, 100), None);
    }
}

#[test]
fn data_that_repeats_is_left_alone() {
    let data =
        ["A", "ff", "deadbeef", "ZGF0YWRhdGE+", "0", "0, ", "142857", "null,", "─", "= ", "ACGT"];
    for verse in data.into_iter().chain(["a | b ", "x = y; "]) {
        assert_eq!(cut_at(&verse.repeat(2_000 / verse.len()), 7), None, "{verse}");
    }
    for opening in ["```\n", "| ", "- ", "    "] {
        assert_eq!(cut_at(&(opening.to_owned() + &"and again ".repeat(900)), 7), None);
    }
}
