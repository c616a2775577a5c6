"""Deleting a release's records, and what Helm then makes of them."""


def delete_records(site):
    site.api("DELETE", site.path(site.env.get("HELM_DRIVER") or "secret"), query={"labelSelector": "owner=helm"})


def statuses(site):
    return {each["revision"]: each["status"] for each in site.revisions("app")}
