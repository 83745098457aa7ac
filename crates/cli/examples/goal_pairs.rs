//! Counts wrong verdicts on the model-labelled goal pairs of benches/drift/goals.tsv.
//!
//! Each argument is a `leeway.toml` with an `[embeddings]` table. See docs/reference/figures.md.

use std::collections::BTreeMap;
use std::io::{Write, stdout};

use leeway::config::Config;
use leeway::drift::{Check, PUBLISHED, Setup, Tree};

const PAIRS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/drift/goals.tsv");
const KINDS: [&str; 3] = ["restatement", "different", "opposite"];

fn main() -> anyhow::Result<()> {
    let table = std::fs::read_to_string(PAIRS)?;
    let mut published = Config::default();
    published.drift = PUBLISHED;
    score("PUBLISHED", &published, &table)?;
    score("words", &Config::default(), &table)?;
    for file in std::env::args().skip(1) {
        score(&file, &Config::load(Some(file.as_ref()))?, &table)?;
    }
    Ok(())
}

fn score(name: &str, config: &Config, table: &str) -> anyhow::Result<()> {
    let setup = Setup::new(config, None)?;
    setup.warm_up()?;
    // By half and language: how many goals, and the errors of each kind.
    let mut groups: BTreeMap<(&str, &str), (usize, [usize; 3])> = BTreeMap::new();
    let mut misses = String::new();
    for line in table.lines().skip(1) {
        let [half, language, ground, restated, different, opposite] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            anyhow::bail!("not six columns: {line}");
        };
        let language = if language == "en" { "English" } else { "others" };
        let (goals, errors) = groups.entry((half, language)).or_default();
        *goals += 1;
        for (kind, goal) in [restated, different, opposite].into_iter().enumerate() {
            let mut tree = Tree::default();
            tree.check(setup.instrument(), &Check::new(ground));
            let verdict = tree.check(setup.instrument(), &Check::new(goal));
            if verdict.drifting == (kind == 0) {
                errors[kind] += 1;
                misses += &format!("    {half} {}: {ground} | {goal}\n", KINDS[kind]);
            }
        }
    }
    if let Some((_, why)) = setup.missed_embeddings() {
        anyhow::bail!(why);
    }
    writeln!(stdout(), "{name}")?;
    for ((half, language), (goals, errors)) in groups {
        let kinds = KINDS.iter().zip(errors).map(|(kind, errors)| format!("{kind} {errors}"));
        let kinds = kinds.collect::<Vec<_>>().join(", ");
        let all = errors.iter().sum::<usize>();
        writeln!(stdout(), "  {half}, {language}: {all} errors in {} pairs ({kinds})", 3 * goals)?;
    }
    if config.embeddings.is_some() {
        write!(stdout(), "{misses}")?;
    }
    Ok(())
}
