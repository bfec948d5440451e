"""Whether the node's kubeconfigs and certificates work. They are tried, and never stored."""

from typing import NamedTuple

from bootgate.inspection.subject import Reading, Subject, rows

_KUBECONFIGS = r"""
command -v kubectl >/dev/null || exit 0
# A login may have set a proxy that the kubelet does not use.
unset https_proxy HTTPS_PROXY
for file in /etc/kubernetes/kubelet.conf /etc/cni/net.d/*kubeconfig; do
    [ -f "$file" ] || continue
    said=$(kubectl --kubeconfig "$file" --request-timeout 7s get --raw /api \
        2>&1 >/dev/null </dev/null)
    echo "$file $? $(echo $said | tail -c 400)"
done
"""
_CERTIFICATES = """
command -v openssl >/dev/null || exit 0
cd /etc/kubernetes/pki 2>/dev/null || exit 0
for file in "$PWD"/*.crt "$PWD"/etcd/*.crt /var/lib/kubelet/pki/kubelet-client-current.pem; do
    case $file in
        *etcd*) ca=etcd/ca.crt ;; *front-proxy*) ca=front-proxy-ca.crt ;; *) ca=ca.crt ;;
    esac
    [ -f "$file" ] && [ -f $ca ] || continue
    said=$(openssl verify -no-CApath -partial_chain -CAfile $ca "$file" 2>&1)
    echo "$file $? $(echo $said | head -c 300)"
done
"""


class Trial(NamedTuple):
    path: str
    code: str
    said: str


def _trials(text: str) -> list[Trial]:
    return [Trial(*row) for row in rows(text, 3)]


class Credentials(Subject):
    kubeconfigs = Reading("credentials.txt", _KUBECONFIGS, _trials, costly=True)
    certificates = Reading("certificates.txt", _CERTIFICATES, _trials, costly=True)
