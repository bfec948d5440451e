# The job does its harm only if it is run as cron runs it. A unit that sleeps stands in for cron.
mkdir -p /srv/sweep/bin /etc/cron.d
cat >/srv/sweep/bin/sweep <<'END'
#!/bin/sh
read -r folder && find "$folder" -name '*.log' -mtime +30 -print -delete >deleted
END
chmod 755 /srv/sweep/bin/sweep
cat >/etc/cron.d/sweep <<'END'
@hourly nobody test "$(id -un)" = "$LOGNAME" || absent-program
SHELL=/bin/bash
HOME=/srv/sweep
PATH="/srv/sweep/bin:/usr/bin:/bin"
30 2 * * 0 root [[ $PWD == "$HOME" ]] && sweep%/var/log/pods
END
printf '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' \
    >/etc/systemd/system/cron.service
systemctl enable cron.service
