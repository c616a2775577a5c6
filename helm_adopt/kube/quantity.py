"""Kubernetes' quantities, such as 10Gi."""

from __future__ import annotations

from kubernetes.utils.quantity import parse_quantity


def is_less(quantity: object, other: object) -> bool:
    """Whether one quantity is below another. False if either is none."""
    try:
        return bool(parse_quantity(str(quantity)) < parse_quantity(str(other)))  # type: ignore[no-untyped-call]
    except ValueError:
        return False
