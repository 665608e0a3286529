"""Settings, loaded from `veille.toml` and environment variables."""

import os

# The search for pydantic plugins reads every installed package's metadata, at each cold start.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
