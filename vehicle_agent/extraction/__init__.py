"""Turns video and recorded drives into the labelled clips and images that training reads."""
