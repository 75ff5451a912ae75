# Part of install.sh: the files in /etc/foreglance. Those that a fitter already has are kept.
# shellcheck shell=bash disable=SC2154

check_options() {
    driver_side=${driver_side,,}
    [[ $driver_side =~ ^(left|right|)$ ]] || die "--driver-side is left or right, not $driver_side"
    if [[ ! -s $settings/agent.toml ]]; then
        check_first_options
    elif [[ $camera$vehicle$dbc ]]; then
        echo "Keeping $settings/agent.toml; edit it to change the camera, vehicle or DBC." >&2
    fi
}

check_first_options() {
    if [[ -z $driver_side ]]; then
        local need="give --driver-side left or right, or a passenger may be watched as the driver"
        [[ $dry_run ]] || die "$need"
        echo "To install, $need. Showing the steps for left."
        driver_side=left
    fi
    camera=${camera:-csi-imx219}
    [[ -f $here/cameras/$camera.toml ]] || die "no camera $camera; use $(built_in cameras)"
    [[ $vehicle || -z $dbc ]] || die "--dbc needs --vehicle: a TOML file, or $(built_in vehicles)"
    if [[ $vehicle && ! -f $vehicle ]]; then
        local profile=$here/vehicles/${vehicle,,}.toml
        [[ -f $profile ]] || die "no vehicle profile $vehicle; use a TOML file, or $(built_in vehicles)"
        vehicle=${vehicle,,}
        [[ $dbc ]] || grep -q '^dbc' "$profile" || die "the profile $vehicle needs the car's DBC: give --dbc FILE"
    fi
    if [[ -z $dbc && -f $vehicle ]]; then # the profile is copied, so its DBC must be too
        dbc=$(sed -nE "s/^[[:space:]]*dbc[[:space:]]*=[[:space:]]*[\"']([^\"']+).*/\\1/p;/^\\[/q" "$vehicle")
        if [[ $dbc && $dbc != /* ]]; then dbc=$(dirname "$vehicle")/$dbc; fi
    fi
    declare -gA dbc_parts=()
    if [[ $dbc ]]; then find_dbc_parts "$dbc"; fi
}

built_in() {
    basename --suffix=.toml "$here/$1"/*.toml | paste -sd ' '
}

# opendbc's files import others from their own folder.
find_dbc_parts() {
    [[ -f $1 ]] || die "no DBC $1"
    local part
    while read -r part; do
        if [[ -z ${dbc_parts[$part]:-} ]]; then
            dbc_parts[$part]=$(dirname "$1")/$part
            find_dbc_parts "${dbc_parts[$part]}"
        fi
    done < <(LC_ALL=C sed -nE 's/.*CM_ +"IMPORT +([^"/]*[^"/ ]) *".*/\1/p' "$1")
}

write() {
    if [[ $dry_run ]]; then
        echo "+ write $1:" && sed 's/^/    /'
    else
        put 644 /dev/stdin "$1"
    fi
}

write_settings() {
    local config=$settings/agent.toml
    if [[ ! -s $config ]]; then
        if [[ -f $vehicle ]]; then put 644 "$vehicle" "$settings/vehicle.toml"; fi
        if [[ $dbc ]]; then put 644 "$dbc" "$settings/vehicle.dbc"; fi
        for part in "${!dbc_parts[@]}"; do put 644 "${dbc_parts[$part]}" "$settings/$part"; done
        agent_settings | write "$config"
    elif [[ $driver_side ]]; then
        # As the first line it is outside any table. A byte-order mark may not follow it.
        run sed -i -e '1s/^\xef\xbb\xbf//' -e "1i driver_side = \"$driver_side\"" \
            -e '/^[[:space:]]*driver_side[[:space:]]*=/d' "$config"
        run sync "$config"
    fi
    if [[ ! -s $settings/unit.env ]]; then unit_settings | write "$settings/unit.env"; fi
}

agent_settings() {
    printf 'state_dir = "/var/lib/foreglance"\ndriver_side = "%s"\n\n' "$driver_side"
    cat "$here/cameras/$camera.toml"
    if [[ -z $vehicle ]]; then return; fi
    local profile=$vehicle
    if [[ -f $vehicle ]]; then profile=vehicle.toml; fi
    printf '\n[can]\nvehicle = "%s"\n' "$profile"
    if [[ $dbc ]]; then echo 'dbc = "vehicle.dbc"'; fi
}

unit_settings() {
    local bitrate=500000 data_bitrate=''
    case $vehicle in
        j1939) bitrate=250000 ;;
        *_canfd) data_bitrate=2000000 ;;
    esac
    cat "$here/boards/$board.env"
    printf '%s\n' CAN_INTERFACE=can0 CAN_BITRATE=$bitrate CAN_DATA_BITRATE=$data_bitrate CAN_LISTEN_ONLY=on
}
