#!/usr/bin/env bash
# Installs Foreglance from this checkout on JetPack 6.1 or later. Run it again to upgrade.
set -euo pipefail

usage() {
    cat <<'END'
usage: sudo firmware_configs/install.sh [options]
  --vehicle PROFILE    first install: a built-in name or a TOML file (default: no CAN)
  --dbc FILE           first install: the car's DBC, if the profile needs one
  --camera NAME        first install: a file in cameras/ (default: csi-imx219)
  --board NAME         a file in boards/ (default: read from the device tree)
  --extras LIST        optional packages (default: maps,gpio)
  --face-networks DIR  a folder from `vehicle-agent models --out`, for an offline unit
  --dry-run            print each step, and change nothing
  --root DIR           treat DIR as /, for building an image
END
}

die() { echo "error: $*" >&2; exit 1; }

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
vehicle='' dbc='' camera=csi-imx219 board='' extras=maps,gpio face_networks='' dry_run='' root=''
while (($#)); do
    case $1 in
        --dry-run) dry_run=yes ;;
        --vehicle | --dbc | --camera | --board | --extras | --face-networks | --root)
            (($# > 1)) || die "$1 needs a value"
            name=${1#--}
            printf -v "${name//-/_}" %s "$2"
            shift
            ;;
        -h | --help) usage; exit ;;
        *) usage >&2; die "unknown option $1" ;;
    esac
    shift
done

prefix=$root/opt/foreglance
settings=$root/etc/foreglance
release=$prefix/releases/$(date +%Y%m%d-%H%M%S)-$$
previous=$(readlink "$prefix/current" || true)

run() {
    if [[ $dry_run ]]; then echo "+ ${*@Q}"; else "$@"; fi
}

# Writes standard input to a file, unless the fitter already has one there.
create() {
    if [[ -e $1 ]]; then
        cat >/dev/null
    elif [[ $dry_run ]]; then
        echo "+ write $1:" && sed 's/^/    /'
    else
        cat >"$1.new" && chmod 644 "$1.new" && mv "$1.new" "$1"
    fi
}

check_unit() {
    [[ $dry_run || $root || $EUID == 0 ]] || die "run this with sudo, or try --dry-run"
    local l4t
    l4t=$(sed -nE '1s/^# R([0-9]+).*/\1/p' "$root/etc/nv_tegra_release" 2>/dev/null || true)
    if [[ -z $l4t && $dry_run ]]; then
        echo "This is not a Jetson; showing the steps for JetPack 6."
        l4t=36 board=${board:-orin-nano}
    fi
    ((${l4t:-0} >= 36)) || die "this needs a Jetson with JetPack 6.1 or later"
    # JetPack 6 has CUDA 12, and an OpenCV that was built for NumPy 1.
    if ((l4t == 36)); then pins=('numpy<2' 'cuda-bindings==12.*'); else pins=('cuda-bindings==13.*'); fi
    if [[ -z $board ]]; then
        case $(tr -d '\0' <"$root/proc/device-tree/model") in
            *'AGX Orin'*) board=agx-orin ;;
            *'Orin NX'*) board=orin-nx ;;
            *'Orin Nano'*) board=orin-nano ;;
            *) die "unknown board; add a file to $here/boards and name it with --board" ;;
        esac
    fi
    [[ -f $here/boards/$board.env ]] || die "no board $board in $here/boards"
    [[ -f $here/cameras/$camera.toml ]] || die "no camera $camera in $here/cameras"
    [[ -z $vehicle || -f $vehicle || -f $here/vehicles/$vehicle.toml ]] || die "no vehicle profile $vehicle"
    if [[ -z $dbc && -f $vehicle ]]; then  # the profile is copied, so its DBC must be too
        dbc=$(sed -nE "s/^[[:space:]]*dbc[[:space:]]*=[[:space:]]*[\"']([^\"']+).*/\\1/p;/^\\[/q" "$vehicle")
        if [[ $dbc && $dbc != /* ]]; then dbc=$(dirname "$vehicle")/$dbc; fi
    fi
    [[ -z $dbc || -f $dbc ]] || die "no DBC $dbc"
}

prepare_system() {
    local packages=(python3-venv python3-libnvinfer alsa-utils busybox iproute2)
    packages+=(gstreamer1.0-tools gstreamer1.0-plugins-good)
    python3 -c 'import cv2' 2>/dev/null || packages+=(python3-opencv)
    if ! dpkg --status "${packages[@]}" &>/dev/null; then
        run apt-get update
        run apt-get install --yes --no-upgrade "${packages[@]}"
    fi
    id foreglance &>/dev/null ||
        run useradd --system --home-dir /var/lib/foreglance --shell /usr/sbin/nologin foreglance
    for group in video render audio dialout gpio; do
        if getent group "$group" >/dev/null; then run usermod --append --groups "$group" foreglance; fi
    done
    run mkdir -p "$settings" "$prefix/releases" "$root/etc/systemd/system"
    run install -d -m 700 -o foreglance -g foreglance "$root/var/lib/foreglance" "$root/var/cache/foreglance"
}

# Each version has its own environment, which sees the system's OpenCV and TensorRT.
install_release() {
    run python3 -m venv --system-site-packages "$release"
    run "$release/bin/python" -m pip install --quiet "$here/..${extras:+[$extras]}" "${pins[@]}"
    run install -m 755 "$here/can-up.sh" "$release/bin/"
    run cp -r "$here/systemd" "$release/"
    local known=${face_networks:-${previous:+$previous/face}}
    if [[ $known ]]; then run cp -r "$known" "$release/face"; fi
    run "$release/bin/vehicle-agent" models --out "$release/face"
    run chmod -R a+rX "$release"
}

write_settings() {
    local profile=$vehicle
    if [[ ! -e $settings/agent.toml ]]; then
        if [[ -f $vehicle ]]; then
            run install -m 644 "$vehicle" "$settings/vehicle.toml"
            profile=vehicle.toml
        fi
        if [[ $dbc ]]; then run install -m 644 "$dbc" "$settings/vehicle.dbc"; fi
    fi
    {
        printf 'state_dir = "/var/lib/foreglance"\n\n'
        cat "$here/cameras/$camera.toml"
        if [[ $profile ]]; then printf '\n[can]\nvehicle = "%s"\n' "$profile"; fi
        if [[ $profile && $dbc ]]; then echo 'dbc = "vehicle.dbc"'; fi
    } | create "$settings/agent.toml"
    local bitrate=500000
    if [[ $vehicle == j1939 ]]; then bitrate=250000; fi
    {
        cat "$here/boards/$board.env"
        printf 'CAN_INTERFACE=can0\nCAN_BITRATE=%s\nCAN_LISTEN_ONLY=on\n' "$bitrate"
    } | create "$settings/unit.env"
}

# A mode's number differs from board to board, so it is looked up by name.
set_power_mode() {
    local name number
    name=$(sed -n 's/^POWER_MODE=//p' "$here/boards/$board.env")
    number=$(sed -nE "s/^< POWER_MODEL ID=([0-9]+) NAME=$name >.*/\1/p" "$root/etc/nvpmodel.conf" 2>/dev/null || true)
    if [[ -z $number ]] || ! run nvpmodel -m "$number" <<<no; then
        echo "The power mode was not changed; choose $name with nvpmodel, which may need a reboot."
    fi
}

activate() {
    run ln -sfn "$1" "$prefix/next"
    run mv -T "$prefix/next" "$prefix/current"
    run cp "$1/systemd/foreglance-agent.service" "$1/systemd/foreglance-can.service" "$root/etc/systemd/system/"
    run sync
    run systemctl daemon-reload
    run systemctl enable foreglance-can foreglance-agent
    run systemctl restart foreglance-can || echo "CAN did not come up; see: journalctl -u foreglance-can"
}

doctor() {
    run runuser -u foreglance -- env XDG_CACHE_HOME="$root/var/cache" FOREGLANCE_MODELS="$1/face" \
        "$1/bin/vehicle-agent" doctor --config "$settings/agent.toml"
}

# However the script ends, the unit is left with a version that runs.
finish() {
    local status=$?
    if ((status)) && [[ $previous ]]; then
        echo "The upgrade failed; keeping $(basename "$previous")." >&2
        if [[ $(readlink "$prefix/current") != "$previous" ]]; then activate "$previous"; fi
    fi
    if [[ ! $dry_run && $(readlink "$prefix/current") != "$release" ]]; then rm -rf "$release"; fi
    if [[ $dry_run || -e $prefix/current ]]; then run systemctl start foreglance-agent; fi
    exit "$status"
}

check_unit
trap finish EXIT
prepare_system
install_release
write_settings
if [[ $previous ]]; then
    run systemctl stop foreglance-agent # it holds the camera
    doctor "$release"
    activate "$release"
    for old in "$prefix"/releases/*; do
        if [[ $old != "$release" && $old != "$previous" ]]; then run rm -rf "$old"; fi
    done
else
    set_power_mode
    activate "$release"
    run ln -sfn "$prefix/current/bin/vehicle-agent" "$root/usr/local/bin/vehicle-agent"
    doctor "$release" || die "installed, but doctor found faults; mend them and run this again"
fi
