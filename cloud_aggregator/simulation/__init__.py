"""Federated experiments without a network."""
