"""A real admission webhook on loopback, registered for one site's namespace."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import config_map, manifest
from tests.support.processes import eventually


def deny(message, code=403):
    return {"allowed": False, "status": {"code": code, "message": message}}


def mutate(*operations):
    return {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(operations).encode()).decode()}


@contextlib.contextmanager
def webhook(site, review):
    """`review` gets each object that is created or updated, and returns `deny`, `mutate`, other fields or None."""
    asked = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            asked.set()
            response = {"uid": request["uid"], "allowed": True, **(review(request["object"]) or {})}
            body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    plane, tls = site.control_plane, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    plane.ca.issue_cert("127.0.0.1").configure_cert(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.block_on_close = False
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        hook = {
            "name": "policy.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(plane.ca.cert_pem.bytes()).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
            "rules": [
                {
                    "operations": ["CREATE", "UPDATE"],
                    "apiGroups": ["", "apps"],
                    "apiVersions": ["v1"],
                    "resources": ["configmaps", "deployments"],
                    "scope": "Namespaced",
                }
            ],
        }
        name = site.unique("webhook")
        site.create(manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name, webhooks=[hook]))
        try:
            probe = ("POST", site.path("configmaps"), config_map("probe"))
            eventually(lambda: site.api(*probe, query={"dryRun": "All"}) and asked.is_set())
            yield
        finally:
            site.api("DELETE", site.path(f"mutatingwebhookconfiguration/{name}"))
            server.shutdown()
