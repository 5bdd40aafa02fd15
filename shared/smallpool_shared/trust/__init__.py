"""Keys, certificates and invite codes."""
