"""What is asked of this machine and of the model registry before any row is read."""

from typing import TYPE_CHECKING

from faircode.toolkit.basics import InputError
from pipeline.support.prerequisites import PANGO_MISSING, has_pango
from pipeline.workflow.inputs import Inputs

if TYPE_CHECKING:
    from pipeline.tracking.session import Run


def check_pango() -> None:
    if not has_pango():
        raise InputError(PANGO_MISSING)


def check_registry(run: "Run", inputs: Inputs) -> None:
    """The registry must take the new model, or else the verdict on the version that it has."""
    from pipeline.tracking.rights import check_may_register, check_may_tag

    if _makes_new_model(inputs):
        from pipeline.tracking.saving import check_name

        check_name(inputs.config.name)
        check_may_register(run, inputs.config.name)
    # A search that finds nothing better audits the loaded version.
    if inputs.version and (inputs.config.search or not _makes_new_model(inputs)):
        check_may_tag(inputs.version)


def _makes_new_model(inputs: Inputs) -> bool:
    config = inputs.config
    if config.search or (config.model and config.model.train):
        return True
    if inputs.model and inputs.model.is_mitigated:
        return False
    return config.mitigation is not None


def audits_to_retire(run: "Run | None", inputs: Inputs) -> set[str]:
    """The run ids of the audits that the registered version has now."""
    if run is None or inputs.version is None:
        raise InputError(inputs.nothing_to_replace)
    from pipeline.tracking.versions import audits_so_far

    return audits_so_far(run.client, inputs.version)
