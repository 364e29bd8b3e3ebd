# Putting a release into service, and taking it out.

units=/etc/systemd/system
changed=

# place FILE TARGET. The target is whole or as it was, and is not touched if it is the same.
place() {
    ! cmp -s "$1" "$2" || return 0
    install -D --mode 644 "$1" "$2.new"
    sync "$2.new"
    mv "$2.new" "$2"
    changed=yes
}

systemd_runs() { [[ -d /run/systemd/system ]]; }

# The daemon's state, or nothing if none answers.
line_state() {
    [[ -n $(linked current) ]] || return 0
    env -u SORTER_LINE "$prefix/current/venv/bin/sorter" status --config "$line" --json 2>/dev/null |
        "$python" -c 'import json, sys; print(json.load(sys.stdin)["state"])' 2>/dev/null || true
}

need_line_at_rest() {
    state=$(line_state)
    # An edit of the line file can hide the socket.
    if [[ -z $state ]] && systemd_runs && systemctl is-active --quiet sorter.service; then
        state=$(systemctl show --value --property StatusText sorter.service | cut -d: -f1)
    fi
    [[ $state =~ ^(|checking|stopped|faulted)$ ]] || quit 1 "The line is $state, and was left alone. First run: sorter stop"
}

make_user() {
    quietly systemd-sysusers "$origin/systemd/sysusers.conf"
    install -d --owner sorter --group sorter --mode 770 /var/lib/sorter /var/cache/sorter
    install -d --owner sorter --group sorter --mode 2770 /etc/sorter
    [[ ${SUDO_USER:-root} != root ]] || return 0
    # The technician's tools open the ports, the camera and the GPU themselves, so they need the daemon's groups.
    local before groups
    before=$(id -G "$SUDO_USER") groups=$(id -nG sorter)
    usermod --append --groups "${groups// /,}" "$SUDO_USER"
    [[ $(id -G "$SUDO_USER") == "$before" ]] ||
        say "$SUDO_USER is now in the daemon's groups, and can work the line without sudo after logging in again."
}

# Makes a release the current one, with its own units and rules.
activate() {
    local file
    [[ $(linked current) == "$1" ]] || changed=yes
    link current "$1"
    for file in "$prefix"/current/systemd/*.service; do
        place "$file" "$units/${file##*/}"
    done
    for file in "$prefix"/current/deploy/*.rules; do
        place "$file" "$rules/${file##*/}"
    done
    ln -sfn "$prefix/current/deploy/sorter" /usr/local/bin/sorter
    ln -sfn "$prefix/current/deploy/install" /usr/local/sbin/sorter-install
    systemctl enable --quiet sorter.service
    [[ -z $changed ]] || apply_rules
}

# Whether the service comes up and answers. One that had no fault before must have none now.
comes_up() {
    systemctl daemon-reload
    systemctl restart sorter.service || return
    local now
    now=$(line_state)
    [[ $now == stopped || ($now == faulted && $state != stopped) ]]
}

# Until the new release is up, any way out of the installer puts the old one back.
switch_to() {
    old=$(linked current) older=$(linked previous)
    need_line_at_rest
    if [[ -n $old && $old != "$1" ]]; then
        on_trial=$1
        ! systemd_runs || systemctl stop sorter.service # The release that ran the line leaves it safe.
        link previous "$old"
    fi
    activate "$1"
    if ! systemd_runs; then
        say "systemd is not running here, so the service starts at the next boot."
    elif [[ -n $changed ]] || ! systemctl is-active --quiet sorter.service; then
        say "Starting the service, with the belt stopped ..."
        if ! comes_up; then
            journalctl --unit sorter.service --lines 15 --no-pager --output cat >&2 || true
            quit 1 "Release $1 did not come up${state:+ as well as before}. Its log: journalctl -u sorter"
        fi
    fi
    on_trial=
    remove_unused_releases
}

abandon_trial() {
    ! systemd_runs || systemctl stop sorter.service
    activate "$old"
    link previous "$older"
    remove_unused_releases
    if ! systemd_runs || comes_up; then
        say "Went back to release $old." >&2
    else
        say "Went back to release $old, which is no better now. Look at: sorter status" >&2
    fi
}

install_or_upgrade() {
    local name in_use kit=$scratch/kit
    identify_platform
    need_every_core
    ! is_kit || check_kit
    name=$(release_name) in_use=$(linked current)
    need_line_at_rest
    need_packages_to_run
    make_user
    if [[ ! -s $prefix/releases/$name/release ]]; then
        if is_kit; then kit=$origin; else make_kit "$kit"; fi
        build_release "$kit" "$name"
    fi
    if [[ -n $in_use && $in_use != "$name" && -e $line ]]; then
        say "Checking $line with the new release ..."
        if ! takes_line "$name" && takes_line "$in_use"; then
            cat "$scratch/check-$name" >&2
            remove_unused_releases
            quit 1 "Release $name refuses the line as it is, so $in_use stays. Change that, and run this again."
        fi
    fi
    [[ -e $line ]] || write_example "$name"
    find_camera_producers
    switch_to "$name"
    say "Release $name is installed."
    [[ $(line_state) != faulted ]] || say "The line is not ready. To see why, run: sudo sorter status"
}

roll_back() {
    local name
    name=$(linked previous)
    [[ -n $name ]] || quit 1 "There is no earlier release to go back to. Install one from its checkout or its kit."
    switch_to "$name"
    say "Release $name is in use again. Another roll-back returns to $(linked previous)."
}

uninstall() {
    need_line_at_rest
    if [[ -e $units/sorter.service ]]; then
        ! systemd_runs || systemctl stop sorter.service
        systemctl disable --quiet sorter.service
    fi
    rm -f "$units"/sorter{,-host}.service "$rules"/99-sorter-{serial,camera}.rules
    rm -f /usr/local/bin/sorter /usr/local/sbin/sorter-install
    rm -rf "$prefix"/{releases,current,previous,camera.env} /var/cache/sorter/{engines,cuda,kernels}
    [[ ! -d $prefix ]] || rmdir --ignore-fail-on-non-empty "$prefix" # It may also be someone's checkout.
    if systemd_runs; then
        systemctl daemon-reload
        systemctl reset-failed 'sorter*.service'
    fi
    apply_rules
    say "The program is removed. /etc/sorter, /var/lib/sorter, their user sorter and the ports' names are kept."
}
