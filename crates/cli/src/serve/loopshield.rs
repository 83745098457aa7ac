//! LoopShield's environment variables, so that its users can switch by swapping the program.

use std::env;
use std::str::FromStr;

use anyhow::Context;
use leeway::config::Config;

/// They beat `leeway.toml`, and give way to flags and to Leeway's own variables.
pub fn apply_variables(config: &mut Config) -> anyhow::Result<()> {
    let Config { loops, gateway, .. } = config;
    gateway.upstream = variable("UPSTREAM_API_BASE")?.or(gateway.upstream.take());
    gateway.max_tokens = variable("SHIELD_MAX_TOKENS")?.or(gateway.max_tokens);
    gateway.idle_timeout_secs =
        variable("SHIELD_UPSTREAM_TIMEOUT")?.unwrap_or(gateway.idle_timeout_secs);
    loops.similarity = variable("SHIELD_SIMILARITY_THRESHOLD")?.unwrap_or(loops.similarity);
    loops.laps = variable("SHIELD_MAX_CYCLES")?.unwrap_or(loops.laps);
    loops.streak = variable("SHIELD_MAX_SEMANTIC_REPEATS")?.unwrap_or(loops.streak);
    Ok(())
}

fn variable<T>(name: &str) -> anyhow::Result<Option<T>>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    let value = env::var(name).ok().filter(|value| !value.trim().is_empty());
    value
        .map(|value| value.trim().parse())
        .transpose()
        .with_context(|| format!("{name} is not valid"))
}
