"""The one kind of error that users see."""

NOTHING_CHANGED = "Nothing was changed."


class AdoptError(Exception):
    """A failure with a known cause. Neither text may hold a secret value."""

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.next_step = next_step
