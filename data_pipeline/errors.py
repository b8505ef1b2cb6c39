"""Errors that a user can mend. Commands print them as one line, without a traceback."""


class InputError(ValueError):
    """A file, folder or option is wrong. The message names it and the remedy."""


class DamagedError(InputError):
    """A file that tpgan stores is cut short, fails its checksum or lacks a part."""

    def __init__(self, path: object, remedy: str) -> None:
        super().__init__(path, remedy)

    def __str__(self) -> str:
        return "{} is damaged, or was not written by tpgan; {}.".format(*self.args)


class PhotoError(InputError):
    """One photo cannot be used, so work on many photos skips it and goes on."""

    def __init__(self, photo: object, reason: str) -> None:
        super().__init__(photo, reason)
        self.photo, self.reason = photo, reason

    def __str__(self) -> str:
        return f"{self.photo}: {self.reason}"


class NoFaceError(PhotoError):
    """The photo is readable but shows no face."""

    def __init__(self, photo: object, reason: str = "no face found") -> None:
        super().__init__(photo, reason)
