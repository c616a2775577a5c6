"""Converts a CustomResourceDefinition from v1beta1 to v1, so that no stored field gets pruned."""

from __future__ import annotations

import copy
from typing import Any

from helm_adopt.model.refs import Json

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_INT_OR_STRING = "x-kubernetes-int-or-string"
_JUNCTORS = ("allOf", "anyOf", "oneOf", "not")
_NOT_IN_JUNCTORS = ("type", "additionalProperties", "default", "nullable", "description", "title")


def convert_crd(body: Json, source: str) -> None:
    spec = body["spec"]
    spec["scope"] = spec.get("scope") or "Namespaced"
    preserve = spec.pop("preserveUnknownFields", None) is not False
    only_version = spec.pop("version", None)
    spec["versions"] = spec.get("versions") or [{"name": only_version, "served": True, "storage": True}]
    shared = {
        "schema": spec.pop("validation", None),
        "subresources": spec.pop("subresources", None),
        "additionalPrinterColumns": spec.pop("additionalPrinterColumns", None),
    }
    for version in spec["versions"]:
        version.update({key: copy.deepcopy(value) for key, value in shared.items() if value and not version.get(key)})
        for column in version.get("additionalPrinterColumns") or []:
            if "JSONPath" in column:
                column["jsonPath"] = column.pop("JSONPath")
        schema = (version.get("schema") or {}).get("openAPIV3Schema") or {}
        version["schema"] = {"openAPIV3Schema": _structural_root(schema) if preserve else schema}

    conversion = spec.get("conversion") or {}
    client, review_versions = (
        conversion.pop("webhookClientConfig", None),
        conversion.pop("conversionReviewVersions", None),
    )
    if client:
        conversion["webhook"] = {"clientConfig": client, "conversionReviewVersions": review_versions or ["v1beta1"]}

    if f".{spec['group']}".endswith((".k8s.io", ".kubernetes.io")):
        annotations = body["metadata"].get("annotations") or {}
        body["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, predates v1"} | annotations


def _structural_root(schema: Json) -> Json:
    root = _structural(schema | {"type": "object"})
    root.pop("additionalProperties", None)
    properties = root.get("properties") or {}
    for key in properties.keys() & {"apiVersion", "kind"}:
        properties[key] = {name: rule for name, rule in properties[key].items() if name != _PRESERVE} | {
            "type": "string"
        }
    if "metadata" in properties:  # v1 lets a schema restrict only the name
        fields = properties["metadata"].get("properties") or {}
        names = {key: rule for key, rule in fields.items() if key in ("name", "generateName")}
        properties["metadata"] = {"type": "object"} | ({"properties": names} if names else {})
    return root


def _structural(schema: Any) -> Json:
    """Returns the schema with a type or an opt-out at each node.

    Rules that v1 cannot express are dropped, never tightened.
    """
    node: Json = {key: value for key, value in schema.items() if value is not None} if isinstance(schema, dict) else {}
    if "properties" in node:
        node["properties"] = {key: _structural(child) for key, child in node["properties"].items()}
    if isinstance(node.get("additionalProperties"), dict):
        node["additionalProperties"] = _structural(node["additionalProperties"])
    elif node.get("additionalProperties") is True:
        del node["additionalProperties"]
    if "items" in node or node.get("type") == "array":
        node["items"] = _structural(node.get("items"))

    if not node.get("type"):
        if node.get("anyOf") in ([{"type": "integer"}, {"type": "string"}], [{"type": "string"}, {"type": "integer"}]):
            node[_INT_OR_STRING] = True
        elif "properties" in node or "additionalProperties" in node:
            node["type"] = "object"
        elif "items" in node:
            node["type"] = "array"
    for junctor in _JUNCTORS:
        if junctor in node and not _fits_junctor(node[junctor], node):
            del node[junctor]
    if node.get("type") in ("object", None, "") and not node.get(_INT_OR_STRING) and "additionalProperties" not in node:
        node[_PRESERVE] = True
    return node


def _fits_junctor(rules: Any, node: Json) -> bool:
    """Whether these rules only restrict values that the node itself declares."""
    if isinstance(rules, list):
        return all(_fits_junctor(rule, node) for rule in rules)
    if any(key in _NOT_IN_JUNCTORS or key.startswith("x-") for key in rules):
        return False
    declared = node.get("properties") or {}
    return (
        all(
            key != "metadata" and key in declared and _fits_junctor(rule, declared[key])
            for key, rule in rules.get("properties", {}).items()
        )
        and ("items" not in rules or ("items" in node and _fits_junctor(rules["items"], node["items"])))
        and all(_fits_junctor(rules[junctor], node) for junctor in _JUNCTORS if junctor in rules)
    )
