import pytest
from hypothesis import given
from hypothesis import strategies as st

from helm_adopt.kube.discovery import Discovery, GroupDownError, Resource
from helm_adopt.kube.references import resolve_references
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Release

RESOURCES = [
    Resource("", "v1", "Service", "services", True, "service", ("svc",)),
    Resource("extensions", "v1beta1", "Ingress", "ingresses", True),
    Resource("networking.k8s.io", "v1", "Ingress", "ingresses", True),
    Resource("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", False),
    Resource("serving.knative.dev", "v1", "Service", "services", True, "service", ("ksvc",)),
    Resource("example.com", "v2", "Widget", "widgets", True),
    Resource("example.com", "v1", "Widget", "widgets", True),
]
DISCOVERY = Discovery(RESOURCES, ["metrics.k8s.io/v1beta1"])


@pytest.mark.parametrize(
    ("word", "api_version"),
    [
        ("service/a", "v1"),
        ("services.v1./a", "v1"),
        ("ksvc/a", "serving.knative.dev/v1"),
        ("service.serving/a", "serving.knative.dev/v1"),
        ("INGRESS/a", "networking.k8s.io/v1"),
        ("widget/a", "example.com/v2"),
        ("widgets.v1.example.com/a", "example.com/v1"),
    ],
)
def test_a_kind_resolves_as_in_kubectl(word, api_version):
    assert [ref.api_version for ref in resolve_references(DISCOVERY, [word], "ns")] == [api_version]


def test_a_kind_of_a_group_that_is_down_is_not_called_unknown():
    with pytest.raises(GroupDownError):
        resolve_references(DISCOVERY, ["pods.metrics.k8s.io/a"], "ns")


@given(st.sampled_from([RESOURCES[0], *RESOURCES[2:]]), st.text("abc:.-1", min_size=1))
def test_a_printed_reference_names_the_same_object(resource, name):
    ref = resource.ref("ns", name)

    assert resolve_references(DISCOVERY, [str(ref)], "ns") == [ref]


@given(st.lists(st.lists(st.sampled_from(["svc", "widgets", "/", ",", ".", "v1", "a", " "])).map("".join), min_size=1))
def test_any_words_give_references_or_a_clear_error(words):
    try:
        refs = resolve_references(DISCOVERY, words, "ns")
    except AdoptError as error:
        assert error.next_step
    else:
        assert refs
        assert all(ref.name and "/" not in ref.name for ref in refs)


@pytest.mark.parametrize("name", ["", "UPPER", "a_b", "-a", "a..b", "a" * 54, "a\n"])
def test_names_that_helm_refuses(name):
    with pytest.raises(AdoptError):
        Release.checked(name, "ns")
