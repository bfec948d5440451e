# The start of every script. $notes is set.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
note() { echo "$*" >>"$notes"; }
is_first() { mkdir "$notes.d/$1" 2>/dev/null; }
has_network() { ls /etc/cni/net.d/*.conflist >/dev/null 2>&1; }
