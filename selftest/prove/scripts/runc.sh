# The start of a stand-in for runc: which verb is wanted, and for which container.
verb='' id='' log=/dev/null process='' before=''
for word; do
    case $before in --log) log=$word ;; --process) process=$word ;; esac
    case $word in create | exec | kill | update) verb=${verb:-$word} ;; esac
    case $word in *[!0-9a-f]*) ;; *) [ ${#word} != 64 ] || id=$word ;; esac
    before=$word
done
[ -n "$verb" ] || exec "$real" "$@"
config=/run/containerd/io.containerd.runtime.v2.task/k8s.io/$id/config.json
about() { grep -so "\"io.kubernetes.cri.$1\":\"[^\"]*" "$config" | cut -d '"' -f 4; }
pod=$(about sandbox-name) kind=$(about container-type)
is_probe() { case $(about sandbox-namespace) in bootgate-*) ;; *) false ;; esac; }
# containerd takes the error from runc's log.
refuse() {
    note "$verb of a $kind of $pod: $1"
    echo "{\"level\":\"error\",\"msg\":\"$1\"}" >>"$log"
    exit 1
}
