#!/usr/bin/env bash
# Installs Foreglance from this checkout on JetPack 6.1 or later. Run it again to upgrade.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
usage: sudo firmware_configs/install.sh --driver-side left|right [options]
  --driver-side SIDE   required at first: the side of the car with the steering wheel
  --vehicle PROFILE    first install: a built-in name or a TOML file (default: no CAN)
  --dbc FILE           first install: the car's DBC, if the profile needs one
  --camera NAME        first install: a file in cameras/ (default: csi-imx219)
  --board NAME         a file in boards/ (default: read from the device tree)
  --extras LIST        optional packages (default: maps,gpio)
  --face-networks DIR  a folder from `vehicle-agent models --out`, for an offline unit
  --no-distraction     do not fetch the general model for phone use, a download of 1.5 GB
  --dry-run            print each step, and change nothing
  --root DIR           treat DIR as /, for building an image
END
}

die() { echo "error: $*" >&2; exit 1; }

run() {
    if [[ $dry_run ]]; then echo "+$(printf ' %q' "$@")"; else "$@"; fi
}

# Installs a file so that a power cut leaves the old one or the new, whole.
put() {
    local mode=$1 source=$2 target=$3
    run install -m "$mode" "$source" "$target.new"
    run sync "$target.new"
    run mv -T "$target.new" "$target"
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
driver_side='' vehicle='' dbc='' camera='' board='' extras=maps,gpio
face_networks='' distraction=yes dry_run='' root=''
while (($#)); do
    case $1 in
        --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
        --dry-run) dry_run=yes ;;
        --no-distraction) distraction='' ;;
        --driver-side | --vehicle | --dbc | --camera | --board | --extras | --face-networks | --root)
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

# shellcheck source-path=SCRIPTDIR
{
    source "$here/installer/system.sh"
    source "$here/installer/settings.sh"
    source "$here/installer/releases.sh"
}

check_jetson
check_options
trap finish EXIT
trap 'exit 1' HUP INT TERM
install_packages
create_user
install_release
write_settings
if [[ $previous ]]; then
    run systemctl stop foreglance-agent # it holds the camera
    doctor
    activate "$release"
    run systemctl start foreglance-agent
    remove_old_releases
else
    set_power_mode
    activate "$release"
    doctor || die "installed, but doctor found faults; mend them, then run: sudo vehicle-agent doctor"
fi
