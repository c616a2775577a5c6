"""CRDs for the stand-ins, with a part of the real ones' fields and no other.

The names are those of Argo CD 3.5, helm-controller 1.6 and kustomize-controller 1.9. As with the real CRDs, the server
drops any other field, or refuses it under strict validation, which the stand-ins ask for.
"""

from tests.support import objects

ARGO, KUSTOMIZE, HELM = "argoproj.io", "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"
_TYPES = {str: "string", bool: "boolean", int: "integer"}


def _each(names, kind=str):
    return dict.fromkeys(names.split(), kind)


_POINTERS = _each("jsonPointers jqPathExpressions", [str])
_OPERATION = {"sync": {"prune": bool}, "initiatedBy": {"username": str, "automated": bool}}
_SOURCE = {**_each("repoURL path chart targetRevision"), "helm": {"releaseName": str}}
_APPLICATION_SPEC = {
    "project": str,
    "source": _SOURCE,
    "sources": [_SOURCE],
    "destination": _each("server name namespace"),
    "syncPolicy": {"automated": _each("enabled prune selfHeal allowEmpty", bool), "syncOptions": [str]},
    "ignoreDifferences": [_each("group kind name namespace") | _POINTERS],
}
_FLUX_SPEC = {**_each("interval targetNamespace"), "suspend": bool, "kubeConfig": {"secretRef": _each("name key")}}
_FLUX_STATUS = {"conditions": [_each("type status reason message")], "inventory": {"entries": [_each("id v")]}}

FIELDS = {
    (ARGO, "Application", "v1alpha1"): {
        "spec": _APPLICATION_SPEC,
        "operation": _OPERATION,
        "status": {
            "controllerNamespace": str,
            "operationState": {"operation": _OPERATION, "phase": str},
            "resources": [_each("group version kind namespace name status") | _each("hook requiresPruning", bool)],
        },
    },
    (ARGO, "ApplicationSet", "v1alpha1"): {
        "spec": {
            "template": {
                "metadata": {"name": str, "labels": dict, "annotations": dict, "finalizers": [str]},
                "spec": _APPLICATION_SPEC,
            },
            "ignoreApplicationDifferences": [{"name": str} | _POINTERS],
            "preservedFields": _each("annotations labels", [str]),
            "syncPolicy": {"applicationsSync": str, "preserveResourcesOnDeletion": bool},
            "strategy": {
                "type": str,
                "rollingSync": {"steps": [{"matchExpressions": [_each("key operator") | {"values": [str]}]}]},
            },
        },
    },
    (KUSTOMIZE, "Kustomization", "v1"): {"spec": _FLUX_SPEC | {"prune": bool}, "status": _FLUX_STATUS},
    (HELM, "HelmRelease", "v2"): {
        "spec": _FLUX_SPEC | _each("releaseName storageNamespace"),
        "status": _FLUX_STATUS | {"history": [{"version": int}], "lastReleaseRevision": int, "storageNamespace": str},
    },
}


def definitions():
    for (group, kind, version), fields in FIELDS.items():
        definition = objects.crd(group, kind, versions=(version,))
        [served] = definition["spec"]["versions"]
        served["schema"] = {"openAPIV3Schema": _schema(fields)}
        served["subresources"] = {} if kind == "Application" else {"status": {}}
        yield definition
    yield objects.crd("helm.cattle.io", "HelmChart")
    yield objects.crd("cert-manager.io", "Certificate")


def _schema(shape):
    if isinstance(shape, dict):
        return {"type": "object", "properties": {name: _schema(each) for name, each in shape.items()}}
    if isinstance(shape, list):
        return {"type": "array", "items": _schema(shape[0])}
    return {"type": "object", "additionalProperties": _schema(str)} if shape is dict else {"type": _TYPES[shape]}
