"""Which server, proxy and user the flags and the kubeconfig amount to."""
