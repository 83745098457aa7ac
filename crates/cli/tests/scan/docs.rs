//! Runs the examples in `docs/guides/scan.md`.

use std::path::Path;

use crate::{Outcome, start};

/// Numbers are left out of the comparison, since they move with the detector's tuning.
fn without_numbers(line: &str) -> String {
    line.chars().filter(|c| !c.is_ascii_digit() && *c != ',').collect()
}

#[test]
fn the_examples_print_what_the_page_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page =
        std::fs::read_to_string(root.join("docs/guides/scan.md")).unwrap().replace("\r\n", "\n");
    let examples: Vec<_> = page.split("```console\n$ leeway scan ").skip(1).collect();
    assert_eq!(examples.len(), page.matches("$ leeway").count());
    assert!(!examples.is_empty());
    for example in examples {
        let (command, shown) = example.split("```").next().unwrap().split_once('\n').unwrap();
        let printed =
            Outcome::of(start(&root, &command.split(' ').collect::<Vec<_>>(), &[])).stdout;
        assert_eq!(printed.lines().count(), shown.lines().count(), "{printed}");
        for (printed, shown) in printed.lines().zip(shown.lines()) {
            let printed = without_numbers(printed);
            let shown = without_numbers(shown);
            match shown.split_once('…') {
                Some((start, end)) => {
                    assert!(printed.starts_with(start) && printed.ends_with(end), "{printed}");
                }
                None => assert_eq!(printed, shown),
            }
        }
    }
}
