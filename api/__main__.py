"""Where the `foppl` command starts. It imports nothing until Ctrl-C can be caught."""

import os

# More than the imports and a small fit make. Scanning those took a tenth of such a command's time.
OBJECTS_BEFORE_COLLECTING = 500_000


def main() -> None:
    try:
        import atexit
        import gc

        gc.set_threshold(OBJECTS_BEFORE_COLLECTING)
        atexit.register(gc.freeze)  # or Python scans every object again as it exits

        from foppl import cli

        cli.main()
    except BaseException as error:
        # An import that is interrupted may raise another error in its place.
        cause: BaseException | None = error
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__context__
        if not cause:
            raise
        os._exit(130)  # a plain exit would wait for a thread that is still preparing


if __name__ == "__main__":
    main()
