"""Pretrained networks for tests and benchmarks."""

import shutil

from vehicle_agent.perception.face_networks import default_folder, face_graphs


def copy_face_networks(folder):
    """For FOREGLANCE_MODELS, without the general model that the user may have fetched."""
    graphs = face_graphs()
    shutil.copytree(default_folder(), folder, ignore=shutil.ignore_patterns("distraction", ".*"))
    return graphs
