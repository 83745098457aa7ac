"""A scripted provider, the gateway's process, and agents built on the official SDKs."""
