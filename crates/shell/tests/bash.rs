//! A real Bash says which commands a text runs.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use leeway_shell::{Place, Script};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Each `@` becomes a command that says its own number, and each `%` is only text that looks like one.
const STATEMENTS: [&str; 48] = [
    "@",
    "@ # it's %",
    "X=1 \\\n  @",
    "@ 2>&1 | cat | tail -n 1",
    "true | true | true\n@",
    "true | true | true\ntrue && @ >/dev/null",
    "true &&\n  @",
    "true | true | true # note\n\n@ 2>&1",
    "true\n\\@",
    "true | true | true\nif @; then @ 2>&1; fi",
    "true >/dev/null |\n  @",
    "@ &>/dev/null",
    "{ @; @; } 2>&1 | cat",
    "(cd /; @)",
    "if true; then @; fi >/dev/null",
    "if false\nthen :\nelif @\nthen @\nfi",
    "for i in a; do @; done",
    "for ((i=0; i<1; i++)); do @; done",
    "echo a | while IFS= read -r line; do @; done",
    "case a in (b|a) @;; esac",
    "[[ a =~ ^(a|b)$ ]] && @",
    "[ -z \"$NOTHING\" -o 1 = 2 ] && @",
    "((1 + $(@; echo 1))) && @",
    "echo \"a$\" '%' a#b; @",
    "echo \"\\\"; %\" \\; %",
    "echo $'it\\'s; %'",
    "echo \"${X:-a b}\" ${#X} \"$(echo \"$(@)\")\"",
    "echo `@` `@`",
    "echo {a,b} *.x ~; @",
    "x=1 y=2; @",
    "a=(1 \"$(@)\")",
    "cat <(@) >/dev/null",
    "cat <<< '%'; @",
    "cat <<E\n%\nE",
    "cat <<-'E' >/dev/null\n\t%\n\tE",
    "cat <<'E'\n  E\n%\nE",
    "cat <<'E'\nEnough\n%\nE",
    "cat <<E 2>&1 | cat && @\n%\nE",
    "cat <<E; @\n%\nE",
    "cat <<A <<B\n%\nA\n%\nB",
    "cat <<A && cat <<B\n%\nA\n%\nB",
    "cat <<E\n  $(@)\nE",
    "cat <<'E'\nE",
    "echo \"$(cat <<'E'\nIt's (\n%\nE\n)\"",
    "f() { @; }\nf",
    "bash -c '@; echo \"%\"'",
    "echo a | xargs -I{} bash -c '@'",
    "echo é \"日本\" && @",
];

fn numbered(statements: &[&str]) -> String {
    let mut numbers = 0..;
    let spell = |c: char| match c {
        '@' | '%' => format!("ran {}", numbers.next().unwrap_or_default()),
        c => c.into(),
    };
    statements.join("\n").chars().map(spell).collect()
}

fn by_bash(text: &str) -> BTreeSet<String> {
    let setup = "exec 9>&1 >/dev/null; ran() { echo $1 >&9; }; export -f ran";
    let mut bash = Command::new("bash");
    let ran = bash.args(["-c", &format!("{setup}\n{text}\nwait")]).stdin(Stdio::null()).output();
    String::from_utf8_lossy(&ran.expect("Bash is installed").stdout)
        .lines()
        .map(String::from)
        .collect()
}

fn by_reading(text: &str) -> BTreeSet<String> {
    let found = Script::parse(text, &Place::at("/work")).commands.into_iter();
    found
        .filter(|it| it.program == "ran")
        .filter_map(|it| Some(it.operands.first()?.text.clone()))
        .collect()
}

#[test]
fn each_statement_is_read_as_bash_runs_it() {
    let texts = STATEMENTS.map(|statement| numbered(&[statement, "@"]));
    assert_eq!(Vec::from_iter(texts.iter().filter(|it| by_reading(it) != by_bash(it))), [""; 0]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn so_are_any_of_them_in_a_row(statements in prop::collection::vec(prop::sample::select(&STATEMENTS[..]), 2..6)) {
        let text = numbered(&statements);
        prop_assert_eq!(by_reading(&text), by_bash(&text), "{}", text);
    }
}
