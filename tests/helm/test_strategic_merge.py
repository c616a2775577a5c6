"""The client-side patch. `tests/forecast/test_against_helm.py` holds its results against real Helm."""

import pytest

from helm_adopt.helm.strategic_merge import PatchError, is_replaced, merge_key, retains_keys, three_way_patch
from helm_adopt.helm.versions import knows_kind
from helm_adopt.model.refs import Ref
from tests.forecast.pairs import TCP, UDP, env
from tests.support.objects import container, deployment, service, with_container, with_spec


def patch_of_env(previous, wanted, live):
    return three_way_patch(*(with_container(deployment("web"), env=env(each)) for each in (previous, wanted, live)))


def test_nothing_is_sent_for_an_unchanged_object_whose_ports_share_a_number():
    body = with_spec(service("dns"), ports=[TCP, UDP])
    assert three_way_patch(body, body, with_spec(body, clusterIP="10.0.0.1")) == {}


def test_only_what_differs_is_sent_with_the_order_and_the_removals():
    assert container(patch_of_env("A1 B1 C1", "B2 A1", "A1 B1 C1 D1")) == {
        "name": "app",
        "env": [{"name": "B", "value": "2"}, {"$patch": "delete", "name": "C"}],
        "$setElementOrder/env": [{"name": "B"}, {"name": "A"}],
    }


def test_a_repeated_key_out_of_order_is_refused_by_name_and_without_values():
    with pytest.raises(PatchError, match=r"^the chart lists name A more than once") as raised:
        patch_of_env("A1 B1 C1", "A2 B2 A3", "A1 B1 C1")
    assert raised.value.field == "spec.template.spec.containers.env"


def test_a_kind_newer_than_helm_is_unknown_to_it():
    policy = Ref("admissionregistration.k8s.io", "ValidatingAdmissionPolicy", "", "p")
    assert [knows_kind(version, policy) for version in ((3, 9, 0), (3, 14, 4), (3, 15, 0), (4, 0, 1))] == [
        False,
        False,
        True,
        True,
    ]


def test_the_table_of_lists_is_the_servers(site):
    definitions = site.api("GET", "/openapi/v2")["definitions"]
    wrong, merged_lists = [], set()

    def walk(schema, path):
        for name, field in schema.get("properties", {}).items():
            strategy, inner = field.get("x-kubernetes-patch-strategy", ""), (*path, name)
            is_list, target = field.get("type") == "array", field.get("items", field).get("$ref", "")
            key = field.get("x-kubernetes-patch-merge-key", "") if "merge" in strategy else None
            ours = (merge_key(inner) if is_list else None, retains_keys(inner), is_replaced(inner))
            if name != "status" and ours != (key, "retainKeys" in strategy, strategy == "replace"):
                wrong.append((inner, strategy, key))
            merged_lists.update([name] * (key is not None))
            if target and name != "status" and (key or not is_list):
                walk(definitions[target.rpartition("/")[2]], inner)

    for definition in definitions.values():
        for served in definition.get("x-kubernetes-group-version-kind", [])[:1]:
            if not Ref(served["group"], served["kind"], "", "").is_custom and served["kind"] != "ComponentStatus":
                walk(definition, (served["kind"],))

    assert not wrong
    assert {"env", "ports", "webhooks", "finalizers"} <= merged_lists
