"""Commands for what a unit has learned."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from foreglance.console import AsJson, print_table
from vehicle_agent.commands.unit import DEFAULT_CONFIG

if TYPE_CHECKING:
    from driver_models.sealed import SealedBundle


models = Typer()


@models.command()
def rollback(
    context: Context,
    config: Annotated[
        Path | None, Option(metavar="FILE", help=f"By default, {DEFAULT_CONFIG}.")
    ] = None,
    task: Annotated[str, Option(help="Whose model: intention or activity.")] = "intention",
) -> None:
    """Restore the last good model. A running agent follows within a second."""
    from vehicle_agent.drivers.choice import current_driver
    from vehicle_agent.drivers.control import as_owner_of
    from vehicle_agent.live.config import load_config
    from vehicle_agent.serving.profile import profile_of

    settings = load_config(config or context.obj or DEFAULT_CONFIG)
    with as_owner_of(settings.state_dir):
        profile = profile_of(settings.state_dir, current_driver(settings), task)
        profile.restore_previous()
        print(f"Restored {profile.read().live or 'the configured model'}.")


@models.callback(invoke_without_command=True)
def list_models(
    context: Context,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Also list this unit's models.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Prepare this folder, for an offline unit.")
    ] = None,
    wheel: Annotated[
        Path | None, Option(metavar="FILE", help="MediaPipe's wheel, if already downloaded.")
    ] = None,
    distraction: Annotated[
        bool, Option("--distraction", help="Also fetch the general model for phone use (1.5 GB).")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the models. This fetches the face networks if they are missing."""
    if context.invoked_subcommand:
        context.obj = config  # as in `models --config FILE rollback`
        return
    import hashlib

    from driver_models.bundle import STARTER, Bundle
    from vehicle_agent.distraction.folder import GeneralFolder
    from vehicle_agent.perception.face_networks import default_folder, prepare_face_graphs

    folder = out or default_folder()
    rows = [
        {
            "model": name,
            "id": hashlib.sha256(graph).hexdigest()[:8],
            "terms": "Apache-2.0",
            "folder": str(folder),
        }
        for name, graph in prepare_face_graphs(folder, wheel).items()
    ]
    general = GeneralFolder(folder)
    if distraction:
        general.prepare()
    if general.exists:
        held = general.manifest
        named = {"model": held.model, "id": held.revision[:8], "terms": held.terms}
        rows.append(named | {"folder": str(general.path)})
    bundles: dict[str, tuple[Path, type[SealedBundle]]] = {"starter": (STARTER, Bundle)}
    if config:
        bundles |= _models_of_unit(config)
    for name, (path, kind) in bundles.items():
        bundle = kind.load(path)
        rows.append({"model": name, "id": bundle.id, "terms": bundle.terms, "folder": str(path)})
    print_table(rows, as_json)


def _models_of_unit(config: Path) -> dict[str, tuple[Path, type["SealedBundle"]]]:
    from vehicle_agent.drivers.choice import current_driver
    from vehicle_agent.drivers.control import as_owner_of
    from vehicle_agent.live.config import load_config
    from vehicle_agent.serving.policies import policies_on_disk
    from vehicle_agent.serving.profile import profile_of

    settings, found = load_config(config), {}
    policies = policies_on_disk(settings)
    with as_owner_of(settings.state_dir):
        for task, policy in policies.items():
            profile = profile_of(settings.state_dir, current_driver(settings), task)
            learned, kind = profile.read(), profile.task.bundle_type
            if serving := policy.serving(profile, learned):
                found["live" if task == "intention" else task] = serving, kind
            previous = profile.model(learned.previous) if learned.previous else None
            if task == "intention" and previous and profile.load(previous):
                found["previous"] = previous, kind
    return found
