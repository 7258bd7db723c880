"""What is needed to tell a trigger's story."""

from fastapi import APIRouter

router = APIRouter()
