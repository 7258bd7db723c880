"""Tygel's detectors against their peers, on simulated runs."""
