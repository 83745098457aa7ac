from rig.fixtures import gateway, provider, serve

__all__ = ["gateway", "provider", "serve"]
