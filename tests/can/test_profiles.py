"""Profile expressions, and the built-in cars against opendbc's files, with frames from cantools."""

import json
import re
import zipfile

import cantools
import numpy as np
import pytest

from foreglance.errors import InputError
from tests.support.programs import printed_by
from tests.support.signals import saved, states_in
from vehicle_agent.cli import app
from vehicle_agent.sensors.can.dbc import Dbc
from vehicle_agent.sensors.can.dbc_text import dbc_text
from vehicle_agent.sensors.can.decoder import Decoder
from vehicle_agent.sensors.can.profile import built_in_names, choose_profile, load_profile
from vehicle_agent.sensors.vehicle import LatestReadings

DBC = """BO_ 1 A: 8 X
 SG_ FL : 0|8@1+ (1,0) [0|0] "km/h" X
 SG_ Gier : 8|8@1+ (1,0) [0|0] "deg/s" X
 SG_ VZ_Gier : 16|1@1+ (1,0) [0|0] "" X
 SG_ NEAR : 17|1@1+ (1,0) [0|0] "" X
 SG_ LEFT_LINE : 24|8@1+ (1,0) [0|0] "cm" X
 SG_ RIGHT_LINE : 32|8@1- (0.1,0) [0|0] "m" X
BO_ 2 B: 8 X
 SG_ RL : 0|8@1+ (1,0) [0|0] "m/s" X
 SG_ COMING : 8|1@1+ (1,0) [0|0] "" X
VAL_ 2 COMING 0 "Clear" 1 "Car" ;
"""


def states(folder, signals, frames, times):
    saved(folder, DBC, "car.dbc")
    profile = saved(folder, f'dbc = "car.dbc"\n[signals]\n{signals}', "car.toml")
    log = saved(folder, "".join(f"({t}) can0 {frame}\n" for t, frame in frames))
    return states_in(log, times, vehicle=str(profile))


def test_a_mean_spans_messages_and_units_and_needs_all_its_parts(tmp_path):
    frames = [(0, "002#0A"), (0.1, "001#28"), (3, "001#28")]
    found = states(tmp_path, 'speed = { mean = ["FL", "RL"] }', frames, [1, 3])
    assert [each.speed_kmh for each in found] == [38, None]


@pytest.mark.parametrize("yaw_rate", ['{ signal = "Gier", sign = "VZ_Gier" }', '"Gier"'])
def test_a_sign_in_a_bit_of_its_own_is_applied_even_if_only_its_name_says_so(tmp_path, yaw_rate):
    frames = [(0, "001#281401"), (1, "001#281400")]
    found = states(tmp_path, f'speed = "FL"\nyaw_rate = {yaw_rate}', frames, [0, 1])
    assert [each.yaw_rate_deg_s for each in found] == [-20, 20]


def test_a_sign_bit_tells_a_right_turn_from_a_left_one_in_the_labels(tmp_path):
    def frame(t):
        return f"({t}) can0 001#14{18 * (5 <= t < 10 or 18 <= t < 23):02X}0{int(t < 12)}\n"

    log = saved(tmp_path, "".join(frame(step / 25) for step in range(750)))
    options = "--dbc", saved(tmp_path, DBC, "car.dbc"), "--speed=FL", "--yaw-rate=Gier", "--json"
    labels = json.loads(printed_by(app, "label", log, *options))
    assert [each["label"] for each in labels] == ["right_turn", "left_turn"]
    assert [each["t"] for each in labels] == pytest.approx([5, 18], abs=0.5)


def test_either_of_two_flags_is_enough(tmp_path):
    signals = 'speed = "FL"\nleft_blind_spot = { any = ["NEAR", "COMING"] }'
    both = [(0, 0), (1, 0), (0, 1), (1, 1), (0, 0)]
    frames = [
        frame
        for t, (near, coming) in enumerate(both)
        for frame in ((t, f"002#000{coming}"), (t, f"001#28000{2 * near}"))
    ]
    found = states(tmp_path, signals, frames, range(5))
    assert [each.left_blind_spot for each in found] == [False, True, True, True, False]


def test_distances_to_the_lines_give_the_lanes_offset_and_width(tmp_path):
    signals = (
        'speed = "FL"\nlane_offset = { mean = ["-LEFT_LINE", "-RIGHT_LINE"] }\n'
        'lane_width = { sum = ["LEFT_LINE", "-RIGHT_LINE"] }'
    )
    (state,) = states(tmp_path, signals, [(0, "001#28000078E8")], [0])  # at +1.2 m and −2.4 m
    assert (state.lane_offset_m, state.lane_width_m) == pytest.approx((0.6, 3.6))


def test_a_flashing_lamp_reads_as_on_until_it_stops(tmp_path):
    signals = 'speed = "FL"\nleft_signal = { signal = "NEAR", hold_s = 1.1 }'
    frames = [(k / 10, f"001#28000{2 * (k % 8 < 4 and k < 24)}") for k in range(40)]
    found = states(tmp_path, signals, frames, [k / 10 for k in range(40)])
    assert [each.left_signal for each in found[:26] + found[28:]] == [True] * 26 + [False] * 12


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        ('speed = { signal = "FL", mean = ["RL"] }', "give one of signal, any, mean and sum"),
        ('speed = { any = ["FL", "RL"] }', "speed is a number"),
        ('speed = "FL"\nreverse = { mean = ["NEAR"] }', "reverse is a flag"),
        ('speed = "FL"\nreverse = { signal = "COMING", on = "R" }', "it names Car, Clear"),
        ('speed = { signal = "FR", optional = true }', "has no signal FR"),
        ('speed = { signal = "FL", sing = "NEAR" }', "did you mean sign"),
    ],
)
def test_a_wrong_expression_is_explained(tmp_path, signals, cause):
    with pytest.raises(InputError, match=cause):
        states(tmp_path, signals, [(0, "001#28")], [0])


@pytest.fixture(scope="module")
def opendbc(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("opendbc")
    zipfile.ZipFile(data / "can/opendbc.zip").extractall(folder)
    return {path.stem: path for path in folder.rglob("[!_]*.dbc")}


def encoded(dbc, message, values):
    """By cantools, from the message's own lines, as it refuses some of the files whole."""
    lines = re.search(rf"BO_ \d+ {message}:.*(\n\s+SG_ .*)+", dbc_text(dbc)[0])[0]
    (found,) = cantools.database.load_string(lines, "dbc", strict=False).messages
    values = {each.name: each.offset for each in found.signals} | values
    return found.frame_id, found.encode(values, strict=False)


def wheels(name, corners="FL FR RL RR"):
    return {
        name.format(each): kmh for each, kmh in zip(corners.split(), (69, 71, 69, 71), strict=True)
    }


# Each car drives at 70 km/h, steers 30° and signals to the right, and has a car on its left.
# fmt: off
CARS = {
    ("vw_mqb", "vw_mqb"): {
        "ESP_19": wheels("ESP_{}_Radgeschw_02", "VL VR HL HR"),
        "ESP_02": {"ESP_Gierrate": 10, "ESP_VZ_Gierrate": 1},
        "LWI_01": {"LWI_Lenkradwinkel": 30, "LWI_VZ_Lenkradwinkel": 1},
        "Blinkmodi_02": {"Comfort_Signal_Right": 1}, "SWA_01": {"SWA_Warnung_SWA_li": 1},
        "Gateway_72": {}, "Gateway_73": {"GE_Fahrstufe": 6},
    },
    ("ford", "ford_lincoln_base_pt"): {
        "BrakeSysFeatures": {"Veh_V_ActlBrk": 70, "VehVActlBrk_D_Qf": 3},
        "Yaw_Data_FD1": {"VehYaw_W_Actl": -0.17}, "SteeringPinion_Data": {"StePinComp_An_Est": -30},
        "Steering_Data_FD1": {"TurnLghtSwtch_D_Stat": 2}, "PowertrainData_10": {"TrnRng_D_Rq": 1},
        "Side_Detect_L_Stat": {"SodDetctLeft_D_Stat": 1}, "Side_Detect_R_Stat": {},
    },
    ("kia", "hyundai_can"): {
        "WHL_SPD11": wheels("WHL_SPD_{}"), "ESP12": {"YAW_RATE": -10}, "SAS11": {"SAS_Angle": -30},
        "CGW1": {"CF_Gway_TurnSigRh": 1}, "LCA11": {"CF_Lca_IndLeft": 2},
        "CLU15": {"CF_Clu_Gear": 2}, "LVR12": {},
    },
    ("hyundai_canfd", "hyundai_canfd"): {
        "WHEEL_SPEEDS": wheels("WHL_Spd{}Val"), "STEERING_SENSORS": {"STEERING_ANGLE": -30},
        "BLINKERS": {"RIGHT_LAMP": 1}, "ADAS_CMD_50_50ms": {"BCW_LtIndSta": 1},
        "GEAR_SHIFTER": {"GEAR": 2},
    },
    ("honda", "honda_civic_touring_2016_can"): {
        "WHEEL_SPEEDS": wheels("WHEEL_SPEED_{}"), "STEERING_SENSORS": {"STEER_ANGLE": -30},
        "SCM_FEEDBACK": {"RIGHT_BLINKER": 1, "REVERSE_LIGHT": 1},
    },
    ("subaru", "subaru_global_2017"): {
        "Wheel_Speeds": wheels("{}"), "Steering_Torque": {"Steering_Angle": -30},
        "Dashlights": {"RIGHT_BLINKER": 1}, "BSD_RCTA": {"L_APPROACHING": 1},
        "Transmission": {"Gear": 3},
    },
    ("toyota", "toyota_nodsu_pt"): {
        "SPEED": {"SPEED": 70}, "KINEMATICS": {"YAW_RATE": -10}, "BSM": {"L_APPROACHING": 1},
        "STEER_ANGLE_SENSOR": {"STEER_ANGLE": -30}, "BLINKERS_STATE": {"TURN_SIGNALS": 2},
        "GEAR_PACKET": {"GEAR": 16},
    },
}
# fmt: on


@pytest.mark.parametrize(("car", "dbc"), CARS)
def test_each_car_reads_its_own_frames_with_our_signs(opendbc, car, dbc):
    decoder, latest = Decoder(choose_profile(car, opendbc[dbc])), LatestReadings()
    for message, values in CARS[car, dbc].items():
        for reading in decoder.decode(0, *encoded(opendbc[dbc], message, values)):
            latest.add(reading)
    state = latest.at(0)
    assert (state.speed_kmh, state.steering_deg) == pytest.approx((70, -30), abs=0.1)
    assert -12 < state.yaw_rate_deg_s < -8
    assert (state.left_signal, state.right_signal, state.reverse) == (False, True, True)
    blind_spots = (None, None) if car == "honda" else (True, False)
    assert (state.left_blind_spot, state.right_blind_spot) == blind_spots


@pytest.mark.parametrize(
    ("car", "files", "count"),
    [
        ("honda", "(honda|acura)_(?!.*(body|nidec))", 13),
        ("subaru", "subaru_", 5),
        ("toyota", r"toyota_(new_mc|nodsu|secoc|tnga_k)_pt", 4),
        ("hyundai", "hyundai_(can$|palisade)", 2),
    ],
)
def test_a_profile_fits_each_of_its_makers_dbcs(opendbc, car, files, count):
    paths = [path for name, path in opendbc.items() if re.match(files, name)]
    assert len(paths) == count
    for path in paths:
        found = Decoder(choose_profile(car, path)).quantities
        assert {"speed", "steering", "left_signal", "reverse"} <= set(found)


@pytest.mark.parametrize("name", built_in_names())
def test_every_built_in_profile_loads(name):
    profile = load_profile(name)
    assert "speed" in (Decoder(profile).quantities if profile.dbc else profile.signals)


@pytest.mark.parametrize("name", ["subaru_outback_2015", "toyota_prius_2010_pt"])
def test_a_real_dbc_decodes_as_in_cantools(opendbc, name):
    ours, random, compared = Dbc(opendbc[name]), np.random.default_rng(0), 0
    theirs = cantools.database.load_string(dbc_text(opendbc[name])[0], "dbc", strict=False)
    for message in (each for each in theirs.messages if not each.is_multiplexed()):
        payload = random.bytes(message.length)
        for short, value in message.decode(payload, decode_choices=False).items():
            signal = ours.signal(f"{message.name}.{short}")
            assert signal.physical(signal.raw(payload)) == pytest.approx(value)
            compared += 1
    assert compared > 50


def test_a_real_subaru_turns_towards_its_slower_wheels(data, opendbc):
    log, dbc, times = data / "can/subaru.log.gz", opendbc["subaru_outback_2015"], range(1, 88)
    ours = states_in(log, times, vehicle="subaru", dbc=dbc)
    left, right = (states_in(log, times, dbc=dbc, speed=f"Wheel_Speeds.{x}") for x in ("RL", "RR"))
    # The outer wheel is faster by the yaw rate times the track, which is 1.54 m.
    from_wheels = [
        np.degrees((b.speed_kmh - a.speed_kmh) / 3.6 / 1.54)
        for a, b in zip(left, right, strict=True)
    ]
    assert np.corrcoef(from_wheels, [each.yaw_rate_deg_s for each in ours])[0, 1] > 0.8


def test_a_real_rav4_is_in_drive_with_clear_blind_spots(data, opendbc):
    log, dbc = data / "can/toyota_rav4.log.gz", opendbc["toyota_nodsu_pt"]
    for state in states_in(log, range(3, 60), vehicle="toyota", dbc=dbc):
        assert (state.reverse, state.left_blind_spot, state.right_blind_spot) == (False,) * 3
