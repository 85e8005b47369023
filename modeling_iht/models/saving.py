"""The safe writer. In a checkpoint, the module that is imported here takes this file's place."""

from datasets_scripts.files.saving import SECONDS_TO_WAIT, SavedFolder, claimed, move_into_place, scratch

__all__ = ["SECONDS_TO_WAIT", "SavedFolder", "claimed", "move_into_place", "scratch"]
