"""The Secrets and ConfigMaps that an operator makes for an object, as far as the object names them."""

from __future__ import annotations

from collections.abc import Iterator

from helm_adopt.model.objects import keys_in, leaves_of, value_at
from helm_adopt.model.refs import Json, Ref

_OWN = "{name}"
# For a kind: the fields of its spec that name the Secret, or patterns for it. The first that gives a name counts.
_SECRET_NAMES: dict[str, tuple[str, ...]] = {
    "Certificate": ("secretName",),
    "ExternalSecret": ("target.name", _OWN),
    "SealedSecret": (_OWN,),
    "KafkaUser": (_OWN,),
    "OnePasswordItem": (_OWN,),
    "SecretProviderClass": ("secretObjects.secretName",),
    **dict.fromkeys(("VaultStaticSecret", "VaultDynamicSecret", "VaultPKISecret"), ("destination.name",)),
    "SopsSecret": ("secretTemplates.name",),
    "DopplerSecret": ("managedSecret.name",),
    "InfisicalSecret": ("managedKubeSecretReferences.secretName", "managedSecretReference.secretName"),
    "AzureKeyVaultSecret": ("output.secret.name",),
    "Cluster.postgresql.cnpg.io": ("{name}-app {name}-superuser {name}-ca {name}-server {name}-replication",),
}
# The common ones, which are worth a look in the cluster.
SECRET_MAKERS = (
    ("secrets-store.csi.x-k8s.io", "SecretProviderClass"),
    ("external-secrets.io", "ExternalSecret"),
    ("bitnami.com", "SealedSecret"),
    ("cert-manager.io", "Certificate"),
)
_CROSSPLANE = ("writeConnectionSecretToRef.name",)
_CONFIG_MAP_NAMES = {"AzureKeyVaultSecret": ("output.configMap.name",)}
_ISSUERS = {"cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"}


def products_of(ref: Ref, body: Json) -> Iterator[Ref]:
    spec, annotations = body.get("spec"), value_at(body, ("metadata", "annotations")) or {}
    if ref.kind == "Ingress" and not _ISSUERS.isdisjoint(annotations):
        yield from _named("Secret", ref, spec, ("tls.secretName",))
    if not ref.is_custom or value_at(spec, ("target", "creationPolicy")) in ("Merge", "None"):
        return
    if ref.kind.startswith("Vault") and not value_at(spec, ("destination", "create")):
        return
    places = _SECRET_NAMES.get(ref.kind) or _SECRET_NAMES.get(f"{ref.kind}.{ref.group}") or _CROSSPLANE
    yield from _named("Secret", ref, spec, places)
    yield from _named("ConfigMap", ref, spec, _CONFIG_MAP_NAMES.get(ref.kind, ()))


def _named(kind: str, maker: Ref, spec: object, places: tuple[str, ...]) -> Iterator[Ref]:
    fields = (
        [(".".join(keys_in(path)), name) for path, name in leaves_of(spec) if isinstance(name, str)] if places else []
    )
    for place in places:
        names = place.format(name=maker.name).split() if _OWN in place else [name for at, name in fields if at == place]
        if any(names):
            namespace = value_at(spec, (*place.split(".")[:-1], "namespace")) or maker.namespace
            yield from (Ref("", kind, str(namespace), name) for name in names)
            return
