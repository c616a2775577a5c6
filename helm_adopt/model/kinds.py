"""The kinds that more than one check names, each as its API group and its kind."""

GroupKind = tuple[str, str]

RBAC = "rbac.authorization.k8s.io"

CLAIM = ("", "PersistentVolumeClaim")
CONFIG_MAP = ("", "ConfigMap")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
JOB = ("batch", "Job")
NAMESPACE = ("", "Namespace")
POD = ("", "Pod")
SECRET = ("", "Secret")
SERVICE = ("", "Service")
STATEFUL_SET = ("apps", "StatefulSet")
STORAGE_CLASS = ("storage.k8s.io", "StorageClass")
VOLUME = ("", "PersistentVolume")
