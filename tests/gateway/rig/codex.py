"""Codex CLI's settings for an unattended run that reports to nobody."""

_QUIET = """
model = "scripted"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { apps = false, plugins = false, daemon_auto_start = false, shell_snapshot = false }
"""


def with_own_provider(url):
    provider = f'{{ name = "Scripted", base_url = "{url}/v1", env_key = "OPENAI_API_KEY" }}'
    return f'{_QUIET}model_provider = "scripted"\nmodel_providers.scripted = {provider}\n'


def with_built_in_provider(url):
    return f'{_QUIET}openai_base_url = "{url}/v1"\n'
