"""The cluster's side: kubeconfig, credentials, transport, discovery and objects."""
