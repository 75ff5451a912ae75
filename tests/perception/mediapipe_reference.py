"""Stores what MediaPipe's own TFLite interpreter answers for the pictures in the .npz beside this.

Run with the peer's environment: .venv-mediapipe/bin/python tests/perception/mediapipe_reference.py
"""

from pathlib import Path

import mediapipe
import numpy as np

REFERENCE = Path(__file__).with_suffix(".npz")
MODULES = Path(mediapipe.__file__).parent / "modules"
# The outputs that the agent uses, by their position in the TFLite file.
DETECTOR = {0: "regressors", 1: "classificators"}
MESH = {
    0: "output_mesh_identity",
    1: "output_lips",
    2: "output_left_eye",
    3: "output_right_eye",
    4: "output_left_iris",
    5: "output_right_iris",
    6: "conv_faceflag",
}


def infer(model, picture, black, outputs):
    config = f"""
        input_stream: "image"
        node {{ calculator: "ImageToTensorCalculator"
            input_stream: "IMAGE:image" output_stream: "TENSORS:input"
            options {{ [mediapipe.ImageToTensorCalculatorOptions.ext] {{
                output_tensor_width: {len(picture)} output_tensor_height: {len(picture)}
                output_tensor_float_range {{ min: {black} max: 1 }} }} }} }}
        node {{ calculator: "TfLiteCustomOpResolverCalculator"
            output_side_packet: "OP_RESOLVER:operators" }}
        node {{ calculator: "InferenceCalculator" input_side_packet: "OP_RESOLVER:operators"
            input_stream: "TENSORS:input" output_stream: "TENSORS:outputs"
            options {{ [mediapipe.InferenceCalculatorOptions.ext] {{
                model_path: "{MODULES / model}" delegate {{ tflite {{}} }} }} }} }}
        node {{ calculator: "SplitTensorVectorCalculator" input_stream: "outputs"
            {" ".join(f'output_stream: "tensor_{name}"' for name in outputs.values())}
            options {{ [mediapipe.SplitVectorCalculatorOptions.ext] {{
                {" ".join(f"ranges {{ begin: {k} end: {k + 1} }}" for k in outputs)} }} }} }}
    """
    for name in outputs.values():
        config += f"""node {{ calculator: "TensorsToFloatsCalculator"
            input_stream: "TENSORS:tensor_{name}" output_stream: "FLOATS:{name}" }}"""
    graph, answers = mediapipe.CalculatorGraph(graph_config=config), {}

    def keep(name, packet):
        answers[name] = np.float32(mediapipe.packet_getter.get_float_list(packet))

    for name in outputs.values():
        graph.observe_output_stream(name, keep)
    graph.start_run()
    image = mediapipe.packet_creator.create_image_frame(
        picture, image_format=mediapipe.ImageFormat.SRGB
    )
    graph.add_packet_to_input_stream("image", image.at(0))
    graph.close()
    return answers


if __name__ == "__main__":
    stored = dict(np.load(REFERENCE))
    stored |= infer(
        "face_detection/face_detection_short_range.tflite", stored["wide"], -1, DETECTOR
    )
    stored |= infer("face_landmark/face_landmark_with_attention.tflite", stored["close"], 0, MESH)
    np.savez_compressed(REFERENCE, **stored)
