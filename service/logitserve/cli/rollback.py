from logitserve.cli.options import DEFAULT_STORE, Name, Store


def rollback(name: Name, store: Store = DEFAULT_STORE) -> None:
    """Return to the version that was live before. Repeat it to go further back.

    \b
    Example:
      logitserve rollback penguins
    """
    from logitserve.store import writing

    print(f"{name} version {writing.rollback(name, store)} is live again.")
