"""`python -m dashboards` writes json/ afresh."""

from dashboards.build import JSON_FOLDER, rendered

for name, text in rendered().items():
    (JSON_FOLDER / name).write_text(text)
