//! Idempotency keys are derived from a call's identity, so that may never change.

use leeway_core::effects::Declaration;
use leeway_core::json::Arguments;
use sha2::{Digest, Sha256};

#[test]
fn an_identity_is_of_the_sorted_canonical_members_and_the_last_of_a_name_counts() {
    let text =
        r#"{"b": 0, "\u00e9": [1.50, {"y": 1, "x": "\u0041", "y": []}], "b": 120, "": null}"#;
    let fields = ["pay", "", "null", "b", "12e1", "é", r#"[15e-1,{"x":"A","y":[],},]"#];
    let arguments = Arguments::from_text(text).unwrap();
    let hashed = fields.map(|it| [&(it.len() as u64).to_be_bytes(), it.as_bytes()].concat());
    let terms = Declaration::new("pay").terms(&arguments);
    assert_eq!(terms.to_string(), hex::encode(Sha256::digest(hashed.concat())));
    assert_eq!(arguments.json().member("b").unwrap().text(), "120");
    assert_ne!(
        Arguments::from_text(r#"{"a": 11}"#).unwrap(),
        Arguments::from_text(r#"{"a1": 1}"#).unwrap()
    );
}
