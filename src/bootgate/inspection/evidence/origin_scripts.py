"""Scripts that find out where a node's state came from: its settings, units and scheduled jobs."""

# The files that the two daemons are told to read, wherever the image has put them.
FOLLOWED_FILES = r"""
show() { systemctl show --value --property="$1" kubelet containerd 2>/dev/null; }
own=$(show FragmentPath,DropInPaths,EnvironmentFiles | tr ' ' '\n' | grep '^/')
flag() {
    cat $own /dev/null 2>/dev/null | grep -v '^ *#' | grep -o -e "--$1[= ] */[^ \"']*" |
        sed 's|^[^/]*||' | sort -u
}
named() {
    cat /etc/containerd/config.toml /etc/containerd/conf.d/*.toml 2>/dev/null |
        awk "/^ *$1 *=/, /$2/" | grep -v '^ *#' | grep -o "[\"'][^\"']*[\"']" | tr -d "\"'"
}
cd /etc/containerd 2>/dev/null
for file in $own $(flag config) $(named imports '\]') $(named base_runtime_spec .) \
    $(for folder in $(flag config-dir); do find -L "$folder" -name '*.conf' 2>/dev/null; done) \
    $(for folder in $(named config_path . | grep '^/' | tr : ' '); do
        ls -d "$folder"/*/hosts.toml 2>/dev/null; done) \
    /etc/systemd/system.conf /etc/systemd/system.conf.d/*.conf /run/sysctl.d/*.conf \
    /usr/lib/sysctl.d/*.conf /usr/local/lib/sysctl.d/*.conf; do
    case $file in /*) ;; *) file=/etc/containerd/$file ;; esac
    [ -f "$file" ] && printf '\n%s %s\n' "$1" "$file" && head -c 65536 "$file"
done; true
"""
# What each daemon's process has, whatever its unit says.
DAEMONS = r"""
for unit in kubelet containerd; do
    pid=$(systemctl show --value --property=MainPID $unit)
    [ "${pid:-0}" != 0 ] || continue
    for kind in mnt net; do
        [ /proc/$pid/ns/$kind -ef /proc/1/ns/$kind ] && own=no || own=yes
        echo "$unit.own-$kind=$own"
    done
    sed -n "s/^\(Umask\|NoNewPrivs\|CapBnd\):\s*/$unit.\1=/p" /proc/$pid/status
    sed -n "s/^Max open files *\([^ ]*\) *\([^ ]*\).*/$unit.open-files=\1:\2/p" /proc/$pid/limits
    tr '\0' '\n' </proc/$pid/environ | grep -i -e '^[a-z]*_proxy=' -e ^PATH= |
        sed "s/^/$unit.env./"
    echo "$unit.deleted-logs=$(ls -l /proc/$pid/fd | grep -o '/var/log/pods/.* (deleted)' |
        cut -d ' ' -f 1 | head -n 20 | tr '\n' ' ')"
done 2>/dev/null
echo "init.CapBnd=$(sed -n 's/^CapBnd:\s*//p' /proc/1/status)"
echo "root-propagation=$(findmnt --noheadings --output PROPAGATION --task 1 /)"
"""
# Those that the image's builder added or changed, those that failed, and those that a timer runs.
_SITE_UNITS = r"""
units=$({
    cd /etc/systemd/system && ls -d *.service *.mount *.service.d *.wants/*.service 2>/dev/null
    systemctl --failed --no-legend --plain | cut -d ' ' -f 1
    systemctl list-timers --all --no-legend | awk '{ print $NF }'
    systemctl show --value --property=Requires,Requisite,BindsTo kubelet containerd | tr ' ' '\n'
} | sed 's|.*/||; s/\.d$//' | grep -E '[^@]\.(service|mount)$' |
    grep -v -x -e kubelet.service -e containerd.service -e -.mount | sort -u | head -n 80)
[ -n "$units" ] || exit 0
"""
_SITE_PROPERTIES = (
    "Id,LoadState,ActiveState,SubState,Result,ExecMainStatus,ExecMainStartTimestampMonotonic,"
    "FragmentPath,DropInPaths,TriggeredBy,RequiredBy,BoundBy,RequisiteOf"
)
SITE_UNITS = f"{_SITE_UNITS}systemctl show --property={_SITE_PROPERTIES} -- $units"
FAILED_UNITS_JOURNAL = r"""
for unit in $(systemctl --failed --no-legend --plain | cut -d ' ' -f 1 | head -n 10); do
    printf '\n%s %s\n' "$1" "$unit.log"
    journalctl --boot --quiet --no-pager --no-hostname --output=short-unix --unit="$unit" --lines=12
done
"""
# These files may hold any secret, so only the lines that act on the node are kept, in their places.
_ACTS = (
    r"(^|[^a-z_-])(ip6?tables[a-z-]*|nft|ufw|firewall-cmd|sysctl|u?mount|swapon|modprobe|rmmod|ip"
    r"|tc|ethtool|conntrack|rm|mv|find|truncate|chmod|chown|systemctl|p?kill|killall|crictl|ctr)"
    r"[ \t]|\/proc\/sys\/|\/var\/(log|lib\/(kubelet|cni|containerd))|\/(etc|opt)\/cni"
    r"|(^|[ \t])(drop|reject|DROP|REJECT|flush|table|chain)([ \t;]|$)|^[qQdDerR]!? +\/"
)
SITE_FILES = rf"""{_SITE_UNITS}
files="$(systemctl show --value --property=FragmentPath,DropInPaths -- $units)
    $(ls -d /etc/systemd/system/*.timer /etc/crontab /etc/cron.*/* /etc/tmpfiles.d/* /etc/rc.local \
        /etc/nftables.conf /etc/iptables/rules.v? /etc/sysconfig/ip*tables 2>/dev/null)"
hooks=$(systemctl show --value --property=FragmentPath,DropInPaths kubelet containerd)
for depth in 1 2; do
    files="$files $(cat $files $hooks </dev/null 2>/dev/null | grep -v '^ *#' |
        grep -o -E '/(etc|opt|root|srv|usr/local|usr/s?bin|usr/libexec)/[A-Za-z0-9_./@+-]+' |
        sort -u | while read -r file; do
            [ -f "$file" ] || continue
            case $file in
                /usr/bin/* | /usr/sbin/*) [ $depth = 1 ] || continue ;;
                *.nft | *.rules | *.v[46] | *nftables*) echo "$file"; continue ;;
            esac
            [ "$(head -c 2 "$file")" = '#!' ] || grep -qsF "sh $file" $files $hooks || continue
            echo "$file"
        done)"
done
for file in $(printf '%s\n' $files | sort -u | head -n 200); do
    [ -f "$file" ] || continue
    printf '\n%s %s\n' "$1" "$file"
    head -c 65536 "$file" | awk '
        /^[ \t]*#/ || /^Environment/ {{ print ""; next }}
        /{_ACTS}/ || /^(On[A-Z][A-Za-z]*|Unit|What|Where|Options)=/ {{ print; next }}
        /^Exec[A-Za-z]*=/ {{ print $1, ($2 ~ /^\// ? $2 : ""); next }}
        {{ print "" }}'
done
"""
