"""`python -m belay_toolkit` is the `belay` command, for when pip's scripts are not on PATH."""

from belay_toolkit import main

main()
