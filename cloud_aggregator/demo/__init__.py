"""A whole fleet on loopback, with synthetic drivers whom the first models do not know."""
