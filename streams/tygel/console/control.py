"""Pages on runs, mandates and human control."""

from tygel.console.page import page_router

router = page_router()
