"""Services that stop selecting any pod."""

from tests.forecast.pairs import with_value
from tests.rules.table import FORBIDDEN, Row, table
from tests.support.objects import deployment, manifest, service, with_container, with_spec

WEB, SERVICE, WARNED = deployment("web"), service("web"), "warning no-endpoints service/web"
OLD, ELSEWHERE = [WEB, SERVICE], service("web", selector={"app": "other"})
BY_VERSION, LEADER = service("web", selector={"v": "1"}), service("web", selector={"app": "web", "role": "leader"})


def labelled(version):
    return with_value(WEB, "spec.template.metadata.labels", {"app": "web", "v": version})


def running(**labels):
    return manifest("v1", "Pod", "p", {"labels": labels})


def port(name):
    return with_container(WEB, ports=[{"name": name, "containerPort": 80}])


def target(name):
    return with_spec(SERVICE, ports=[{"port": 80, "targetPort": name}])


BACKEND = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
INGRESS = manifest("networking.k8s.io/v1", "Ingress", "web", spec=BACKEND)
ROWS = {
    "an Ingress loses its Service": Row(
        "warning no-endpoints ingress/web", "service/web", [*OLD, INGRESS], [WEB, INGRESS]
    ),
    "and goes with it": Row("", "", [*OLD, INGRESS], [WEB]),
    "a port is renamed alone": Row(
        WARNED, "the port named http", [port("http"), target("http")], [port("web"), target("http")]
    ),
    "a port is closed": Row("", "", [port("http"), target("http")], [with_container(WEB, ports=[]), target("http")]),
    "with its targetPort": Row("", "", [port("http"), target("http")], [port("web"), target("web")]),
    "the selector changes": Row(WARNED, "no pod has the labels app=other", OLD, [WEB, ELSEWHERE]),
    "in a rollback": Row(WARNED, "", OLD, [WEB, ELSEWHERE], verb="rollback"),
    "and pods cannot be listed": Row(WARNED, "", OLD, [WEB, ELSEWHERE], unreadable={"Pod": FORBIDDEN}),
    "with the Service's name": Row(WARNED, "", [WEB, service("www", selector={"app": "web"})], [WEB, ELSEWHERE]),
    "to another release's workload": Row("", "", OLD, [WEB, ELSEWHERE], [deployment("other", replicas=0)]),
    "to another's pod": Row("", "", OLD, [WEB, ELSEWHERE], [running(app="other")]),
    "from another's pod": Row(WARNED, "", [ELSEWHERE], [SERVICE], [running(app="other")]),
    "to a label that the program sets": Row("", "", OLD, [WEB, LEADER], [running(app="web", role="leader")]),
    "to one pod by its name": Row(
        "", "", OLD, [WEB, service("web", selector={"app": "web", "statefulset.kubernetes.io/pod-name": "web-0"})]
    ),
    "the pods' labels change": Row(
        WARNED, "", [labelled("1"), BY_VERSION], [labelled("2"), BY_VERSION], [running(app="web", v="1")]
    ),
    "under another release's Service": Row(WARNED, "", [labelled("1")], [labelled("2")], [BY_VERSION]),
    "that it does not select by": Row("", "", [labelled("1"), SERVICE], [labelled("2"), SERVICE]),
    "the workload is renamed alone": Row(WARNED, "", OLD, [deployment("www"), SERVICE]),
    "both are renamed": Row("", "", OLD, [deployment("www"), service("www")]),
    "the workload is scaled to 0": Row("", "", OLD, [with_spec(WEB, replicas=0), SERVICE]),
    "it selected nothing before": Row("", "", [SERVICE], [ELSEWHERE]),
    "an uninstall": Row("", "", [WEB], [], [SERVICE], verb="delete"),
}
test_rows = table(ROWS)
