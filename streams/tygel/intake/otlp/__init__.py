"""OTLP traces and logs: decoded, cut down to an allowlist, and stored as notes for the judge to assemble."""
