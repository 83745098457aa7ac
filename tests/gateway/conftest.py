from rig.fixtures import bank, gateway, guard, leeway, person, provider, serve, store

__all__ = ["bank", "gateway", "guard", "leeway", "person", "provider", "serve", "store"]
