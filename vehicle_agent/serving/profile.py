"""What a unit has learned about one driver.

    drivers/NAME/clips/        labelled features
                 state.json    the only file that is ever replaced; it names the others
                 blobs/SHA256  global and personal weights
                 models/ID/    the live bundle and the one before it
                 TASK/         each further task has its samples, state.json, blobs/ and models/

Files are written before the state that names them, so a power cut leaves one state or the next.
"""

import json
import shutil
from pathlib import Path
from typing import Literal

from driver_models.sealed import SealedBundle
from driver_models.tasks import task_named
from fleet_link.messages import Blob, Update
from fleet_link.topics import FIRST_TASK
from foreglance.documents import Document, parse_json
from foreglance.errors import InputError
from foreglance.files import set_aside, write_atomically
from vehicle_agent.live.state_folder import profiles_folder


class Learned(Document):
    format: Literal[1] = 1
    lineage: str = ""  # what it grew from: a model's id, or a fleet's key and epoch
    personal: Blob | None = None
    coefficients: dict[str, float] = {}
    newest_clip: int = 0  # the newest sample that has been trained on
    approved: Blob | None = None  # the last approved global model that was considered
    update: Update | None = None
    live: str | None = None
    previous: str | None = None


class DriverProfile:
    """For one task."""

    def __init__(self, folder: Path, task: str = FIRST_TASK) -> None:
        self.folder, self.task = folder, task_named(task)
        self.samples = self.task.store(folder)
        self._state = folder / "state.json"
        self._read: tuple[bytes, Learned] = b"{}", Learned()

    def read(self) -> Learned:
        """Other processes change it, so it is read each time, but parsed only when it differs."""
        content = self._state.read_bytes() if self._state.exists() else b"{}"
        known, learned = self._read
        if content != known:
            try:
                json.loads(content)
            except ValueError:
                set_aside(self._state, "it is damaged, so learning starts again from the samples")
                return Learned()
            learned = parse_json(content, Learned, self._state, "learning state")
            self._read = content, learned
        return learned

    def write(self, learned: Learned) -> None:
        write_atomically(self._state, learned.model_dump_json(indent=2).encode())
        blobs = learned.personal, learned.update and learned.update.weights
        for path in self.folder.glob("blobs/*"):
            if path.name not in {blob.sha256 for blob in blobs if blob}:
                path.unlink()
        for path in self.folder.glob("models/*"):
            if path.name not in (learned.live, learned.previous) and path.suffix != ".damaged":
                shutil.rmtree(path)

    def repair(self) -> None:
        """Drops what a power cut has damaged, so that the next round makes it again."""
        self.samples.repair()
        learned, changes = self.read(), dict[str, object]()
        models = [each for each in (learned.live, learned.previous) if each]
        whole = [each for each in models if self._model_is_whole(each)]
        if whole != models:
            live, previous = [*whole, None, None][:2]
            changes |= {"live": live, "previous": previous, "approved": None, "newest_clip": 0}
        if learned.personal and not self._blob_is_whole(learned.personal):
            changes |= {"personal": None, "coefficients": {}}
        if learned.update and not self._blob_is_whole(learned.update.weights):
            changes["update"] = None
        if changes:
            self.write(learned.model_copy(update=changes))

    def _model_is_whole(self, model_id: str) -> bool:
        folder = self.model(model_id)
        whole = self.load(folder) is not None
        if not whole and folder.exists():
            set_aside(folder, "the model is damaged")
        return whole

    def _blob_is_whole(self, blob: Blob) -> bool:
        path = self.folder / "blobs" / blob.sha256
        whole = path.exists() and Blob.of(path.read_bytes() or b"empty") == blob
        if not whole and path.exists():
            set_aside(path, "the weights are damaged")
        return whole

    def load(self, folder: Path | None) -> SealedBundle | None:
        """None for a damaged bundle too, as the one before it will do."""
        try:
            return self.task.bundle_type.load(folder) if folder else None
        except (InputError, OSError):
            return None

    def model(self, model_id: str) -> Path:
        return self.folder / "models" / model_id

    def put(self, content: bytes) -> Blob:
        blob = Blob.of(content)
        write_atomically(self.folder / "blobs" / blob.sha256, content)
        return blob

    def get(self, blob: Blob) -> bytes:
        return (self.folder / "blobs" / blob.sha256).read_bytes()

    def restore_previous(self) -> None:
        """The personal weights go too, or the next round would bring the fault back."""
        learned = self.read()
        if learned.live is None:
            raise InputError(
                f"{self.folder}: no learned model is live, so there is none to roll back"
            )
        changes: dict[str, object]
        changes = {"live": learned.previous, "previous": None, "personal": None, "coefficients": {}}
        self.write(learned.model_copy(update=changes))


def profile_of(state_dir: Path, driver: str, task: str = FIRST_TASK) -> DriverProfile:
    folder = profiles_folder(state_dir) / driver
    return DriverProfile(folder if task == FIRST_TASK else folder / task, task)
