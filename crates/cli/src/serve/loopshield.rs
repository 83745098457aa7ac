//! LoopShield's environment variables, so that its users can switch by swapping the program.

use std::env;
use std::str::FromStr;

use anyhow::anyhow;
use leeway::config::Config;

/// They beat `leeway.toml`, and give way to flags and to Leeway's own variables.
pub fn apply_variables(config: &mut Config) -> anyhow::Result<()> {
    let Config { loops, gateway, .. } = config;
    gateway.upstream = variable("UPSTREAM_API_BASE", "a URL")?.or(gateway.upstream.take());
    gateway.max_tokens =
        variable("SHIELD_MAX_TOKENS", "a whole number above zero")?.or(gateway.max_tokens);
    gateway.idle_timeout_secs =
        variable("SHIELD_UPSTREAM_TIMEOUT", "a number")?.unwrap_or(gateway.idle_timeout_secs);
    loops.similarity =
        variable("SHIELD_SIMILARITY_THRESHOLD", "a number")?.unwrap_or(loops.similarity);
    loops.laps = variable("SHIELD_MAX_CYCLES", "a whole number")?.unwrap_or(loops.laps);
    loops.streak =
        variable("SHIELD_MAX_SEMANTIC_REPEATS", "a whole number")?.unwrap_or(loops.streak);
    Ok(())
}

fn variable<T: FromStr>(name: &str, wanted: &str) -> anyhow::Result<Option<T>> {
    let text = env::var(name).ok().filter(|text| !text.trim().is_empty());
    let parse = |text: String| text.trim().parse().map_err(|_| anyhow!("{name} must be {wanted}"));
    text.map(parse).transpose()
}
