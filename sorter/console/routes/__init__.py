"""The HTTP API, a file for each topic. Its docstrings make the OpenAPI schema and docs/reference/api.md."""
