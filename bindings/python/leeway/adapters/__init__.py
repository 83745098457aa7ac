"""Leeway inside agent frameworks. Each module needs the extra of the same name."""
