"""Our verdict on each pair of live object and chart, against what real Helm then does.

Helm goes on to the next object when an update fails, or a creation in an install, so one deploy judges all pairs.
"""

import pytest

from helm_adopt.forecast.preview import preview_of
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Ref
from helm_adopt.model.secrets import Redactor
from tests.forecast.pairs import pairs
from tests.support import each_helm

REFUSALS = "immutable-field,invalid-merge,field-conflict"
LOSES_AN_ITEM = "Helm's patch would remove or overwrite"


def repeats_a_variable(body):
    containers = body.get("spec", {}).get("template", {}).get("spec", {}).get("containers", [])
    return any(len({each["name"] for each in one.get("env", [])}) < len(one.get("env", [])) for one in containers)


def items_of(body):
    """The ports of a Service, or the ports and the effective variables of the first container."""
    holder = body["spec"].get("template", {}).get("spec", {}).get("containers", [body["spec"]])[0]
    ports = {
        (each.get("port") or each["containerPort"], each.get("protocol", "TCP")) for each in holder.get("ports", [])
    }
    return ports | {each["name"]: each.get("value") for each in holder.get("env", [])}.items()


@pytest.mark.plain_helm
@each_helm
@pytest.mark.parametrize("route", ["adoption", "upgrade", "install"])
def test_no_false_yes_and_no_false_no(site, route):
    tried = pairs()
    if route == "adoption":
        site.create(*(pair.live for pair in tried.values()))
    elif route == "upgrade":
        # Helm 4 cannot install such an object in the first place.
        tried = {name: pair for name, pair in tried.items() if not (site.helm4 and repeats_a_variable(pair.live))}
        site.helm("install", "app", site.chart(*(pair.live for pair in tried.values())))
    chart = site.chart(*(pair.chart for pair in tried.values()))

    def read():
        return {name: site.get(f"{pair.live['kind']}/{name}") for name, pair in tried.items()}

    if route == "adoption":
        report = site.adopt_json("app", chart, "--all-conflicts", "--allow", f"{REFUSALS},merge-leftover,secret-change")
    else:
        report = site.adopt_json(route, "app", chart, "--dry-run", expect=3)
    before = read()
    site.helm("upgrade", "--install", "app", chart, "--burst-limit=1000", expect=1)
    after = read()
    written = {name for name, body in after.items() if body and "written" in body["metadata"].get("labels", {})}

    wrong = {}
    for entry in report["objects"]:
        name = entry["name"]
        blockers = [each for each in entry["findings"] if each["severity"] == "blocker" and each["code"] in REFUSALS]
        was_written = name in written
        said = [each["message"] for each in entry["findings"]]
        if any(LOSES_AN_ITEM in each["message"] for each in blockers):
            is_right = was_written and not items_of(tried[name].chart) <= items_of(after[name])
        else:
            is_right = was_written != bool(blockers) and "unverified" not in [
                each["code"] for each in entry["findings"]
            ]
        if not is_right:
            wrong[name] = ("written" if was_written else "refused", said)
        elif was_written and before[name]:
            happened = preview_of(LiveObject(Ref.of_object(before[name]), before[name]), after[name], Redactor())
            shown, real = (
                {key for key in keys if "nodePort" not in key}
                for keys in (
                    (each["key"] for each in entry["nextDeploy"]["changes"]),
                    (each.key for each in happened.changes),
                )
            )
            if shown != real:
                wrong[name] = ("shown", shown, "happened", real)
    assert not wrong
    assert len(report["objects"]) == len(tried) >= 100
    assert 30 < len(written) < len(tried) - (15 if route == "install" else 30)
