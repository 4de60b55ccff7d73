"""Environments in which ptracer meets misfortune: see targets/situations/saboteur.c."""

import os

from .building import build


def sabotaged(**settings: object) -> dict[str, str]:
    """A value for `env=`. It is not for `ptracer run`, whose program would inherit it."""
    return {"LD_PRELOAD": str(build("situations/saboteur.c", "-shared", "-fPIC")),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            **{name: str(value) for name, value in settings.items()}}
