"""What only we know of our add-on: it serves the files that scripts leave on a node."""

from bootgate.testing import Condition, Seen, converge, defer

FILE = "/run/node-metrics/backup.prom"


def test_exporter_serves_a_nodes_own_metrics(cluster, worker):
    exporter = cluster.addons["node-exporter"]
    exporter.await_readiness()
    (pod,) = exporter.pods(worker)
    path = f"/api/v1/namespaces/monitoring/pods/{pod['metadata']['name']}:9100/proxy/metrics"

    defer(lambda: worker.shell.run('rm -f "$1"', FILE))
    worker.shell.write(FILE, "backup_age_seconds 42\n")

    def look():
        page = cluster.api.request("GET", path)
        return Seen("backup_age_seconds 42" in page, f"{page.count('# TYPE')} metrics")

    converge(Condition("the exporter serves the node's own metric", look))
