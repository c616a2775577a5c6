"""The ways to log in to a cluster: tokens, certificates, login programs and OIDC."""
