//! Finding card numbers and the like in what a person wrote.
//!
//! Each is known by its shape, and where it has one by its check digit. Nothing is compiled or
//! loaded, since a hook does this in a process that lives for one event.

use std::ops::Range;

use crate::json::spliced;

/// A word after which a short number is a secret.
const CODE_NAMES: [&str; 5] = ["cvv", "cvc", "cvv2", "cvc2", "pin"];
/// A word after which any value is one.
const PASSWORD_NAMES: [&str; 4] = ["password", "passwd", "passcode", "passphrase"];

/// The most groups in which a number is written. The longest IBAN has nine.
const MOST_GROUPS: usize = 9;

/// Where in a text each thing of one kind lies, in order.
type Finder = fn(&str) -> Vec<Range<usize>>;

/// An IBAN comes before a card number, since a part of it may pass for one.
const KINDS: [(Finder, &str); 7] = [
    (passwords, "[secret]"),
    (email_addresses, "[email address]"),
    (ibans, "[IBAN]"),
    (international_phones, "[phone number]"),
    (|text| numbers(text, is_a_card), "[card number]"),
    (|text| numbers(text, |it| has_shape(it, "000-00-0000")), "[social security number]"),
    (american_phones, "[phone number]"),
];

/// `text`, with the name of its kind in the place of each card number and the like.
pub fn mask_personal(text: &str) -> String {
    KINDS.iter().fold(super::mask_credentials(text), |text, (find, label)| {
        let changes = find(&text).into_iter().map(|place| (place, (*label).to_owned()));
        spliced(&text, changes).unwrap_or(text)
    })
}

/// Where the longest runs of characters lie that `belongs` accepts.
pub(super) fn runs(text: &str, belongs: impl Fn(char) -> bool) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    for (at, next) in text.char_indices().filter(|&(_, it)| belongs(it)) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += next.len_utf8(),
            _ => runs.push(at..at + next.len_utf8()),
        }
    }
    runs
}

/// The longest rows of `groups` that `fits` accepts, with only a space, a dash or the like between.
fn rows(text: &str, groups: &[Range<usize>], fits: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let are_joined = |pair: &[Range<usize>]| {
        let gap = &text[pair[0].end..pair[1].start];
        gap.chars().nth(3).is_none()
            && gap.chars().all(|c| c.is_whitespace() || "-–.()".contains(c))
    };
    let mut found = Vec::<Range<usize>>::new();
    for (at, first) in groups.iter().enumerate() {
        let more = groups[at..].windows(2).take(MOST_GROUPS - 1).take_while(|it| are_joined(it));
        let lasts = groups[at..=at + more.count()].iter().rev();
        let Some(row) = lasts.map(|last| first.start..last.end).find(|it| fits(&text[it.clone()]))
        else {
            continue;
        };
        // A number just before may make a row that fits by chance, and that ends within the true one.
        match found.last_mut() {
            Some(last) if row.start < last.end => last.end = last.end.max(row.end),
            _ => found.push(row),
        }
    }
    found
}

fn numbers(text: &str, fits: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    rows(text, &runs(text, |c| c.is_ascii_digit()), fits)
}

fn digits(text: &str) -> Vec<u8> {
    text.bytes().filter(u8::is_ascii_digit).collect()
}

/// Whether `text` is `shape` with any digit for each zero.
fn has_shape(text: &str, shape: &str) -> bool {
    text.bytes().map(|it| if it.is_ascii_digit() { b'0' } else { it }).eq(shape.bytes())
}

/// One in four groups of four counts even if it is mistyped. No card begins as a year or a time does.
fn is_a_card(row: &str) -> bool {
    let groups = runs(row, |c| c.is_ascii_digit());
    let digits = digits(row);
    // A card is printed in groups of four to six, but for its last.
    let is_grouped = groups.iter().rev().skip(1).all(|group| (4..=6).contains(&group.len()));
    let is_four_by_four = groups.len() == 4 && groups.iter().all(|group| group.len() == 4);
    (13..=19).contains(&digits.len())
        && (*b"22"..=*b"69").contains(&[digits[0], digits[1]])
        && is_grouped
        && (luhn3::decimal::valid(&digits) || (is_four_by_four && digits[0] != b'2'))
}

fn ibans(text: &str) -> Vec<Range<usize>> {
    rows(text, &runs(text, |c| c.is_ascii_alphanumeric()), |row| {
        let may_be = matches!(row.as_bytes(), [a, _, b, ..] if a.is_ascii_alphabetic() && b.is_ascii_digit());
        let plain = || row.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_uppercase();
        may_be && plain().parse::<iban::Iban>().is_ok()
    })
}

fn international_phones(text: &str) -> Vec<Range<usize>> {
    let groups = runs(text, |c| c.is_ascii_digit() || c == '+');
    rows(text, &groups, |row| row.starts_with('+') && (8..=15).contains(&digits(row).len()))
}

fn american_phones(text: &str) -> Vec<Range<usize>> {
    let groups = runs(text, |c| c.is_ascii_digit() || c == '(');
    let shapes = ["000-000-0000", "(000) 000-0000", "000.000.0000"];
    rows(text, &groups, |row| shapes.iter().any(|shape| has_shape(row, shape)))
}

fn email_addresses(text: &str) -> Vec<Range<usize>> {
    // Scripts from here on put no space between an address and the words around it.
    let belongs = |c: char| (c.is_alphanumeric() && c < '\u{e00}') || "@._%+-".contains(c);
    let address = |word: Range<usize>| {
        let address = text[word.clone()].trim_end_matches(['.', '-']);
        let (name, domain) = address.rsplit_once('@')?;
        let (_, top) = domain.rsplit_once('.')?;
        let is_one = !name.is_empty() && top.len() >= 2 && top.chars().all(char::is_alphabetic);
        is_one.then_some(word.start..word.start + address.len())
    };
    runs(text, belongs).into_iter().filter_map(address).collect()
}

/// The value in `password: X`, `password is X` and `CVV 123`, but no word of `the password is wrong`.
fn passwords(text: &str) -> Vec<Range<usize>> {
    let words = runs(text, |c| !c.is_whitespace() && !":=,;\"'".contains(c));
    let mut found = Vec::<Range<usize>>::new();
    for (at, word) in words.iter().enumerate() {
        let name = text[word.clone()].rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or("");
        let is_among = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        let mut rest = words[at + 1..].iter().skip_while(|it| &text[(*it).clone()] == "is").take(1);
        let Some(place) =
            (is_among(&CODE_NAMES) || is_among(&PASSWORD_NAMES)).then(|| rest.next()).flatten()
        else {
            continue;
        };
        let value = text[place.clone()].trim_end_matches(['.', ')']);
        let digits = digits(value).len();
        let is_secret = if is_among(&CODE_NAMES) {
            digits == value.len() && (3..=8).contains(&digits)
        } else {
            digits > 0 || text[word.end..place.start].contains([':', '='])
        };
        if is_secret {
            found.push(place.start..place.start + value.len());
        }
    }
    found
}
