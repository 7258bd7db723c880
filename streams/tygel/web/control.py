"""The control chain, over HTTP."""

from fastapi import APIRouter

router = APIRouter()
