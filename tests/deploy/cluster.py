"""A real API server and etcd on loopback. There is no kubelet, so no pod runs."""

import base64
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.deploy.chart import CHART, IMAGE, run, tool
from tests.support.services import free_port, wait_for


@contextmanager
def process(command, log, ready):
    with open(log, "wb") as output:
        started = subprocess.Popen(
            [*map(str, command)], env={"PATH": os.defpath}, stdout=output, stderr=output
        )
    try:
        wait_for(lambda: started.poll() is not None or ready(), 120)
        assert started.poll() is None, log.read_text()[-4000:]
        yield started
    finally:
        started.kill()
        started.wait()


class Cluster:
    def __init__(self, home):
        self.home, self.config = home, home / "kubeconfig"

    def kubectl(self, *arguments, **options):
        cache = f"--cache-dir={self.home}/cache"
        return run(tool("kubectl"), cache, *arguments, kubeconfig=self.config, **options)

    def helm(self, *arguments, **options):
        return run(tool("helm"), *arguments, kubeconfig=self.config, **options)

    def install(self, namespace, **values):
        self.helm(
            "upgrade", "--install", "warpwatch", CHART, "-n", namespace, "-f-", input=IMAGE | values
        )

    def get(self, namespace, *what):
        return json.loads(self.kubectl("get", "-n", namespace, *what, "-ojson").stdout)

    def admit(self, namespace, manifest, check=True):
        """Runs every check and webhook, and stores nothing."""
        flags = "--dry-run=server", "--validate=strict", "-ojson", "-f-"
        return self.kubectl("create", "-n", namespace, *flags, input=manifest, check=check)

    def restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        items = [
            {"kind": "Namespace", "metadata": {"name": name, "labels": labels}},
            {"kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}},
        ]
        items = [{"apiVersion": "v1", **item} for item in items]
        self.kubectl("create", "-f-", input={"apiVersion": "v1", "kind": "List", "items": items})

    @contextmanager
    def webhook(self, namespace):
        """Runs the release's webhook from its own Secret and ConfigMap, and routes to it."""
        folder, port, name = self.home / namespace, free_port(), "warpwatch-webhook"
        folder.mkdir(exist_ok=True)
        for key, value in self.get(namespace, "secret", name)["data"].items():
            (folder / key).write_bytes(base64.b64decode(value))
        parts, log = folder / "parts.json", folder / "log"
        parts.write_text(self.get(namespace, "configmap", name)["data"]["parts.json"])
        local = {"type": "ExternalName", "externalName": "localhost", "selector": None}
        self.kubectl("patch", "-n", namespace, "service", name, "-p", json.dumps({"spec": local}))
        change = {"op": "add", "path": "/webhooks/0/clientConfig/service/port", "value": port}
        registration = f"mutatingwebhookconfiguration/{name}.{namespace}"
        self.kubectl("patch", registration, "--type=json", "-p", json.dumps([change]))
        command = [sys.executable, "-m", "warpwatch.sidecar.webhook", "--host=127.0.0.1"]
        command += [f"--port={port}", f"--parts={parts}", f"--tls={folder}"]
        with process(command, log, lambda: "serving" in log.read_text()) as started:
            yield started, folder, port


@contextmanager
def cluster(home):
    client, peer, port = free_port(), free_port(), free_port()
    client, peer = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    etcd = [tool("etcd"), f"--data-dir={home}/etcd", f"--initial-cluster=default={peer}"]
    etcd += [f"--listen-client-urls={client}", f"--advertise-client-urls={client}"]
    etcd += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]

    token, made = os.urandom(16).hex(), Cluster(home)
    (home / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", home / "accounts.key", "2048")
    server = {"server": f"https://127.0.0.1:{port}"}
    server["certificate-authority"] = f"{home}/apiserver.crt"
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    made.config.write_text(json.dumps(config))
    made.config.chmod(0o600)
    apiserver = [
        *(tool("kube-apiserver"), f"--etcd-servers={client}", f"--cert-dir={home}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
        # A call to a Service must stay on this machine.
        *("--service-cluster-ip-range=127.77.0.0/24", "--endpoint-reconciler-type=none"),
        *(f"--token-auth-file={home}/tokens", "--authorization-mode=RBAC"),
        "--service-account-issuer=https://localhost",
        f"--service-account-key-file={home}/accounts.key",
        f"--service-account-signing-key-file={home}/accounts.key",
    ]

    def ready():
        time.sleep(0.5)
        return made.kubectl("get", "--raw=/readyz", check=False).returncode == 0

    with process(etcd, home / "etcd.log", lambda: True), process(apiserver, home / "log", ready):
        yield made
