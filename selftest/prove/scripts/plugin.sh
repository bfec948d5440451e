# The start of a stand-in for a CNI plugin: which pod it is called for.
about() { echo "${CNI_ARGS-}" | tr ';' '\n' | sed -n "s/^K8S_POD_$1=//p"; }
pod=$(about NAME) uid=$(about UID)
case $(about NAMESPACE) in bootgate-*) ;; *) exec "$real" "$@" ;; esac
inside() { nsenter --net="$CNI_NETNS" "$@"; }
state=/var/lib/cni/flannel/$CNI_CONTAINERID
