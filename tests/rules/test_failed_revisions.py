from tests.rules.table import RELEASE, Row, table
from tests.support.objects import changed, config_map, deployment, with_spec
from tests.support.pasting import paste
from tests.support.reports import briefs

WEB, NEW = deployment("web"), deployment("front")


def owned(body, release=RELEASE.name):
    keys = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": RELEASE.namespace}
    labels = {"app.kubernetes.io/managed-by": "Helm"}
    return changed(body, lambda each: each["metadata"].update(annotations=keys, labels=labels))


def after_a_failure(expect, live, chart=(WEB,), **more):
    return Row(expect, "failed revision 2" if expect else "", [WEB], list(chart), live, failed=[WEB, NEW], **more)


ROWS = {
    "it stays": after_a_failure("warning left-behind", [owned(NEW)]),
    "the chart still has it": after_a_failure("", [owned(NEW)], [WEB, owned(NEW)]),
    "it was never created": after_a_failure("", []),
    "it is stopped": after_a_failure("", [owned(with_spec(NEW, replicas=0))]),
    "another release has it": after_a_failure("", [owned(NEW, "other")]),
    "it is no workload": Row("", "", [WEB], [WEB], [owned(config_map("conf"))], failed=[WEB, config_map("conf")]),
}
test_rows = table(ROWS)


def test_helm_leaves_the_workload_of_a_failed_upgrade_running(site):
    site.helm("install", "app", site.chart(WEB))
    site.helm("upgrade", "app", site.chart(WEB, NEW), "--wait", "--timeout=1s", expect=1)

    assert briefs(site.adopt_json("upgrade", "app", site.chart(WEB), "--dry-run")) == {"warning left-behind"}
    said = site.adopt("upgrade", "app", site.chart(WEB)).stderr
    paste(site, said, "kubectl delete", loses=["deployment/front"])
