"""One request through the official client: TLS, limits, retries, and what an answer or its lack means."""
