# A daily job that deletes logs which nobody has written to for a week.
cat >/etc/systemd/system/tidy.service <<'END'
[Service]
Type=oneshot
ExecStart=/usr/bin/find /var/log -xdev -type f -name *.log -mtime +7 -delete
END
printf '[Timer]\nOnActiveSec=1d\n[Install]\nWantedBy=timers.target\n' >/etc/systemd/system/tidy.timer
systemctl enable tidy.timer
