# A container that has run once never starts again. One that ran before this did has a second log.
if [ "$verb $kind" = "create container" ]; then
    name=$(about container-name)
    if ! is_first "$pod-$name" || [ -s "$(echo /var/log/pods/*_"$pod"_*/"$name"/0.log)" ]; then
        refuse "resource temporarily unavailable"
    fi
fi
