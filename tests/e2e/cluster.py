"""A real kube-apiserver on a real etcd. It has no node, so pods are admitted but never run."""

import json
import secrets
from contextlib import contextmanager

from scripts.generate import HELM
from tests.e2e.background import answers, background, free_ports, run
from tests.e2e.chart import KUBECTL
from tests.e2e.terraform import tool
from tests.tls import write_certificate


class Cluster:
    def __init__(self, folder):
        self._environment = {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def kubectl(self, *arguments, **options):
        return run(tool(KUBECTL), *arguments, env=self._environment, **options)

    def helm(self, *arguments, **options):
        return run(tool(HELM), *arguments, env=self._environment, **options)

    def get(self, namespace, name):
        return json.loads(self.kubectl("get", name, "--namespace", namespace, "--output=json").stdout)

    def admit(self, namespace, template, expect=0):
        """Pod Security only warns about a workload, so offer it the pod itself."""
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"] | {"name": "trial"}}
        text = json.dumps(pod | {"spec": template["spec"]})
        return self.kubectl("create", "--dry-run=server", "-n", namespace, "-f-", input=text, expect=expect)


@contextmanager
def running_cluster(folder):
    client, peer, port = free_ports(3)
    store, url, token = f"http://127.0.0.1:{client}", f"https://127.0.0.1:{port}", secrets.token_hex()
    pem = str(write_certificate(folder / "server.pem"))
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": pem}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    etcd = [
        tool("etcd-3.4.16/bin/etcd"),
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    apiserver = [
        tool("kubernetes-server-1.34.3/bin/kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--authorization-mode=RBAC",
        "--token-auth-file=tokens.csv",
        f"--tls-cert-file={pem}",
        f"--tls-private-key-file={pem}",
        f"--service-account-issuer={url}",
        f"--service-account-key-file={pem}",
        f"--service-account-signing-key-file={pem}",
    ]
    with (
        background(etcd, folder / "etcd.log", cwd=folder, env={}),
        background(apiserver, folder / "apiserver.log", cwd=folder, env={}) as server,
    ):
        server.until(lambda: answers(f"{url}/readyz", verify=pem, headers={"Authorization": f"Bearer {token}"}))
        yield Cluster(folder)
